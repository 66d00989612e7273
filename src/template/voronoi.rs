//! Which site is nearest to each pixel.
//!
//! The map is quartered again and again. Each square keeps only the sites that can win somewhere in
//! it, so a block of pixels compares a handful however many there are. All arithmetic is on whole
//! numbers, so the answer is exact.

use fearless_simd::{dispatch, i32x16, prelude::*};
use fearless_simd_macros::simd;

use crate::kernel::simd::level;

/// The side of the squares whose pixels are compared with every site left: one vector.
const BLOCK: usize = 16;

/// For each pixel of a square, row-major, the index of the nearest site. Ties go to the first.
///
/// # Panics
/// Unless there are 1 to 65,536 sites, all in the square, and `side` is at most 8,192.
pub fn nearest_sites(sites: &[[u16; 2]], side: usize) -> Vec<u16> {
    assert!((1..=1 << 16).contains(&sites.len()) && side <= 8192);
    assert!(sites.as_flattened().iter().all(|&at| side > at.into()));
    let mut all = Sites::default();
    all.make_room(sites.len());
    for (id, site) in sites.iter().enumerate() {
        [all.x[id], all.y[id], all.ids[id]] = [site[0].into(), site[1].into(), id as i32];
    }
    all.count = sites.len();
    let mut map = Map {
        side,
        ids: vec![0; side * side],
    };
    let size = side.next_power_of_two().max(2 * BLOCK);
    let mut lists = vec![<[Sites; 4]>::default(); (size / BLOCK).ilog2() as usize];
    dispatch!(level(), simd => quarter(simd, &mut map, [0, 0], size, &all, &mut lists));
    map.ids
}

/// Sites in order of id, with a vector's room to spare after them.
#[derive(Clone, Default)]
struct Sites {
    x: Vec<i32>,
    y: Vec<i32>,
    ids: Vec<i32>,
    count: usize,
}

impl Sites {
    fn make_room(&mut self, count: usize) {
        if self.ids.len() < count + BLOCK {
            for list in [&mut self.x, &mut self.y, &mut self.ids] {
                list.resize(count + BLOCK, 0);
            }
        }
    }

    /// The squared distances to a point from the sixteen sites at `at`; huge past the last site.
    #[inline(always)]
    fn squares<S: Simd>(&self, simd: S, at: usize, [x, y]: [i32; 2]) -> i32x16<S> {
        let (dx, dy) = (load(simd, &self.x, at) - x, load(simd, &self.y, at) - y);
        let used = i32x16::from_fn(simd, |lane| lane as i32).simd_lt((self.count - at) as i32);
        used.select(dx * dx + dy * dy, i32x16::splat(simd, i32::MAX))
    }
}

#[inline(always)]
fn load<S: Simd>(simd: S, list: &[i32], at: usize) -> i32x16<S> {
    i32x16::from_slice(simd, &list[at..at + BLOCK])
}

struct Map {
    side: usize,
    ids: Vec<u16>,
}

/// Fills a square from the sites that can win in it. `lists` is scratch for each smaller size.
#[simd]
fn quarter<S: Simd>(
    simd: S,
    map: &mut Map,
    [x, y]: [usize; 2],
    size: usize,
    sites: &Sites,
    lists: &mut [[Sites; 4]],
) {
    let (lists, smaller) = lists.split_first_mut().expect("a list for each size");
    let half = size / 2;
    let corners = [[x, y], [x + half, y], [x, y + half], [x + half, y + half]];
    // Choosing for all four before using any lets the four choices overlap in the processor.
    for (list, corner) in lists.iter_mut().zip(corners) {
        contenders(simd, sites, corner, half, list);
    }
    for (list, corner) in lists.iter().zip(corners) {
        if corner[0].max(corner[1]) >= map.side {
            continue;
        }
        if half == BLOCK {
            fill_block(simd, map, corner, list);
        } else {
            quarter(simd, map, corner, half, list, smaller);
        }
    }
}

/// Copies to `out` the sites that are not behind a central one all over a square. The gap between
/// two sites' squared distances is linear, so a corner decides.
#[inline(always)]
fn contenders<S: Simd>(simd: S, sites: &Sites, corner: [usize; 2], size: usize, out: &mut Sites) {
    let half = (size / 2) as i32;
    let (x, y) = (corner[0] as i32 + half, corner[1] as i32 + half);
    let lanes = i32x16::from_fn(simd, |lane| lane as i32);
    let far = i32x16::splat(simd, i32::MAX);
    let (mut least, mut nearest) = (far, lanes);
    for at in (0..sites.count).step_by(BLOCK) {
        let squares = sites.squares(simd, at, [x, y]);
        nearest = squares.simd_lt(least).select(lanes + at as i32, nearest);
        least = least.min(squares);
    }
    let central_square = least.reduce_min();
    let central = nearest[least.simd_eq(central_square).to_bitmask().trailing_zeros() as usize];
    let (central_x, central_y) = (sites.x[central as usize], sites.y[central as usize]);
    out.make_room(sites.count);
    out.count = 0;
    for at in (0..sites.count).step_by(BLOCK) {
        let (xs, ys) = (load(simd, &sites.x, at), load(simd, &sites.y, at));
        let swing = ((xs - central_x).abs() + (ys - central_y).abs()) * (2 * half);
        let keep = sites
            .squares(simd, at, [x, y])
            .simd_le(swing + central_square);
        let free = out.count..out.count + BLOCK;
        xs.compress(keep).store_slice(&mut out.x[free.clone()]);
        ys.compress(keep).store_slice(&mut out.y[free.clone()]);
        load(simd, &sites.ids, at)
            .compress(keep)
            .store_slice(&mut out.ids[free]);
        out.count += keep.to_bitmask().count_ones() as usize;
    }
}

#[inline(always)]
fn fill_block<S: Simd>(simd: S, map: &mut Map, [x, y]: [usize; 2], sites: &Sites) {
    const ROWS: usize = 8;
    let xs = i32x16::from_fn(simd, |lane| lane as i32) + x as i32;
    let width = BLOCK.min(map.side - x);
    for y in (y..map.side.min(y + BLOCK)).step_by(ROWS) {
        let mut least = [i32x16::splat(simd, i32::MAX); ROWS];
        let mut ids = least;
        for ((&site_x, &site_y), &id) in sites.x.iter().zip(&sites.y).zip(&sites.ids[..sites.count])
        {
            // The squared distance, less the pixel's own x^2 + y^2.
            let offset = site_x * site_x + site_y * (site_y - 2 * y as i32);
            let mut score = xs * (-2 * site_x) + offset;
            let id = i32x16::splat(simd, id);
            for row in 0..ROWS {
                ids[row] = score.simd_lt(least[row]).select(id, ids[row]);
                least[row] = least[row].min(score);
                score -= 2 * site_y;
            }
        }
        for (ids, y) in ids.iter().zip(y..map.side) {
            let (first, second) = ids.cast_unsigned().split();
            let ids = first.narrow(second);
            let out = &mut map.ids[y * map.side + x..];
            if width == BLOCK {
                ids.store_slice(&mut out[..BLOCK]);
            } else {
                out[..width].copy_from_slice(&ids.as_slice()[..width]);
            }
        }
    }
}
