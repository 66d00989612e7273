//! Each workload beside quick-noise, in alternating rounds.

use std::fmt::Write as _;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use fastrand::Rng;
use terrain::kernel::simd::InstructionSet;
use terrain::world::{Output, World};

use crate::timing::{Tiles, median, time_scattered, world_of};

const ROUNDS: usize = 15;

pub const PERLIN: &str = "perlin(x, y, wavelength = 250, octaves = 6)";
pub const BIG_MAP: &str = "perlin(x, y, wavelength = 1000, octaves = 10)";
const SHIFTS: &str = "
    let u = x + 40 * perlin(x, y, wavelength = 250, octaves = 3, seed = 1);
    let v = y + 40 * perlin(x, y, wavelength = 250, octaves = 3, seed = 2);";
const LANDFORMS: &str = "
    let mask = perlin(x, y, wavelength = 8000, seed = 3);
    let plains = 10 * perlin(u, v, wavelength = 600, octaves = 6, seed = 4);
    let dunes = 25 * perlin(u, v, wavelength = 250, octaves = 6, fractal = 'billow', seed = 5);
    let hills = 80 * perlin(u, v, wavelength = 400, octaves = 6, seed = 6);
    let peaks = 400 * perlin(u, v, wavelength = 900, octaves = 6, fractal = 'ridged', seed = 7);
    lerp(lerp(plains, dunes, smoothstep(-0.25, -0.19, mask)),
         lerp(hills, peaks, smoothstep(0.19, 0.25, mask)), smoothstep(-0.03, 0.03, mask))";

pub fn ratios(prefix: &str) {
    let usual = Some(Tiles::USUAL);
    let tiles = |side, spacing| {
        Some(Tiles {
            side,
            spacing,
            ..Tiles::USUAL
        })
    };
    let workloads = [
        ("perlin", 1.5, world_of(PERLIN), usual),
        ("big map", 2.0, world_of(BIG_MAP), tiles(1000, 1.0)),
        (
            "simplex",
            2.5,
            world_of("simplex(x, y, wavelength = 250, octaves = 6)"),
            usual,
        ),
        (
            "cells",
            1.5,
            world_of("voronoi(x, y, wavelength = 60)"),
            usual,
        ),
        (
            "warp",
            1.6,
            world_of(&format!(
                "{SHIFTS} perlin(u, v, wavelength = 250, octaves = 6)"
            )),
            usual,
        ),
        ("points", 1.0, world_of(PERLIN), None),
        (
            "valleys",
            2.0,
            World::builtin("valleys").expect("built in"),
            tiles(361, 0.2),
        ),
        (
            "landforms",
            4.0,
            world_of(&format!("{SHIFTS}{LANDFORMS}")),
            usual,
        ),
        ("climate", 1.2, climate(), tiles(257, 4.0)),
    ];
    let (mut peer, mut random) = (Peer::start(), Rng::with_seed(1));
    println!("| Workload | terrain | quick-noise | Ratio | Target |\n|---|---|---|---|---|");
    for (name, target, world, tiles) in workloads
        .into_iter()
        .filter(|row| row.0.starts_with(prefix))
    {
        let output = if name == "climate" {
            Output::Biome
        } else {
            Output::Height
        };
        let sampler = world.sampler(&[output]).expect("it has that output");
        let round = |_| {
            let times = match tiles {
                Some(tiles) => tiles.time(&sampler, &mut random),
                None => time_scattered(&sampler, 65_536, &mut random),
            };
            // Skipping makes some tiles cheaper than others, which a median would hide.
            let mean = times.iter().sum::<f64>() / times.len() as f64;
            (
                if name == "landforms" {
                    mean
                } else {
                    median(times)
                },
                peer.time(name),
            )
        };
        let (ours, theirs): (Vec<_>, Vec<_>) = (0..ROUNDS).map(round).unzip();
        let at_width = |width: usize| median(theirs.iter().map(|times| times[width]).collect());
        let theirs = (0..theirs[0].len())
            .map(at_width)
            .fold(f64::INFINITY, f64::min);
        let (ours, theirs) = (median(ours) * 1e6, theirs * 1e6);
        println!(
            "| {name} | {ours:.1} us | {theirs:.1} us | {:.2} | {target} |",
            theirs / ours
        );
    }
}

/// Five shifted fields of eight octaves, a spline, and 1,000 boxes over the six.
fn climate() -> World {
    let axes = [
        ("land", 4096),
        ("erosion", 2048),
        ("ridges", 1024),
        ("heat", 8192),
        ("wet", 2048),
    ];
    let mut text = String::from(
        "[fields]
        u = 'x + 16 * perlin(x, y, wavelength = 256, octaves = 3, seed = 1)'
        v = 'y + 16 * perlin(x, y, wavelength = 256, octaves = 3, seed = 2)'
        height = 'spline(land, [[-0.6, -1], [-0.2, -0.4], [0, 0], [0.1, 0.1], [0.3, 0.5], [0.6, 1]])'\n",
    );
    for (seed, (name, wavelength)) in (3..).zip(axes) {
        let _ = writeln!(
            text,
            "{name} = 'perlin(u, v, wavelength = {wavelength}, octaves = 8, seed = {seed})'"
        );
    }
    let mut random = Rng::with_seed(2);
    for biome in 0..50 {
        let _ = writeln!(text, "[[biome]]\nname = 'biome {biome}'\nclimate = [");
        for _ in 0..20 {
            let spans = axes
                .iter()
                .map(|axis| axis.0)
                .chain(["height"])
                .map(|name| {
                    let (middle, half) = (random.f64() * 1.2 - 0.6, 0.05 + random.f64() * 0.15);
                    format!("{name} = [{:.3}, {:.3}]", middle - half, middle + half)
                });
            let _ = writeln!(text, "{{ {} }},", spans.collect::<Vec<_>>().join(", "));
        }
        text.push_str("]\n");
    }
    World::parse("climate", &text).unwrap_or_else(|error| panic!("{error}"))
}

/// The package in `benches/peer`, built for this CPU and running beside this program.
struct Peer(Child);

impl Peer {
    fn start() -> Self {
        let fastest = InstructionSet::available().pop().map(|set| set.to_string());
        let cpu = match InstructionSet::current().to_string() {
            set if Some(&set) == fastest.as_ref() => "native",
            set if set == "avx2" => "x86-64-v3",
            _ => "x86-64-v2",
        };
        let child = Command::new(env!("CARGO"))
            .args(["run", "--quiet", "--release", "--manifest-path"])
            .arg(concat!(
                env!("CARGO_MANIFEST_DIR"),
                "/benches/peer/Cargo.toml"
            ))
            .args([
                "--target-dir",
                &format!("{}/peer-{cpu}", env!("CARGO_TARGET_TMPDIR")),
            ])
            .env("RUSTFLAGS", format!("-C target-cpu={cpu}"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn();
        let mut peer = Self(child.expect("cargo starts"));
        peer.time("perlin");
        peer
    }

    /// The median seconds at each of its row lengths.
    fn time(&mut self, workload: &str) -> Vec<f64> {
        writeln!(self.0.stdin.as_mut().expect("piped"), "{workload}").expect("the peer listens");
        let mut line = String::new();
        BufReader::new(self.0.stdout.as_mut().expect("piped"))
            .read_line(&mut line)
            .expect("the peer answers");
        let seconds = |word: &str| word.parse().expect("the peer prints seconds");
        line.split_whitespace().map(seconds).collect()
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        let _ = self.0.wait();
    }
}
