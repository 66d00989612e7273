//! Medians of repeated runs.

use std::hint::black_box;
use std::time::{Duration, Instant};

use fastrand::Rng;
use terrain::grid::Grid;
use terrain::world::{Sampler, World};

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// The seconds of each of at least five runs, which take at least 25 ms in all.
pub fn runs<T>(mut work: impl FnMut() -> T) -> Vec<f64> {
    let (start, mut times) = (Instant::now(), Vec::new());
    while times.len() < 5 || start.elapsed() < Duration::from_millis(25) {
        let before = Instant::now();
        black_box(work());
        times.push(before.elapsed().as_secs_f64());
    }
    times
}

pub fn world_of(height: &str) -> World {
    let world = World::parse("bench", &format!("[fields]\nheight = '''{height}'''"));
    world.unwrap_or_else(|error| panic!("{error}"))
}

/// Squares of samples at changing places.
#[derive(Clone, Copy)]
pub struct Tiles {
    pub side: usize,
    pub spacing: f64,
    pub lod: u32,
    /// Metres from the origin to the middle of the places.
    pub distance: f64,
}

impl Tiles {
    pub const USUAL: Self = Self {
        side: 257,
        spacing: 1.0,
        lod: 0,
        distance: 0.0,
    };

    pub fn next(&self, random: &mut Rng) -> Grid {
        let (stride, middle) = (1 << self.lod, (self.distance / self.spacing) as i64);
        let span = (self.side as i64 - 1) * stride;
        let keys = (4_000_000 / span).clamp(1, 200);
        let [x0, y0] = [(); 2].map(|()| middle + random.i64(-keys..keys) * span);
        Grid {
            x0,
            y0,
            stride,
            spacing: self.spacing,
            width: self.side,
            height: self.side,
        }
    }

    /// The seconds of each of several tiles.
    pub fn time(&self, sampler: &Sampler, random: &mut Rng) -> Vec<f64> {
        let mut out = vec![0.0; self.side * self.side];
        runs(|| {
            sampler
                .grid(&self.next(random), &mut [&mut out])
                .expect("finite")
        })
    }

    /// The median seconds of a tile whose samples are asked for as points.
    pub fn time_as_points(&self, sampler: &Sampler, random: &mut Rng) -> f64 {
        let grid = self.next(random);
        let position = |n| (grid.x(n % self.side), grid.y(n / self.side));
        let (x, y): (Vec<_>, Vec<_>) = (0..grid.samples()).map(position).unzip();
        median(time_points(sampler, &x, &y))
    }
}

/// The seconds of each of several runs at `count` points within 100 km of the origin.
pub fn time_scattered(sampler: &Sampler, count: usize, random: &mut Rng) -> Vec<f64> {
    let [x, y] = [(); 2].map(|()| {
        (0..count)
            .map(|_| random.f64() * 2e5 - 1e5)
            .collect::<Vec<_>>()
    });
    time_points(sampler, &x, &y)
}

fn time_points(sampler: &Sampler, x: &[f64], y: &[f64]) -> Vec<f64> {
    let mut out = vec![0.0; x.len()];
    runs(|| sampler.points(x, y, &mut [&mut out]).expect("finite"))
}
