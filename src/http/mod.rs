//! The HTTP API: worlds as JSON, tiles as files, and web maps.

mod caching;
mod error;
mod maps;
mod query;
mod resources;
mod tiles;

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::get;
use serde_json::json;

pub use resources::{TileFormat, map_url, world_json};

use crate::service::{Error, ErrorKind, Service};
use caching::Caching;
use query::Call;

#[derive(Clone)]
struct Api {
    service: Service,
    address: Address,
}

/// Where clients reach the server, for the URLs in TileJSON.
#[derive(Clone, Debug)]
pub enum Address {
    /// At each request's own host. `tls` says whether the port speaks it.
    AsRequested {
        /// Whether the scheme is `https`, unless a proxy says otherwise.
        tls: bool,
    },
    /// Under this URL, which has no slash at its end.
    Base(Arc<str>),
}

/// The routes under `/v1`. Each request must carry a [`crate::service::Client`] as an extension.
pub fn router(service: Service, address: Address) -> Router {
    let mut router = Router::new().route("/v1/worlds", get(list_worlds));
    // A fingerprint in the path keeps worlds apart in a cache that ignores query strings.
    for world in ["/v1/worlds/{name}", "/v1/worlds/{name}/at/{fingerprint}"] {
        router = router
            .route(world, get(get_world))
            // A folder of baked files cannot have a file and a folder under one name.
            .route(&format!("{world}/world.json"), get(get_world))
            .route(
                &format!("{world}/tiles/{{lod}}/{{x}}/{{file}}"),
                get(tiles::get),
            )
            .route(&format!("{world}/map/{{layer}}"), get(maps::tile_json))
            .route(
                &format!("{world}/map/{{layer}}/{{z}}/{{x}}/{{file}}"),
                get(maps::image),
            );
    }
    router
        .route("/v1/{*unknown}", get(unknown_route))
        .method_not_allowed_fallback(wrong_method)
        .with_state(Api { service, address })
}

async fn list_worlds(State(api): State<Api>, call: Call) -> Response {
    let worlds: Vec<_> = api.service.worlds().iter().map(world_json).collect();
    Caching::new(&call, false).json(&json!({"worlds": worlds}))
}

async fn get_world(State(api): State<Api>, mut call: Call) -> Result<Response, Error> {
    let (world, caching) = call.world(&api).await?;
    Ok(caching.json(&world_json(&world)))
}

async fn wrong_method() -> (StatusCode, Error) {
    let error = Error::invalid("method", "this route takes only GET and HEAD");
    (StatusCode::METHOD_NOT_ALLOWED, error)
}

async fn unknown_route() -> Error {
    let message = "no such route; there are /v1/worlds, /v1/worlds/{name}, and under that \
                   tiles/{lod}/{x}/{y}.{format}, map/{layer}/{z}/{x}/{y}.png and map/{layer}.json";
    Error::new(ErrorKind::NotFound, message)
}
