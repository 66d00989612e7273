//! A gRPC client that only counts bytes, so that one core of it can saturate one core of a server.
//! Unlike h2load, it can ask for a different tile each time.

use std::cell::Cell;
use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};
use bytes::{BufMut, Bytes};
use futures_util::future::try_join_all;
use terrain::proto::{GetTileRequest, HeightEncoding, Layers, TileKey, WorldRef};

pub const GET_TILE: &str = "/terrain.v1.TerrainService/GetTile";
pub const SAMPLE_HEIGHTS: &str = "/terrain.v1.TerrainService/SampleHeights";

const CONNECTIONS: usize = 4;
const STREAMS: usize = 8;

#[derive(Clone)]
pub struct Connection(h2::client::SendRequest<Bytes>);

impl Connection {
    pub async fn open(address: SocketAddr) -> Result<Self> {
        let socket = tokio::net::TcpStream::connect(address).await?;
        socket.set_nodelay(true)?;
        // h2load's settings.
        let (sender, connection) = h2::client::Builder::new()
            .initial_window_size((1 << 30) - 1)
            .initial_connection_window_size((1 << 30) - 1)
            .handshake(socket)
            .await?;
        tokio::spawn(connection);
        Ok(Self(sender))
    }

    /// Makes a call, which must end with OK, and returns the length of its messages.
    pub async fn call(&self, path: &str, message: Bytes) -> Result<usize> {
        let request = http::Request::post(format!("http://localhost{path}"))
            .header("content-type", "application/grpc")
            .header("te", "trailers")
            .body(())?;
        let (response, mut sending) = self.0.clone().ready().await?.send_request(request, false)?;
        sending.send_data(message, true)?;
        let (head, mut body) = response.await?.into_parts();
        let mut length = 0;
        while let Some(data) = body.data().await {
            let data = data?;
            body.flow_control().release_capacity(data.len())?;
            length += data.len();
        }
        let trailers = body.trailers().await?.unwrap_or(head.headers);
        let status = trailers.get("grpc-status").context("no status")?;
        ensure!(status == "0", "{path} failed: {trailers:?}");
        Ok(length)
    }
}

/// Four connections to one server, with eight calls under way on each.
pub struct Load(Vec<Connection>);

impl Load {
    pub async fn open(address: SocketAddr) -> Result<Self> {
        let connections = (0..CONNECTIONS).map(|_| Connection::open(address));
        Ok(Self(try_join_all(connections).await?))
    }

    pub async fn run(&self, path: &str, calls: usize, message: &dyn Fn() -> Bytes) -> Result<()> {
        let started = &Cell::new(0);
        let stream = |n: usize| async move {
            while started.replace(started.get() + 1) < calls {
                self.0[n % CONNECTIONS].call(path, message()).await?;
            }
            anyhow::Ok(())
        };
        try_join_all((0..CONNECTIONS * STREAMS).map(stream)).await?;
        Ok(())
    }
}

/// A message with gRPC's prefix.
pub fn frame(message: &impl prost::Message) -> Bytes {
    let mut bytes = vec![0];
    bytes.put_u32(message.encoded_len() as u32);
    bytes.extend(message.encode_to_vec());
    bytes.into()
}

pub fn world(name: &str) -> Option<WorldRef> {
    Some(WorldRef {
        name: name.into(),
        ..WorldRef::default()
    })
}

pub fn layers(encoding: HeightEncoding) -> Option<Layers> {
    Some(Layers {
        height_encoding: encoding.into(),
        ..Layers::default()
    })
}

pub fn tile_request(name: &str, [x, y]: [i32; 2], encoding: HeightEncoding) -> Bytes {
    frame(&GetTileRequest {
        world: world(name),
        key: Some(TileKey { x, y, lod: 0 }),
        layers: layers(encoding),
    })
}

/// Counts up from 0.
pub fn counter() -> impl Fn() -> i32 {
    let next = Cell::new(0);
    move || next.replace(next.get() + 1)
}
