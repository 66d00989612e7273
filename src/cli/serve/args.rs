//! The options of `terrain serve`.

use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use clap::builder::BoolishValueParser;
use clap::{ValueHint, value_parser};
use http::{HeaderValue, Uri};

use super::logs;
use super::resources::memory_limit;
use crate::http::Address;
use crate::server::{AccessFiles, Options};
use crate::service::Config;

pub const DEFAULT_ADDRESS: &str = "127.0.0.1:50051";

const EXAMPLES: &str = "\
Examples:
  terrain serve
  terrain serve worlds/ --cache-size 2GiB
  terrain serve island.toml --listen 0.0.0.0:50051 --token-file tokens --no-overrides";

/// Serve worlds over gRPC, gRPC-Web and HTTP
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// World files, folders of them, or names of built-in worlds. The first is the default
    /// [default: the built-in worlds]
    #[arg(value_name = "WORLD", env = "TERRAIN_WORLDS", value_hint = ValueHint::AnyPath)]
    pub worlds: Vec<PathBuf>,
    /// Where to listen; port 0 takes a free one
    #[arg(long, env = "TERRAIN_LISTEN", value_name = "HOST:PORT", default_value = DEFAULT_ADDRESS)]
    pub listen: String,
    /// The URL at which clients reach the server, for the maps' TileJSON [default: each request's host]
    #[arg(long, env = "TERRAIN_BASE_URL", value_name = "URL", value_parser = base_url)]
    base_url: Option<String>,
    /// Refuse requests that set a seed or params
    #[arg(long, env = "TERRAIN_NO_OVERRIDES", value_parser = BoolishValueParser::new())]
    no_overrides: bool,
    /// Reload files only on SIGHUP, not when they change
    #[arg(long, env = "TERRAIN_NO_WATCH", value_parser = BoolishValueParser::new())]
    pub no_watch: bool,
    /// A level, or a filter such as info,terrain=debug, which logs each call and job
    #[arg(
        long,
        env = "TERRAIN_LOG",
        value_name = "FILTER",
        default_value = "info"
    )]
    pub log: String,
    /// The form of the log
    #[arg(
        long,
        env = "TERRAIN_LOG_FORMAT",
        value_name = "FORMAT",
        default_value = "text"
    )]
    pub log_format: logs::Format,
    #[command(flatten)]
    security: Security,
    #[command(flatten)]
    limits: Limits,
    #[command(flatten)]
    connections: Connections,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Security")]
struct Security {
    /// Require one of this file's bearer tokens, one a line
    #[arg(long, env = "TERRAIN_TOKEN_FILE", value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Require TLS, with this PEM certificate chain
    #[arg(
        long,
        env = "TERRAIN_TLS_CERT",
        value_name = "FILE",
        requires = "tls_key"
    )]
    tls_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(
        long,
        env = "TERRAIN_TLS_KEY",
        value_name = "FILE",
        requires = "tls_cert"
    )]
    tls_key: Option<PathBuf>,
    /// Require a client certificate signed by one of these PEM authorities
    #[arg(
        long,
        env = "TERRAIN_TLS_CLIENT_CA",
        value_name = "FILE",
        requires = "tls_cert"
    )]
    tls_client_ca: Option<PathBuf>,
    /// Let web pages of this origin call, or of any with *; may be repeated
    #[arg(long, env = "TERRAIN_CORS_ORIGIN", value_name = "ORIGIN")]
    #[arg(value_delimiter = ',', value_parser = origin)]
    cors_origin: Vec<HeaderValue>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Limits")]
struct Limits {
    /// Memory for cached tiles, and for worlds under requests' seeds and params [default: 512MiB, or less in a small container]
    #[arg(long, env = "TERRAIN_CACHE_SIZE", value_name = "SIZE", value_parser = size)]
    cache_size: Option<ByteSize>,
    /// The most memory for those worlds [default: three quarters of the cache, and at least 48MiB]
    #[arg(long, env = "TERRAIN_WORLD_CACHE_SIZE", value_name = "SIZE", value_parser = size)]
    world_cache_size: Option<ByteSize>,
    /// Memory for open calls and their messages, at least 16MiB [default: 96MiB, or less in a small container]
    #[arg(long, env = "TERRAIN_BUFFER_SIZE", value_name = "SIZE", value_parser = size)]
    buffer_size: Option<ByteSize>,
    /// Refuse work that would wait longer than this for a thread
    #[arg(
        long,
        env = "TERRAIN_MAX_QUEUE_WAIT",
        value_name = "TIME",
        default_value = "1s"
    )]
    #[arg(value_parser = positive_duration)]
    max_queue_wait: Duration,
    /// The most open StreamTiles and FollowViewers calls
    #[arg(
        long,
        env = "TERRAIN_MAX_STREAMS",
        value_name = "N",
        default_value = "4096"
    )]
    max_streams: u32,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Connections")]
struct Connections {
    /// The most open connections
    #[arg(
        long,
        env = "TERRAIN_MAX_CONNECTIONS",
        value_name = "N",
        default_value = "4096"
    )]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    max_connections: u32,
    /// Close a connection that makes no call, or takes none of a reply, for this long
    #[arg(
        long,
        env = "TERRAIN_IDLE_TIMEOUT",
        value_name = "TIME",
        default_value = "5m"
    )]
    #[arg(value_parser = positive_duration)]
    idle_timeout: Duration,
    /// Ping a silent peer after this long, and drop it after as long again
    #[arg(
        long,
        env = "TERRAIN_KEEPALIVE",
        value_name = "TIME",
        default_value = "30s"
    )]
    #[arg(value_parser = positive_duration)]
    keepalive: Duration,
    /// Ask clients to reconnect after about this long, so that they find new replicas
    #[arg(long, env = "TERRAIN_MAX_CONNECTION_AGE", value_name = "TIME")]
    #[arg(value_parser = positive_duration)]
    max_connection_age: Option<Duration>,
    /// At shutdown, go on serving for this long after health reports NOT_SERVING
    #[arg(
        long,
        env = "TERRAIN_DRAIN_DELAY",
        value_name = "TIME",
        default_value = "500ms"
    )]
    #[arg(value_parser = duration)]
    drain_delay: Duration,
    /// The longest that shutdown takes, the delay included
    #[arg(
        long,
        env = "TERRAIN_DRAIN_TIMEOUT",
        value_name = "TIME",
        default_value = "20s"
    )]
    #[arg(value_parser = duration)]
    drain_timeout: Duration,
}

impl Args {
    pub(super) fn config(&self) -> Config {
        let (limits, fitted) = (&self.limits, Config::within(memory_limit()));
        let size = |size: Option<ByteSize>, default| size.map_or(default, |size| size.as_u64());
        Config {
            cache_size: size(limits.cache_size, fitted.cache_size),
            world_cache_size: (limits.world_cache_size.map(|size| size.as_u64()))
                .or(fitted.world_cache_size),
            buffer_size: size(limits.buffer_size, fitted.buffer_size as u64) as usize,
            max_queue_wait: limits.max_queue_wait,
            max_streams: limits.max_streams as usize,
            overrides: !self.no_overrides,
            ..fitted
        }
    }

    pub(super) fn options(&self) -> Options {
        let connections = &self.connections;
        Options {
            cors_origins: self.security.cors_origin.clone(),
            max_connections: connections.max_connections as usize,
            idle_timeout: connections.idle_timeout,
            keepalive: connections.keepalive,
            max_connection_age: connections.max_connection_age,
            drain_delay: connections.drain_delay,
            drain_timeout: connections.drain_timeout,
        }
    }

    pub(super) fn address(&self) -> Address {
        let tls = self.security.tls_cert.is_some();
        (self.base_url.as_deref()).map_or(Address::AsRequested { tls }, |url| {
            Address::Base(url.into())
        })
    }

    pub(super) fn access_files(&self) -> AccessFiles {
        let security = &self.security;
        AccessFiles {
            identity: security.tls_cert.clone().zip(security.tls_key.clone()),
            client_ca: security.tls_client_ca.clone(),
            tokens: security.token_file.clone(),
        }
    }
}

fn size(text: &str) -> Result<ByteSize, String> {
    match text.trim().parse() {
        Ok(1..65_536) => Err(format!("it needs a unit, as in {text}MiB")),
        _ => text.parse(),
    }
}

fn duration(text: &str) -> Result<Duration, String> {
    let duration = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    if duration > Duration::from_secs(365 * 86_400) {
        return Err("it is past the limit of a year".into());
    }
    Ok(duration)
}

pub fn positive_duration(text: &str) -> Result<Duration, String> {
    match duration(text)? {
        Duration::ZERO => Err("it must be more than zero".into()),
        duration => Ok(duration),
    }
}

fn base_url(text: &str) -> Result<String, &'static str> {
    let text = text.trim().trim_end_matches('/');
    let is_base = |uri: Uri| matches!(uri.scheme_str(), Some("http" | "https"));
    (text.parse().is_ok_and(is_base) && !text.contains(['?', '#']))
        .then(|| text.into())
        .ok_or("expected a URL with no query, such as https://example.com/terrain")
}

/// An origin as browsers send it: in lower case, with no path.
fn origin(text: &str) -> Result<HeaderValue, &'static str> {
    let text = text.trim().trim_end_matches('/').to_ascii_lowercase();
    let is_origin = |uri: Uri| uri.scheme().is_some() && uri.path() == "/" && uri.query().is_none();
    let valid = text == "*" || text.parse().is_ok_and(is_origin);
    (HeaderValue::try_from(text).ok().filter(|_| valid))
        .ok_or("expected * or an origin such as https://maps.example.com")
}
