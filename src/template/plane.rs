//! A square of pixels, and the whole-map operations that the template is made from.

use std::ops::{Index, IndexMut};

use rayon::prelude::*;

use crate::kernel::hash::Seed;
use crate::kernel::positions::Positions;
use crate::kernel::raster::{Edge, Filter, Pixels, Placement, Raster};
use crate::kernel::vector::LANES;

/// Row-major, with row 0 in the south.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Plane<T> {
    pub side: usize,
    pub values: Vec<T>,
}

impl<T: Copy + Default + Send + Sync> Plane<T> {
    pub fn new(side: usize) -> Self {
        let values = vec![T::default(); side * side];
        Self { side, values }
    }

    /// Fills the rows in parallel.
    pub fn from_fn(side: usize, value: impl Fn(usize, usize) -> T + Sync) -> Self {
        let mut plane = Self::new(side);
        plane.each_row(|j, row| {
            for (i, out) in row.iter_mut().enumerate() {
                *out = value(i, j);
            }
        });
        plane
    }

    pub fn each_row(&mut self, fill: impl Fn(usize, &mut [T]) + Sync) {
        let rows = self.values.par_chunks_exact_mut(self.side).enumerate();
        rows.with_min_len(32).for_each(|(j, row)| fill(j, row));
    }

    pub fn row(&self, j: usize) -> &[T] {
        &self.values[j * self.side..][..self.side]
    }

    /// The pixel nearest to a position, which may lie outside.
    pub fn nearest(&self, x: f32, y: f32) -> T {
        let [i, j] = [x, y].map(|at| ((at + 0.5) as usize).min(self.side - 1));
        self[[i, j]]
    }

    /// Which pixels differ from one of their four neighbours.
    pub fn outlines(&self) -> Plane<bool>
    where
        T: PartialEq,
    {
        let last = self.side - 1;
        let mut outlines = Plane::new(self.side);
        outlines.each_row(|j, out| {
            let [below, row, above] = [j.max(1) - 1, j, (j + 1).min(last)].map(|j| self.row(j));
            for i in 0..self.side {
                let sides = (row[i] != row[i.max(1) - 1]) | (row[i] != row[(i + 1).min(last)]);
                out[i] = sides | (row[i] != below[i]) | (row[i] != above[i]);
            }
        });
        outlines
    }
}

impl<T> Index<[usize; 2]> for Plane<T> {
    type Output = T;

    fn index(&self, [i, j]: [usize; 2]) -> &T {
        &self.values[j * self.side + i]
    }
}

impl<T> IndexMut<[usize; 2]> for Plane<T> {
    fn index_mut(&mut self, [i, j]: [usize; 2]) -> &mut T {
        &mut self.values[j * self.side + i]
    }
}

impl Plane<f32> {
    /// Value noise of about -1 to 1, from `wavelength` pixels down to three. Each octave is
    /// `persistence` times as strong as the last.
    pub fn noise(side: usize, seed: Seed, wavelength: f64, persistence: f32) -> Self {
        // A ratio just off 2 keeps the octaves' lattices from lining up.
        let wavelengths = std::iter::successors(Some(wavelength), |last| Some(last / 2.13));
        let octaves = (0..).zip(wavelengths.take_while(|&wavelength| wavelength >= 3.0));
        let octaves: Vec<_> = octaves
            .map(|(octave, wavelength)| random_raster(side, seed.with(octave), wavelength))
            .collect();
        let x: &[f64] = &Vec::from_iter((0..side.next_multiple_of(LANES)).map(|i| i as f64));
        let mut plane = Self::new(side);
        let bands = plane.values.par_chunks_mut(32 * side);
        bands.zip(x.par_chunks(32)).for_each(|(band, y)| {
            let (mut values, mut amplitude) = (vec![0.0; band.len() / side * x.len()], 1.0);
            for octave in &octaves {
                octave.sample(Positions::Grid { x, y }, &mut values);
                for (sums, values) in band.chunks_mut(side).zip(values.chunks(x.len())) {
                    for (sum, value) in sums.iter_mut().zip(values) {
                        *sum += amplitude * value;
                    }
                }
                amplitude *= persistence;
            }
        });
        plane
    }

    /// Nearly a Gaussian blur: two means along each axis, each over `radius` pixels either way.
    pub fn blurred(&self, radius: usize) -> Self {
        let along_y = self.mean_along_y(radius).mean_along_y(radius).transposed();
        let along_x = along_y.mean_along_y(radius).mean_along_y(radius);
        along_x.transposed()
    }

    fn mean_along_y(&self, radius: usize) -> Self {
        let row = |j: isize| self.row(j.clamp(0, self.side as isize - 1) as usize);
        let (radius, scale) = (radius as isize, 1.0 / (2 * radius + 1) as f64);
        let mut sums = vec![0.0; self.side];
        for j in -radius - 1..radius {
            for (sum, &value) in sums.iter_mut().zip(row(j)) {
                *sum += f64::from(value);
            }
        }
        let mut means = Vec::with_capacity(self.values.len());
        for j in 0..self.side as isize {
            let changes = row(j + radius).iter().zip(row(j - radius - 1));
            means.extend(sums.iter_mut().zip(changes).map(|(sum, (&new, &old))| {
                *sum += f64::from(new) - f64::from(old);
                (*sum * scale) as f32
            }));
        }
        Self {
            side: self.side,
            values: means,
        }
    }

    fn transposed(&self) -> Self {
        let mut turned = Self::new(self.side);
        let bands = turned.values.par_chunks_mut(8 * self.side).enumerate();
        bands.for_each(|(band, out)| {
            for i in 0..self.side {
                for (j, &value) in self.row(i)[8 * band..].iter().take(8).enumerate() {
                    out[j * self.side + i] = value;
                }
            }
        });
        turned
    }
}

fn random_raster(side: usize, seed: Seed, wavelength: f64) -> Raster {
    let points = (side as f64 / wavelength) as usize + 5;
    let value = |i, j| (2.0 * seed.with((j * points + i) as u64).unit() - 1.0) as f32;
    let placement = Placement {
        origin: [1, 2].map(|axis| -(1.0 + seed.with(u64::MAX - axis).unit()) * wavelength),
        spacing: [wavelength; 2],
    };
    let pixels = Pixels::new([points; 2], Edge::Clamp, value);
    Raster::new(pixels, placement, Filter::Smooth)
}

impl Plane<bool> {
    /// The exact distance in pixels to the nearest one that is set, or `limit` if that is less.
    pub fn distances(&self, limit: f32) -> Plane<f32> {
        let side = self.side;
        let far = (limit as u16).saturating_add(1).min(2 * side as u16);
        let mut vertical = Plane::from_fn(side, |i, j| if self[[i, j]] { 0 } else { far });
        let upwards = (1..side).map(|j| (j - 1, j));
        for (from, to) in upwards.clone().chain(upwards.rev().map(|(a, b)| (b, a))) {
            let rows = [from, to].map(|j| j * side..(j + 1) * side);
            let [from, to] = vertical.values.get_disjoint_mut(rows).expect("two rows");
            for (to, from) in to.iter_mut().zip(from) {
                *to = (*to).min(*from + 1);
            }
        }
        let mut distances = Plane::new(side);
        distances.each_row(|j, row| row_distances(vertical.row(j), far, limit, row));
        distances
    }
}

/// `out[i] = min over k of hypot(i - k, vertical[k])`, by the lower envelope of the columns'
/// parabolas. Columns whose value is `far` have nothing in reach.
fn row_distances(vertical: &[u16], far: u16, limit: f32, out: &mut [f32]) {
    // Each parabola is the line `lift - 2 * column * i`, plus the same `i^2`.
    let mut envelope: Vec<(i64, i64)> = Vec::with_capacity(vertical.len());
    for (column, &up) in (0..).zip(vertical).filter(|(_, up)| **up < far) {
        let lift = column * column + i64::from(up) * i64::from(up);
        while let [.., a, b] = envelope[..]
            && (lift - b.1) * (b.0 - a.0) <= (b.1 - a.1) * (column - b.0)
        {
            envelope.pop();
        }
        envelope.push((column, lift));
    }
    if envelope.is_empty() {
        return out.fill(limit);
    }
    let mut lowest = 0;
    for (i, out) in (0..).zip(out) {
        let line = |(column, lift): (i64, i64)| lift - 2 * column * i;
        while lowest + 1 < envelope.len() && line(envelope[lowest + 1]) <= line(envelope[lowest]) {
            lowest += 1;
        }
        *out = ((line(envelope[lowest]) + i * i) as f32).sqrt().min(limit);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn distances_match_brute_force() {
        for (odds, limit) in [(0.0, 9.5), (0.002, 1000.0), (0.01, 6.5), (0.3, 1000.0)] {
            let set = Plane::from_fn(47, |i, j| Seed(3).with((j * 47 + i) as u64).unit() < odds);
            let expected = Plane::from_fn(47, |i, j| {
                let marks = (0..47 * 47).filter(|&n| set.values[n]);
                let squares = marks.map(|n| i.abs_diff(n % 47).pow(2) + j.abs_diff(n / 47).pow(2));
                squares.fold(limit, |least, square| (square as f32).sqrt().min(least))
            });
            assert_eq!(set.distances(limit), expected, "odds {odds}");
        }
    }
}
