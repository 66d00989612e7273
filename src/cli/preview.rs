//! `terrain preview`: the designer's page.

use std::io::{self, Write};
use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};
use tokio::net::TcpListener;

use super::args::{Source, WorldArgs};
use crate::preview::{self, Session};
use crate::world::World;

const EXAMPLES: &str = "\
The page shows the world's source, seed and every field, so it is served to this machine alone.

Examples:
  terrain preview island.toml
  terrain preview island.toml --seed 7 --listen 127.0.0.1:8000";

/// Explore a world in a browser, which redraws it each time you save the file
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    world: WorldArgs,
    /// A loopback address; port 0 picks a free one
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8351")]
    listen: SocketAddr,
}

pub fn run(args: &Args) -> Result<()> {
    let address = args.listen;
    ensure!(
        address.ip().is_loopback(),
        "{address} is not a loopback address, and the page shows the world's source; to see it \
         from another machine, forward the port with `ssh -L`"
    );
    let overrides = args.world.overrides();
    let session = match Source::find(&args.world.world)? {
        Source::File(path) => Session::watching(path, overrides),
        Source::Builtin { name } => Session::fixed(World::builtin(name)?, overrides),
    }?;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    runtime.block_on(async {
        let bound = TcpListener::bind(address).await;
        let listener =
            bound.with_context(|| format!("cannot listen on {address} (see --listen)"))?;
        let address = listener.local_addr()?;
        writeln!(
            io::stdout(),
            "listening on {address}\nOpen http://{address}/ in a browser. Ctrl-C stops."
        )?;
        Ok(axum::serve(listener, preview::router(session)).await?)
    })
}
