//! Packed tiles against 16-bit PNGs of the same whole steps.

use anyhow::Result;
use terrain::grid::TileKey;
use terrain::tile::{Heightmap, packed};
use terrain::world::{World, builtin};

const TILES: i32 = 25;

pub fn run() -> Result<()> {
    println!("| World | f32 | 16-bit PNG | Packed | Of the PNG | At LOD 2 | At LOD 4 |");
    println!("|---|---|---|---|---|---|---|");
    for (name, _) in builtin::WORLDS {
        let world = World::builtin(name)?;
        let raw = 4 * world.layout().tile_size().pow(2);
        let [png, packed] = mean_sizes(&world, 0)?;
        print!(
            "| {name} | {raw} | {png:.0} | {packed:.0} | {:.2} |",
            packed / png
        );
        for lod in [2, 4] {
            let [png, packed] = mean_sizes(&world, lod)?;
            print!(" {:.2} |", packed / png);
        }
        println!();
    }
    Ok(())
}

/// Over tiles spread evenly round the origin.
fn mean_sizes(world: &World, lod: u32) -> Result<[f64; 2]> {
    let (size, step) = (world.layout().tile_size(), world.height_step());
    let mut totals = [0; 2];
    for n in 0..TILES {
        let [x, y] = [n % 5, n / 5].map(|place| ((place - 2) * 16) >> lod);
        let tile = Heightmap::generate(world, TileKey { x, y, lod })?;
        totals[0] += png(&tile, step)?.len();
        totals[1] += packed::encode(tile.heights(), size, step)?.len();
    }
    Ok(totals.map(|total| total as f64 / f64::from(TILES)))
}

/// Steps past 16 bits wrap, which only flatters the PNG.
fn png(tile: &Heightmap, step: f64) -> Result<Vec<u8>> {
    let code = |&height: &f32| ((f64::from(height) / step).round() as i64 as u16).to_be_bytes();
    let pixels: Vec<_> = tile.heights().iter().flat_map(code).collect();
    let (mut bytes, size) = (Vec::new(), tile.grid().width as u32);
    let mut encoder = png::Encoder::new(&mut bytes, size, size);
    encoder.set_depth(png::BitDepth::Sixteen);
    encoder.set_compression(png::Compression::High);
    encoder.write_header()?.write_image_data(&pixels)?;
    Ok(bytes)
}
