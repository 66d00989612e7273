//! Lets a gRPC request's messages through only whole, within their limit and the memory budget.
//!
//! tonic takes the memory that a message's prefix asks for at once, and waits for the rest for ever. It
//! inflates without saying how large the message became, so messages are inflated here.

use std::io::{self, Read};
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use bytes::{Buf, Bytes, BytesMut};
use futures_util::stream;
use http::HeaderValue;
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
        memory: shared.service.budget().nothing(
            &client,
            if method.streams_requests {
                Use::Kept
            } else {
                Use::Request
            },
        ),
        encoding: request.headers().get("grpc-encoding").cloned(),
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
    next.run(request).await
}

struct Reader {
    shared: Arc<Shared>,
    client: Client,
    method: &'static Method,
    encoding: Option<HeaderValue>,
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
        let (flag, length) = (prefix.get_u8(), prefix.get_u32() as usize);
        self.method.limit.check(length)?;
        self.reserve(length, length.min(STREAM_WINDOW as usize))
            .await?;
        self.gather(PREFIX + length).await?;
        let message = self.received.split_to(PREFIX + length);
        let Some(mut inflated) = self.inflate(flag, &message[PREFIX..])? else {
            return Ok(Some(message));
        };
        let inflated_length = inflated.len() - PREFIX;
        if self.method.streams_requests || !self.memory.try_resize(inflated_length) {
            // While it waits, only the compressed message is kept.
            drop(inflated);
            self.reserve(inflated_length, length).await?;
            inflated = self.inflate(flag, &message[PREFIX..])?.unwrap_or(message);
        }
        Ok(Some(inflated))
    }

    /// A compressed message as a plain one. tonic refuses any other flag or encoding.
    fn inflate(&self, flag: u8, compressed: &[u8]) -> Result<Option<Bytes>, Status> {
        let broken =
            |error: io::Error| Status::internal(format!("cannot inflate the message: {error}"));
        let reader: Box<dyn Read> = match (flag, self.encoding.as_ref().map(HeaderValue::as_bytes))
        {
            (1, Some(b"gzip")) => Box::new(flate2::bufread::GzDecoder::new(compressed)),
            (1, Some(b"zstd")) => Box::new(zstd::Decoder::with_buffer(compressed).map_err(broken)?),
            _ => return Ok(None),
        };
        let mut message = vec![0; PREFIX];
        let length = (reader
            .take(self.method.limit.bytes as u64 + 1)
            .read_to_end(&mut message))
        .map_err(broken)?;
        self.method.limit.check(length)?;
        message[1..PREFIX].copy_from_slice(&(length as u32).to_be_bytes());
        Ok(Some(message.into()))
    }

    /// Reserves `bytes` for a message, of which `unread` are held even if that has to wait.
    async fn reserve(&mut self, bytes: usize, unread: usize) -> Result<(), Status> {
        let (service, client) = (&self.shared.service, &self.client);
        if self.method.streams_requests {
            // tonic's buffer keeps the size of the stream's largest message.
            self.largest = self.largest.max(bytes);
            service.keep(client, &mut self.memory, self.largest)?;
        } else if !self.memory.try_resize(bytes) {
            let unread = self.shared.unread.try_acquire_many(unread as u32);
            let _unread = unread.map_err(|_| service.refuse(client, Shortage::Memory))?;
            self.memory.resize(0);
            self.memory = service.budget().reserve(client, Use::Request, bytes).await;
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
