//! A server on a free port, and ways to talk to it.

use std::net::SocketAddr;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use axum::routing::get;
use bytes::Bytes;
use prost::Message;
use terrain::proto::terrain_service_client::TerrainServiceClient;
use terrain::proto::{self, GetTileRequest, StreamTilesRequest, TileKey};
use terrain::server::{Options, Server};
use terrain::service::{Client, Config, Service};
use terrain::world::World;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Status, Streaming};

pub type Api = TerrainServiceClient<Channel>;

/// The default world of these tests, with something of every layer.
pub const ISLE: &str = r##"
seed = 7
tile_cells = 64
publish = ["moisture", "warmth"]

[params]
relief = { default = 60, min = 0, max = 100 }

[fields]
height = "relief * perlin(x, y, wavelength = 120, octaves = 3)"
moisture = "simplex(x, y, wavelength = 90)"
warmth = "x / 100"
ore = "random(x, y)"

[[biome]]
name = "sea"
color = "#0a2b5d"
weight = "-height"

[[biome]]
name = "land"
color = "#40a040"
weight = "height"

[[object]]
kind = "tree"
min_distance = 4
probability = "0.5"
"##;

/// A world named `plain`, with tiles of the default size and nothing but height.
pub const PLAIN: &str = "[fields]\nheight = \"60 * perlin(x, y, wavelength = 250)\"\n";

pub struct Running {
    pub address: SocketAddr,
    pub service: Service,
    pub server: Server,
    stop: Option<oneshot::Sender<()>>,
    pub task: JoinHandle<()>,
}

pub async fn start() -> Running {
    start_with(config(), Options::default()).await
}

pub fn config() -> Config {
    Config {
        threads: 1,
        ..Config::default()
    }
}

pub async fn start_with(config: Config, options: Options) -> Running {
    let service = Service::new(config, vec![world("isle", ISLE), world("plain", PLAIN)]);
    let public = [("cache-control", "public, max-age=60")];
    let address = terrain::http::Address::AsRequested { tls: false };
    let routes = terrain::http::router(service.clone(), address)
        .route("/public", get(async move || (public, "hello")))
        .route("/bug", get(async || -> () { panic!("a route's bug") }));
    let server = Server::new(service.clone(), routes, options);
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let (stop, stopping) = oneshot::channel();
    let shutdown = async { stopping.await.unwrap_or_default() };
    Running {
        address,
        service,
        task: tokio::spawn(server.clone().serve(listener, shutdown)),
        server,
        stop: Some(stop),
    }
}

pub fn world(name: &str, text: &str) -> World {
    World::parse(name, text).unwrap_or_else(|error| panic!("{error}"))
}

impl Running {
    /// A client on a connection of its own.
    pub async fn api(&self) -> Api {
        Api::new(channel(self.address).await)
    }

    pub fn shut_down(&mut self) {
        self.stop = None;
    }

    /// The sum of the samples whose lines start with `terrain_` and `prefix`.
    pub fn metric(&self, prefix: &str) -> f64 {
        metric(&self.service.metrics_text(), prefix)
    }

    pub async fn until_metric(&self, prefix: &str, value: f64) {
        eventually(prefix, async || self.metric(prefix) == value).await;
    }

    /// Keeps a worker of the tiles' lane busy until the result is dropped.
    pub async fn occupy_worker(&self) -> mpsc::Sender<()> {
        let (release, released) = mpsc::channel();
        let (started, has_started) = oneshot::channel();
        let service = self.service.clone();
        tokio::spawn(async move {
            let wait = move |_: &_| Ok((started.send(()), released.recv()));
            (service.run(&Client::default(), Duration::from_millis(50), wait)).await
        });
        has_started.await.unwrap();
        release
    }
}

pub fn metric(text: &str, prefix: &str) -> f64 {
    let prefix = format!("terrain_{prefix}");
    let lines = text.lines().filter(|line| line.starts_with(&prefix));
    let value = |line: &str| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap();
    lines.map(value).sum()
}

pub async fn channel(address: SocketAddr) -> Channel {
    let endpoint = Endpoint::from_shared(format!("http://{address}")).unwrap();
    endpoint.connect().await.unwrap()
}

/// Waits for something that must happen. The limit only keeps a failure from hanging.
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let start = Instant::now();
    while !holds().await {
        assert!(start.elapsed().as_secs() < 60, "it never came true: {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

pub fn key(x: i32, y: i32) -> TileKey {
    TileKey { x, y, lod: 0 }
}

pub fn named(name: &str) -> Option<proto::WorldRef> {
    Some(proto::WorldRef {
        name: name.into(),
        ..Default::default()
    })
}

pub fn seeded(seed: i64) -> Option<proto::WorldRef> {
    Some(proto::WorldRef {
        seed: Some(seed),
        ..Default::default()
    })
}

/// Tile `(x, 0)` of `plain`.
pub fn plain_tile(x: i32) -> GetTileRequest {
    GetTileRequest {
        world: named("plain"),
        key: Some(key(x, 0)),
        layers: None,
    }
}

/// The first `count` tiles of a row of `plain`.
pub fn plain_row(y: i32, count: i32) -> StreamTilesRequest {
    StreamTilesRequest {
        world: named("plain"),
        keys: (0..count).map(|x| key(x, y)).collect(),
        ..Default::default()
    }
}

pub async fn tile(api: &mut Api, request: GetTileRequest) -> proto::Tile {
    let reply = api.get_tile(request).await.unwrap();
    reply.into_inner().tile.unwrap()
}

/// A stream's remaining messages, and its status.
pub async fn drain<T>(stream: &mut Streaming<T>) -> (Vec<T>, Status) {
    let mut messages = Vec::new();
    loop {
        match stream.message().await {
            Ok(Some(message)) => messages.push(message),
            Ok(None) => return (messages, Status::ok("")),
            Err(status) => return (messages, status),
        }
    }
}

#[track_caller]
pub fn assert_fails<T>(result: Result<T, Status>, code: Code, text: &str) -> Status {
    let Err(status) = result else {
        panic!("expected {code:?} with {text:?}, but the call succeeded");
    };
    assert_eq!(status.code(), code, "{status}");
    assert!(status.message().contains(text), "no {text:?} in {status}");
    status
}

pub fn framed(message: &impl Message) -> Vec<u8> {
    let length = (message.encoded_len() as u32).to_be_bytes();
    [&[0], &length[..], &message.encode_to_vec()].concat()
}

/// One HTTP/1.0 exchange: the reply's head, in lower case, and its body.
pub async fn http(
    address: SocketAddr,
    line: &str,
    headers: &str,
    body: &[u8],
) -> (String, Vec<u8>) {
    let mut socket = TcpStream::connect(address).await.unwrap();
    let length = body.len();
    let head = format!("{line} HTTP/1.0\r\n{headers}content-length: {length}\r\n\r\n");
    (socket.write_all(&[head.as_bytes(), body].concat()).await).unwrap();
    let mut reply = Vec::new();
    socket.read_to_end(&mut reply).await.unwrap();
    let end = reply.windows(4).position(|w| w == b"\r\n\r\n").unwrap();
    let body = reply.split_off(end + 4);
    (String::from_utf8(reply).unwrap().to_lowercase(), body)
}

/// A bare HTTP/2 client, which enforces no deadline and reads only when told to.
pub struct Bare {
    pub sender: h2::client::SendRequest<Bytes>,
    pub connection: JoinHandle<Result<(), h2::Error>>,
}

impl Bare {
    pub async fn connect(address: SocketAddr) -> Self {
        let socket = TcpStream::connect(address).await.unwrap();
        socket.set_nodelay(true).unwrap();
        let mut builder = h2::client::Builder::new();
        builder.initial_connection_window_size(1 << 30);
        let (sender, connection) = builder.handshake(socket).await.unwrap();
        Self {
            sender,
            connection: tokio::spawn(connection),
        }
    }

    pub async fn call(
        &mut self,
        method: &str,
        headers: &[(&str, &str)],
        body: Vec<u8>,
    ) -> h2::client::ResponseFuture {
        let uri = format!("http://localhost/terrain.v1.TerrainService/{method}");
        let request = http::Request::post(uri).header("content-type", "application/grpc");
        let request = (headers.iter()).fold(request, |request, h| request.header(h.0, h.1));
        (std::future::poll_fn(|cx| self.sender.poll_ready(cx)).await).unwrap();
        let sent = self.sender.send_request(request.body(()).unwrap(), false);
        let (response, mut stream) = sent.unwrap();
        stream.send_data(body.into(), true).unwrap();
        response
    }
}

/// Reads a bare call to its end: the bytes of its messages, and its status.
pub async fn finish(response: h2::client::ResponseFuture) -> (usize, Status) {
    let (head, mut body) = response.await.unwrap().into_parts();
    let mut bytes = 0;
    while let Some(data) = body.data().await {
        let count = data.unwrap().len();
        body.flow_control().release_capacity(count).unwrap();
        bytes += count;
    }
    let trailers = body.trailers().await.unwrap().unwrap_or(head.headers);
    (bytes, Status::from_header_map(&trailers).unwrap())
}
