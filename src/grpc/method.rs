//! What a request calls. The gRPC methods come from the descriptors, so a new one needs no entry.

use std::collections::HashMap;
use std::sync::LazyLock;

use http::header::CONTENT_TYPE;
use prost::Message;
use prost_types::FileDescriptorSet;
use tonic::server::NamedService;

use super::RequestLimit;

#[derive(Debug, Default)]
pub(crate) struct Method {
    pub path: String,
    /// Its name in metrics and logs.
    pub label: &'static str,
    pub protocol: Protocol,
    /// Whether it is a health check, which needs no credentials.
    pub is_health: bool,
    pub streams_requests: bool,
    pub streams_replies: bool,
    pub limit: RequestLimit,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Protocol {
    #[default]
    Http,
    /// A gRPC method of this project's API.
    Terrain,
    /// A gRPC method of health or reflection.
    Standard,
    /// A gRPC call to a method that does not exist.
    Unknown,
}

const HEALTH_ROUTE: &str = "/healthz";

/// By path. The two keys without a slash stand for all other paths.
static METHODS: LazyLock<HashMap<String, Method>> = LazyLock::new(|| {
    let other = |path: &str, label, protocol| Method {
        is_health: path == HEALTH_ROUTE,
        path: path.into(),
        label,
        protocol,
        ..Method::default()
    };
    let mut methods = vec![
        other("http", "HTTP", Protocol::Http),
        other(HEALTH_ROUTE, "HTTP", Protocol::Http),
        other("grpc", "Unknown", Protocol::Unknown),
    ];
    for (descriptors, label) in [
        (crate::proto::DESCRIPTOR, None),
        (tonic_health::pb::FILE_DESCRIPTOR_SET, Some("Health")),
        (
            tonic_reflection::pb::v1::FILE_DESCRIPTOR_SET,
            Some("Reflection"),
        ),
        (
            tonic_reflection::pb::v1alpha::FILE_DESCRIPTOR_SET,
            Some("Reflection"),
        ),
    ] {
        for file in FileDescriptorSet::decode(descriptors)
            .expect("they are valid")
            .file
        {
            for service in &file.service {
                methods.extend(service.method.iter().map(|method| Method {
                    path: format!("/{}.{}/{}", file.package(), service.name(), method.name()),
                    label: label.unwrap_or_else(|| method.name().to_owned().leak()),
                    protocol: label.map_or(Protocol::Terrain, |_| Protocol::Standard),
                    is_health: label == Some("Health"),
                    streams_requests: method.client_streaming(),
                    streams_replies: method.server_streaming(),
                    limit: RequestLimit::of(method.input_type()),
                }));
            }
        }
    }
    (methods
        .into_iter()
        .map(|method| (method.path.clone(), method)))
    .collect()
});

impl Method {
    pub fn of<B>(request: &http::Request<B>) -> &'static Self {
        METHODS.get(request.uri().path()).unwrap_or_else(|| {
            let content_type = request.headers().get(CONTENT_TYPE);
            let is_grpc =
                content_type.is_some_and(|it| it.as_bytes().starts_with(b"application/grpc"));
            &METHODS[if is_grpc { "grpc" } else { "http" }]
        })
    }

    pub fn all_of<S: NamedService>(_: &S) -> impl Iterator<Item = &'static Self> + use<S> {
        (METHODS.values()).filter(|method| method.path.split('/').nth(1) == Some(S::NAME))
    }
}
