//! `terrain bake`: pre-generate an area as files in the HTTP API's layout.

mod folder;
mod plan;
mod progress;
mod shard;

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::ops::RangeInclusive;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::ValueHint;
use clap::builder::{PossibleValue, PossibleValuesParser};
use rayon::prelude::*;

use super::args::{self, WorldArgs};
use crate::export::{Area, MAX_ZOOM, MapLayer, MapTile};
use crate::grid::MAX_LOD;
use crate::http::{TileFormat, map_url, world_json};
use crate::tile::{Layer, MeshOptions};
use crate::world::World;
use folder::Folder;
use plan::{Content, Plan};
use progress::Progress;
use shard::Shard;

const MESH: &str = "mesh";
const PACKED: &str = "packed";

const EXAMPLES: &str = "\
Run it again to resume: files that are already there are kept.

Examples:
  terrain bake island.toml -o cdn --area -4096,-4096,4096,4096 --lods 0-3
  terrain bake island.toml -o cdn --area 0,0,8192,8192 --formats packed,pb --layers normals,biomes
  terrain bake island.toml -o map --area -50000,-50000,50000,50000 --maps biomes --zooms 8-12
  terrain bake island.toml -o cdn --area 0,0,65536,65536 --shard 0/4
  mpirun -n 4 terrain bake island.toml -o cdn --area 0,0,65536,65536";

/// Pre-generate an area's tiles or map images, in the HTTP API's layout
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    world: WorldArgs,
    /// The folder to fill, which stands for the server's root
    #[arg(short, long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    output: PathBuf,
    /// The rectangle to cover, in metres
    #[arg(long, value_name = "X0,Y0,X1,Y1", value_parser = args::area, allow_hyphen_values = true)]
    area: Area,
    /// One level of detail, or a range
    #[arg(long, value_name = "A-B", default_value = "0", value_parser = levels::<MAX_LOD>)]
    lods: RangeInclusive<u32>,
    /// The kinds of tile file [default: f32, or none with --maps]
    #[arg(long, alias = "format", value_name = "LIST", value_delimiter = ',')]
    formats: Vec<TileFormat>,
    /// What pb files hold besides heights
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = layer_names())]
    layers: Vec<String>,
    /// Published fields for pb files to hold
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    fields: Vec<String>,
    /// Web map layers to draw
    #[arg(long, alias = "map", value_name = "LIST", value_delimiter = ',')]
    maps: Vec<MapLayer>,
    /// The maps' zoom, or a range [default: those whose pixels match the LODs' samples]
    #[arg(long, value_name = "A-B", value_parser = levels::<MAX_ZOOM>, requires = "maps")]
    zooms: Option<RangeInclusive<u32>>,
    /// Where the folder will be served, for the maps' TileJSON [default: any host's root]
    #[arg(long, value_name = "URL", requires = "maps")]
    base_url: Option<String>,
    #[command(flatten)]
    shard: shard::Args,
}

/// The names that `--layers` takes.
fn layer_names() -> PossibleValuesParser {
    let switches = Layer::SWITCHES.map(|layer| PossibleValue::new(layer.name()));
    let others = [
        PossibleValue::new(MESH),
        PossibleValue::new(PACKED).help("Pack the heights"),
    ];
    PossibleValuesParser::new(switches.into_iter().chain(others))
}

pub fn run(args: &Args) -> Result<()> {
    let shard = args.shard.resolve()?;
    let world = args.world.open()?;
    let plan = args.plan(&world)?;
    let folder = Folder::open(&args.output, &world)?;
    if args.formats.contains(&TileFormat::Pb) {
        folder.claim("pb.json", &args.pb_contents(), "other --layers or --fields")?;
    }

    let progress = Progress::new(shard.count_of(plan.len()), shard);
    let baked = (0..shard.count_of(plan.len()))
        .into_par_iter()
        .try_for_each(|n| {
            let file = plan.file(shard.item(n));
            if folder.has(&file.path()) {
                progress.kept();
            } else {
                let bytes = file.make(&world)?;
                folder.write(&file.path(), &bytes)?;
                progress.wrote(bytes.len());
            }
            anyhow::Ok(())
        });
    let summary = progress.finish();
    baked?;
    args.describe(&world, &folder, shard)?;
    Ok(writeln!(
        io::stdout(),
        "{}: {summary}",
        args.output.display()
    )?)
}

impl Args {
    fn plan(&self, world: &World) -> Result<Plan> {
        let chosen = !self.layers.is_empty() || !self.fields.is_empty();
        ensure!(
            !chosen || self.formats.contains(&TileFormat::Pb),
            "--layers and --fields go into pb files: add --formats pb"
        );
        let default = (self.formats.is_empty() && self.maps.is_empty()).then_some(TileFormat::F32);
        let formats = self.formats.iter().copied().chain(default);
        let tiles = formats.map(|format| {
            (
                Content::Tiles(format, self.layers(format)),
                self.lods.clone(),
            )
        });
        let maps = self
            .maps
            .iter()
            .map(|&layer| (Content::Map(layer), self.zooms(world)));
        Plan::new(world, &self.area, tiles.chain(maps))
    }

    fn has(&self, layer: &str) -> bool {
        self.layers.iter().any(|name| name == layer)
    }

    fn layers(&self, format: TileFormat) -> Vec<Layer> {
        if format != TileFormat::Pb {
            return vec![format.heights()];
        }
        let heights = if self.has(PACKED) {
            Layer::PackedHeights
        } else {
            Layer::Heights
        };
        let switched = Layer::SWITCHES
            .into_iter()
            .filter(|layer| self.has(layer.name()));
        let mesh = self.has(MESH).then(MeshOptions::default);
        Layer::list(
            [heights].into_iter().chain(switched),
            mesh,
            self.fields.clone(),
        )
    }

    /// What the folder's pb files hold. The first folders list these five layers even when they are
    /// off, and any other only when it is on.
    fn pb_contents(&self) -> serde_json::Value {
        let mut contents = serde_json::json!({"fields": BTreeSet::from_iter(&self.fields)});
        let always = [PACKED, "normals", "biomes", "objects", MESH];
        for name in always
            .into_iter()
            .chain(self.layers.iter().map(String::as_str))
        {
            contents[name] = self.has(name).into();
        }
        contents
    }

    fn zooms(&self, world: &World) -> RangeInclusive<u32> {
        let zoom = |lod: &u32| MapTile::zoom_for(world.layout().spacing * f64::from(1 << lod));
        self.zooms
            .clone()
            .unwrap_or(zoom(self.lods.end())..=zoom(self.lods.start()))
    }

    /// Writes the documents that clients start from. They are the first shard's job.
    fn describe(&self, world: &World, folder: &Folder, shard: Shard) -> Result<()> {
        if !shard.is_first() {
            return Ok(());
        }
        folder.write("world.json", world_json(world).to_string().as_bytes())?;
        let base = self
            .base_url
            .as_deref()
            .unwrap_or_default()
            .trim_end_matches('/');
        for &layer in &self.maps {
            let url = map_url(base, world, layer);
            let document = layer.tile_json(world, &url, self.zooms(world), Some(&self.area));
            folder.write(
                &format!("map/{}.json", layer.name()),
                document.to_string().as_bytes(),
            )?;
        }
        Ok(())
    }
}

/// Parses `A` or `A-B`.
fn levels<const LIMIT: u32>(text: &str) -> Result<RangeInclusive<u32>, String> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    match (first.parse(), last.parse()) {
        (Ok(first), Ok(last)) if first <= last && last <= LIMIT => Ok(first..=last),
        _ => Err(format!(
            "expected a number or a rising range such as 0-3, up to the limit of {LIMIT}"
        )),
    }
}
