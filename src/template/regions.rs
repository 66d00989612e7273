//! The map's regions: where they lie, which touch, and which are land.

use std::collections::VecDeque;

use super::plane::Plane;
use super::voronoi::nearest_sites;
use super::{SEA_MARGIN, Settings};
use crate::kernel::hash::Seed;

/// Voronoi regions, seen through a warp.
pub(super) struct Regions {
    /// The region of each pixel.
    pub ids: Plane<u16>,
    /// The mean of each region's pixels.
    pub centres: Vec<[f32; 2]>,
    /// The regions that each one touches, in ascending order.
    pub neighbours: Vec<Vec<u16>>,
    /// A typical region's width in pixels.
    pub width: f32,
}

impl Regions {
    pub fn new(settings: &Settings, seed: Seed) -> Self {
        let side = settings.resolution as usize;
        let sites = sites(settings, seed);
        let width = side as f32 / (sites.len() as f32).sqrt();
        let mut ids = Plane {
            side,
            values: nearest_sites(&sites, side),
        };
        if settings.warp > 0.0 {
            let shift = |axis| Plane::noise(side, seed.with(axis), 1.6 * f64::from(width), 0.66);
            let (dx, dy) = rayon::join(|| shift(1), || shift(2));
            let reach = 0.75 * settings.warp as f32 * width;
            ids = Plane::from_fn(side, |i, j| {
                ids.nearest(i as f32 + reach * dx[[i, j]], j as f32 + reach * dy[[i, j]])
            });
        }
        let (centres, neighbours) =
            rayon::join(|| centres(&ids, &sites), || neighbours(&ids, sites.len()));
        Self {
            ids,
            centres,
            neighbours,
            width,
        }
    }

    /// Which regions are land: those at the origin, then the best placed, and none near the edge.
    pub fn choose_land(&self, settings: &Settings, seed: Seed) -> Vec<bool> {
        let side = self.ids.side;
        let mut allowed = vec![true; self.centres.len()];
        let margin = (side as f32 * SEA_MARGIN).ceil() as usize;
        for (depth, along) in (0..margin).flat_map(|depth| (0..side).map(move |at| (depth, at))) {
            for across in [depth, side - 1 - depth] {
                allowed[usize::from(self.ids[[across, along]])] = false;
                allowed[usize::from(self.ids[[along, across]])] = false;
            }
        }
        let mut scores = self.land_scores(settings, seed);
        let home = self.ids[[side / 2; 2]];
        for &region in &self.neighbours[usize::from(home)] {
            scores[usize::from(region)] = f32::MAX;
        }
        scores[usize::from(home)] = f32::INFINITY;
        let mut ranked: Vec<_> = (0..scores.len()).filter(|&id| allowed[id]).collect();
        ranked.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
        ranked.truncate((settings.land * scores.len() as f64).ceil() as usize);
        let mut land = vec![false; scores.len()];
        for region in ranked {
            land[region] = true;
        }
        land
    }

    /// High near a continent's heart, low on the lines between continents and towards the edge.
    fn land_scores(&self, settings: &Settings, seed: Seed) -> Vec<f32> {
        const SIDE: usize = 128;
        let hearts = hearts(settings.continents, seed.with(0));
        let reach = 0.42 / (hearts.len() as f32).sqrt();
        let wavelength = f64::from(reach) * SIDE as f64;
        let noise = [1, 2, 3].map(|part| Plane::noise(SIDE, seed.with(part), wavelength, 0.7));
        let score = |centre: &[f32; 2]| {
            let [x, y] = centre.map(|at| at / self.ids.side as f32);
            let noise = noise.each_ref();
            let [dx, dy, lift] = noise.map(|plane| plane.nearest(x * SIDE as f32, y * SIDE as f32));
            let bent = [x + 0.6 * reach * dx, y + 0.6 * reach * dy];
            let (mut first, mut second) = (f32::INFINITY, f32::INFINITY);
            for distance in hearts.iter().map(|&heart| distance(heart, bent) / reach) {
                (first, second) = (first.min(distance), second.min(first.max(distance)));
            }
            let strait = (1.0 - (second - first) / 0.6).max(0.0);
            let offshore = (distance([x, y], [0.5; 2]) - 0.38).max(0.0);
            0.8 * lift - 0.7 * first - 1.5 * strait - 10.0 * offshore
        };
        self.centres.iter().map(score).collect()
    }

    /// For each region, how many regions it is from the coast: 1, 2, ... inland and -1, -2, ... at
    /// sea. With no coast, all are -1.
    pub fn shells(&self, land: &[bool]) -> Vec<i32> {
        let around = |region: usize| self.neighbours[region].iter().map(|&id| usize::from(id));
        let coastal = |&region: &usize| around(region).any(|other| land[other] != land[region]);
        let mut steps = vec![0; land.len()];
        let mut queue: VecDeque<_> = (0..land.len()).filter(coastal).collect();
        for &region in &queue {
            steps[region] = 1;
        }
        while let Some(region) = queue.pop_front() {
            for other in around(region) {
                if steps[other] == 0 {
                    steps[other] = steps[region] + 1;
                    queue.push_back(other);
                }
            }
        }
        let signed = |(&steps, &land): (&i32, &bool)| if land { 1 } else { -1 } * steps.max(1);
        steps.iter().zip(land).map(signed).collect()
    }
}

/// One site anywhere in each of as many equal cells, so that regions vary but none is tiny or vast.
pub(super) fn sites(settings: &Settings, seed: Seed) -> Vec<[u16; 2]> {
    let (count, side) = (u64::from(settings.regions), u64::from(settings.resolution));
    let rows = count.isqrt();
    let pick = |seed: Seed, cell: u64, cells: u64| {
        let (low, high) = (cell * side / cells, (cell + 1) * side / cells);
        (low + seed.0 % (high - low)) as u16
    };
    let row = |row: u64| {
        let columns = (row + 1) * count / rows - row * count / rows;
        (0..columns).map(move |column| {
            let seed = seed.with(0).with(row).with(column);
            [pick(seed, column, columns), pick(seed.with(0), row, rows)]
        })
    };
    (0..rows).flat_map(row).collect()
}

/// The middles of the continents on a unit square: one near the origin, and each next one the
/// loneliest of a few tries.
fn hearts(count: u32, seed: Seed) -> Vec<[f32; 2]> {
    let point = |seed: Seed, spread: f32| {
        [0, 1].map(|axis| 0.5 + spread * (seed.with(axis).unit() as f32 - 0.5))
    };
    let mut hearts = vec![point(seed, 0.2 / (count as f32).sqrt())];
    for heart in 1..u64::from(count) {
        let room = |at: &[f32; 2]| {
            let distances = hearts.iter().map(|&other| distance(other, *at));
            distances.fold(f32::INFINITY, f32::min)
        };
        let tries = (0..12).map(|attempt| point(seed.with(heart + 1).with(attempt), 0.6));
        let loneliest = tries.max_by(|a, b| room(a).total_cmp(&room(b)));
        hearts.extend(loneliest);
    }
    hearts
}

pub(super) fn distance(a: [f32; 2], b: [f32; 2]) -> f32 {
    let (dx, dy) = (a[0] - b[0], a[1] - b[1]);
    (dx * dx + dy * dy).sqrt()
}

/// A region that the warp has squeezed out of the map keeps its site.
fn centres(ids: &Plane<u16>, sites: &[[u16; 2]]) -> Vec<[f32; 2]> {
    let mut sums = vec![[0; 3]; sites.len()];
    for j in 0..ids.side {
        let mut start = 0;
        for run in ids.row(j).chunk_by(|a, b| a == b) {
            let [x, y, pixels] = &mut sums[usize::from(run[0])];
            *x += (2 * start + run.len() - 1) * run.len() / 2;
            *y += j * run.len();
            *pixels += run.len();
            start += run.len();
        }
    }
    let centre = |(&[x, y, pixels], site): (&[usize; 3], &[u16; 2])| match pixels {
        0 => site.map(f32::from),
        _ => [x, y].map(|sum| sum as f32 / pixels as f32),
    };
    sums.iter().zip(sites).map(centre).collect()
}

fn neighbours(ids: &Plane<u16>, count: usize) -> Vec<Vec<u16>> {
    let mut neighbours = vec![Vec::new(); count];
    let mut link = |a: u16, b: u16| {
        if a != b && !neighbours[usize::from(a)].contains(&b) {
            neighbours[usize::from(a)].push(b);
            neighbours[usize::from(b)].push(a);
        }
    };
    for j in 0..ids.side {
        let (row, above) = (ids.row(j), ids.row((j + 1).min(ids.side - 1)));
        for i in 0..ids.side {
            link(row[i], row[(i + 1).min(ids.side - 1)]);
            link(row[i], above[i]);
        }
    }
    for list in &mut neighbours {
        list.sort_unstable();
    }
    neighbours
}
