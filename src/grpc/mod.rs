//! The gRPC API: checks and converts requests, and maps errors to statuses.

mod codec;
mod follow;
mod handlers;
mod health;
mod method;
pub(crate) mod status;
mod streams;

use axum::Router;
use tokio::sync::watch;
use tonic::codec::CompressionEncoding::{Gzip, Zstd};
use tonic_health::pb::health_server::HealthServer;

pub(crate) use codec::{Codec, RequestLimit};
pub(crate) use handlers::RequestMemory;
pub(crate) use method::{Method, Protocol};
pub(crate) use streams::encode_each_message_afresh;

use crate::proto::terrain_service_server::TerrainServiceServer;
use crate::service::Service;

/// A route for each method of the terrain service, of health and of reflection.
pub(crate) fn router(service: &Service, is_serving: watch::Receiver<bool>) -> Router {
    let mut router = Router::new();
    macro_rules! add {
        ($server:expr) => {
            let server = $server.accept_compressed(Gzip).accept_compressed(Zstd);
            for method in Method::all_of(&server) {
                router = router.route_service(&method.path, server.clone());
            }
        };
    }
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(crate::proto::DESCRIPTOR)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
            .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET)
    };
    let valid = "the built-in descriptors are valid";
    add!(TerrainServiceServer::new(service.clone()));
    add!(HealthServer::new(health::Health(is_serving)));
    add!(reflection().build_v1().expect(valid));
    add!(reflection().build_v1alpha().expect(valid));
    router
}
