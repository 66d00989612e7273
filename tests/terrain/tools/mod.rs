//! The commands, the files that they write, the HTTP API and the preview's server.

mod bake;
mod commands;
mod engines;
mod export;
mod failed_writes;
mod http;
mod preview;
mod render;
mod web_maps;

use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use axum::Router;
use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, Request};
use serde_json::Value;
use tempfile::TempDir;
use terrain::service::{Client, Config, Service};
use terrain::world::World;
use tower::ServiceExt;

/// A tilted plane, whose heights anyone can work out. No mirror or turn of it looks the same.
pub const PLANE: &str = r##"
seed = 987654321
tile_cells = 16
height_range = [-1000, 3000]
publish = ["east"]

[params]
lift = { default = 0, min = 0, max = 100 }

[fields]
east = "x"
secret_ore = "perlin(x, y, wavelength = 50)"
height = "x / 4 + y / 2 + lift"

[[biome]]
name = "west"
color = "#102030"
weight = "-x"

[[biome]]
name = "east"
color = "#c0d0e0"
weight = "x"

[[object]]
kind = "tree"
min_distance = 12
probability = "y > 0"
"##;

fn plane(x: f64, y: f64) -> f64 {
    x / 4.0 + y / 2.0
}

/// A folder with `plane.toml` in it, to run commands in.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        folder.write("plane.toml", PLANE);
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    fn json(&self, name: &str) -> Value {
        serde_json::from_slice(&self.read(name)).unwrap()
    }

    /// Every file under a folder, hidden ones too, by its path from there.
    pub fn files(&self, under: &str) -> Vec<String> {
        let mut files = Vec::new();
        for entry in fs::read_dir(self.path(under))
            .into_iter()
            .flatten()
            .flatten()
        {
            let name = entry.file_name().into_string().unwrap();
            if entry.path().is_dir() {
                let inner = self.files(&format!("{under}/{name}"));
                files.extend(inner.iter().map(|file| format!("{name}/{file}")));
            } else {
                files.push(name);
            }
        }
        files.sort();
        files
    }

    /// `terrain` with the words of `line`.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_terrain"));
        command.args(line.split(' ')).current_dir(self.0.path());
        command.env_remove("JOB_COMPLETION_INDEX");
        command
    }

    pub fn run(&self, line: &str) -> String {
        succeeds(&mut self.command(line))
    }

    pub fn fail(&self, line: &str) -> String {
        fails(&mut self.command(line))
    }

    /// Starts a long command, and waits until `ready`.
    fn start(&self, line: &str, ready: impl Fn() -> bool) -> Child {
        let mut child = self.command(line).stdout(Stdio::null()).spawn().unwrap();
        let started = Instant::now();
        while !ready() {
            if started.elapsed() > Duration::from_secs(60) {
                child.kill().unwrap();
                panic!("`{line}` made no progress");
            }
            thread::sleep(Duration::from_millis(2));
        }
        child
    }
}

/// Standard output.
pub fn succeeds(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(
        output.status.success(),
        "{command:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

/// Standard error, after an orderly failure.
pub fn fails(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let error = String::from_utf8(output.stderr).unwrap();
    assert!(
        matches!(output.status.code(), Some(1 | 2)),
        "{command:?}: {}: {error}",
        output.status
    );
    error
}

#[track_caller]
pub fn assert_mentions(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

pub fn numbers<T: bytemuck::Pod>(bytes: &[u8]) -> Vec<T> {
    bytemuck::pod_collect_to_vec(bytes)
}

/// A decoded PNG, with any palette applied.
struct Image {
    size: [usize; 2],
    bytes: Vec<u8>,
}

impl Image {
    fn decode(file: &[u8]) -> Self {
        let mut decoder = png::Decoder::new(io::Cursor::new(file));
        decoder.set_transformations(png::Transformations::EXPAND);
        let mut reader = decoder.read_info().unwrap();
        let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
        let frame = reader.next_frame(&mut bytes).unwrap();
        reader.finish().unwrap();
        Self {
            size: [frame.width as usize, frame.height as usize],
            bytes,
        }
    }

    fn rgb(&self, column: usize, row: usize) -> [u8; 3] {
        self.bytes.as_chunks().0[row * self.size[0] + column]
    }

    fn grey16(&self) -> Vec<u16> {
        numbers(&self.bytes).into_iter().map(u16::from_be).collect()
    }
}

struct Reply {
    status: u16,
    headers: HeaderMap,
    body: Bytes,
}

impl Reply {
    fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }

    fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }
}

/// The HTTP API over some worlds, each a name and a source.
fn api(worlds: &[(&str, &str)]) -> (Router, Service) {
    let worlds = worlds
        .iter()
        .map(|(name, text)| World::parse(name, text).unwrap());
    let service = Service::new(Config::default(), worlds.collect());
    let address = terrain::http::Address::AsRequested { tls: false };
    (terrain::http::router(service.clone(), address), service)
}

async fn get(router: &Router, url: &str) -> Reply {
    send(router, Request::get(url), Body::empty()).await
}

async fn send(router: &Router, request: axum::http::request::Builder, body: Body) -> Reply {
    let request = request.extension(Client::default()).body(body).unwrap();
    let (head, body) = router.clone().oneshot(request).await.unwrap().into_parts();
    let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
    Reply {
        status: head.status.as_u16(),
        headers: head.headers,
        body,
    }
}
