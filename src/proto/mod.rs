//! The messages of `terrain.v1`, with a client ([`terrain_service_client`]) and a server
//! ([`terrain_service_server`]), which [`Service`](crate::service::Service) implements.

mod convert;
mod edits;

pub(crate) use convert::enumerator;
pub use generated::*;

#[allow(missing_docs, clippy::large_enum_variant)]
mod generated {
    tonic::include_proto!("terrain.v1");
    tonic::include_proto!("server/terrain.v1");
}

/// The API as an encoded `FileDescriptorSet`.
pub const DESCRIPTOR: &[u8] = tonic::include_file_descriptor_set!("descriptor");
