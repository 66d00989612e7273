//! An endless, never repeating pattern of points that keep a least distance apart.
//!
//! Each cell of a lattice throws one dart, with a hashed position and rank. A dart *beats* those
//! within the distance that rank no higher. Darts that nothing beats are kept, those that a kept
//! dart beats are out, and then darts that only ousted ones beat are kept too. That is two rounds
//! of dart throwing in rank order, which settles about 0.47 points per squared distance. A dart's
//! fate depends only on the cells within [`APRON`], so it does not matter how an area is cut.
//!
//! A cell's diagonal is the distance, so a dart's disc covers its whole cell wherever it lands. It
//! then has as many rivals at a corner as at the centre, and the lattice does not show.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;

use crate::kernel::{hash::Seed, simd::level};

/// A cell's side over the least distance: just above 1 / sqrt(2), to leave room for rounding.
const CELL: f64 = 0.7072;
/// How many cells away a dart can beat another.
const REACH: usize = 2;
/// Each of the three contests looks one reach further.
const APRON: usize = 3 * REACH;
/// The side of the squares of cells that are settled at once, which bounds memory.
const PATCH: usize = 128;
/// The most lanes in a vector, by which a row's last load can overrun.
const SLACK: usize = 16;

/// A point of the pattern.
#[derive(Clone, Copy, Debug)]
pub(super) struct Candidate {
    pub x: f64,
    pub y: f64,
    /// Different for each point.
    pub seed: Seed,
}

/// Calls `visit` with each point in a rectangle, and with some just outside it.
pub(super) fn scatter(
    seed: Seed,
    min_distance: f64,
    [x, y]: [Range<f64>; 2],
    mut visit: impl FnMut(Candidate),
) {
    let side = min_distance * CELL;
    // One more cell each way covers points that rounding moves across the rectangle's border.
    let patches = |span: Range<f64>| {
        let [first, last] = [span.start, span.end].map(|at| (at / side).floor() as i64);
        let starts = (first - 1..last + 2).step_by(PATCH);
        starts.map(move |start| (start, PATCH.min((last + 2 - start) as usize)))
    };
    for (j0, height) in patches(y) {
        for (i0, width) in patches(x.clone()) {
            let darts = Darts::throw(seed, [i0, j0], [width, height]);
            let kept = dispatch!(level(), simd => settle(simd, &darts));
            darts.visit(&kept, |i, j, at| {
                visit(Candidate {
                    x: ((i0 + i as i64) as f64 + f64::from(darts.x[at])) * side,
                    y: ((j0 + j as i64) as f64 + f64::from(darts.y[at])) * side,
                    seed: darts.seeds[at],
                });
            });
        }
    }
}

/// The darts of a patch and its apron, row-major.
struct Darts {
    width: usize,
    height: usize,
    seeds: Vec<Seed>,
    /// Across the cell, in 65,536ths, so that differences are exact.
    x: Vec<f32>,
    y: Vec<f32>,
    /// At least 1.
    rank: Vec<f32>,
}

impl Darts {
    fn throw(seed: Seed, first: [i64; 2], size: [usize; 2]) -> Self {
        let [i0, j0] = first.map(|index| index - APRON as i64);
        let [width, height] = size.map(|cells| cells + 2 * APRON);
        let mut seeds = vec![Seed(0); width * height + SLACK];
        for (row, j) in seeds.chunks_exact_mut(width).zip(j0..) {
            dispatch!(level(), simd => hash_row(simd, seed.with(j as u64), i0, row));
        }
        let part = |shift: u32, bits: u32, scale: f32, offset: f32| -> Vec<f32> {
            let whole = |seed: &Seed| (seed.0 >> shift) as i32 & ((1 << bits) - 1);
            let values = seeds.iter().map(|seed| whole(seed) as f32 * scale + offset);
            values.collect()
        };
        Self {
            width,
            height,
            x: part(0, 16, 1.0 / 65536.0, 0.0),
            y: part(16, 16, 1.0 / 65536.0, 0.0),
            rank: part(32, 23, 1.0, 1.0),
            seeds,
        }
    }

    /// Calls `visit` with the column, row and index of each dart of the patch that has a rank left.
    fn visit(&self, ranks: &[f32], mut visit: impl FnMut(usize, usize, usize)) {
        let mut columns = [0; PATCH + 1];
        for j in 0..self.height - 2 * APRON {
            let start = (j + APRON) * self.width + APRON;
            // Gathering first avoids a branch that would be mispredicted at every fourth cell.
            let mut count = 0;
            for (i, &rank) in ranks[start..][..self.width - 2 * APRON].iter().enumerate() {
                columns[count] = i;
                count += usize::from(rank > 0.0);
            }
            for &i in &columns[..count] {
                visit(i, j, start + i);
            }
        }
    }
}

#[simd]
fn hash_row<S: Simd>(_: S, seed: Seed, first: i64, out: &mut [Seed]) {
    for (i, out) in out.iter_mut().enumerate() {
        *out = seed.with((first + i as i64) as u64);
    }
}

/// The rank of each dart that is kept, and 0 for the others.
#[simd]
fn settle<S: Simd>(simd: S, darts: &Darts) -> Vec<f32> {
    let winners = unbeaten(simd, darts, &darts.rank, REACH);
    let still_in = unbeaten(simd, darts, &winners, 2 * REACH);
    unbeaten(simd, darts, &still_in, APRON)
}

/// The rank of each dart that none of `rivals` beats, and 0 for the others. Only darts that lie
/// `margin` cells inside the border are judged.
#[simd]
fn unbeaten<S: Simd>(simd: S, darts: &Darts, rivals: &[f32], margin: usize) -> Vec<f32> {
    let (width, lanes) = (darts.width, S::f32s::LEN);
    let mut left = vec![0.0; rivals.len()];
    let (first, end) = (
        margin * (width + 1),
        (darts.height - margin) * width - margin,
    );
    for at in (first..end).step_by(lanes) {
        let (x, y, rank) = (
            load(simd, &darts.x, at),
            load(simd, &darts.y, at),
            load(simd, &darts.rank, at),
        );
        let mut beaten = S::mask32s::splat(simd, false);
        for j in 0..=2 * REACH {
            let start = at + j * width - REACH * (width + 1);
            let [xs, ys, ranks] =
                [&darts.x[..], &darts.y[..], rivals].map(|all| &all[start..][..lanes + 2 * REACH]);
            let y = y - (j as f32 - REACH as f32);
            for i in 0..=2 * REACH {
                let (across, up) = (i.abs_diff(REACH), j.abs_diff(REACH));
                // Skip the dart itself, and the corners, which are out of reach.
                if across + up != 0 && across + up != 2 * REACH {
                    let dx = load(simd, xs, i) - (x - (i as f32 - REACH as f32));
                    let dy = load(simd, ys, i) - y;
                    beaten |= (dx * dx + dy * dy).simd_lt(2.0) & load(simd, ranks, i).simd_ge(rank);
                }
            }
        }
        let survivor = beaten.select(S::f32s::splat(simd, 0.0), rank);
        survivor.store_slice(&mut left[at..at + lanes]);
    }
    left
}

#[inline(always)]
fn load<S: Simd>(simd: S, values: &[f32], at: usize) -> S::f32s {
    S::f32s::from_slice(simd, &values[at..at + S::f32s::LEN])
}
