//! An expression sampled on a lattice, under a cubic B-spline.
//!
//! The value is the blend along y of four blends along x, each `(w0 a + w1 b) + (w2 c + w3 d)`.

use fearless_simd::dispatch;

use super::Cost;
use crate::expr::bounds::Bounds;
use crate::expr::program::Program;
use crate::kernel::positions::Positions;
use crate::kernel::simd::level;

/// Past this many steps from the origin, neighbouring lattice lines are not distinct.
const MAX_INDEX: f64 = 1e15;

#[derive(Debug)]
pub struct Coarse {
    pub inner: Program,
    /// Metres between lattice lines.
    pub step: f64,
    pub bounds: Bounds,
}

/// The four lattice lines around a coordinate.
#[derive(Clone, Copy)]
struct Taps {
    /// The first one's index.
    first: i64,
    weights: [f32; 4],
}

impl Coarse {
    pub fn sample(&self, positions: Positions, out: &mut [f32]) {
        dispatch!(level(), _simd => match positions {
            Positions::Grid { x, y } => self.grid(x, &y[..out.len() / x.len()], out),
            Positions::Points { x, y } => self.points(x, y, out),
        });
    }

    pub fn cost(&self) -> Cost {
        Cost {
            grid: 0.2 + self.inner.cost.grid / 8.0,
            point: 30.0 + self.inner.cost.point * 16.0,
        }
    }

    #[inline(always)]
    fn grid(&self, xs: &[f64], ys: &[f64], out: &mut [f32]) {
        let (mut columns, mut rows) = (self.all_taps(xs), self.all_taps(ys));
        let (lattice, width) = self.lattice(&mut columns, &mut rows);
        let mut blended = vec![0.0; lattice.len() / width * xs.len()];
        for (blended, lattice) in blended
            .chunks_exact_mut(xs.len())
            .zip(lattice.chunks_exact(width))
        {
            for (blended, taps) in blended.iter_mut().zip(&columns) {
                *blended = blend(taps.weights, four(lattice, taps.first as usize));
            }
        }
        for (out, taps) in out.chunks_exact_mut(xs.len()).zip(&rows) {
            let [a, b, c, d] =
                [0, 1, 2, 3].map(|n| &blended[(taps.first as usize + n) * xs.len()..][..out.len()]);
            for i in 0..out.len() {
                out[i] = blend(taps.weights, [a[i], b[i], c[i], d[i]]);
            }
        }
    }

    #[inline(always)]
    fn points(&self, xs: &[f64], ys: &[f64], out: &mut [f32]) {
        let (mut columns, mut rows) = (self.all_taps(xs), self.all_taps(ys));
        let lines = |taps: &[Taps]| {
            let firsts = taps.iter().map(|taps| taps.first);
            (firsts.clone().max().unwrap_or(0) - firsts.min().unwrap_or(0) + 4) as f64
        };
        if lines(&columns).max(16.0) * lines(&rows) <= 16.0 * out.len() as f64 {
            let (lattice, width) = self.lattice(&mut columns, &mut rows);
            for ((out, x), y) in out.iter_mut().zip(columns).zip(rows) {
                *out = patch(
                    &lattice[y.first as usize * width + x.first as usize..],
                    width,
                    x,
                    y,
                );
            }
        } else {
            let nodes = |taps: &[Taps], line: fn(i64) -> i64| -> Vec<f64> {
                let around = |taps: &Taps| {
                    std::array::from_fn::<_, 16, _>(|n| {
                        (taps.first + line(n as i64)) as f64 * self.step
                    })
                };
                taps.iter().flat_map(around).collect()
            };
            let mut values = vec![0.0; 16 * out.len()];
            self.inner.points(
                &nodes(&columns, |n| n % 4),
                &nodes(&rows, |n| n / 4),
                &mut [&mut values],
            );
            for (((out, x), y), values) in out
                .iter_mut()
                .zip(columns)
                .zip(rows)
                .zip(values.chunks_exact(16))
            {
                *out = patch(values, 4, x, y);
            }
        }
    }

    /// The inner expression where the lines that the taps name cross, and its width. Renumbers the
    /// taps to index it.
    fn lattice(&self, columns: &mut [Taps], rows: &mut [Taps]) -> (Vec<f32>, usize) {
        let (xs, ys) = (self.lines(columns), self.lines(rows));
        let mut values = vec![0.0; xs.len() * ys.len()];
        self.inner.grid(&xs, &ys, &mut [&mut values]);
        (values, xs.len())
    }

    fn lines(&self, taps: &mut [Taps]) -> Vec<f64> {
        let low = taps.iter().map(|taps| taps.first).min().unwrap_or(0);
        let high = taps.iter().map(|taps| taps.first).max().unwrap_or(0);
        let mut lines = Vec::new();
        if high - low < 4 * taps.len() as i64 {
            lines.extend((low..high + 4).map(|line| line as f64 * self.step));
            taps.iter_mut().for_each(|taps| taps.first -= low);
        } else {
            for (number, taps) in (0..).zip(taps) {
                lines.extend((taps.first..taps.first + 4).map(|line| line as f64 * self.step));
                taps.first = 4 * number;
            }
        }
        lines
    }

    #[inline(always)]
    fn all_taps(&self, coordinates: &[f64]) -> Vec<Taps> {
        let mut all = vec![
            Taps {
                first: 0,
                weights: [f32::NAN; 4]
            };
            coordinates.len()
        ];
        for (taps, coordinate) in all.iter_mut().zip(coordinates) {
            let steps = coordinate / self.step;
            if steps.abs() < MAX_INDEX {
                let t = (steps - steps.floor()) as f32;
                let outer = |t: f32| t * t * t * (1.0 / 6.0);
                let inner = |t: f32| t * t * (0.5 * t - 1.0) + 2.0 / 3.0;
                taps.first = steps.floor() as i64 - 1;
                taps.weights = [outer(1.0 - t), inner(t), inner(1.0 - t), outer(t)];
            }
        }
        all
    }
}

#[inline(always)]
fn four(values: &[f32], at: usize) -> [f32; 4] {
    let values = &values[at..at + 4];
    [values[0], values[1], values[2], values[3]]
}

#[inline(always)]
fn blend(weights: [f32; 4], values: [f32; 4]) -> f32 {
    (weights[0] * values[0] + weights[1] * values[1])
        + (weights[2] * values[2] + weights[3] * values[3])
}

#[inline(always)]
fn patch(values: &[f32], stride: usize, x: Taps, y: Taps) -> f32 {
    let row = |n: usize| blend(x.weights, four(values, n * stride));
    blend(y.weights, [row(0), row(1), row(2), row(3)])
}
