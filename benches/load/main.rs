//! Puts a real `terrain serve` under load on loopback, and checks its rate and its memory.
//!
//!     cargo bench --bench load -- [stream|overload|unread|soak]... [--world WORLD] [--seconds N]
//!
//! Needs Linux and `taskset`: the server gets the first core, and the load the others.

mod overload;
mod server;
mod soak;
mod streams;

use std::time::Duration;

use anyhow::Result;
use clap::{Parser, ValueEnum};

#[derive(Parser)]
struct Args {
    #[arg(default_values = ["stream", "overload", "unread"])]
    checks: Vec<Check>,
    /// A built-in world [default: the first]
    #[arg(long)]
    world: Option<String>,
    /// How long each phase of the overload lasts [default: 3], or the soak [default: 600]
    #[arg(long)]
    seconds: Option<u64>,
    /// The overload's connections
    #[arg(long, default_value_t = 8)]
    connections: usize,
    /// The server's cache, in MiB
    #[arg(long, default_value_t = 64)]
    cache: u64,
    /// `cargo bench` passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Check {
    /// 2,000 uncached tiles in one stream
    Stream,
    /// Ten times the uncached tiles that the server can make
    Overload,
    /// 200 streams that nobody reads
    Unread,
    /// A steady mix of calls, with cancellations, new seeds and reloads
    Soak,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let args = Args::parse();
    server::leave_first_core()?;
    let seconds = |default| Duration::from_secs(args.seconds.unwrap_or(default));
    for &check in &args.checks {
        let server = server::Server::start(args.world.as_deref(), args.cache)?;
        let result = match check {
            Check::Stream => streams::level_memory(&server).await,
            Check::Overload => overload::run(&server, args.connections, seconds(3)).await,
            Check::Unread => streams::unread(&server).await,
            Check::Soak => soak::run(&server, seconds(600)).await,
        };
        server.check_memory().and(result)?;
    }
    Ok(())
}
