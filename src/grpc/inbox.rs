//! Reads a call's request messages, within the service's memory budget.

use std::time::{Duration, Instant};

use bytes::{Buf, Bytes};
use http::Request;
use http_body::Body as _;
use http_body_util::BodyExt;
use prost::Message;
use tonic::Status;
use tonic::body::Body;

use super::method::RequestLimit;
use super::rope::PREFIX;
use crate::query::MAX_POINTS;
use crate::service::{Charge, Client, Error, Service};

/// A first message must arrive, and any message that has begun must end, within this time.
const PATIENCE: Duration = Duration::from_secs(30);
/// The same, while others are being refused for want of memory.
const PATIENCE_WHEN_SHORT: Duration = Duration::from_secs(5);

pub(super) struct Inbox {
    service: Service,
    client: Client,
    limit: RequestLimit,
    body: Body,
    /// Received, and not yet part of a message.
    unread: Bytes,
    /// Since when the client has owed us bytes.
    owed_since: Option<Instant>,
    /// Covers the latest message for as long as the call works on it.
    memory: Charge,
}

impl Inbox {
    pub fn new(
        service: &Service,
        client: &Client,
        limit: RequestLimit,
        request: Request<Body>,
    ) -> Result<Self, Status> {
        let encoding = request.headers().get("grpc-encoding");
        if encoding.is_some_and(|encoding| encoding != "identity") {
            let mut status = Status::unimplemented("requests must not be compressed");
            let accepted = tonic::metadata::MetadataValue::from_static("identity");
            (status.metadata_mut()).insert("grpc-accept-encoding", accepted);
            return Err(status);
        }
        Ok(Self {
            service: service.clone(),
            client: client.clone(),
            limit,
            body: request.into_body(),
            unread: Bytes::new(),
            owed_since: Some(Instant::now()),
            memory: service.budget().charge(client, 0),
        })
    }

    /// The message of a call that takes exactly one.
    pub async fn only<M: Message + Default>(&mut self) -> Result<M, Status> {
        Ok(decode(self.only_bytes().await?)?)
    }

    /// As [`Self::only`], still encoded.
    pub async fn only_bytes(&mut self) -> Result<Bytes, Status> {
        let bytes = self.next_bytes().await?;
        self.owed_since.get_or_insert_with(Instant::now);
        match bytes {
            Some(bytes) if !self.fill().await? => Ok(bytes),
            _ => Err(Status::internal("the call takes exactly one message")),
        }
    }

    /// The next message, or `None` once the client has closed its side.
    pub async fn next<M: Message + Default>(&mut self) -> Result<Option<M>, Status> {
        let bytes = self.next_bytes().await?;
        self.owed_since = None;
        Ok(bytes.map(decode).transpose()?)
    }

    async fn next_bytes(&mut self) -> Result<Option<Bytes>, Status> {
        if !self.fill().await? {
            return Ok(None);
        }
        self.owed_since.get_or_insert_with(Instant::now);
        let mut prefix = self.take(PREFIX).await?;
        if prefix.get_u8() != 0 {
            return Err(Status::internal("a message is marked as compressed"));
        }
        let (length, RequestLimit { bytes, field }) = (prefix.get_u32() as usize, self.limit);
        if length > bytes {
            let mut message = format!("a message of {length} bytes is past the limit of {bytes}");
            if field == "x" {
                message += &format!(", which holds {MAX_POINTS} points");
            }
            return Err(Error::invalid(field, message).into());
        }
        let message = self.take(length).await?;
        self.memory.resize(length);
        Ok(Some(message))
    }

    async fn take(&mut self, length: usize) -> Result<Bytes, Status> {
        if self.unread.len() >= length {
            return Ok(self.unread.split_to(length));
        }
        // Memory follows the bytes that really arrive, so that a false length costs nothing.
        let mut whole = Vec::new();
        while whole.len() < length {
            self.service
                .check_room(&self.client, length - whole.len())?;
            if !self.fill().await? {
                return Err(Status::internal("the request ends within a message"));
            }
            let count = self.unread.len().min(length - whole.len());
            whole.extend_from_slice(&self.unread.split_to(count));
            self.memory.resize(whole.len());
        }
        Ok(whole.into())
    }

    /// Waits for something to read. False at the end of the request.
    async fn fill(&mut self) -> Result<bool, Status> {
        while self.unread.is_empty() {
            if self.body.is_end_stream() {
                return Ok(false);
            }
            let frame = tokio::select! {
                biased;
                frame = self.body.frame() => frame,
                status = overdue(&self.service, &self.client, self.owed_since) => return Err(status),
            };
            let Some(frame) = frame.transpose()? else {
                return Ok(false);
            };
            self.unread = frame.into_data().unwrap_or_default();
        }
        Ok(true)
    }
}

async fn overdue(service: &Service, client: &Client, owed_since: Option<Instant>) -> Status {
    let Some(since) = owed_since else {
        return std::future::pending().await;
    };
    tokio::time::sleep_until((since + PATIENCE_WHEN_SHORT).into()).await;
    while since.elapsed() < PATIENCE && !service.budget().is_short(client) {
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    Status::deadline_exceeded("the request took too long to arrive")
}

pub(super) fn decode<M: Message + Default>(bytes: Bytes) -> Result<M, Error> {
    M::decode(bytes).map_err(|error| Error::invalid("request", error))
}
