//! The server under test, and requests for it.

use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use terrain::proto::terrain_service_client::TerrainServiceClient;
use terrain::proto::{GetTileRequest, HeightEncoding, Layers, TileKey};
use terrain::world::builtin::WORLDS;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tonic::transport::{Channel, Endpoint};

/// The memory that the server may use besides its cache, in MiB.
const ALLOWANCE: f64 = 200.0;

pub type Api = TerrainServiceClient<Channel>;

pub struct Server {
    child: Child,
    pub address: SocketAddr,
    cache: u64,
    source: &'static str,
    file: PathBuf,
    _folder: TempDir,
}

pub fn leave_first_core() -> Result<()> {
    let last = std::thread::available_parallelism()?.get() - 1;
    ensure!(last > 0, "the load needs a core of its own");
    let (cores, process) = (format!("1-{last}"), std::process::id().to_string());
    let output = Command::new("taskset")
        .args(["-pc", &cores, &process])
        .output();
    ensure!(output.context("cannot run taskset")?.status.success());
    Ok(())
}

impl Server {
    /// Serves a copy of a built-in world, with `cache` MiB of cache.
    pub fn start(world: Option<&str>, cache: u64) -> Result<Self> {
        let found = WORLDS
            .iter()
            .find(|(name, _)| world.is_none_or(|w| w == *name));
        let &(name, source) = found.context("no such built-in world")?;
        let folder = TempDir::new()?;
        let file = folder.path().join(format!("{name}.toml"));
        std::fs::write(&file, source)?;
        let mut child = Command::new("taskset")
            .args(["-c", "0", env!("CARGO_BIN_EXE_terrain"), "serve"])
            .args(["--listen=127.0.0.1:0", &format!("--cache-size={cache}MiB")])
            .arg(&file)
            .stderr(Stdio::piped())
            .spawn()?;
        let log = BufReader::new(child.stderr.take().context("no log")?);
        let mut lines = log.lines().map_while(Result::ok);
        let address = (lines.by_ref())
            .find_map(|line| Some(line.split_once("listening on ")?.1.to_owned()))
            .context("the server did not start")?;
        let is_trouble = |line: &String| !line.contains("INFO");
        std::thread::spawn(move || {
            lines
                .filter(is_trouble)
                .for_each(|line| eprintln!("{line}"))
        });
        Ok(Self {
            child,
            address: address.parse()?,
            cache,
            source,
            file,
            _folder: folder,
        })
    }

    /// The value of a metric that has no labels.
    pub async fn metric(&self, name: &str) -> Result<f64> {
        let (mut socket, mut text) = (TcpStream::connect(self.address).await?, String::new());
        socket.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").await?;
        socket.read_to_string(&mut text).await?;
        let prefix = format!("terrain_{name} ");
        let value = text.lines().find_map(|line| line.strip_prefix(&prefix));
        Ok(value
            .with_context(|| format!("no {name} in {text:.200}"))?
            .parse()?)
    }

    /// A client on a connection of its own.
    pub async fn api(&self) -> Result<Api> {
        Ok(Api::new(endpoint(self.address).connect().await?))
    }

    /// Gives the served file another seed.
    pub fn edit(&self, seed: u64) -> Result<()> {
        let mut world: toml::Table = self.source.parse()?;
        world.insert("seed".into(), (seed as i64).into());
        Ok(std::fs::write(&self.file, world.to_string())?)
    }

    /// Resident memory now, in MiB.
    pub fn memory(&self) -> Result<f64> {
        self.status("VmRSS:")
    }

    /// The manual's bound has 50 KiB more for each follower beyond 2,000.
    pub fn check_memory(&self, followers: usize) -> Result<()> {
        let more = followers.saturating_sub(2000) as f64 * 50.0 / 1024.0;
        let (peak, bound) = (self.status("VmHWM:")?, self.cache as f64 + ALLOWANCE + more);
        println!("  peak memory {peak:.0} MiB; the bound is {bound:.0} MiB");
        ensure!(peak < bound, "the server took too much memory");
        Ok(())
    }

    fn status(&self, name: &str) -> Result<f64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let line = status.lines().find_map(|line| line.strip_prefix(name));
        let kibibytes = line.context("the server has ended")?.trim_end_matches("kB");
        Ok(kibibytes.trim().parse::<f64>()? / 1024.0)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // It may have ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub fn endpoint(address: SocketAddr) -> Endpoint {
    Endpoint::from_shared(format!("http://{address}")).expect("an address makes a URL")
}

/// A key that has not come up in the last 260,000, scattered so that any run costs about the same.
pub fn new_key() -> TileKey {
    static NEXT: AtomicI32 = AtomicI32::new(0);
    let n = i64::from(NEXT.fetch_add(1, Relaxed)) * 7919;
    let (x, y) = ((n % 509) as i32 - 254, (n / 509 % 521) as i32 - 260);
    TileKey { x, y, lod: 0 }
}

pub fn packed() -> Option<Layers> {
    Some(Layers {
        height_encoding: HeightEncoding::Packed.into(),
        ..Layers::default()
    })
}

pub fn new_tile() -> GetTileRequest {
    GetTileRequest {
        world: None,
        key: Some(new_key()),
        layers: packed(),
    }
}
