//! Lets a gRPC request's messages through only whole, within their limit and the memory budget.
//!
//! tonic takes the memory that a message's prefix asks for at once, and waits for the rest for ever.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use bytes::{Buf, Bytes, BytesMut};
use futures_util::stream;
use http_body_util::BodyExt;
use tonic::Status;

use super::{Shared, call_of};
use crate::grpc::{Method, Protocol, RequestMemory};
use crate::service::{Client, Reservation, Shortage, Use};

/// HTTP/2's windows for requests. A request that waits for memory leaves up to a stream's window
/// unread. All that wait may not fill a connection's window, or the admitted ones could not arrive.
pub const STREAM_WINDOW: u32 = 256 << 10;
pub const CONNECTION_WINDOW: u32 = 8 << 20;
/// The bytes before each message: a compression flag and a length.
const PREFIX: usize = 5;
/// A request is dropped if a message is due and no byte of it comes for this long.
const PATIENCE: Duration = Duration::from_secs(30);
/// The same for health and reflection.
const STANDARD_PATIENCE: Duration = Duration::from_secs(5);

pub async fn read_request(
    State(shared): State<Arc<Shared>>,
    mut request: Request,
    next: Next,
) -> Response {
    let call = call_of(&request);
    let (method, client) = (call.method, call.connection.client.clone());
    if method.protocol == Protocol::Http {
        return next.run(request).await;
    }
    let mut reader = Reader {
        memory: shared.service.budget().nothing(&client, Use::Kept),
        body: std::mem::take(request.body_mut()),
        received: Bytes::new(),
        largest: 0,
        shared,
        client,
        method,
    };
    if method.streams_requests {
        let messages = stream::try_unfold((reader, true), async |(mut reader, is_first)| {
            let message = reader.next_message(is_first).await?;
            Ok::<_, Status>(message.map(|message| (message, (reader, false))))
        });
        *request.body_mut() = Body::from_stream(messages);
    } else {
        let _receiving = Arc::clone(&call_of(&request).connection.receiving);
        match reader.only_message().await {
            Ok(message) => *request.body_mut() = message.into(),
            Err(status) => return status.into_http(),
        }
        (request.extensions_mut()).insert(RequestMemory(Arc::new(reader.memory)));
    }
    let may_inflate = request.headers().contains_key("grpc-encoding");
    let response = next.run(request).await;
    match may_inflate.then(|| Status::from_header_map(response.headers())) {
        Some(Some(status)) if status.code() == tonic::Code::ResourceExhausted => {
            method.limit.correct(status).into_http()
        }
        _ => response,
    }
}

struct Reader {
    shared: Arc<Shared>,
    client: Client,
    method: &'static Method,
    body: Body,
    /// Not yet part of a message.
    received: Bytes,
    largest: usize,
    memory: Reservation,
}

impl Reader {
    /// The message of a call that takes exactly one. gRPC specifies the status for any other number.
    async fn only_message(&mut self) -> Result<Bytes, Status> {
        match self.next_message(true).await? {
            Some(message) if !self.receive(true).await? => Ok(message),
            _ => Err(Status::unimplemented("the call takes exactly one message")),
        }
    }

    /// The next message with its prefix, or `None` once the client has closed its side.
    async fn next_message(&mut self, is_due: bool) -> Result<Option<Bytes>, Status> {
        if !self.receive(is_due).await? {
            return Ok(None);
        }
        self.gather(PREFIX).await?;
        let mut prefix = &self.received[..PREFIX];
        let (is_compressed, length) = (prefix.get_u8() != 0, prefix.get_u32() as usize);
        self.method.limit.check(length)?;
        // The handler reserves the rest if a message inflates by more.
        self.reserve((length << (2 * u32::from(is_compressed))).min(self.method.limit.bytes))
            .await?;
        self.gather(PREFIX + length).await?;
        Ok(Some(self.received.split_to(PREFIX + length)))
    }

    async fn reserve(&mut self, bytes: usize) -> Result<(), Status> {
        let (service, client) = (&self.shared.service, &self.client);
        if self.method.streams_requests {
            // tonic's buffer keeps the size of the stream's largest message.
            self.largest = self.largest.max(bytes);
            return Ok(service.keep(client, &mut self.memory, self.largest)?);
        }
        if self.method.protocol == Protocol::Terrain {
            self.memory = match service.budget().try_reserve(client, Use::Request, bytes) {
                Some(memory) => memory,
                None => {
                    let unread = self
                        .shared
                        .unread
                        .try_acquire_many(STREAM_WINDOW.min(bytes as u32));
                    let _unread = unread.map_err(|_| service.refuse(client, Shortage::Memory))?;
                    service.budget().reserve(client, Use::Request, bytes).await
                }
            };
        }
        Ok(())
    }

    /// Waits until at least `length` bytes have been received.
    async fn gather(&mut self, length: usize) -> Result<(), Status> {
        if self.received.len() < length {
            let mut whole = BytesMut::with_capacity(length);
            while whole.len() < length {
                if !self.receive(true).await? {
                    return Err(Status::internal("the request ends within a message"));
                }
                whole.extend_from_slice(&std::mem::take(&mut self.received));
            }
            self.received = whole.freeze();
        }
        Ok(())
    }

    /// Waits for any bytes, but not for long if they are due. False at the end of the request.
    async fn receive(&mut self, is_due: bool) -> Result<bool, Status> {
        let patience = match self.method.protocol {
            Protocol::Standard => STANDARD_PATIENCE,
            _ => PATIENCE,
        };
        while self.received.is_empty() {
            let frame = tokio::select! {
                biased;
                frame = self.body.frame() => frame.transpose(),
                () = async { Box::pin(tokio::time::sleep(patience)).await }, if is_due => {
                    return Err(Status::deadline_exceeded("the request took too long to arrive"));
                }
            };
            let Some(frame) = frame.map_err(|error| Status::from_error(error.into()))? else {
                return Ok(false);
            };
            self.received = frame.into_data().unwrap_or_default();
        }
        Ok(true)
    }
}
