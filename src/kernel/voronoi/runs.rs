//! Cells at warped or scattered samples, where a run of them shares a shortlist if it is compact.

use fearless_simd::prelude::*;

use super::{Line, Scratch, Voronoi, along, search};
use crate::kernel::axis::Place;
use crate::kernel::positions::{MAX_COLUMNS, MAX_ROWS, Positions, Warp};
use crate::kernel::vector::{Exact, Floats, align_stack, load, splat, store, vectors, width};

/// Samples that are measured from one cell, and share a shortlist if they span less than a cell.
pub const RUN: usize = 1024;
/// Samples that share a shortlist otherwise.
const PART: usize = 256;
/// Vectors of samples that walk a shortlist together.
const GROUP: usize = 4;

#[inline(always)]
pub fn sample<S: Simd>(
    simd: S,
    voronoi: &Voronoi,
    scratch: &mut Scratch,
    positions: Positions,
    warp: Warp,
    out: &mut [f32],
) {
    align_stack();
    let Scratch {
        along: measured,
        columns,
        rows,
        list,
    } = scratch;
    if let Positions::Grid { x, y } = positions {
        columns.fill(simd, &voronoi.x, x, x.len());
        rows.fill(simd, &voronoi.y, y, out.len() / x.len());
    }
    let samples = Samples {
        voronoi,
        positions,
        warp,
        columns,
        rows,
    };
    for (run, out) in out.chunks_mut(RUN).enumerate() {
        let grouped = out.len() - out.len() % (GROUP * width::<S>());
        let [x, y] = samples.place(simd, run * RUN);
        let origin = [x.cell[0], y.cell[0]];
        // Most points that are scattered show it in their first vector.
        let len = if along(x, origin[0]).abs().simd_gt(16.0).any_true() {
            0
        } else {
            grouped
        };
        let mut extents = [[[f32::MAX, f32::MIN]; 2]; RUN / PART];
        let mut whole = extents[0];
        for (first, extent) in (0..len).step_by(PART).zip(&mut extents) {
            *extent = samples.measure(
                simd,
                run * RUN,
                first..len.min(first + PART),
                origin,
                measured,
            );
            for (whole, extent) in whole.iter_mut().zip(extent) {
                *whole = [whole[0].min(extent[0]), whole[1].max(extent[1])];
            }
        }
        let compact = whole[0][1] - whole[0][0] + whole[1][1] - whole[1][0] < 0.7;
        let part = if compact { RUN } else { PART };
        for (first, &extent) in (0..out.len()).step_by(part).zip(&extents) {
            let end = out.len().min(first + part);
            let extent = if compact { whole } else { extent };
            let listed = first < len
                && list.hash(simd, voronoi, origin, extent)
                && list.select(simd, voronoi, extent);
            let done = if listed { end.min(len) } else { first };
            for at in (first..done).step_by(GROUP * width::<S>()) {
                let [mut xs, mut ys] = [[splat(simd, 0.0); GROUP]; 2];
                for n in 0..GROUP {
                    xs[n] = load(simd, &measured[0], at + n * width::<S>());
                    ys[n] = load(simd, &measured[1], at + n * width::<S>());
                }
                for (n, value) in list
                    .sample::<S, GROUP>(voronoi, xs, ys)
                    .into_iter()
                    .enumerate()
                {
                    store(
                        nan_where::<S>(xs[n] + ys[n], value),
                        out,
                        at + n * width::<S>(),
                    );
                }
            }
            for at in (done..end).step_by(width::<S>()) {
                let [x, y] = samples.place(simd, run * RUN + at);
                store(
                    nan_where::<S>(x.fraction + y.fraction, search::sample(voronoi, [x, y])),
                    out,
                    at,
                );
            }
        }
    }
}

#[inline(always)]
fn nan_where<S: Simd>(position: Floats<S>, value: Floats<S>) -> Floats<S> {
    position.is_nan().select(position, value)
}

struct Samples<'a> {
    voronoi: &'a Voronoi,
    positions: Positions<'a>,
    warp: Warp<'a>,
    columns: &'a Line<MAX_COLUMNS>,
    rows: &'a Line<MAX_ROWS>,
}

impl Samples<'_> {
    #[inline(always)]
    fn place<S: Simd>(&self, simd: S, at: usize) -> [Place<S>; 2] {
        let Voronoi {
            x: axis_x,
            y: axis_y,
            ..
        } = self.voronoi;
        let [x, y] = match self.positions {
            Positions::Grid { x, .. } => [
                self.columns.get(simd, at & (x.len() - 1)),
                self.rows.one(simd, at >> x.len().trailing_zeros()),
            ],
            Positions::Points { x, y } => [axis_x.place(simd, x, at), axis_y.place(simd, y, at)],
        };
        match self.warp {
            Some(warp) => [
                axis_x.warped(x, load(simd, warp[0], at)),
                axis_y.warped(y, load(simd, warp[1], at)),
            ],
            None => [x, y],
        }
    }

    /// Writes part of the run that starts at `run`, measured from `origin`. Returns its extent.
    #[inline(always)]
    fn measure<S: Simd>(
        &self,
        simd: S,
        run: usize,
        part: std::ops::Range<usize>,
        origin: [u32; 2],
        out: &mut [[f32; RUN]; 2],
    ) -> [[f32; 2]; 2] {
        let (mut low, mut high) = ([splat(simd, f32::MAX); 2], [splat(simd, f32::MIN); 2]);
        for at in vectors::<S>(part.len()) {
            for (axis, place) in self
                .place(simd, run + part.start + at)
                .into_iter()
                .enumerate()
            {
                let along = along(place, origin[axis]);
                store(along, &mut out[axis], part.start + at);
                (low[axis], high[axis]) = (along.lesser(low[axis]), along.greater(high[axis]));
            }
        }
        [
            [low[0].reduce_min(), high[0].reduce_max()],
            [low[1].reduce_min(), high[1].reduce_max()],
        ]
    }
}
