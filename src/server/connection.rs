//! One connection, from its handshake until it is closed.

use std::convert::Infallible;
use std::future::poll_fn;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::net::SocketAddr;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::time::{Duration, Instant};

use http::Version;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use tokio::net::TcpStream;
use tokio::time::{MissedTickBehavior, timeout};
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;
use tracing::Instrument;

use super::access::Transport;
use super::activity::{Call, Connection};
use super::incoming::Lingering;
use super::layers::{CONNECTION_WINDOW, STREAM_WINDOW, Stack};
use super::outgoing::Outgoing;
use super::socket::{Socket, Stream};
use super::{Options, Shared};
use crate::grpc::Method;
use crate::service::Use;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// What the idle timeout shrinks to while the server has no place for another connection.
const IDLE_WHEN_FULL: Duration = Duration::from_secs(4);
/// With more calls than this waiting for an answer, connections are read in sips.
const CROWD: usize = 256;
/// The first byte of a TLS connection, and of no HTTP request.
const TLS_HANDSHAKE: u8 = 0x16;

pub(super) async fn serve(
    shared: Arc<Shared>,
    stack: Stack,
    socket: TcpStream,
    peer: SocketAddr,
    has_place: CancellationToken,
) {
    let life = async {
        let greeted = Box::pin(timeout(HANDSHAKE_TIMEOUT, handshake(&shared, socket)));
        match (shared.draining.run_until_cancelled(greeted).await?)
            .unwrap_or_else(|late| Err(late.into()))
        {
            Ok(Some((stream, transport))) => {
                run(
                    &shared,
                    stack,
                    stream,
                    Arc::new(Connection {
                        transport,
                        has_place,
                        ..Connection::default()
                    }),
                )
                .await
            }
            Ok(None) => None,
            Err(error) => {
                tracing::debug!(%error, "handshake failed");
                Some("handshake")
            }
        }
    };
    if let Some(reason) = life
        .instrument(tracing::debug_span!("connection", %peer))
        .await
    {
        tracing::debug!(%peer, reason, "closed a connection");
        shared.count_dropped(reason);
    }
}

/// `None` if the peer leaves without a word, as a TCP probe does.
async fn handshake(
    shared: &Shared,
    socket: TcpStream,
) -> io::Result<Option<(Box<dyn Stream>, Transport)>> {
    socket.set_nodelay(true)?;
    // The kernel would otherwise hold megabytes for a slow reader, and hide its progress.
    #[cfg(target_os = "linux")]
    socket2::SockRef::from(&socket).set_tcp_notsent_lowat(256 << 10)?;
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
    shared: &Shared,
    stack: Stack,
    stream: Box<dyn Stream>,
    connection: Arc<Connection>,
) -> Option<&'static str> {
    let memory = shared
        .service
        .budget()
        .nothing(&connection.client, Use::Reply);
    let socket = Socket::new(stream, Arc::clone(&connection), memory);
    let answer = hyper::service::service_fn(|request: http::Request<_>| {
        connection
            .is_http1
            .store(request.version() < Version::HTTP_2, Relaxed);
        let (call, unanswered) = (
            Call::new(&connection, Method::of(&request)),
            Arc::clone(&shared.unanswered),
        );
        let mut request = request.map(Lingering::wrap);
        request.extensions_mut().insert(Arc::clone(&call));
        request.extensions_mut().insert(connection.client.clone());
        let response = stack.clone().oneshot(request);
        // hyper moves this future several times.
        let answer = Box::pin(async move {
            let Ok(response) = response.await;
            drop(unanswered);
            Ok::<_, Infallible>(Outgoing::wrap(response, call))
        });
        answer.in_current_span()
    });
    let protocols = protocols(&shared.options);
    let mut hyper = pin!(protocols.serve_connection(TokioIo::new(socket.clone()), answer));
    let reason = tokio::select! {
        biased;
        () = drive(shared, hyper.as_mut(), &socket) => return None,
        reason = watch(shared, &connection, &socket, false) => Some(reason),
        () = shared.draining.cancelled() => None,
    };
    if !matches!(reason, Some("stalled" | "silent")) {
        // GOAWAY: open calls go on, and new ones go elsewhere.
        hyper.as_mut().graceful_shutdown();
        tokio::select! {
            biased;
            () = drive(shared, hyper, &socket) => {}
            _ = watch(shared, &connection, &socket, true) => {}
        }
    }
    reason
}

/// Runs hyper's side of a connection to its end.
async fn drive<E: std::fmt::Display>(
    shared: &Shared,
    mut hyper: Pin<&mut impl Future<Output = Result<(), E>>>,
    socket: &Socket,
) {
    poll_fn(|cx| {
        socket.begin_turn(cx, Arc::strong_count(&shared.unanswered) > CROWD);
        let ended = hyper.as_mut().poll(cx);
        if let Poll::Ready(Err(error)) = &ended {
            tracing::debug!(%error, "connection failed");
        }
        match socket.end_turn(cx) {
            Poll::Ready(Err(_)) => Poll::Ready(()),
            _ => ended.map(drop),
        }
    })
    .await;
}

/// Waits for a reason to close the connection.
async fn watch(
    shared: &Shared,
    connection: &Connection,
    socket: &Socket,
    closing: bool,
) -> &'static str {
    let Options {
        idle_timeout,
        keepalive,
        max_connection_age,
        ..
    } = shared.options;
    let tick =
        (idle_timeout.min(keepalive) / 4).clamp(Duration::from_millis(10), Duration::from_secs(1));
    let mut ticks = tokio::time::interval_at((Instant::now() + tick).into(), tick);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    // Clients that connected together should not all reconnect together.
    let jitter = 0.9 + (RandomState::new().hash_one(0) % 200) as f64 / 1000.0;
    let too_old = max_connection_age
        .filter(|_| !closing)
        .map(|age| Instant::now() + age.mul_f64(jitter));
    // A closing connection ends by itself once the peer has read its last reply, which may take long.
    let patience_when_closing = if connection.started.load(Relaxed) > 0 {
        keepalive
    } else {
        tick
    };
    let [mut idle, mut stalled, mut silent] = [Duration::ZERO; 3];
    loop {
        ticks.tick().await;
        let [has_called, has_taken, has_sent] = [
            &connection.has_called,
            &connection.has_taken,
            &connection.has_sent,
        ]
        .map(|flag| flag.swap(false, Relaxed));
        let has_unsent = connection.unsent.load(Relaxed) > 0 || socket.is_blocked();
        let is_busy = has_called || has_unsent || connection.open.load(Relaxed) > 0;
        // The peer cannot show that it is reading while the server does not listen.
        let is_reading = has_taken || connection.client.paused_until().is_some();
        let is_alive = has_sent || is_reading || connection.is_http1.load(Relaxed);
        for (time, is_well) in [
            (&mut idle, is_busy),
            (&mut stalled, is_reading || !has_unsent),
            (&mut silent, is_alive),
        ] {
            *time = if is_well {
                Duration::ZERO
            } else {
                *time + tick
            };
        }
        let is_full = shared.places.available_permits() == 0;
        if stalled >= idle_timeout || (stalled >= keepalive && shared.service.budget().is_short()) {
            return "stalled";
        } else if silent >= 2 * keepalive {
            return "silent";
        } else if idle >= idle_timeout
            || (is_full && !closing && idle >= IDLE_WHEN_FULL)
            || (closing && idle >= patience_when_closing)
        {
            return "idle";
        } else if too_old.is_some_and(|at| Instant::now() >= at) {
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
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .max_concurrent_streams(512)
        // The default of 20 would drop a client that cancels its prefetches.
        .max_pending_accept_reset_streams(2048)
        .max_local_error_reset_streams(1024)
        .max_header_list_size(16 << 10)
        .keep_alive_interval(options.keepalive)
        // On a slow link a ping waits behind the replies, so `watch` decides when a peer is dead.
        .keep_alive_timeout(Duration::from_secs(365 * 86_400));
    builder
}
