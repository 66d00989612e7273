//! `terrain check`: compile a world and say what it costs.

use std::io::{self, Write};

use anyhow::Result;
use serde_json::json;

use super::args::WorldArgs;
use crate::world::{FieldCost, Report, World};

const EXAMPLES: &str = "\
Examples:
  terrain check island.toml
  terrain check island.toml --param relief=300 --all
  terrain check island.toml --json";

/// How many fields the table shows without `--all`.
const DEAREST: usize = 20;

/// Find a world's errors, or show its fingerprint, bounds and costs
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    world: WorldArgs,
    /// List every field, not only the dearest
    #[arg(long)]
    all: bool,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let world = args.world.open()?;
    let report = world.report();
    let out = &mut io::stdout().lock();
    if args.json {
        writeln!(out, "{:#}", as_json(&world, &report))?;
    } else {
        summary(out, &world, &report)?;
        costs(
            out,
            &report.fields,
            if args.all { usize::MAX } else { DEAREST },
        )?;
    }
    Ok(())
}

fn summary(out: &mut impl Write, world: &World, report: &Report) -> io::Result<()> {
    let (size, spacing) = (world.layout().tile_size(), world.layout().spacing);
    let heights = match world.height_range() {
        Some([low, high]) => format!("{low} to {high} m"),
        None => "unbounded: set `height_range` to allow 16-bit outputs".into(),
    };
    let (written, kept) = (report.operations_written, report.operations);
    let params = world
        .params()
        .iter()
        .map(|p| format!("{} = {}", p.name, p.value));
    let biomes = world.biomes().iter().map(|biome| biome.name.as_str());
    let objects = world.objects().iter().map(|object| object.kind.as_str());
    let lines = [
        ("world", world.name().to_owned()),
        ("fingerprint", world.fingerprint().to_string()),
        (
            "tiles",
            format!("{size} x {size} samples, {spacing} m apart"),
        ),
        ("height bounds", heights),
        (
            "operations",
            format!("{written} before optimising, {kept} after"),
        ),
        ("params", params.collect::<Vec<_>>().join(", ")),
        ("published", world.published().join(", ")),
        ("biomes", biomes.collect::<Vec<_>>().join(", ")),
        ("objects", objects.collect::<Vec<_>>().join(", ")),
    ];
    for (label, value) in lines.iter().filter(|(_, value)| !value.is_empty()) {
        writeln!(out, "{label:<14} {value}")?;
    }
    Ok(())
}

fn costs(out: &mut impl Write, fields: &[FieldCost], limit: usize) -> io::Result<()> {
    let shown = &fields[..fields.len().min(limit)];
    let width = shown
        .iter()
        .map(|field| field.name.chars().count())
        .fold(5, usize::max);
    writeln!(
        out,
        "\n{:<width$}  operations  own cost  total cost  bounds",
        "field"
    )?;
    for FieldCost {
        name,
        operations,
        own,
        total,
        bounds,
    } in shown
    {
        let bounds = bounds.map_or("none".into(), |[low, high]| format!("{low} to {high}"));
        writeln!(
            out,
            "{name:<width$}  {operations:>10}  {own:>8.2}  {total:>10.2}  {bounds}"
        )?;
    }
    if shown.len() < fields.len() {
        writeln!(
            out,
            "and {} cheaper fields: --all lists them",
            fields.len() - shown.len()
        )?;
    }
    writeln!(
        out,
        "\nCosts are estimated nanoseconds a sample; `terrain bench` measures them."
    )
}

fn as_json(world: &World, report: &Report) -> serde_json::Value {
    let field = |field: &FieldCost| {
        json!({
            "name": field.name,
            "operations": field.operations,
            "own_ns": field.own,
            "total_ns": field.total,
            "bounds": field.bounds,
        })
    };
    json!({
        "name": world.name(),
        "fingerprint": world.fingerprint().to_string(),
        "height_range": world.height_range(),
        "operations_written": report.operations_written,
        "operations": report.operations,
        "fields": report.fields.iter().map(field).collect::<Vec<_>>(),
    })
}
