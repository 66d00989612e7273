//! Puts a real `terrain serve` under load on loopback, and checks its rate, its delays and its memory.
//!
//!     cargo bench --bench load -- [CHECK]... [--world WORLD] [--seconds N]
//!
//! Needs Linux and `taskset`: the server gets the first core, and the load the others.

mod bystander;
mod followers;
#[path = "../../tests/terrain/server/link.rs"]
mod link;
mod overload;
mod server;
mod soak;
mod streams;

use std::time::Duration;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};

#[derive(Parser)]
struct Args {
    #[arg(default_values = ["flood", "overload", "seeds", "followers", "idle", "links", "stream", "unread"])]
    checks: Vec<Check>,
    /// A built-in world [default: the first]
    #[arg(long)]
    world: Option<String>,
    /// How long the flood lasts [default: 15], each phase of the overload [3], or the soak [600]
    #[arg(long)]
    seconds: Option<u64>,
    /// The connections of the flood or the overload
    #[arg(long, default_value_t = 128)]
    connections: usize,
    /// The server's cache, in MiB
    #[arg(long, default_value_t = 512)]
    cache: u64,
    /// `cargo bench` passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Check {
    /// 500 open calls on each connection, which ignore the retry hint
    Flood,
    /// Ten times the tiles that the server can make, from clients that honour the hint
    Overload,
    /// Followers of 20 seeds at once
    Seeds,
    /// 500 followers on their own connections, a fifth of them on links of 100 KB/s
    Followers,
    /// 4,096 idle followers of f32 tiles
    Idle,
    /// Many streams, meshes and large queries through slow links
    Links,
    /// 4,000 uncached tiles in one stream
    Stream,
    /// 200 streams that nobody reads
    Unread,
    /// A steady mix of calls, with cancellations, new seeds and reloads
    Soak,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let args = Args::parse();
    server::leave_first_core()?;
    rlimit::increase_nofile_limit(u64::MAX)?;
    let seconds = |default| Duration::from_secs(args.seconds.unwrap_or(default));
    let mut failures = 0;
    for &check in &args.checks {
        let server = server::Server::start(args.world.as_deref(), args.cache)?;
        let result = match check {
            Check::Flood => overload::flood(&server, args.connections, seconds(15)).await,
            Check::Overload => overload::polite(&server, args.connections, seconds(3)).await,
            Check::Seeds => followers::seeds(&server).await,
            Check::Followers => followers::crowd(&server).await,
            Check::Idle => followers::idle(&server).await,
            Check::Links => streams::slow_links(&server).await,
            Check::Stream => streams::level_memory(&server).await,
            Check::Unread => streams::unread(&server).await,
            Check::Soak => soak::run(&server, seconds(600)).await,
        };
        let open = if matches!(check, Check::Idle) {
            followers::IDLE
        } else {
            0
        };
        if let Err(error) = result.and(server.check_memory(open)) {
            println!("  FAILED: {error:#}");
            failures += 1;
        }
    }
    ensure!(failures == 0, "{failures} checks failed");
    Ok(())
}
