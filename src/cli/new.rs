//! `terrain new`: start a world file from a built-in world.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::ValueHint;
use clap::builder::PossibleValuesParser;
use toml::de::DeTable;

use crate::export::Destination;
use crate::world::builtin::WORLDS;

const EXAMPLES: &str = "\
The new world gets a long random seed, because a short one can be guessed from the terrain.

Examples:
  terrain new island.toml
  terrain new island.toml --from hills";

/// Start a world file from a built-in world
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The file to create; its stem becomes the world's name
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,
    /// The built-in world to start from
    #[arg(long, value_name = "WORLD", default_value = WORLDS[0].0)]
    #[arg(value_parser = PossibleValuesParser::new(WORLDS.iter().map(|world| world.0)))]
    from: String,
}

pub fn run(args: &Args) -> Result<()> {
    let path = args.file.display();
    ensure!(
        args.file.symlink_metadata().is_err(),
        "{path} already exists"
    );
    let (_, source) = WORLDS
        .iter()
        .find(|world| world.0 == args.from)
        .expect("clap checked it");
    let random = getrandom::u64().context("cannot draw a random seed")?;
    // The top bits are fixed so that it is positive, as TOML's integers are signed, and 19 digits long.
    let seed = random >> 2 | 1 << 62;

    let file = Destination::create(&args.file)?;
    file.write(with_seed(source, seed).as_bytes())?;
    file.commit_new()?;
    Ok(writeln!(
        io::stdout(),
        "Wrote {path}. See it with: terrain preview {path}"
    )?)
}

/// Changes or adds the seed, leaving the comments and layout alone.
fn with_seed(source: &str, seed: u64) -> String {
    let document = DeTable::parse(source).expect("built-in worlds are valid");
    match document.get_ref().get("seed").map(|value| value.span()) {
        Some(old) => format!("{}{seed}{}", &source[..old.start], &source[old.end..]),
        None => format!("seed = {seed}\n{source}"),
    }
}
