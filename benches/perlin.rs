//! One tile of six-octave Perlin noise: terrain, quick-noise's grid path, and the noise crate.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use noise::{MultiFractal, NoiseFn};
use quick_noise::simd::dispatch_simd;
use terrain::grid::TileKey;
use terrain::world::World;

const SIDE: usize = 257;

#[clippy::msrv = "1.95"] // As quick-noise needs.
#[dispatch_simd(A)]
fn quick_noise_tile(x: i32, out: &mut [f32]) {
    let grid =
        quick_noise::Grid::<2, A>::new(SIDE, SIDE).sample_position(f64::from(x) * 256.0, 0.0);
    let noise = grid.builder::<quick_noise::Fbm, quick_noise::Perlin>();
    noise.frequency(1.0 / 250.0).octaves(6).fill(out);
}

fn perlin(criterion: &mut Criterion) {
    let text = "fields.height = 'perlin(x, y, wavelength = 250, octaves = 6)'";
    let world = World::parse("perlin", text).expect("a valid world");
    let grid_at = |x| {
        world
            .layout()
            .tile(TileKey { x, y: 0, lod: 0 })
            .expect("a valid key")
    };
    let plain = noise::Fbm::<noise::Perlin>::new(0)
        .set_octaves(6)
        .set_frequency(1.0 / 250.0)
        .set_lacunarity(2.0);

    let mut group = criterion.benchmark_group("perlin");
    group.throughput(Throughput::Elements((SIDE * SIDE) as u64));
    let mut time = |name: &str, tile: &dyn Fn(i32, &mut [f32])| {
        let (mut keys, mut out) = ((-500..500).cycle(), vec![0.0; SIDE * SIDE]);
        group.bench_function(name, |bencher| {
            bencher.iter(|| tile(keys.next().unwrap_or(0), std::hint::black_box(&mut out)))
        });
    };
    time("terrain", &|x, out| {
        world
            .height()
            .grid(&grid_at(x), &mut [out])
            .expect("finite")
    });
    time("quick-noise", &quick_noise_tile);
    time("noise", &|x, out| {
        let grid = grid_at(x);
        for (n, out) in out.iter_mut().enumerate() {
            *out = plain.get([grid.x(n % SIDE), grid.y(n / SIDE)]) as f32;
        }
    });
}

criterion_group!(benches, perlin);
criterion_main!(benches);
