//! One connection, from its handshake until it is closed.

use std::convert::Infallible;
use std::future::poll_fn;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::net::SocketAddr;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use tokio::net::TcpStream;
use tokio::time::{MissedTickBehavior, timeout};
use tracing::Instrument;

use super::access::Transport;
use super::activity::Activity;
use super::cork::{Cork, Socket};
use super::outgoing::Outgoing;
use super::{Options, Shared, route};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// What the idle timeout shrinks to while others wait for a connection or for memory.
const IDLE_WHEN_SHORT: Duration = Duration::from_secs(4);
/// The first byte of a TLS connection, and of no HTTP request.
const TLS_HANDSHAKE: u8 = 0x16;

pub(super) async fn serve(shared: Arc<Shared>, socket: TcpStream, peer: SocketAddr) {
    let metrics = shared.service.metrics();
    metrics.connections.inc();
    let life = async {
        let greeted = tokio::select! {
            greeted = timeout(HANDSHAKE_TIMEOUT, handshake(&shared, socket)) => greeted,
            () = shared.draining.cancelled() => return None,
        };
        match greeted.unwrap_or_else(|late| Err(late.into())) {
            Ok(Some((socket, transport))) => run(&shared, socket, transport).await,
            Ok(None) => None,
            Err(error) => {
                tracing::debug!(%error, "handshake failed");
                Some("handshake")
            }
        }
    };
    let span = tracing::debug_span!("connection", %peer);
    let ended = shared
        .stopped
        .run_until_cancelled(life.instrument(span))
        .await;
    if let Some(Some(reason)) = ended {
        tracing::debug!(%peer, reason, "closed a connection");
        let label = [("reason", reason)];
        metrics.dropped_connections.get_or_create(&label).inc();
    }
    metrics.connections.dec();
}

/// `None` if the peer leaves without a word, as a TCP probe does.
async fn handshake(
    shared: &Shared,
    socket: TcpStream,
) -> io::Result<Option<(Box<dyn Socket>, Transport)>> {
    socket.set_nodelay(true)?;
    let mut first = [0];
    if socket.peek(&mut first).await? == 0 {
        return Ok(None);
    }
    let access = shared.access();
    // A TLS port takes plain connections too, for health alone: Kubernetes' gRPC probes have no TLS.
    let Some(tls) = access.tls().filter(|_| first == [TLS_HANDSHAKE]) else {
        return Ok(Some((Box::new(socket), Transport::Plain)));
    };
    let socket = tls.accept(socket).await?;
    let transport = match socket.get_ref().1.peer_certificates() {
        Some(_) => Transport::Certified,
        None => Transport::Tls,
    };
    Ok(Some((Box::new(socket), transport)))
}

/// Returns the reason, if it was the server that ended the connection.
async fn run(
    shared: &Arc<Shared>,
    socket: Box<dyn Socket>,
    transport: Transport,
) -> Option<&'static str> {
    let activity = Activity::new(shared.service.budget());
    let cork = Cork::new(socket, Arc::clone(&activity));
    let answer = hyper::service::service_fn(|request: http::Request<_>| {
        let access = shared.access().check(transport, request.headers());
        let (shared, call) = (Arc::clone(shared), activity.busy(access.is_ok()));
        // hyper moves this future several times, and it is large.
        let answer = Box::pin(async move {
            let response = route::answer(&shared, &call.activity().client, access, request).await;
            Ok::<_, Infallible>(Outgoing::wrap(response, call))
        });
        answer.in_current_span()
    });
    let protocols = protocols(&shared.options);
    let mut connection = pin!(protocols.serve_connection(TokioIo::new(cork.clone()), answer));
    let reason = tokio::select! {
        biased;
        () = drive(connection.as_mut(), &cork) => return None,
        reason = watch(shared, &activity, false) => Some(reason),
        () = shared.draining.cancelled() => None,
    };
    if reason != Some("stalled") {
        // GOAWAY: open calls go on, and new ones go elsewhere.
        connection.as_mut().graceful_shutdown();
        tokio::select! {
            biased;
            () = drive(connection, &cork) => {}
            _ = watch(shared, &activity, true) => {}
        }
    }
    reason
}

/// Runs hyper's side of a connection to its end.
async fn drive<E: std::fmt::Display>(
    mut connection: Pin<&mut impl Future<Output = Result<(), E>>>,
    cork: &Cork,
) {
    poll_fn(|cx| {
        let ended = connection.as_mut().poll(cx);
        if let Poll::Ready(Err(error)) = &ended {
            tracing::debug!(%error, "connection failed");
        }
        match cork.poll_uncork(cx) {
            Poll::Ready(Err(_)) => Poll::Ready(()),
            _ => ended.map(drop),
        }
    })
    .await;
}

/// Waits for a reason to close the connection. Once it is `closing`, idleness is soon one.
async fn watch(shared: &Shared, activity: &Activity, closing: bool) -> &'static str {
    let options = &shared.options;
    let tick = (options.idle_timeout / 4).clamp(Duration::from_millis(10), Duration::from_secs(1));
    let mut ticks = tokio::time::interval_at((Instant::now() + tick).into(), tick);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let born = Instant::now();
    // Clients that connected together should not all reconnect together.
    let jitter = 0.9 + (RandomState::new().hash_one(0) % 200) as f64 / 1000.0;
    let max_age = (options.max_connection_age).map_or(f64::MAX, |age| age.as_secs_f64() * jitter);
    let patience = |short: bool| match short {
        true => options.idle_timeout.min(IDLE_WHEN_SHORT),
        false => options.idle_timeout,
    };
    loop {
        ticks.tick().await;
        let report = activity.tick(tick);
        if report.stalled >= patience(shared.service.budget().is_short(&activity.client)) {
            return "stalled";
        }
        if report.idle
            >= if closing {
                tick
            } else {
                patience(shared.is_crowded())
            }
        {
            return "idle";
        }
        if !closing && born.elapsed().as_secs_f64() >= max_age {
            return "age";
        }
    }
}

fn protocols(options: &Options) -> Builder<TokioExecutor> {
    let mut builder = Builder::new(TokioExecutor::new());
    builder
        .http1()
        .timer(TokioTimer::new())
        .header_read_timeout(options.idle_timeout.min(Duration::from_secs(75)))
        .max_buf_size(64 << 10);
    builder
        .http2()
        .timer(TokioTimer::new())
        .auto_date_header(false)
        .max_concurrent_streams(512)
        // The default of 20 would drop a client that cancels its prefetches.
        .max_pending_accept_reset_streams(2048)
        .max_local_error_reset_streams(1024)
        .max_header_list_size(16 << 10)
        .keep_alive_interval(options.keepalive)
        .keep_alive_timeout(options.keepalive);
    builder
}
