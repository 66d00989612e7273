//! Finds sites for samples that lie close together: lists once the few that can matter to any.

use fearless_simd::prelude::*;

use super::Voronoi;
use super::measure::{Need, Sites, border, measure};
use crate::kernel::axis::cell_run;
use crate::kernel::vector::{Exact, Floats, LANES, Words, lane_numbers, load, splat, store, width};

/// The most cells worth hashing for one list.
const MOST_CELLS: usize = 9 * LANES;
/// Past this many sites, each lane's own search is quicker.
const MOST_SITES: usize = 40;
/// Offsets are exact up to this many cells from the origin.
const NEAR: f32 = 10.0;

/// Sites in the order of their cells, measured from one cell's corner.
#[repr(align(64))]
pub struct Shortlist {
    x: [f32; MOST_CELLS],
    y: [f32; MOST_CELLS],
    hashes: [u32; MOST_CELLS],
    /// The indices of those that matter.
    kept: [u8; MOST_CELLS],
    len: usize,
}

impl Shortlist {
    #[inline(always)]
    pub fn new() -> Self {
        Self {
            x: [0.0; MOST_CELLS],
            y: [0.0; MOST_CELLS],
            hashes: [0; MOST_CELLS],
            kept: [0; MOST_CELLS],
            len: 0,
        }
    }

    /// Lists the sites for a box, measured from the cell `origin`. False if they are too many.
    #[inline(always)]
    pub fn fill<S: Simd>(
        &mut self,
        simd: S,
        voronoi: &Voronoi,
        origin: [u32; 2],
        extent: [[f32; 2]; 2],
    ) -> bool {
        let [[west, east], [south, north]] = extent;
        if !(-NEAR < west
            && west <= east
            && east < NEAR
            && -NEAR < south
            && south <= north
            && north < NEAR)
        {
            return false;
        }
        let farthest = voronoi.metric.farthest();
        let limit = 1e-4
            + match voronoi.need() {
                Need::Nearest => farthest[0],
                Need::Second => farthest[1],
                Need::Borders => 2.0 * farthest[0],
            };
        let first = [(west - limit).floor(), (south - limit).floor()];
        let columns = (east + limit).floor() - first[0] + 1.0;
        let cells = (columns * ((north + limit).floor() - first[1] + 1.0)) as usize;
        if cells > MOST_CELLS {
            return false;
        }
        for at in (0..cells).step_by(width::<S>()) {
            let [column, row] = cell_run(simd, at as f32, columns);
            let (column, row) = (column + first[0], row + first[1]);
            let key_x = voronoi.x.key::<S>(column.whole() + origin[0]);
            let key_y = voronoi.y.key::<S>(row.whole() + origin[1]);
            let (site, hash) = voronoi.site::<S>([key_x, key_y]);
            store(site[0] + column, &mut self.x, at);
            store(site[1] + row, &mut self.y, at);
            store(hash, &mut self.hashes, at);
        }

        let centre = [(west + east) * 0.5, (south + north) * 0.5];
        let half = [(east - west) * 0.5, (north - south) * 0.5];
        let reach = (self.reach(simd, voronoi, cells, centre, half) + 1e-3).lesser(limit);
        let reach = voronoi.metric.rank::<S>([reach, splat(simd, 0.0)]);
        self.len = 0;
        for at in (0..cells).step_by(width::<S>()) {
            let [dx, dy] = self.offsets(simd, at, centre);
            let gap = [
                (dx.abs() - half[0]).greater(0.0),
                (dy.abs() - half[1]).greater(0.0),
            ];
            let real = lane_numbers(simd).simd_lt((cells - at) as f32);
            let mut near = (voronoi.metric.rank::<S>(gap).simd_le(reach) & real).to_bitmask();
            while near != 0 {
                self.kept[self.len] = (at + near.trailing_zeros() as usize) as u8;
                self.len += 1;
                near &= near - 1;
            }
        }
        self.len <= MOST_SITES
    }

    /// How far from a sample in the box a site that matters can be, in every lane.
    ///
    /// No output's distance changes faster than the sample moves, so the centre's bounds them all.
    #[inline(always)]
    fn reach<S: Simd>(
        &self,
        simd: S,
        voronoi: &Voronoi,
        cells: usize,
        centre: [f32; 2],
        half: [f32; 2],
    ) -> Floats<S> {
        let (metric, far) = (voronoi.metric, splat(simd, f32::MAX));
        let radius =
            metric.length::<S>(metric.rank::<S>([splat(simd, half[0]), splat(simd, half[1])]));
        let (mut first, mut second, mut found) = (far, far, [far; 2]);
        for at in (0..cells).step_by(width::<S>()) {
            let offsets = self.offsets(simd, at, centre);
            let rank = metric.rank::<S>(offsets);
            let nearer = rank.simd_lt(first);
            found = [
                nearer.select(offsets[0], found[0]),
                nearer.select(offsets[1], found[1]),
            ];
            (first, second) = (rank.lesser(first), rank.greater(first).lesser(second));
        }
        let least = splat(simd, first.reduce_min());
        match voronoi.need() {
            Need::Nearest => metric.length::<S>(least) + radius,
            Need::Second => {
                let second = first.simd_eq(least).select(second, first).reduce_min();
                metric.length::<S>(splat(simd, second)) + radius
            }
            Need::Borders => {
                let lane = first.simd_eq(least).to_bitmask().trailing_zeros() as usize;
                let nearest = [splat(simd, found[0][lane]), splat(simd, found[1][lane])];
                let mut doubled = far;
                for at in (0..cells).step_by(width::<S>()) {
                    doubled = border::<S>(nearest, self.offsets(simd, at, centre)).lesser(doubled);
                }
                least.sqrt() + doubled.reduce_min().sqrt() + radius * 3.0
            }
        }
    }

    #[inline(always)]
    fn offsets<S: Simd>(&self, simd: S, at: usize, from: [f32; 2]) -> [Floats<S>; 2] {
        let (x, y): (Floats<S>, Floats<S>) = (load(simd, &self.x, at), load(simd, &self.y, at));
        [x - from[0], y - from[1]]
    }

    /// The output at `N` vectors of samples inside the box.
    #[inline(always)]
    pub fn sample<S: Simd, const N: usize>(
        &self,
        voronoi: &Voronoi,
        x: [Floats<S>; N],
        y: [Floats<S>; N],
    ) -> [Floats<S>; N] {
        let samples = Samples::<S, N> { list: self, x, y };
        measure(x[0].token(), voronoi, &samples).values
    }
}

struct Samples<'a, S: Simd, const N: usize> {
    list: &'a Shortlist,
    x: [Floats<S>; N],
    y: [Floats<S>; N],
}

impl<S: Simd, const N: usize> Sites<S, N> for Samples<'_, S, N> {
    #[inline(always)]
    fn each(&self, mut visit: impl FnMut([[Floats<S>; 2]; N], Words<S>)) {
        let (list, simd) = (self.list, self.x[0].token());
        for &site in &list.kept[..list.len] {
            let site = usize::from(site);
            let mut offsets = [[splat(simd, list.x[site]), splat(simd, list.y[site])]; N];
            for (n, offset) in offsets.iter_mut().enumerate() {
                *offset = [offset[0] - self.x[n], offset[1] - self.y[n]];
            }
            visit(offsets, Words::<S>::splat(simd, list.hashes[site]));
        }
    }
}
