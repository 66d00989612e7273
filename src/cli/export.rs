//! `terrain export`: a rectangle as a file for an engine or an artist.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use clap::ValueHint;

use super::args;
use super::interrupt::discard_on_signal;
use super::save::GroundArgs;
use crate::edit::Snapshot;
use crate::export::{self, Destination, Engine, Export, Format, Scaling, Sidecar};

const EXAMPLES: &str = "\
FILE.json is written beside FILE, with its size, range and origin.

Examples:
  terrain export island.toml --format f32 --origin -512,-512 --size 1025,1025 -o island.f32
  terrain export island.toml --engine unity --size 2049 --spacing 2 -o island.raw
  terrain export island.toml --engine unreal --size 4033 -o island.png
  terrain export island.toml --engine godot -o island.exr
  terrain export island.toml --field moisture --normalize -o moisture.exr
  terrain export island.toml --size 513 --spacing 4 -o island.glb";

/// Write any rectangle as a heightmap or a mesh
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    ground: GroundArgs,
    /// The file to write
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    output: PathBuf,
    /// The kind of file [default: by FILE's extension, or else the engine's best]
    #[arg(long)]
    format: Option<Format>,
    /// The south-west sample, in metres; snaps to a whole multiple of the spacing
    #[arg(long, value_name = "X,Y", default_value = "0,0")]
    #[arg(value_parser = args::position, allow_hyphen_values = true)]
    origin: [f64; 2],
    /// Samples; one number means a square [default: 1025,1025, or the engine's nearest]
    #[arg(long, value_name = "W,H", value_parser = args::size, allow_hyphen_values = true)]
    size: Option<[usize; 2]>,
    /// Metres between samples [default: the world's]
    #[arg(long, value_name = "S", value_parser = args::positive, allow_negative_numbers = true)]
    spacing: Option<f64>,
    /// Any field, or `biome` for the biomes' indices
    #[arg(long, value_name = "NAME", default_value = "height")]
    field: String,
    /// Use an engine's sizes and row order, and print its import settings
    #[arg(long)]
    engine: Option<Engine>,
    /// Stretch this file's own lowest and highest values to 0 and 1, or to 0 and 65535
    #[arg(long, alias = "normalise", conflicts_with = "range")]
    normalize: bool,
    /// Stretch these values to 0 and 1, or to 0 and 65535 [default for 16 bits: the field's bounds]
    #[arg(long, value_name = "LOW,HIGH", value_parser = range, allow_hyphen_values = true)]
    range: Option<[f32; 2]>,
}

pub fn run(args: &Args) -> Result<()> {
    let format = args.format()?;
    let size = args
        .size
        .or(args.engine.map(Engine::default_size))
        .unwrap_or([1025; 2]);
    if let Some(engine) = args.engine {
        engine.check(format, size)?;
    }
    let opened = args.ground.open_for(&args.output)?;
    let world = opened.snapshot();
    let spacing = args.spacing.unwrap_or(world.layout().spacing);
    let export = Export {
        world,
        field: &args.field,
        grid: export::grid(&world.layout(), args.origin, size, spacing)?,
        format,
        order: args.engine.map_or(format.row_order(), Engine::row_order),
        scaling: match args.range {
            Some(range) => Scaling::Range(range),
            None if args.normalize => Scaling::Normalize,
            None => Scaling::World,
        },
    };

    let file = Destination::create(&args.output)?;
    if file.partial_path().is_none() {
        // A device or a pipe has no place for a sidecar, and may be standard output itself.
        return Ok(args.describe(&mut io::stderr(), &write(&export, &file)?)?);
    }
    let sidecar_file = Destination::create(&args.output.with_added_extension("json"))?;
    discard_on_signal([&file, &sidecar_file])?;
    let sidecar = write(&export, &file)?;
    sidecar_file.write(format!("{}\n", serde_json::to_string_pretty(&sidecar)?).as_bytes())?;
    file.commit()?;
    sidecar_file.commit()?;
    Ok(args.describe(&mut io::stdout(), &sidecar)?)
}

fn write(export: &Export<Snapshot>, file: &Destination) -> Result<Sidecar> {
    export.write(file).map_err(|error| match &error {
        export::Error::Unbounded(field) => {
            let bound = match field.as_str() {
                "height" => "set `height_range`",
                _ => "`clamp` it",
            };
            anyhow!("{error}: {bound} in the world, or pass --range or --normalize")
        }
        _ => error.into(),
    })
}

impl Args {
    fn format(&self) -> Result<Format> {
        let extension = self
            .output
            .extension()
            .and_then(|extension| extension.to_str());
        let named = self.format.or(extension.and_then(Format::from_extension));
        let format = named.or(self.engine.map(|engine| engine.formats()[0]));
        format.context("the file's name does not show its format: pass --format")
    }

    fn describe(&self, out: &mut impl Write, file: &Sidecar) -> io::Result<()> {
        let Sidecar {
            size: [width, height],
            origin: [x, y],
            format,
            spacing,
            ..
        } = file;
        let path = self.output.display();
        writeln!(
            out,
            "{path}: {format}, {width} x {height} samples {spacing} m apart, from ({x}, {y})"
        )?;
        if (file.offset, file.scale) != (0.0, 1.0) {
            writeln!(
                out,
                "{} = {} + {} * stored",
                file.field, file.offset, file.scale
            )?;
        }
        // Any other field is a mask, to which a landscape's scale and place do not apply.
        if let Some(engine) = self.engine.filter(|_| self.field == "height") {
            let import = engine.import_settings(file);
            writeln!(out, "\n{engine}: {}", import.place)?;
            for (name, value) in import.settings {
                writeln!(out, "  {name:<26} {value}")?;
            }
        }
        Ok(())
    }
}

fn range(text: &str) -> Result<[f32; 2], String> {
    let [low, high] = args::numbers(text)?.map(|end| end as f32);
    let valid = low < high && low.is_finite() && high.is_finite();
    valid
        .then_some([low, high])
        .ok_or_else(|| "LOW must be below HIGH, and both within 3e38".into())
}
