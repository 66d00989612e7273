//! The gRPC API: checks and converts requests, and maps errors to statuses.
//!
//! tonic provides statuses, health, reflection and gRPC-Web. `TerrainService` frames its own
//! messages, because tonic's encoder copies each cached tile into a buffer that a stream then keeps
//! for life, and its decoder takes a request's memory without asking.

mod call;
mod follow;
mod handlers;
mod inbox;
mod method;
mod reply;
mod rope;
mod status;

use std::convert::Infallible;
use std::future::ready;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::{FutureExt, StreamExt};
use http::{Request, Response};
use http_body_util::BodyStream;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;
use tonic::body::Body;
use tonic::service::Routes;
use tonic::{Code, Status};
use tonic_health::ServingStatus;
use tonic_health::pb::health_server::HealthServer;
use tonic_health::server::{HealthReporter, HealthService};
use tower::ServiceExt;
use tracing::Instrument;

pub(crate) use reply::{Paced, Reply};

use crate::proto;
use crate::service::{Client, Service};
use call::Call;
use handlers::Handlers;
use inbox::Inbox;
use method::Method;
use reply::Answer;
use rope::Rope;

/// The most bytes in a health or reflection request.
const SMALL_REQUEST: usize = 4 << 10;
/// How long one of those may take to arrive.
const SMALL_PATIENCE: Duration = Duration::from_secs(5);

/// The most open health calls, and the most reflection streams. They can stay open for ever at no
/// cost to their client, and health needs no token.
const MAX_STANDARD_STREAMS: usize = 4096;

/// Answers gRPC calls.
pub(crate) struct Grpc {
    service: Service,
    health: HealthReporter,
    /// Health and reflection.
    standard: Routes,
    watches: Arc<Semaphore>,
    reflections: Arc<Semaphore>,
    draining: CancellationToken,
}

impl Grpc {
    /// Streams end, with a status that says to reconnect, once `draining` is cancelled.
    pub fn new(service: Service, draining: CancellationToken) -> Self {
        let health = HealthReporter::new();
        let reflection = || {
            tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(proto::DESCRIPTOR)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
                .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET)
        };
        let valid = "the built-in descriptors are valid";
        let v1 = reflection().build_v1().expect(valid);
        let v1alpha = reflection().build_v1alpha().expect(valid);
        let checks = HealthServer::new(HealthService::from_health_reporter(health.clone()));
        let standard = Routes::new(checks.max_decoding_message_size(SMALL_REQUEST))
            .add_service(v1.max_decoding_message_size(SMALL_REQUEST))
            .add_service(v1alpha.max_decoding_message_size(SMALL_REQUEST));
        Self {
            service,
            health,
            standard: standard.prepare(),
            watches: Arc::new(Semaphore::new(MAX_STANDARD_STREAMS)),
            reflections: Arc::new(Semaphore::new(MAX_STANDARD_STREAMS)),
            draining,
        }
    }

    /// Sets what the health service reports.
    pub async fn set_serving(&self, serving: bool) {
        let status = match serving {
            true => ServingStatus::Serving,
            false => ServingStatus::NotServing,
        };
        for name in ["", method::SERVICE] {
            self.health.set_service_status(name, status).await;
        }
    }

    /// Answers one call. `access` says why the caller may ask only for health, if that is so.
    pub async fn call(
        &self,
        client: &Client,
        access: Result<(), &'static str>,
        request: Request<Body>,
    ) -> Response<Reply> {
        let method = Method::from_path(request.uri().path());
        let mut call = Call::new(&self.service, client, method, request.headers());
        let (deadline, span) = (call.deadline(), call.span().clone());
        let answer = async {
            if !method.is_health() {
                access.map_err(Status::unauthenticated)?;
            }
            if method.is_stream() && self.draining.is_cancelled() {
                return Err(status::draining());
            }
            call.admit()?;
            let dispatch = AssertUnwindSafe(self.dispatch(client, method, request));
            let answer = call::within(deadline, dispatch.catch_unwind()).await?;
            let answer = answer.unwrap_or_else(|_| Err(self.service.metrics().panicked().into()));
            if answer
                .as_ref()
                .is_err_and(|status| status.code() == Code::ResourceExhausted)
            {
                self.hold_back(client, deadline).await;
            }
            answer
        };
        let answer = answer.instrument(span).await;
        reply::respond(call, answer, &self.draining)
    }

    /// Holds a flood's refusal back, but not so long that the call's deadline would hide it.
    async fn hold_back(&self, client: &Client, deadline: Option<Instant>) {
        let Some(release) = self.service.refusal_release(client) else {
            return;
        };
        let now = Instant::now();
        let halfway = deadline.map(|deadline| now + deadline.saturating_duration_since(now) / 2);
        let wait = tokio::time::sleep_until(release.min(halfway.unwrap_or(release)).into());
        Box::pin(self.draining.run_until_cancelled(wait)).await;
    }

    async fn dispatch(
        &self,
        client: &Client,
        method: Method,
        request: Request<Body>,
    ) -> Result<Answer, Status> {
        let service = &self.service;
        let Some(limit) = method.request_limit() else {
            return Box::pin(self.call_standard(client, method, request)).await;
        };
        let mut inbox = Inbox::new(service, client, limit, request)?;
        let handlers = Handlers { service, client };
        let message = match method {
            Method::ListWorlds => Rope::of(&handlers.list_worlds(inbox.only().await?)),
            Method::GetWorld => Rope::of(&handlers.get_world(inbox.only().await?).await?),
            Method::GetTile => handlers.get_tile(inbox.only().await?).await?,
            Method::SampleHeights => handlers.sample_heights(inbox.only().await?).await?,
            Method::SampleFields => Rope::of(&handlers.sample_fields(inbox.only().await?).await?),
            Method::CastRays => Rope::of(&handlers.cast_rays(inbox.only_bytes().await?).await?),
            Method::FindPoint => Rope::of(&handlers.find_point(inbox.only().await?).await?),
            Method::StreamTiles => {
                let tiles = Box::pin(handlers.stream_tiles(inbox.only().await?)).await?;
                return Ok(Answer::Many(tiles));
            }
            Method::FollowViewers => {
                return Ok(Answer::Many(follow::follow(service, client, inbox)));
            }
            _ => unreachable!("only TerrainService has request limits"),
        };
        service.check_room(client, message.len())?;
        Ok(Answer::One(message.framed()))
    }

    fn place_for(&self, method: Method) -> Result<OwnedSemaphorePermit, Status> {
        let places = match method.is_health() {
            true => &self.watches,
            false => &self.reflections,
        };
        let refuse = |_| (self.service.metrics()).refuse("streams", Duration::from_secs(1));
        Ok(Arc::clone(places).try_acquire_owned().map_err(refuse)?)
    }

    /// Hands a call to tonic, and takes its reply back as messages, so that it too can be ended.
    async fn call_standard(
        &self,
        client: &Client,
        method: Method,
        request: Request<Body>,
    ) -> Result<Answer, Status> {
        // A probe gets its answer however many others are waiting for theirs.
        let probe = (method == Method::HealthCheck)
            .then(|| client.probe())
            .flatten();
        let place = probe
            .is_none()
            .then(|| self.place_for(method))
            .transpose()?;
        let response = tokio::time::timeout(SMALL_PATIENCE, self.standard.clone().oneshot(request));
        let late = |_| Status::deadline_exceeded("the request took too long to arrive");
        let Ok::<_, Infallible>(response) = response.await.map_err(late)?;
        if let Some(status) = Status::from_header_map(response.headers()) {
            return Err(status);
        }
        let mut messages = BodyStream::new(response.into_body()).filter_map(|frame| {
            ready(match frame.map(http_body::Frame::into_data) {
                Ok(Ok(framed)) => Some(Ok(Rope::from(framed))),
                Ok(Err(frame)) => frame
                    .trailers_ref()
                    .and_then(Status::from_header_map)
                    .map(Err),
                Err(status) => Some(Err(status)),
            })
        });
        if method.is_stream() {
            let messages = messages.inspect(move |_| {
                let _held_until_the_end = &place;
            });
            return Ok(Answer::Many(messages.boxed()));
        }
        let message = messages.next().await;
        (message.unwrap_or_else(|| Err(Status::internal("no reply")))).map(Answer::One)
    }
}
