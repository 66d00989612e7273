//! `terrain bench`: time uncached tiles at changing keys.

use std::hint::black_box;
use std::io::{self, Write};
use std::ops::Range;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::Result;
use rayon::prelude::*;
use serde_json::json;

use super::args::{self, WorldArgs};
use crate::export::output_named;
use crate::grid::{Layout, MAX_COORDINATE, MAX_LOD, TileKey};
use crate::kernel::hash::Seed;
use crate::kernel::simd::InstructionSet;
use crate::world::Sampler;

const EXAMPLES: &str = "\
It runs on one thread unless --threads is given.

Examples:
  terrain bench island.toml
  terrain bench island.toml --field moisture --field biome --json
  terrain bench island.toml --threads 2 --simd avx2 --lod 4";

/// A round is long enough for the clock and the hand-over to threads not to count.
const ROUND: Duration = Duration::from_millis(10);
/// Keys are drawn from this many tiles either side of the origin.
const REACH: f64 = 64.0;

/// Time a world's uncached tiles
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    world: WorldArgs,
    /// The field to time, or `biome`; repeat it to time several together
    #[arg(long = "field", value_name = "NAME", default_value = "height")]
    fields: Vec<String>,
    /// The tiles' level of detail
    #[arg(long, default_value_t = 0)]
    #[arg(value_parser = clap::value_parser!(u32).range(..=i64::from(MAX_LOD)))]
    lod: u32,
    /// How long to measure for
    #[arg(long, default_value_t = 1.0, value_parser = args::positive)]
    seconds: f64,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args, threads: usize) -> Result<()> {
    let started = Instant::now();
    let world = args.world.open()?;
    let outputs: Vec<_> = args
        .fields
        .iter()
        .map(|name| output_named(&world, name))
        .collect();
    let sampler = world.sampler(&outputs)?;
    let load_ms = started.elapsed().as_secs_f64() * 1e3;

    let size = world.layout().tile_size();
    let buffers = || Mutex::new(vec![vec![0.0; size * size]; outputs.len()]);
    let bench = Bench {
        sampler: &sampler,
        layout: world.layout(),
        lod: args.lod,
        buffers: (0..threads).map(|_| buffers()).collect(),
    };
    let (tiles, times) = bench.measure(args.seconds)?;
    let [low, median, high] = [1, 5, 9].map(|tenths| times[times.len() * tenths / 10]);
    let per_sample = |seconds: f64| seconds * 1e9 / (size * size) as f64;
    let (fields, simd) = (args.fields.join(", "), InstructionSet::current());

    let text = if args.json {
        let report = json!({
            "world": world.name(),
            "fingerprint": world.fingerprint().to_string(),
            "field": fields,
            "lod": args.lod,
            "simd": simd.to_string(),
            "threads": threads,
            "tiles": tiles,
            "tile_size": size,
            "load_ms": load_ms,
            "ns_per_sample": per_sample(median),
            "ns_per_sample_p10": per_sample(low),
            "ns_per_sample_p90": per_sample(high),
            "us_per_tile": median * 1e6,
            "tiles_per_second": 1.0 / median,
        });
        format!("{report:#}")
    } else {
        format!(
            "{}: {fields} at LOD {}, {simd}, threads: {threads}\n\
             load    {load_ms:.1} ms\n\
             sample  {:.2} ns median ({:.2} to {:.2} from the 10th to the 90th percentile)\n\
             tile    {:.1} us, {:.0} a second ({tiles} tiles of {size} x {size})",
            world.name(),
            args.lod,
            per_sample(median),
            per_sample(low),
            per_sample(high),
            median * 1e6,
            1.0 / median,
        )
    };
    Ok(writeln!(io::stdout(), "{text}")?)
}

struct Bench<'a> {
    sampler: &'a Sampler,
    layout: Layout,
    lod: u32,
    /// For each thread, a tile for each output.
    buffers: Vec<Mutex<Vec<Vec<f32>>>>,
}

impl Bench<'_> {
    /// How many tiles were timed, and each round's wall-clock seconds a tile, in rising order.
    fn measure(&self, seconds: f64) -> Result<(u64, Vec<f64>)> {
        let (mut next, mut batch) = (0, self.buffers.len() as u64);
        let mut round = |batch| {
            next += batch;
            self.round(next - batch..next)
        };
        // Finding the size of a round also warms up.
        while round(batch)? < ROUND {
            batch *= 2;
        }
        let (started, mut times) = (Instant::now(), Vec::new());
        while times.len() < 3 || started.elapsed().as_secs_f64() < seconds {
            times.push(round(batch)?.as_secs_f64() / batch as f64);
        }
        times.sort_by(f64::total_cmp);
        Ok((times.len() as u64 * batch, times))
    }

    fn round(&self, tiles: Range<u64>) -> Result<Duration> {
        let tiles = Mutex::new(tiles);
        let take = || tiles.lock().expect("nothing panics with the lock").next();
        let work = |buffers: &Mutex<Vec<Vec<f32>>>| -> Result<()> {
            let mut buffers = buffers.lock().expect("one thread uses each");
            let mut outputs: Vec<_> = buffers.iter_mut().map(Vec::as_mut_slice).collect();
            while let Some(index) = take() {
                self.sampler
                    .grid(&self.layout.tile(self.key(index))?, &mut outputs)?;
                black_box(&mut outputs);
            }
            Ok(())
        };
        let started = Instant::now();
        self.buffers.par_iter().try_for_each(work)?;
        Ok(started.elapsed())
    }

    fn key(&self, index: u64) -> TileKey {
        let span = f64::from(self.layout.tile_cells << self.lod) * self.layout.spacing;
        let reach = REACH.min(MAX_COORDINATE / span);
        let along = |axis| ((Seed(index).with(axis).unit() * 2.0 - 1.0) * reach).floor() as i32;
        TileKey {
            x: along(0),
            y: along(1),
            lod: self.lod,
        }
    }
}
