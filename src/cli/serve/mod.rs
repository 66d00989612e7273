//! `terrain serve`: wires worlds, service and server together, and handles signals.

mod args;
mod logs;
mod reload;
mod resources;
mod signals;
mod worlds;

use std::time::Duration;

use anyhow::{Context, Result};
use tokio::net::{TcpListener, TcpSocket};

pub use args::{Args, DEFAULT_ADDRESS, positive_duration};

use crate::server::Server;
use crate::service::{Service, release_memory};
use crate::stamps::Stamps;
use reload::Reloader;
use signals::Signals;
use worlds::Worlds;

pub fn run(args: &Args) -> Result<()> {
    let log = logs::start(args.log_format, &args.log)?;
    warn_of_misspelt_variables();
    keep_memory_tight();
    let runtime = tokio::runtime::Builder::new_multi_thread()
        // A flood overflows a worker's own queue into the global one, which is otherwise seldom read.
        .global_queue_interval(1)
        .worker_threads(rayon::current_num_threads())
        .thread_name("serve")
        .enable_all()
        .build()
        .context("cannot start the threads")?;
    let result = runtime.block_on(serve(args, &log));
    // Whatever is still running has nobody waiting for it.
    runtime.shutdown_timeout(Duration::from_millis(50));
    log.finish();
    result
}

/// Others may share the prefix, as Kubernetes does, so only a near miss is worth a warning.
fn warn_of_misspelt_variables() {
    let command = <Args as clap::Args>::augment_args(clap::Command::new("serve"));
    let known: Vec<_> = command
        .get_arguments()
        .filter_map(|arg| arg.get_env()?.to_str())
        .collect();
    for name in std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
        let near = known
            .iter()
            .find(|known| strsim::osa_distance(&name, known) <= 2);
        if let Some(meant) = near.filter(|_| !known.contains(&name.as_str())) {
            tracing::warn!("{name} is not an option; did you mean {meant}?");
        }
    }
}

/// Huge pages, and the second for which mimalloc keeps freed memory, together hold up to 100 MiB
/// more than the server uses.
fn keep_memory_tight() {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 10);
    mimalloc::option_set_enabled(mimalloc::sys::mi_option_allow_thp, false);
    #[cfg(target_os = "linux")]
    if let Err(error) = rustix::thread::disable_transparent_huge_pages(true) {
        tracing::debug!(%error, "cannot turn off huge pages");
    }
}

async fn serve(args: &Args, log: &logs::Log) -> Result<()> {
    let mut options = args.options();
    resources::fit_connections(&mut options);
    let files = args.access_files();
    let access_stamps = Stamps::take(files.paths());
    let access = files.load()?;
    let worlds = Worlds::open(&args.worlds)?;
    release_memory();
    let config = args.config();
    let (threads, cache_bytes) = (config.threads, config.cache_size);
    let service = Service::new(config, worlds.all());
    log.dropped
        .get_or_init(|| service.metrics().dropped_log_lines.clone());
    let routes = crate::http::router(service.clone(), args.address());
    let server = Server::new(service.clone(), routes, options);
    server.set_access(access);

    let listener = listen(&args.listen).await;
    let listener = listener.with_context(|| format!("cannot listen on {}", args.listen))?;
    let address = listener.local_addr()?;
    if !address.ip().is_loopback() && files.tokens.is_none() && files.client_ca.is_none() {
        tracing::warn!("anyone who can reach this address may call; see --token-file");
    }
    let (tls, tokens) = (files.identity.is_some(), files.tokens.is_some());
    let reloader = Reloader {
        service,
        server: server.clone(),
        worlds,
        files,
        access_stamps,
    };
    let mut signals = Signals::listen(reloader.start(!args.no_watch)?)?;
    tracing::info!(threads, cache_bytes, tls, tokens, "ready");
    tracing::info!("listening on {address}");

    let (stop, stopping) = tokio::sync::oneshot::channel();
    let impatience = async {
        signals.stop().await;
        tracing::info!("shutting down; signal again to stop at once");
        let _ = stop.send(());
        signals.stop().await;
    };
    tokio::select! {
        () = server.serve(listener, async { stopping.await.unwrap_or_default() }) => {}
        () = impatience => {}
    }
    tracing::info!("stopped");
    Ok(())
}

/// Binds with a backlog deep enough for every player to reconnect at once.
async fn listen(address: &str) -> Result<TcpListener> {
    let mut addresses: Vec<_> = tokio::net::lookup_host(address).await?.collect();
    addresses.sort_by_key(std::net::SocketAddr::is_ipv6);
    let address = *addresses.first().context("the name has no address")?;
    let socket = match address.is_ipv4() {
        true => TcpSocket::new_v4()?,
        false => TcpSocket::new_v6()?,
    };
    // On Windows this would let a second server take the port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    Ok(socket.listen(4096)?)
}
