//! A request's path and query string, as checked values.

use std::collections::BTreeMap;
use std::str::FromStr;

use axum::extract::{FromRequest, FromRequestParts, Path, Query, Request};
use axum::http::{HeaderMap, Uri};

use super::{Api, Caching};
use crate::service::{Client, Error, ErrorKind, WorldRef, quoted};
use crate::world::{Overrides, World};

/// Some formats take these, so none reads them as params. A key that is added later must have a dot
/// in it, which no param's name has.
const LAYER_KEYS: [&str; 10] = [
    "height_encoding",
    "fields",
    "stride",
    "normals",
    "biomes",
    "objects",
    "mesh",
    "skirts",
    "omit_indices",
    "omit_uvs",
];

/// Who is asking, and how.
pub struct Call {
    pub client: Client,
    pub headers: HeaderMap,
    pub uri: Uri,
    /// The path's variable parts, by name.
    segments: BTreeMap<String, String>,
    /// The keys of the query string that have not been taken yet.
    query: BTreeMap<String, String>,
}

impl FromRequest<Api> for Call {
    type Rejection = Error;

    async fn from_request(request: Request, api: &Api) -> Result<Self, Error> {
        let (mut parts, _) = request.into_parts();
        let path = Path::from_request_parts(&mut parts, api).await;
        let Path(segments) = path.map_err(|error| Error::invalid("path", error.body_text()))?;
        let (uri, headers, mut extensions) = (parts.uri, parts.headers, parts.extensions);
        let Query(pairs): Query<Vec<(String, String)>> = Query::try_from_uri(&uri)
            .map_err(|error| Error::invalid("query", error.body_text()))?;
        let mut query = BTreeMap::new();
        for (key, value) in pairs {
            if query.contains_key(&key) {
                return Err(Error::invalid(
                    "query",
                    format!("{} is given twice", quoted(&key)),
                ));
            }
            query.insert(key, value);
        }
        let unattached = || Error::new(ErrorKind::Internal, "the request has no client");
        let client = extensions.remove().ok_or_else(unattached)?;
        Ok(Self {
            client,
            headers,
            uri,
            segments,
            query,
        })
    }
}

impl Call {
    /// Takes a variable part of the path, which is empty if the route has none of that name.
    pub fn segment(&mut self, name: &str) -> String {
        self.segments.remove(name).unwrap_or_default()
    }

    /// Takes a key from the query string.
    pub fn take(&mut self, key: &str) -> Option<String> {
        self.query.remove(key)
    }

    /// Takes a key that is on when it is bare, `true` or `1`.
    pub fn flag(&mut self, key: &str) -> Result<bool, Error> {
        match self.take(key).as_deref() {
            Some("" | "true" | "1") => Ok(true),
            None | Some("false" | "0") => Ok(false),
            Some(other) => Err(Error::invalid(
                key,
                format!("{} is not true or false", quoted(other)),
            )),
        }
    }

    /// Takes the world's name, and the rest of the query string as a seed, a fingerprint and params.
    pub fn choice(&mut self) -> Result<WorldRef, Error> {
        let seed = self
            .take("seed")
            .map(|seed| parse("seed", &seed, "a 64-bit integer"));
        let (name, in_path) = (self.segment("name"), self.segment("fingerprint"));
        let fingerprint = match self.take("fingerprint") {
            Some(_) if !in_path.is_empty() => {
                return Err(Error::invalid("fingerprint", "it is given twice"));
            }
            in_query => in_query.unwrap_or(in_path),
        };
        let mut overrides = Overrides {
            seed: seed.transpose()?,
            ..Overrides::default()
        };
        for (key, value) in std::mem::take(&mut self.query) {
            if LAYER_KEYS.contains(&key.as_str()) {
                let message = format!("it has no meaning here; for a param, write params.{key}");
                return Err(Error::invalid(key, message));
            }
            let name = key.strip_prefix("params.").unwrap_or(&key);
            let field = format!("params[{}]", quoted(name));
            let value = parse(&field, &value, "a number")?;
            if overrides.params.insert(name.into(), value).is_some() {
                return Err(Error::invalid(field, "it is given twice"));
            }
        }
        Ok(WorldRef {
            name,
            overrides,
            fingerprint,
        })
    }

    /// The world that the rest of the query string chooses, and how replies about it may be cached.
    pub async fn world(&mut self, api: &Api) -> Result<(World, Caching), Error> {
        let choice = self.choice()?;
        let world = api.service.world(&self.client, &choice).await?;
        Ok((world, Caching::new(self, !choice.fingerprint.is_empty())))
    }
}

/// Parses one field of a request, which should be `expected`.
pub fn parse<T: FromStr>(field: &str, text: &str, expected: &str) -> Result<T, Error> {
    text.parse()
        .map_err(|_| Error::invalid(field, format!("{} is not {expected}", quoted(text))))
}
