//! `terrain render`: a picture of an area.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::ValueHint;

use super::args;
use super::interrupt::discard_on_signal;
use super::save::GroundArgs;
use crate::export::{self, Area, Legend, Markers, Picture, Subject};
use crate::grid::Grid;
use crate::world::{Output, World};

const EXAMPLES: &str = "\
Examples:
  terrain render island.toml -o island.png
  terrain render island.toml -o biomes.png --biomes --area -20000,-20000,20000,20000
  terrain render island.toml -o trees.png --biomes --objects --centre 300,-150 --spacing 1
  terrain render island.toml -o wet.png --field moisture --size 512
  terrain render island.toml -o steep.png --expression 'slope(height) - 0.5'";

/// The most pixels in a picture, which is drawn in memory.
const MAX_PIXELS: usize = 1 << 26;

/// Draw shaded relief, biomes, objects or any field as a PNG, with north at the top
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    ground: GroundArgs,
    /// The PNG to write
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    output: PathBuf,
    /// Draw a field: blues below zero, other hues above
    #[arg(long, value_name = "NAME", group = "subject")]
    field: Option<String>,
    /// Draw an expression, which can use the world's fields, params and functions
    #[arg(
        long,
        value_name = "TEXT",
        group = "subject",
        allow_hyphen_values = true
    )]
    expression: Option<String>,
    /// Draw the biomes in their colours
    #[arg(long, group = "subject")]
    biomes: bool,
    /// Add a dot for each object; a kind that is too dense for the spacing is left out
    #[arg(long)]
    objects: bool,
    /// Shade by the terrain's slopes [default: true for relief and biomes]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    shade: Option<bool>,
    #[command(flatten)]
    view: View,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Area")]
struct View {
    /// The rectangle to draw, in metres, fitted inside --size unless --spacing is given
    #[arg(long, value_name = "X0,Y0,X1,Y1", group = "place")]
    #[arg(value_parser = args::area, allow_hyphen_values = true)]
    area: Option<Area>,
    /// The south-west corner, in metres
    #[arg(long, value_name = "X,Y", group = "place")]
    #[arg(value_parser = args::position, allow_hyphen_values = true)]
    origin: Option<[f64; 2]>,
    /// The middle, in metres [default: 0,0]
    #[arg(long, alias = "center", value_name = "X,Y", group = "place")]
    #[arg(value_parser = args::position, allow_hyphen_values = true)]
    centre: Option<[f64; 2]>,
    /// Pixels
    #[arg(long, value_name = "W,H", default_value = "1024,1024")]
    #[arg(value_parser = args::size, allow_hyphen_values = true)]
    size: [usize; 2],
    /// Metres a pixel [default: the world's spacing from an --origin, otherwise enough to show the
    /// whole template, or 8,192 samples]
    #[arg(long, value_name = "S", value_parser = args::positive, allow_negative_numbers = true)]
    spacing: Option<f64>,
}

pub fn run(args: &Args) -> Result<()> {
    let opened = args.ground.open_for(&args.output)?;
    let (ground, world) = (opened.snapshot(), opened.snapshot().world());
    ensure!(
        !args.objects || !world.objects().is_empty(),
        "the world has no objects"
    );
    let grid = args.view.grid(world)?;
    let (width, height) = (grid.width, grid.height);
    ensure!(
        grid.samples() <= MAX_PIXELS,
        "{width} x {height} is past the limit of {MAX_PIXELS} pixels; `terrain bake --maps` draws \
         larger maps"
    );
    let extension = args.output.extension().unwrap_or("png".as_ref());
    ensure!(
        extension.eq_ignore_ascii_case("png"),
        "{}: pictures are PNG files; end the name with .png",
        args.output.display()
    );
    let file = export::Destination::create(&args.output)?;
    discard_on_signal([&file])?;
    let subject = args.subject(world)?;
    let shade = args
        .shade
        .unwrap_or(matches!(subject, Subject::Relief | Subject::Biomes));
    let mut picture = Picture::draw(ground, &grid, &subject, shade)?;
    let markers = if args.objects {
        Markers::find(ground, &grid)?
    } else {
        Vec::new()
    };
    markers.iter().for_each(|kind| kind.draw(&mut picture));
    let report = file.partial_path().is_some();
    file.write_and_commit(&picture.png())?;
    if report {
        describe(args, &grid, &picture.legend(world))?;
        describe_objects(&markers)?;
    }
    Ok(())
}

impl Args {
    fn subject(&self, world: &World) -> Result<Subject> {
        let output = self
            .field
            .as_ref()
            .map(|name| export::output_named(world, name));
        Ok(match (output, &self.expression) {
            (Some(Output::Biome), _) => Subject::Biomes,
            (Some(Output::Height), _) => Subject::Heights,
            (Some(output), _) => Subject::Values(world.sampler(&[output])?),
            (_, Some(text)) => Subject::Values(world.expression(text)?.into()),
            _ if self.biomes => Subject::Biomes,
            _ => Subject::Relief,
        })
    }
}

impl View {
    fn grid(&self, world: &World) -> Result<Grid> {
        let layout = world.layout();
        if let Some(area) = self.area {
            let extent = area.extent();
            let fitted = (extent[0] / self.size[0] as f64).max(extent[1] / self.size[1] as f64);
            let spacing = self.spacing.unwrap_or(fitted);
            let size = extent.map(|metres| ((metres / spacing).round() as usize).max(1));
            return Ok(export::grid(&layout, area.south_west(), size, spacing)?);
        }
        let spacing = self.spacing.unwrap_or(match self.origin {
            Some(_) => layout.spacing,
            None => export::overview(world) / self.size[0].min(self.size[1]) as f64,
        });
        let centre = self.centre.unwrap_or_default();
        let corner = |axis: usize| centre[axis] - (self.size[axis] / 2) as f64 * spacing;
        let origin = self.origin.unwrap_or([corner(0), corner(1)]);
        Ok(export::grid(&layout, origin, self.size, spacing)?)
    }
}

fn describe(args: &Args, grid: &Grid, legend: &Legend) -> io::Result<()> {
    let out = &mut io::stdout().lock();
    let Grid { width, height, .. } = *grid;
    writeln!(
        out,
        "{}: {width} x {height} pixels of {} m, from ({}, {}) to ({}, {})",
        args.output.display(),
        grid.step(),
        grid.x(0),
        grid.y(0),
        grid.x(width - 1),
        grid.y(height - 1),
    )?;
    match legend {
        Legend::Scale { min, max, mean, .. } => {
            writeln!(out, "values from {min} to {max}, mean {mean}")
        }
        Legend::Biomes { biomes } => biomes.iter().try_for_each(|biome| {
            let percent = 100.0 * biome.count as f64 / grid.samples() as f64;
            writeln!(out, "{percent:5.1}%  {}  {}", biome.color, biome.name)
        }),
    }
}

fn describe_objects(markers: &[Markers]) -> io::Result<()> {
    let out = &mut io::stdout().lock();
    markers.iter().try_for_each(
        |Markers {
             name, color, count, ..
         }| match count {
            Some(count) => writeln!(out, "{count:6}  {color}  {name}"),
            None => writeln!(
                out,
                "{:15}  {name}: too dense to draw; use a smaller --spacing",
                ""
            ),
        },
    )
}
