//! Cells on an unwarped grid, where a patch about half a cell wide shares a shortlist.

use fearless_simd::prelude::*;

use super::measure::Need;
use super::shortlist::Shortlist;
use super::{Line, Scratch, Voronoi, along, search};
use crate::kernel::vector::{Exact, Floats, lane_numbers, load, splat, store, vectors, width};

#[inline(always)]
pub fn sample<S: Simd>(
    simd: S,
    voronoi: &Voronoi,
    scratch: &mut Scratch,
    [xs, ys]: [&[f64]; 2],
    out: &mut [f32],
) {
    let Scratch {
        along: [px, py],
        columns,
        rows,
        list,
    } = scratch;
    let (stride, height) = (xs.len(), out.len() / xs.len());
    columns.fill(simd, &voronoi.x, xs, stride);
    rows.fill(simd, &voronoi.y, ys, height);
    let step = (xs[1] - xs[0]).abs() as f32 * voronoi.x.warp_scale;
    // Borders need sites from further away, and each costs more.
    let (patch_width, patch_height) = match if voronoi.need() == Need::Borders {
        3.0 * step
    } else {
        step
    } {
        ..0.025 => (stride.min(32), 32),
        ..0.2 => (16, 16),
        _ => (width::<S>(), 8),
    };
    for row in (0..height).step_by(patch_height) {
        let count = patch_height.min(height - row);
        let along_y = measure(simd, rows, row, count, py);
        for column in (0..stride).step_by(patch_width) {
            let along_x = measure(simd, columns, column, patch_width, px);
            let listed = list.fill(
                simd,
                voronoi,
                [columns.cells[column], rows.cells[row]],
                [along_x, along_y],
            );
            for at in vectors::<S>(patch_width) {
                let out = &mut out[row * stride + column + at..];
                if !listed {
                    for j in 0..count {
                        let place = [columns.get(simd, column + at), rows.one(simd, row + j)];
                        store(search::sample(voronoi, place), out, j * stride);
                    }
                    continue;
                }
                let x = load(simd, px, at);
                if const { width::<S>() == 16 } {
                    strip::<S, 8>(voronoi, list, x, py, count, stride, out);
                } else {
                    strip::<S, 4>(voronoi, list, x, py, count, stride, out);
                }
            }
        }
    }
}

/// Writes one vector of columns for `count` rows, `N` rows at a time.
#[inline(always)]
fn strip<S: Simd, const N: usize>(
    voronoi: &Voronoi,
    list: &Shortlist,
    x: Floats<S>,
    ys: &[f32],
    count: usize,
    stride: usize,
    out: &mut [f32],
) {
    for (first, rows) in (0..count).step_by(N).zip(ys.as_chunks::<N>().0) {
        let mut y = [x; N];
        for n in 0..N {
            y[n] = splat(x.token(), rows[n]);
        }
        let values = list.sample::<S, N>(voronoi, [x; N], y);
        let out = &mut out[first * stride..];
        for (n, value) in values.into_iter().enumerate() {
            if first + n < count {
                store(value, out, n * stride);
            }
        }
    }
}

/// Writes `count` places of a line, measured from the first one's cell. Returns their extent.
#[inline(always)]
fn measure<S: Simd, const N: usize>(
    simd: S,
    line: &Line<N>,
    first: usize,
    count: usize,
    out: &mut [f32],
) -> [f32; 2] {
    let (mut low, mut high) = (splat(simd, f32::MAX), splat(simd, f32::MIN));
    for at in (0..count).step_by(width::<S>()) {
        let along = along(line.get(simd, first + at), line.cells[first]);
        store(along, out, at);
        let counts = lane_numbers(simd).simd_lt((count - at) as f32);
        low = counts.select(along.lesser(low), low);
        high = counts.select(along.greater(high), high);
    }
    [low.reduce_min(), high.reduce_max()]
}
