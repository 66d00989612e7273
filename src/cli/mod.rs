//! The command line: arguments, files, progress and wiring. Each command has a file.

mod args;
mod bake;
mod bench;
mod check;
mod choices;
mod completions;
mod export;
mod health;
mod interrupt;
mod new;
mod preview;
mod render;
mod save;
mod serve;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser, Subcommand};

use crate::kernel::simd::InstructionSet;
use crate::world::WorldError;

const EXAMPLES: &str = "\
Examples:
  terrain serve                      Serve the built-in worlds
  terrain new island.toml            Start a world of your own
  terrain preview island.toml        See it in a browser as you edit it
  terrain export --help              Each command has examples";

/// Turns a text description of a world into terrain.
#[derive(Parser)]
#[command(name = "terrain", version, after_help = EXAMPLES, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Threads that generate terrain [default: one a core]
    #[arg(
        long,
        global = true,
        env = "TERRAIN_THREADS",
        value_name = "N",
        help_heading = "Machine"
    )]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Vector instructions: sse2, sse4.2, avx2, avx512 or neon. All give the same terrain
    /// [default: the fastest]
    #[arg(
        long,
        global = true,
        env = "TERRAIN_SIMD",
        value_name = "SET",
        help_heading = "Machine"
    )]
    simd: Option<InstructionSet>,
}

#[derive(Subcommand)]
enum Command {
    Serve(Box<serve::Args>),
    Health(health::Args),
    Check(check::Args),
    Bench(bench::Args),
    Render(render::Args),
    Export(export::Args),
    Bake(bake::Args),
    Preview(preview::Args),
    Save(save::Args),
    New(new::Args),
    Completions(completions::Args),
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let Err(error) = run(Cli::parse()) else {
        return ExitCode::SUCCESS;
    };
    let kind = error.downcast_ref::<io::Error>().map(io::Error::kind);
    if let Some(problems) = error.downcast_ref::<WorldError>() {
        note(format_args!("{problems}"));
    } else if kind != Some(io::ErrorKind::BrokenPipe) {
        note(format_args!("error: {error:#}"));
    }
    ExitCode::FAILURE
}

fn run(cli: Cli) -> Result<()> {
    configure_machine(&cli)?;
    match cli.command {
        Command::Serve(args) => serve::run(&args),
        Command::Health(args) => health::run(&args),
        Command::Check(args) => check::run(&args),
        Command::Bench(args) => bench::run(&args, cli.threads.map_or(1, usize::from)),
        Command::Render(args) => render::run(&args),
        Command::Export(args) => export::run(&args),
        Command::Bake(args) => bake::run(&args),
        Command::Preview(args) => preview::run(&args),
        Command::Save(args) => save::run(&args),
        Command::New(args) => new::run(&args),
        Command::Completions(args) => completions::run(&args, Cli::command()),
    }
}

/// Chooses the instruction set, and sizes rayon's global pool.
fn configure_machine(cli: &Cli) -> Result<()> {
    if let Some(set) = cli.simd {
        set.select();
    }
    let set = InstructionSet::current();
    if !set.has_fma() {
        note(format_args!(
            "warning: {set} has no fused multiply-add (FMA): the terrain is the same, but many \
             times slower to generate"
        ));
    }
    rayon::ThreadPoolBuilder::new()
        .num_threads(cli.threads.map_or(0, usize::from))
        .thread_name(|index| format!("generate-{index}"))
        .build_global()
        .context("cannot start the threads")
}

/// Writes a line to standard error. Unlike `eprintln!`, it does not panic when that is closed.
fn note(line: std::fmt::Arguments) {
    let _ = writeln!(io::stderr(), "{line}");
}
