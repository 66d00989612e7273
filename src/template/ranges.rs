//! Mountain ranges: long chains that run from region to region across the land.

use super::plane::Plane;
use super::regions::{Regions, distance};
use crate::kernel::hash::Seed;

/// How far a range's foot lies from its crest, as a share of the map's side, when there are six or fewer.
const HALF_WIDTH: f32 = 0.07;
/// How long a range grows each way from its start, in half widths.
const HALF_LENGTH: f32 = 3.5;

/// 0 in the lowlands, rising to 1 on the highest crests.
pub(super) fn mountains(regions: &Regions, shells: &[i32], count: u32, seed: Seed) -> Plane<f32> {
    let side = regions.ids.side;
    let mut planner = Planner {
        regions,
        shells,
        half_width: HALF_WIDTH * side as f32 * (6.0 / count.max(6) as f32).sqrt(),
        // The origin counts as taken, so that players start in the lowlands.
        taken: vec![[side as f32 / 2.0; 2]],
    };
    let mut plane = Plane::new(side);
    for seed in (0..count).map(|range| seed.with(range.into())) {
        let crest = rounded(&rounded(&planner.chain(seed.with(0))));
        let strength = 0.65 + 0.35 * seed.with(1).unit() as f32;
        raise(&mut plane, &crest, planner.half_width, strength);
    }
    roughened(&plane, planner.half_width, seed.with(u64::MAX))
}

/// Bends the ranges, and breaks their even crests into massifs and passes.
fn roughened(ranges: &Plane<f32>, half_width: f32, seed: Seed) -> Plane<f32> {
    let noise = |part| Plane::noise(ranges.side, seed.with(part), half_width.into(), 0.55);
    let [dx, dy, swell] = [0, 1, 2].map(noise);
    let reach = 0.8 * half_width;
    Plane::from_fn(ranges.side, |i, j| {
        let (x, y) = (i as f32 + reach * dx[[i, j]], j as f32 + reach * dy[[i, j]]);
        ranges.nearest(x, y) * (0.7 + 0.6 * swell[[i, j]]).clamp(0.3, 1.0)
    })
    .blurred(1)
}

struct Planner<'a> {
    regions: &'a Regions,
    shells: &'a [i32],
    half_width: f32,
    /// The corners of the chains so far.
    taken: Vec<[f32; 2]>,
}

impl Planner<'_> {
    /// The centres of a string of touching land regions. Empty if there is no room for one.
    fn chain(&mut self, seed: Seed) -> Vec<[f32; 2]> {
        let land: Vec<_> = (0..self.shells.len())
            .filter(|&region| self.shells[region] > 0)
            .collect();
        let attempt = |attempt: u64| {
            let seed = seed.with(attempt);
            let start = *land.get((seed.0 % land.len().max(1) as u64) as usize)?;
            let heading = unit([0, 1].map(|axis| seed.with(axis).unit() as f32 - 0.5));
            let mut chain = self.walk(start, heading, seed.with(2));
            chain.reverse();
            chain.push(self.regions.centres[start]);
            chain.extend(self.walk(start, heading.map(|part| -part), seed.with(3)));
            (chain.len() > 1 && self.is_free(start)).then_some(chain)
        };
        let longest = (0..16).filter_map(attempt).max_by_key(Vec::len);
        let chain = longest.unwrap_or_default();
        self.taken.extend(&chain);
        chain
    }

    /// Steps to whichever free neighbour lies straightest ahead, and prefers those inland.
    fn walk(&self, start: usize, mut heading: [f32; 2], seed: Seed) -> Vec<[f32; 2]> {
        let centres = &self.regions.centres;
        let (mut path, mut here, mut length) = (Vec::new(), start, 0.0);
        while length < HALF_LENGTH * self.half_width {
            let way = |to: usize| unit([0, 1].map(|axis| centres[to][axis] - centres[here][axis]));
            let ahead = |to: usize| way(to)[0] * heading[0] + way(to)[1] * heading[1];
            let appeal = |&to: &usize| {
                let whim = seed.with(to as u64).unit() as f32;
                ahead(to) + 0.25 * self.shells[to].min(2) as f32 + 0.3 * whim
            };
            let around = self.regions.neighbours[here].iter().map(|&id| id.into());
            let open = around.filter(|&to| ahead(to) > 0.4 && self.is_free(to));
            let Some(next) = open.max_by(|a, b| appeal(a).total_cmp(&appeal(b))) else {
                break;
            };
            let step = distance(centres[here], centres[next]);
            let turn = (0.5 * step / self.half_width).min(0.5);
            heading = unit([0, 1].map(|axis| heading[axis] + turn * way(next)[axis]));
            (here, length) = (next, length + step);
            path.push(centres[here]);
        }
        path
    }

    fn is_free(&self, region: usize) -> bool {
        let centre = self.regions.centres[region];
        let apart = |&other: &[f32; 2]| distance(centre, other) > 1.3 * self.half_width;
        self.shells[region] > 0 && self.taken.iter().all(apart)
    }
}

fn unit(vector: [f32; 2]) -> [f32; 2] {
    let length = distance(vector, [0.0; 2]).max(1e-6);
    vector.map(|part| part / length)
}

/// Cuts each corner of a path, doubling its points.
fn rounded(path: &[[f32; 2]]) -> Vec<[f32; 2]> {
    let cuts = |pair: &[[f32; 2]]| [0.25, 0.75].map(|share| between(pair[0], pair[1], share));
    let mut points: Vec<_> = path.first().copied().into_iter().collect();
    points.extend(path.windows(2).flat_map(cuts));
    points.extend(path.last());
    points
}

fn between(a: [f32; 2], b: [f32; 2], share: f32) -> [f32; 2] {
    [0, 1].map(|axis| a[axis] + share * (b[axis] - a[axis]))
}

/// Sweeps a bell along a crest. It is widest and highest in the middle.
fn raise(plane: &mut Plane<f32>, crest: &[[f32; 2]], half_width: f32, strength: f32) {
    let length: f32 = crest
        .windows(2)
        .map(|ends| distance(ends[0], ends[1]))
        .sum();
    let (mut passed, mut next) = (0.0, 0.0);
    for ends in crest.windows(2) {
        let piece = distance(ends[0], ends[1]);
        while next < passed + piece {
            let off_middle = 2.0 * next / length - 1.0;
            let taper = 1.0 - 0.45 * off_middle * off_middle;
            let centre = between(ends[0], ends[1], (next - passed) / piece);
            stamp(plane, centre, half_width * taper, strength * taper);
            next += half_width / 12.0;
        }
        passed += piece;
    }
}

fn stamp(plane: &mut Plane<f32>, [x, y]: [f32; 2], radius: f32, peak: f32) {
    let side = plane.side;
    let span = |at: f32| (at - radius) as usize..side.min((at + radius) as usize + 1);
    let scale = 1.0 / (radius * radius);
    for j in span(y) {
        let row = &mut plane.values[j * side..][span(x)];
        for (i, value) in (span(x).start as i32..).zip(row) {
            let (dx, dy) = (i as f32 - x, j as f32 - y);
            let inside = (1.0 - (dx * dx + dy * dy) * scale).max(0.0);
            *value = value.max(peak * inside * inside);
        }
    }
}
