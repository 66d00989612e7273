//! prost's encoding, with limits on what a request may decode to.

use std::any::{TypeId, type_name};
use std::marker::PhantomData;

use bytes::{Buf, Bytes};
use prost::Message;
use tonic::Status;
use tonic::codec::{BufferSettings, DecodeBuf, Decoder};
use tonic_prost::{ProstCodec, ProstEncoder};

use crate::proto::CastRaysRequest;
use crate::query::{MAX_POINTS, MAX_RAYS};
use crate::service::{Error, check_count};

/// The most bytes in a request message, and the field that makes one large.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct RequestLimit {
    pub bytes: usize,
    field: &'static str,
}

impl RequestLimit {
    /// For a message, by its full name in protobuf or in Rust. Decoding can multiply a message's
    /// size many times, so each limit is not far above the largest valid request.
    pub fn of(message: &str) -> Self {
        let (kibibytes, field) = match message.rsplit(['.', ':']).next().unwrap_or(message) {
            "StreamTilesRequest" => (2048, "keys"),
            "FollowViewersRequest" => (4096, "viewers"),
            "SampleHeightsRequest" | "SampleFieldsRequest" => (4096, "x"),
            "CastRaysRequest" => (4096, "rays"),
            "HealthCheckRequest" | "ServerReflectionRequest" => (4, "request"),
            _ => (64, "request"),
        };
        Self {
            bytes: kibibytes << 10,
            field,
        }
    }

    pub fn check(self, length: usize) -> Result<(), Error> {
        if length <= self.bytes {
            return Ok(());
        }
        let mut message = format!("the message is past the limit of {} bytes", self.bytes);
        if self.field == "x" {
            message += &format!(", which holds {MAX_POINTS} points");
        }
        Err(Error::invalid(self.field, message))
    }
}

/// Encodes replies of type `T`, and decodes requests of type `U`.
#[derive(Default)]
pub(crate) struct Codec<T, U>(PhantomData<(T, U)>);

/// tonic would give every call two buffers of 8 KiB, which most never fill.
fn small_buffers() -> BufferSettings {
    BufferSettings::new(256, 0)
}

impl<T: Message + Default + 'static, U: Message + Default + 'static> tonic::codec::Codec
    for Codec<T, U>
{
    type Encode = T;
    type Decode = U;
    type Encoder = ProstEncoder<T>;
    type Decoder = Self;

    fn encoder(&mut self) -> Self::Encoder {
        ProstCodec::<T, U>::raw_encoder(small_buffers())
    }

    fn decoder(&mut self) -> Self {
        Self::default()
    }
}

impl<T, U: Message + Default + 'static> Decoder for Codec<T, U> {
    type Item = U;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf) -> Result<Option<U>, Status> {
        let bytes = buffer.copy_to_bytes(buffer.remaining());
        RequestLimit::of(type_name::<U>()).check(bytes.len())?;
        if TypeId::of::<U>() == TypeId::of::<CastRaysRequest>() && bytes.len() > 2 * MAX_RAYS {
            check_count(
                "rays",
                decode::<RayCount>(bytes.clone())?.rays.len(),
                MAX_RAYS,
            )?;
        }
        Ok(Some(decode(bytes)?))
    }

    fn buffer_settings(&self) -> BufferSettings {
        small_buffers()
    }
}

/// Counts a request's rays without keeping them: 4 MiB of empty ones would decode to 150 MB.
#[derive(prost::Message)]
struct RayCount {
    #[prost(message, repeated, tag = "2")]
    rays: Vec<()>,
}

fn decode<M: Message + Default>(bytes: Bytes) -> Result<M, Error> {
    M::decode(bytes).map_err(|error| Error::invalid("request", error))
}
