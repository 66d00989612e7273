//! Cells on an unwarped grid, where a patch about half a cell wide shares a shortlist.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::measure::Need;
use super::shortlist::Shortlist;
use super::{Line, Metric, Output, Scratch, Voronoi, along, search};
use crate::kernel::canvas::{Canvas, Finish};
use crate::kernel::vector::{
    Exact, Floats, align_stack, lane_numbers, load, splat, store, vectors, width,
};

/// The most rows in a patch.
const PATCH: usize = 32;

#[inline(always)]
pub fn sample<S: Simd>(
    simd: S,
    voronoi: &Voronoi,
    scratch: &mut Scratch,
    [xs, ys]: [&[f64]; 2],
    canvas: Canvas,
) {
    align_stack();
    let Scratch {
        along: [px, py],
        columns,
        rows,
        list,
    } = scratch;
    let (out, stride, height) = (canvas.values, canvas.stride, canvas.height);
    let finish = canvas.finish;
    columns.fill(simd, &voronoi.x, xs, xs.len());
    rows.fill(simd, &voronoi.y, ys, height);
    let step = (xs[1] - xs[0]).abs() as f32 * voronoi.x.warp_scale;
    // Borders need sites from further away, and each costs more.
    let patch = match if voronoi.need() == Need::Borders {
        3.0 * step
    } else {
        step
    } {
        ..0.025 => [PATCH, PATCH],
        ..0.2 => [16, 16],
        _ => [width::<S>(), width::<S>().max(8)],
    };
    // The patches of an area share the hashing of its cells.
    let area = if step < 0.025 {
        [xs.len(), 4 * PATCH]
    } else {
        patch
    };
    for area_rows in pieces(0..height, area[1]) {
        let along_y = measure(simd, rows, area_rows.clone(), py);
        for area_columns in pieces(0..xs.len(), area[0]) {
            let along_x = measure(simd, columns, area_columns.clone(), px);
            let origin = [
                columns.cells[area_columns.start],
                rows.cells[area_rows.start],
            ];
            // Samples a third of a cell apart share too few sites.
            let hashed = step < 0.3 && list.hash(simd, voronoi, origin, [along_x, along_y]);
            for part_y in pieces(area_rows.clone(), patch[1]) {
                let along_y = extent(simd, py, part_y.clone());
                for part_x in pieces(area_columns.clone(), patch[0]) {
                    let listed = hashed
                        && list.select(simd, voronoi, [extent(simd, px, part_x.clone()), along_y]);
                    let out = &mut out[part_y.start * stride + part_x.start..];
                    if listed {
                        let patch = Patch {
                            xs: &px[part_x],
                            ys: &py[part_y.start..][..PATCH],
                            rows: part_y.len(),
                            stride,
                            finish,
                        };
                        patch.sample(simd, voronoi, list, out);
                        continue;
                    }
                    for at in vectors::<S>(part_x.len()) {
                        for (n, row) in part_y.clone().enumerate() {
                            let place = [columns.get(simd, part_x.start + at), rows.one(simd, row)];
                            store(
                                Finish::of::<S>(finish, search::sample(voronoi, place)),
                                out,
                                n * stride + at,
                            );
                        }
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn pieces(whole: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    std::iter::successors(Some(whole.start), move |start| Some(start + size))
        .take_while(move |&start| start < whole.end)
        .map(move |start| start..whole.end.min(start + size))
}

/// Samples that share a shortlist.
struct Patch<'a> {
    xs: &'a [f32],
    /// [`PATCH`] values, of which the first `rows` count.
    ys: &'a [f32],
    rows: usize,
    /// From one row to the next in the output.
    stride: usize,
    finish: Option<Finish>,
}

impl Patch<'_> {
    #[inline(always)]
    fn sample<S: Simd>(&self, simd: S, voronoi: &Voronoi, list: &Shortlist, out: &mut [f32]) {
        if (voronoi.output, voronoi.metric) == (Output::F1, Metric::Euclidean) {
            if let Some(sites) = list.few::<3>() {
                return self.nearest_of(simd, sites, out);
            } else if let Some(sites) = list.few::<5>() {
                return self.nearest_of(simd, sites, out);
            } else if let Some(sites) = list.few::<7>() {
                return self.nearest_of(simd, sites, out);
            }
        }
        for at in vectors::<S>(self.xs.len()) {
            for (first, &[a, b, c, d]) in (0..self.rows).step_by(4).zip(self.ys.as_chunks().0) {
                let y = [
                    splat(simd, a),
                    splat(simd, b),
                    splat(simd, c),
                    splat(simd, d),
                ];
                let values = list.sample::<S, 4>(voronoi, [load(simd, self.xs, at); 4], y);
                for (row, value) in (first..).zip(values) {
                    if row < self.rows {
                        store(
                            Finish::of::<S>(self.finish, value),
                            out,
                            row * self.stride + at,
                        );
                    }
                }
            }
        }
    }

    /// The usual output with the sites in registers, where the square root takes most of the time.
    #[inline(always)]
    fn nearest_of<S: Simd, const N: usize>(&self, simd: S, sites: [[f32; 2]; N], out: &mut [f32]) {
        let mut north = [[0.0; PATCH]; N];
        for (north, site) in north.iter_mut().zip(sites) {
            for at in vectors::<S>(PATCH) {
                store(
                    splat(simd, site[1]) - load::<S, Floats<S>>(simd, self.ys, at),
                    north,
                    at,
                );
            }
        }
        let mut at = 0;
        while at < self.xs.len() {
            let out = &mut out[at..];
            // Only the widest instruction set has the registers for two vectors.
            let is_pair = const { width::<S>() == 16 } && self.xs.len() - at >= 2 * width::<S>();
            at += match (is_pair, self.finish) {
                (true, None) => self.strip::<S, N, 2>(simd, (&sites, &north), at, None, out),
                (true, finish) => self.strip::<S, N, 2>(simd, (&sites, &north), at, finish, out),
                (false, finish) => self.strip::<S, N, 1>(simd, (&sites, &north), at, finish, out),
            };
        }
    }

    /// Writes `M` vectors of columns from `at` on. Returns how many columns that is.
    #[inline(always)]
    fn strip<S: Simd, const N: usize, const M: usize>(
        &self,
        simd: S,
        (sites, north): (&[[f32; 2]; N], &[[f32; PATCH]; N]),
        at: usize,
        finish: Option<Finish>,
        out: &mut [f32],
    ) -> usize {
        let mut east = [[splat(simd, 0.0); N]; M];
        for (m, east) in east.iter_mut().enumerate() {
            for (east, site) in east.iter_mut().zip(sites) {
                *east = splat(simd, site[0])
                    - load::<S, Floats<S>>(simd, self.xs, at + m * width::<S>());
            }
        }
        for (row, out) in (0..self.rows.min(PATCH)).zip(out.chunks_mut(self.stride)) {
            let mut least = [splat(simd, 0.0); M];
            for (least, east) in least.iter_mut().zip(&east) {
                let mut ranks = *east;
                for (rank, north) in ranks.iter_mut().zip(north) {
                    *rank = Metric::Euclidean.rank::<S>([*rank, splat(simd, north[row])]);
                }
                for n in (1..N).rev() {
                    ranks[(n - 1) / 2] = ranks[n].lesser(ranks[(n - 1) / 2]);
                }
                *least = ranks[0];
            }
            let out = &mut out[..M * width::<S>()];
            for (m, least) in least.into_iter().enumerate() {
                store(Finish::of::<S>(finish, least.sqrt()), out, m * width::<S>());
            }
        }
        M * width::<S>()
    }
}

/// Writes part of a line, measured from its first place's cell. Returns its extent.
#[inline(always)]
fn measure<S: Simd, const N: usize>(
    simd: S,
    line: &Line<N>,
    part: Range<usize>,
    out: &mut [f32],
) -> [f32; 2] {
    for at in part.clone().step_by(width::<S>()) {
        store(along(line.get(simd, at), line.cells[part.start]), out, at);
    }
    extent(simd, out, part)
}

#[inline(always)]
fn extent<S: Simd>(simd: S, values: &[f32], part: Range<usize>) -> [f32; 2] {
    let (mut low, mut high) = (splat(simd, f32::MAX), splat(simd, f32::MIN));
    for at in part.clone().step_by(width::<S>()) {
        let values: Floats<S> = load(simd, values, at);
        let counts = lane_numbers(simd).simd_lt((part.end - at) as f32);
        low = counts.select(values.lesser(low), low);
        high = counts.select(values.greater(high), high);
    }
    [low.reduce_min(), high.reduce_max()]
}
