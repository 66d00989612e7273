//! `terrain completions`: tab completion for shells.

use std::io::{self, Write};

use anyhow::Result;
use clap_complete::Shell;

const EXAMPLES: &str = "\
Examples:
  source <(terrain completions bash)
  terrain completions zsh > ~/.zfunc/_terrain
  terrain completions fish > ~/.config/fish/completions/terrain.fish";

/// Print a shell's tab-completion script
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The shell to complete in
    shell: Shell,
}

pub fn run(args: &Args, mut command: clap::Command) -> Result<()> {
    // The generator panics if its writer fails.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "terrain", &mut script);
    Ok(io::stdout().write_all(&script)?)
}
