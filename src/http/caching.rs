//! Strong ETags, 304s, and what caches may keep.

use std::fmt::Debug;
use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::http::header::{
    AUTHORIZATION, CACHE_CONTROL, CONTENT_TYPE, ETAG, IF_NONE_MATCH, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderValue, StatusCode};
use axum::response::Response;

use super::Call;
use crate::kernel::hash::Seed;
use crate::service::Reservation;
use crate::world::World;

/// How one request's reply may be cached, and which replies its client already has.
pub struct Caching {
    control: &'static str,
    held: Vec<HeaderValue>,
}

/// A reply whose identity is known, though its body may not have been made.
pub struct Tagged {
    caching: Caching,
    tag: String,
}

impl Caching {
    /// A URL that is `pinned` to a fingerprint can never mean anything else.
    pub fn new(call: &Call, pinned: bool) -> Self {
        // A proxy in front may check credentials where this server does not, and may strip them. So
        // no reply is `public`, which would let a shared cache keep what only some may read.
        let private = call.headers.contains_key(AUTHORIZATION);
        Self {
            control: match (private, pinned) {
                (false, false) => "no-cache",
                (false, true) => "max-age=31536000, immutable",
                (true, false) => "private, no-cache",
                (true, true) => "private, max-age=31536000, immutable",
            },
            held: call
                .headers
                .get_all(IF_NONE_MATCH)
                .iter()
                .cloned()
                .collect(),
        }
    }

    /// Tags the bytes that `what` and a world decide, so that a 304 needs no terrain.
    pub fn of(self, world: &World, what: impl Debug) -> Tagged {
        // Another version may compress or shade differently.
        let what = Seed::from_text(&format!("{}{what:?}", env!("CARGO_PKG_VERSION")));
        let tag = format!("\"{}-{:016x}\"", world.fingerprint(), what.0);
        Tagged { caching: self, tag }
    }

    /// Replies with a document, tagged by its text.
    pub fn json(self, document: &serde_json::Value) -> Response {
        let text = document.to_string();
        let tag = format!("\"{:016x}\"", Seed::from_text(&text).0);
        let tagged = Tagged { caching: self, tag };
        tagged
            .not_modified()
            .unwrap_or_else(|| tagged.ok("application/json", text.into()))
    }
}

impl Tagged {
    /// A 304, if the client has these bytes. Tags are compared weakly, as RFC 9110 asks here.
    pub fn not_modified(&self) -> Option<Response> {
        let lists = self
            .caching
            .held
            .iter()
            .filter_map(|list| list.to_str().ok());
        let mut held = lists.flat_map(|list| list.split(',')).map(str::trim);
        held.any(|tag| tag == "*" || tag.strip_prefix("W/").unwrap_or(tag) == self.tag)
            .then(|| self.response(StatusCode::NOT_MODIFIED, Body::empty()))
    }

    /// A 200 with the bytes. The server keeps their room until they have been written.
    pub fn reply(
        &self,
        content_type: &'static str,
        (bytes, room): (Bytes, Reservation),
    ) -> Response {
        let mut response = self.ok(content_type, bytes.into());
        response.extensions_mut().insert(Arc::new(room));
        response
    }

    fn ok(&self, content_type: &'static str, body: Body) -> Response {
        let mut response = self.response(StatusCode::OK, body);
        let headers = response.headers_mut();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
        headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
        response
    }

    fn response(&self, status: StatusCode, body: Body) -> Response {
        let response = Response::builder().status(status).header(ETAG, &self.tag);
        let response = response.header(
            CACHE_CONTROL,
            HeaderValue::from_static(self.caching.control),
        );
        response.body(body).expect("tags are hex digits")
    }
}
