//! The shape that rivers leave land in, given how fast each part of it rises.
//!
//! Once erosion keeps pace with uplift, the ground's slope is `uplift / sqrt(basin)`, where the basin is
//! the area that drains through a place. Given slopes, a place's height is that of the cheapest climb
//! from the sea, and its water runs back down that path. So heights give basins and basins give
//! slopes, and a few turns of that grow branching valleys with sharp ridges between them and no
//! pits. The turns start on a small map, which settles the great rivers cheaply, and each doubling
//! adds their tributaries.

use super::plane::Plane;
use crate::interrupt;
use crate::kernel::hash::Seed;

/// The side below which no smaller map is tried first.
const COARSEST: usize = 64;
/// Basins smaller than this many pixels are hillsides, too dry to cut a channel.
const HILLSIDE: f32 = 5.0;
/// The whole-number cost of the steepest slope.
const STEEPEST: f32 = 4095.0;
/// Each neighbour's offset, and the length of the step there in fifths of a pixel.
const STEPS: [(isize, isize, u32); 8] = [
    (-1, 0, 5),
    (1, 0, 5),
    (0, -1, 5),
    (0, 1, 5),
    (-1, -1, 7),
    (1, -1, 7),
    (-1, 1, 7),
    (1, 1, 7),
];

/// Eroded land.
pub(super) struct Drainage {
    /// In no particular unit; 0 at sea.
    pub heights: Plane<u32>,
    /// How many pixels drain through each one; 0 at sea.
    pub basins: Plane<u32>,
}

/// Erodes land whose uplift is above 0 and at most 1. Pixels with none are sea, as the map's
/// outermost ones must be.
pub(super) fn erode(uplift: &Plane<f32>, seed: Seed) -> Drainage {
    refine(uplift, seed, 2)
}

fn refine(uplift: &Plane<f32>, seed: Seed, turns: u64) -> Drainage {
    let side = uplift.side;
    let mut basins = if side < COARSEST {
        Plane::new(side)
    } else {
        let coarse = refine(&halved(uplift), seed.with(0), 3);
        doubled(&coarse.basins, side, seed.with(1))
    };
    let mut heights = Plane::new(0);
    for _ in (0..turns).take_while(|_| !interrupt::is_requested()) {
        let slopes = Plane::from_fn(side, |i, j| {
            let hardness = seed.with(2).with((j * side + i) as u64);
            slope(uplift[[i, j]], basins[[i, j]], hardness)
        });
        // Freed first, to lower the peak.
        drop((heights, basins));
        Drainage { heights, basins } = climb(&slopes);
    }
    Drainage { heights, basins }
}

/// `uplift / sqrt(basin)`, varied from pixel to pixel so that rivers wander. 0 is the sea.
fn slope(uplift: f32, basin: u32, hardness: Seed) -> u16 {
    if uplift == 0.0 {
        return 0;
    }
    let root = (1.0 + basin as f32 / HILLSIDE).sqrt();
    let hardness = 0.4 + 0.6 * hardness.unit() as f32;
    ((STEEPEST * uplift * hardness / root) as u16).max(1)
}

fn halved(uplift: &Plane<f32>) -> Plane<f32> {
    let side = uplift.side.div_ceil(2);
    Plane::from_fn(side, |i, j| {
        let inside = i.max(j) < side - 1;
        if inside { uplift[[2 * i, 2 * j]] } else { 0.0 }
    })
}

/// Spreads basins over a map twice as fine, bent so that rivers lose the coarse map's straight runs.
fn doubled(basins: &Plane<u32>, side: usize, seed: Seed) -> Plane<u32> {
    let [dx, dy] = [0, 1].map(|axis| Plane::noise(side, seed.with(axis), 5.0, 0.5));
    Plane::from_fn(side, |i, j| {
        let (x, y) = (i as f32 + 3.0 * dx[[i, j]], j as f32 + 3.0 * dy[[i, j]]);
        basins.nearest(x / 2.0, y / 2.0)
    })
}

/// Finds the cheapest climb from the sea to every pixel, lowest first.
fn climb(slopes: &Plane<u16>) -> Drainage {
    let side = slopes.side;
    let steps = STEPS.map(|(dx, dy, length)| (dy * side as isize + dx, length));
    let mut heights = Plane::from_fn(side, |i, j| if slopes[[i, j]] > 0 { u32::MAX } else { 0 });
    let mut downstream = vec![0_u32; side * side];
    let mut queue = Queue::new();
    let is_land = |pixel: usize| slopes.values[pixel] > 0;
    for pixel in (0..side * side).filter(|&pixel| is_land(pixel)) {
        let mut around = steps
            .iter()
            .map(|step| (pixel.wrapping_add_signed(step.0), step.1));
        if let Some((sea, length)) = around.find(|&(other, _)| !is_land(other)) {
            heights.values[pixel] = length * u32::from(slopes.values[pixel]);
            downstream[pixel] = sea as u32;
            queue.push(heights.values[pixel], pixel);
        }
    }
    let mut order = Vec::new();
    while let Some((height, pixel)) = queue.pop() {
        if height != heights.values[pixel] {
            continue;
        }
        order.push(pixel as u32);
        if order.len().is_multiple_of(1 << 16) && interrupt::is_requested() {
            break;
        }
        for (offset, length) in steps {
            let other = pixel.wrapping_add_signed(offset);
            let reached = height + length * u32::from(slopes.values[other]);
            if reached < heights.values[other] {
                heights.values[other] = reached;
                downstream[other] = pixel as u32;
                queue.push(reached, other);
            }
        }
    }
    drop(queue);
    let mut basins = Plane::<u32>::new(side);
    for pixel in order.into_iter().rev().map(|pixel| pixel as usize) {
        basins.values[pixel] += 1;
        let below = downstream[pixel] as usize;
        if is_land(below) {
            basins.values[below] += basins.values[pixel];
        }
    }
    Drainage { heights, basins }
}

/// Pixels by height, as a ring of lists with one for each whole height. No step climbs as far as the
/// ring is long, so this is several times faster than a heap.
struct Queue {
    /// The newest entry of each height.
    heads: Vec<u32>,
    /// A pixel, and the next older entry of its height. Entry 0 ends a list.
    entries: Vec<[u32; 2]>,
    lowest: u32,
    waiting: usize,
}

impl Queue {
    const RING: u32 = 8 * (STEEPEST as u32 + 1);

    fn new() -> Self {
        Self {
            heads: vec![0; Self::RING as usize],
            entries: vec![[0; 2]],
            lowest: 0,
            waiting: 0,
        }
    }

    fn push(&mut self, height: u32, pixel: usize) {
        let head = &mut self.heads[(height % Self::RING) as usize];
        self.entries.push([pixel as u32, *head]);
        *head = self.entries.len() as u32 - 1;
        self.waiting += 1;
    }

    fn pop(&mut self) -> Option<(u32, usize)> {
        self.waiting = self.waiting.checked_sub(1)?;
        while self.heads[(self.lowest % Self::RING) as usize] == 0 {
            self.lowest += 1;
        }
        let head = &mut self.heads[(self.lowest % Self::RING) as usize];
        let [pixel, older] = self.entries[*head as usize];
        *head = older;
        Some((self.lowest, pixel as usize))
    }
}
