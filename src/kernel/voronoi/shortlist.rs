//! Finds sites for samples that lie close together: lists once the few that can matter to any.

use fearless_simd::prelude::*;

use super::measure::{Need, Sites, border, measure};
use super::{Metric, Voronoi};
use crate::kernel::axis::cell_run;
use crate::kernel::vector::{
    Exact, Floats, LANES, Words, lane_numbers, load, lookup, splat, store, width,
};

/// The most cells worth hashing for one list.
const MOST_CELLS: usize = 9 * LANES;
/// Past this many sites, each lane's own search is quicker.
const MOST_SITES: usize = 40;
/// Offsets are exact up to this many cells from the origin.
const NEAR: f32 = 10.0;
/// More than any rounding error in a distance.
const MARGIN: f32 = 1e-3;

/// A site's rank and offsets from a box's centre, in every lane.
type Site<S> = (Floats<S>, [Floats<S>; 2]);

/// Sites in the order of their cells, measured from one cell's corner.
#[repr(align(64))]
pub struct Shortlist {
    x: [f32; MOST_CELLS],
    y: [f32; MOST_CELLS],
    hashes: [u32; MOST_CELLS],
    cells: usize,
    /// The indices of those that can be nearest, or second; then of those whose borders matter.
    kept: [u8; 2 * MOST_CELLS],
    /// Where the first of those two lists ends.
    near: usize,
    len: usize,
}

impl Shortlist {
    pub const EMPTY: Self = Self {
        x: [0.0; MOST_CELLS],
        y: [0.0; MOST_CELLS],
        hashes: [0; MOST_CELLS],
        kept: [0; 2 * MOST_CELLS],
        cells: 0,
        near: 0,
        len: 0,
    };

    /// Hashes the cells that can matter to a box, measured from the cell `origin`. False if they are
    /// too many.
    #[inline(always)]
    pub fn hash<S: Simd>(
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
        let limit = MARGIN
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
        self.cells = cells;
        true
    }

    /// Keeps the sites that can matter in a part of that box. False if they are too many.
    #[inline(always)]
    pub fn select<S: Simd>(
        &mut self,
        simd: S,
        voronoi: &Voronoi,
        [[west, east], [south, north]]: [[f32; 2]; 2],
    ) -> bool {
        let centre = [(west + east) * 0.5, (south + north) * 0.5];
        let (half, cells) = (
            [(east - west) * 0.5, (north - south) * 0.5],
            self.cells.min(MOST_CELLS),
        );
        let (metric, need) = (voronoi.metric, voronoi.need());
        let radius =
            metric.length::<S>(metric.rank::<S>([splat(simd, half[0]), splat(simd, half[1])]));
        let first = self.nearest_past(simd, metric, cells, centre, splat(simd, -1.0));
        let second = if need == Need::Second {
            self.nearest_past(simd, metric, cells, centre, first.0)
        } else {
            first
        };
        // No distance changes faster than the sample moves, so the centre's bound everyone's.
        let reach = metric.length::<S>(second.0) + radius;
        let zero = splat(simd, 0.0);
        let most = metric.rank::<S>([
            reach.lesser(metric.farthest()[usize::from(need == Need::Second)]) + MARGIN,
            zero,
        ]);
        let mut len = 0;
        for at in (0..cells).step_by(width::<S>()) {
            let offsets = self.offsets(simd, at, centre);
            let mut matters = gap::<S>(metric, offsets, half).simd_le(most)
                & lane_numbers(simd).simd_lt((cells - at) as f32);
            if metric == Metric::Euclidean {
                matters &=
                    can_beat::<S>(offsets, first, half) | can_beat::<S>(offsets, second, half);
            }
            len = self.keep(len, at, matters.to_bitmask());
        }
        (self.near, self.len) = (len, len);
        if need != Need::Borders {
            return len <= MOST_SITES;
        }
        let mut doubled = splat(simd, f32::MAX);
        for at in (0..cells).step_by(width::<S>()) {
            doubled = border::<S>(first.1, self.offsets(simd, at, centre)).lesser(doubled);
        }
        let reach = reach + doubled.reduce_min().sqrt() + radius * 2.0 + MARGIN;
        for at in (0..cells).step_by(width::<S>()) {
            let near =
                gap::<S>(metric, self.offsets(simd, at, centre), half).simd_le(reach * reach);
            len = self.keep(
                len,
                at,
                (near & lane_numbers(simd).simd_lt((cells - at) as f32)).to_bitmask(),
            );
        }
        self.len = len;
        len - self.near <= MOST_SITES
    }

    /// The rank and the offsets of the site nearest to `centre`, of those that rank above `least`.
    #[inline(always)]
    fn nearest_past<S: Simd>(
        &self,
        simd: S,
        metric: Metric,
        cells: usize,
        centre: [f32; 2],
        least: Floats<S>,
    ) -> Site<S> {
        let far = splat(simd, f32::MAX);
        let (mut best, mut found) = (far, [far; 2]);
        for at in (0..cells).step_by(width::<S>()) {
            let offsets = self.offsets(simd, at, centre);
            let rank = metric.rank::<S>(offsets);
            let nearer = rank.simd_lt(best) & rank.simd_gt(least);
            best = nearer.select(rank, best);
            found = [
                nearer.select(offsets[0], found[0]),
                nearer.select(offsets[1], found[1]),
            ];
        }
        let rank = splat(simd, best.reduce_min());
        let lane = Words::<S>::splat(simd, best.simd_eq(rank).to_bitmask().trailing_zeros());
        (
            rank,
            [lookup(simd, found[0], lane), lookup(simd, found[1], lane)],
        )
    }

    /// Adds the sites in some lanes of the vector at `first` to the `len` kept. Returns how many are.
    #[inline(always)]
    fn keep(&mut self, mut len: usize, first: usize, mut lanes: u64) -> usize {
        while lanes != 0 {
            self.kept[len] = (first + lanes.trailing_zeros() as usize) as u8;
            (len, lanes) = (len + 1, lanes & (lanes - 1));
        }
        len
    }

    #[inline(always)]
    fn offsets<S: Simd>(&self, simd: S, at: usize, from: [f32; 2]) -> [Floats<S>; 2] {
        let (x, y): (Floats<S>, Floats<S>) = (load(simd, &self.x, at), load(simd, &self.y, at));
        [x - from[0], y - from[1]]
    }

    /// The sites that can be nearest, repeated to make `N`, unless there are more.
    #[inline(always)]
    pub fn few<const N: usize>(&self) -> Option<[[f32; 2]; N]> {
        let mut sites = [[0.0; 2]; N];
        for (n, site) in sites.iter_mut().enumerate() {
            let index = usize::from(self.kept[if n < self.near { n } else { 0 }]);
            *site = [self.x[index], self.y[index]];
        }
        (self.near <= N).then_some(sites)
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

/// The rank of the gap between sites and a box.
#[inline(always)]
fn gap<S: Simd>(metric: Metric, [dx, dy]: [Floats<S>; 2], half: [f32; 2]) -> Floats<S> {
    metric.rank::<S>([
        (dx.abs() - half[0]).greater(0.0),
        (dy.abs() - half[1]).greater(0.0),
    ])
}

/// Whether sites are as near as `rival` to any point of a box. The difference of two squared
/// distances is linear in the point, so it is least at a corner.
#[inline(always)]
fn can_beat<S: Simd>(sites: [Floats<S>; 2], (rank, rival): Site<S>, half: [f32; 2]) -> S::mask32s {
    let gain = (sites[0] - rival[0]).abs() * half[0] + (sites[1] - rival[1]).abs() * half[1];
    Metric::Euclidean
        .rank::<S>(sites)
        .simd_le(rank + gain + gain + MARGIN)
}

struct Samples<'a, S: Simd, const N: usize> {
    list: &'a Shortlist,
    x: [Floats<S>; N],
    y: [Floats<S>; N],
}

impl<S: Simd, const N: usize> Sites<S, N> for Samples<'_, S, N> {
    #[inline(always)]
    fn each(&self, borders: bool, mut visit: impl FnMut([[Floats<S>; 2]; N], Words<S>)) {
        let (list, simd) = (self.list, self.x[0].token());
        for &site in &list.kept[if borders {
            list.near..list.len
        } else {
            0..list.near
        }] {
            let site = usize::from(site);
            let mut offsets = [[splat(simd, list.x[site]), splat(simd, list.y[site])]; N];
            for (n, offset) in offsets.iter_mut().enumerate() {
                *offset = [offset[0] - self.x[n], offset[1] - self.y[n]];
            }
            visit(offsets, Words::<S>::splat(simd, list.hashes[site]));
        }
    }
}
