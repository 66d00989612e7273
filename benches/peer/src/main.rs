//! The engine benchmark's workloads, hand-written on quick-noise.
//!
//! For each workload named on a line of input, prints the median seconds at three row lengths.

use std::hint::black_box;
use std::time::{Duration, Instant};

use quick_noise::simd::SimdSliceIterExt;
use quick_noise::{BatchNoise, Billow, Cellular, Fbm, Grid, Perlin, Ridged, Simplex};

type Work = fn(Grid<2>, &mut Buffers);

/// Reused between runs, so that no run allocates.
struct Buffers {
    out: Vec<f32>,
    temporary: [Vec<f32>; 7],
    scattered: [Vec<f32>; 2],
}

fn main() {
    for name in std::io::stdin().lines().map_while(Result::ok) {
        let (side, work): (usize, Work) = match name.as_str() {
            "perlin" => (257, perlin),
            "big map" => (1000, big_map),
            "simplex" => (257, simplex),
            "cells" => (257, cells),
            "warp" => (257, warp),
            "points" => (256, points),
            "valleys" => (361, valleys),
            "landforms" => (257, landforms),
            "climate" => (257, climate),
            _ => panic!("no workload is called {name}"),
        };
        // Rows of whole vectors can be faster, although they are longer.
        let widths = [side, side.next_multiple_of(8), side.next_multiple_of(16)];
        let [exact, eights, sixteens] = widths.map(|width| median(work, width, side));
        println!("{exact} {eights} {sixteens}");
    }
}

fn median(work: Work, width: usize, side: usize) -> f64 {
    let mut random = fastrand::Rng::with_seed(1);
    let buffer = || vec![0.0; width * side];
    let mut buffers = Buffers {
        out: buffer(),
        temporary: std::array::from_fn(|_| buffer()),
        scattered: [(); 2].map(|()| {
            (0..width * side)
                .map(|_| random.f32() * 2e5 - 1e5)
                .collect()
        }),
    };
    let (start, mut times) = (Instant::now(), Vec::new());
    while times.len() < 5 || start.elapsed() < Duration::from_millis(25) {
        let [x, y] = [(); 2].map(|()| f64::from(random.i32(-200..200)) * (side - 1) as f64);
        let before = Instant::now();
        work(
            Grid::<2>::new(width, side).sample_position(x, y),
            black_box(&mut buffers),
        );
        times.push(before.elapsed());
    }
    times.sort();
    times[times.len() / 2].as_secs_f64()
}

/// Fills a buffer by the grid path. Wavelengths are in samples.
macro_rules! on_grid {
    ($grid:expr, $fractal:ty, $noise:ty, $wavelength:expr, $octaves:expr, $seed:expr, $out:expr) => {
        $grid
            .builder::<$fractal, $noise>()
            .frequency(1.0 / $wavelength)
            .octaves($octaves)
            .seed($seed)
            .fill($out)
    };
}

/// Fills a buffer with Perlin noise on a grid that two others have warped.
macro_rules! warped {
    ($grid:expr, $fractal:ty, $by:expr, $strength:expr, $wavelength:expr, $octaves:expr, $seed:expr, $out:expr) => {
        $grid
            .warp_builder::<$fractal, Perlin>(
                $strength,
                $by[0].simd_iter_static(),
                $by[1].simd_iter_static(),
            )
            .frequency(1.0 / $wavelength)
            .octaves($octaves)
            .seed($seed)
            .fill($out)
    };
}

fn perlin(grid: Grid<2>, buffers: &mut Buffers) {
    on_grid!(grid, Fbm, Perlin, 250.0, 6, 0, &mut buffers.out);
}

fn big_map(grid: Grid<2>, buffers: &mut Buffers) {
    on_grid!(grid, Fbm, Perlin, 1000.0, 10, 0, &mut buffers.out);
}

fn simplex(grid: Grid<2>, buffers: &mut Buffers) {
    let noise = BatchNoise::<2, Fbm, Simplex>::builder(grid.x_iter(), grid.y_iter());
    noise
        .frequency(1.0 / 250.0)
        .octaves(6)
        .fill(&mut buffers.out);
}

fn cells(grid: Grid<2>, buffers: &mut Buffers) {
    on_grid!(grid, Fbm, Cellular, 60.0, 1, 0, &mut buffers.out);
}

fn shifts(grid: Grid<2>, wavelength: f32, [u, v]: &mut [Vec<f32>; 2]) {
    on_grid!(grid, Fbm, Perlin, wavelength, 3, 1, u);
    on_grid!(grid, Fbm, Perlin, wavelength, 3, 2, v);
}

fn warp(grid: Grid<2>, buffers: &mut Buffers) {
    let by = buffers.temporary.first_chunk_mut().unwrap();
    shifts(grid, 250.0, by);
    warped!(grid, Fbm, by, 40.0, 250.0, 6, 0, &mut buffers.out);
}

fn points(_: Grid<2>, buffers: &mut Buffers) {
    let [x, y] = &buffers.scattered;
    let noise = BatchNoise::<2, Fbm, Perlin>::builder(x.simd_iter_static(), y.simd_iter_static());
    noise
        .frequency(1.0 / 250.0)
        .octaves(6)
        .fill(&mut buffers.out);
}

/// Its cellular noise gives only the nearest distance, which is less work than terrain's `f2-f1`.
fn valleys(grid: Grid<2>, buffers: &mut Buffers) {
    const METRE: f32 = 5.0;
    let [u, v, cells, hills, ridges, ..] = &mut buffers.temporary;
    let bend = |seed| {
        let noise = BatchNoise::<2, Fbm, Simplex>::builder(grid.x_iter(), grid.y_iter());
        let noise = noise
            .frequency(1.0 / (250.0 * METRE))
            .octaves(4)
            .persistence(0.46);
        noise.amplitude(44.0 * METRE).seed(seed).into_iter()
    };
    for (mut u, (x, bend)) in u.simd_iter_mut_static().zip(grid.x_iter().zip(bend(1))) {
        *u = x + bend;
    }
    for (mut v, (y, bend)) in v.simd_iter_mut_static().zip(grid.y_iter().zip(bend(2))) {
        *v = y + bend;
    }
    let noise = BatchNoise::<2, Fbm, Cellular>::builder(u.simd_iter_static(), v.simd_iter_static());
    noise
        .frequency(1.0 / (210.0 * METRE))
        .octaves(1)
        .fill(cells);
    let noise = BatchNoise::<2, Fbm, Simplex>::builder(u.simd_iter_static(), v.simd_iter_static());
    noise
        .frequency(1.0 / (620.0 * METRE))
        .octaves(4)
        .fill(hills);
    let noise = BatchNoise::<2, Ridged, Simplex>::builder(grid.x_iter(), grid.y_iter());
    noise
        .frequency(1.0 / (170.0 * METRE))
        .octaves(7)
        .persistence(0.43)
        .fill(ridges);
    let all = cells.iter().zip(&*hills).zip(&*ridges);
    for (out, ((&cells, hills), ridges)) in buffers.out.iter_mut().zip(all) {
        let rise = 0.1 + smoothstep(0.0, 0.55, cells);
        *out = 13.0 + 12.0 * hills + 34.0 * rise * (0.8 + 0.65 * hills) * (0.7 + 0.5 * ridges);
    }
}

fn landforms(grid: Grid<2>, buffers: &mut Buffers) {
    let (by, [mask, plains, dunes, hills, peaks]) =
        buffers.temporary.split_first_chunk_mut().unwrap()
    else {
        unreachable!()
    };
    shifts(grid, 250.0, by);
    on_grid!(grid, Fbm, Perlin, 8000.0, 1, 3, mask);
    warped!(grid, Fbm, by, 40.0, 600.0, 6, 4, plains);
    warped!(grid, Billow, by, 40.0, 250.0, 6, 5, dunes);
    warped!(grid, Fbm, by, 40.0, 400.0, 6, 6, hills);
    warped!(grid, Ridged, by, 40.0, 900.0, 6, 7, peaks);
    let all = mask
        .iter()
        .zip(&*plains)
        .zip(&*dunes)
        .zip(&*hills)
        .zip(&*peaks);
    for (out, ((((&mask, plains), dunes), hills), peaks)) in buffers.out.iter_mut().zip(all) {
        let lerp =
            |a: f32, b: f32, from: f32| (b - a).mul_add(smoothstep(from, from + 0.06, mask), a);
        *out = lerp(
            lerp(10.0 * plains, 25.0 * dunes, -0.25),
            lerp(80.0 * hills, 400.0 * peaks, 0.19),
            -0.03,
        );
    }
}

/// The 46 octaves alone, without the spline or the boxes.
fn climate(grid: Grid<2>, buffers: &mut Buffers) {
    const METRE: f32 = 0.25;
    let (by, fields) = buffers.temporary.split_first_chunk_mut().unwrap();
    shifts(grid, 256.0 * METRE, by);
    let wavelengths = [4096.0, 2048.0, 1024.0, 8192.0, 2048.0];
    for ((field, wavelength), seed) in fields.iter_mut().zip(wavelengths).zip(3..) {
        warped!(
            grid,
            Fbm,
            by,
            16.0 * METRE,
            wavelength * METRE,
            8,
            seed,
            field
        );
    }
}

fn smoothstep(low: f32, high: f32, v: f32) -> f32 {
    let t = ((v - low) * (1.0 / (high - low))).clamp(0.0, 1.0);
    t * t * t.mul_add(-2.0, 3.0)
}
