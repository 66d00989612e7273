//! Which site is nearest to each pixel.
//!
//! The map is quartered again and again. Each square keeps only the sites that can win somewhere in
//! it, so a block of pixels compares a handful however many there are. All arithmetic is on whole
//! numbers, so the answer is exact.

use fearless_simd::{dispatch, i32x16, prelude::*};
use fearless_simd_macros::simd;

use crate::kernel::simd::level;

/// The side of the squares whose pixels are compared with every site left.
const BLOCK: usize = 16;

/// For each pixel of a square, row-major, the index of the nearest site. Ties go to the first.
///
/// # Panics
/// Unless there are 1 to 65,536 sites, and `side` is at most 8,192.
pub fn nearest_sites(sites: &[[u16; 2]], side: usize) -> Vec<u16> {
    assert!((1..=1 << 16).contains(&sites.len()) && side <= 8192);
    let all = (0..).zip(sites).map(|(id, &[x, y])| Site {
        x: x.into(),
        y: y.into(),
        id,
    });
    let mut map = Map {
        side,
        ids: vec![0; side * side],
    };
    let size = side.next_power_of_two().max(2 * BLOCK);
    let mut lists = vec![Vec::new(); (size / BLOCK).ilog2() as usize];
    let all: Vec<_> = all.collect();
    dispatch!(level(), simd => quarter(simd, &mut map, [0, 0], size, &all, &mut lists));
    map.ids
}

#[derive(Clone, Copy, Default)]
struct Site {
    x: i32,
    y: i32,
    id: i32,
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
    sites: &[Site],
    lists: &mut [Vec<Site>],
) {
    let Some((list, smaller)) = lists.split_first_mut() else {
        return fill_block(simd, map, [x, y], sites);
    };
    if list.len() < sites.len() {
        list.resize(sites.len(), Site::default());
    }
    let half = size / 2;
    for corner in [[x, y], [x + half, y], [x, y + half], [x + half, y + half]] {
        if corner[0] < map.side && corner[1] < map.side {
            let count = contenders(sites, corner, half, list);
            quarter(simd, map, corner, half, &list[..count], smaller);
        }
    }
}

/// Copies to `out` the sites that are not behind the most central one all over a square, and counts
/// them. The gap between two sites' squared distances is linear, so a corner decides.
#[inline(always)]
fn contenders(sites: &[Site], corner: [usize; 2], size: usize, out: &mut [Site]) -> usize {
    let half = (size / 2) as i32;
    let [x, y] = corner.map(|at| at as i32 + half);
    let square = |site: &Site| (site.x - x) * (site.x - x) + (site.y - y) * (site.y - y);
    let ranked = (0..)
        .zip(sites)
        .map(|(n, site)| i64::from(square(site)) << 16 | n);
    let central = sites[(ranked.fold(i64::MAX, i64::min) & 0xffff) as usize];
    let least = square(&central);
    let mut count = 0;
    for site in sites {
        let swing = 2 * half * ((site.x - central.x).abs() + (site.y - central.y).abs());
        out[count] = *site;
        count += usize::from(square(site) - least <= swing);
    }
    count
}

#[inline(always)]
fn fill_block<S: Simd>(simd: S, map: &mut Map, [x, y]: [usize; 2], sites: &[Site]) {
    const ROWS: usize = 8;
    let xs = i32x16::from_fn(simd, |lane| lane as i32) + x as i32;
    let width = BLOCK.min(map.side - x);
    for y in (y..map.side.min(y + BLOCK)).step_by(ROWS) {
        let mut least = [i32x16::splat(simd, i32::MAX); ROWS];
        let mut ids = least;
        for site in sites {
            // The squared distance, less the pixel's own x^2 + y^2.
            let offset = site.x * site.x + site.y * (site.y - 2 * y as i32);
            let mut score = xs * (-2 * site.x) + offset;
            let id = i32x16::splat(simd, site.id);
            for row in 0..ROWS {
                ids[row] = score.simd_lt(least[row]).select(id, ids[row]);
                least[row] = least[row].min(score);
                score -= 2 * site.y;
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
