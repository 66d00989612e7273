//! `terrain serve` and `terrain health` as an operator runs them.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;
use tonic::Code;

use super::follow::{Player, at};
use super::harness::*;
use super::security::list;

const TERRAIN: &str = env!("CARGO_BIN_EXE_terrain");

pub struct Process {
    child: Child,
    log: PathBuf,
    pub address: SocketAddr,
}

/// A folder that holds `plain.toml`.
pub fn folder() -> TempDir {
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("plain.toml"), PLAIN).unwrap();
    folder
}

impl Process {
    pub async fn start(folder: &Path, arguments: &[&str]) -> Self {
        let mut command = Command::new(TERRAIN);
        Self::spawn(command.arg("serve").args(arguments), folder).await
    }

    async fn spawn(command: &mut Command, folder: &Path) -> Self {
        let log = folder.join("log");
        command
            .current_dir(folder)
            .stderr(File::create(&log).unwrap());
        let mut process = Self {
            child: command
                .env("TERRAIN_LISTEN", "127.0.0.1:0")
                .spawn()
                .unwrap(),
            log,
            address: ([127, 0, 0, 1], 0).into(),
        };
        let before = "listening on 127.0.0.1:";
        process.until_logged(before).await;
        let log = process.log();
        let digits = log.split(before).nth(1).unwrap().split(['"', '\n']).next();
        process.address.set_port(digits.unwrap().parse().unwrap());
        process
    }

    /// Sets its soft limit on open files, and returns the limits as they were.
    #[cfg(target_os = "linux")]
    pub fn limit_descriptors(&self, soft: u64) -> (u64, u64) {
        let (id, resource, mut old) = (self.child.id() as i32, rlimit::Resource::NOFILE, (0, 0));
        rlimit::prlimit(id, resource, None, Some((&mut old.0, &mut old.1))).unwrap();
        rlimit::prlimit(id, resource, Some((soft, old.1)), None).unwrap();
        old
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    pub async fn until_logged(&self, text: &str) {
        eventually(text, async || self.log().contains(text)).await;
    }

    pub async fn api(&self) -> Api {
        Api::new(channel(self.address).await)
    }

    pub fn signal(&self, name: &str) {
        let command = format!("kill -{name} {}", self.child.id());
        assert!(
            Command::new("sh")
                .args(["-c", &command])
                .status()
                .unwrap()
                .success()
        );
    }

    fn is_healthy(&self) -> bool {
        let mut health = Command::new(TERRAIN);
        let address = format!("0.0.0.0:{}", self.address.port());
        (health.args(["health", &address]).output().unwrap().status).success()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // It may have ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[tokio::test]
async fn with_no_arguments_the_built_in_worlds_are_served() {
    let folder = folder();
    let server = Process::start(folder.path(), &[]).await;
    let listed = server
        .api()
        .await
        .list_worlds(terrain::proto::ListWorldsRequest {})
        .await;
    let names = listed
        .unwrap()
        .into_inner()
        .worlds
        .into_iter()
        .map(|world| world.name);
    assert!(names.eq(terrain::world::builtin::WORLDS.iter().map(|world| world.0)));
}

#[tokio::test]
async fn sigterm_ends_streams_and_exits_with_zero() {
    let folder = folder();
    let mut server = Process::start(folder.path(), &["plain.toml", "--drain-delay=0s"]).await;
    let mut player = Player::join(server.api().await).await;
    player.go(at(0.0, 1)).await;
    server.signal("TERM");
    assert_fails(
        player.events.message().await,
        Code::Unavailable,
        "reconnect",
    );
    server.until_logged("stopped").await;
    assert_eq!(server.child.wait().unwrap().code(), Some(0));
}

#[tokio::test]
async fn the_health_command_follows_the_servers_state() {
    let folder = folder();
    let mut server = Process::start(folder.path(), &["plain.toml", "--drain-delay=20s"]).await;
    assert!(server.is_healthy());
    server.signal("TERM");
    eventually("it is unhealthy", async || !server.is_healthy()).await;
    assert!(server.child.try_wait().unwrap().is_none());
    server.signal("INT");
    assert!(server.child.wait().unwrap().success());
}

#[tokio::test]
async fn json_logs_follow_a_call_into_the_pool_and_hold_no_token() {
    let folder = folder();
    std::fs::write(folder.path().join("tokens"), "s3cret-token\n").unwrap();
    let arguments = [
        "plain.toml",
        "--token-file=tokens",
        "--log=trace",
        "--log-format=json",
    ];
    let server = Process::start(folder.path(), &arguments).await;
    let mut bare = Bare::connect(server.address).await;
    let headers = [
        ("authorization", "Bearer s3cret-token"),
        ("traceparent", "00-ab-cd-01"),
    ];
    let call = bare.call("GetTile", &headers, framed(&plain_tile(0))).await;
    assert_eq!(finish(call).await.1.code(), Code::Ok);
    (list(channel(server.address).await, Some("Bearer s3cret-typo")).await).unwrap_err();
    http(
        server.address,
        "GET /x?s3cret",
        "authorization: Bearer s3cret\r\n",
        b"",
    )
    .await;

    server.until_logged(r#""path":"/x""#).await;
    let log = server.log();
    assert!(!log.contains("s3cret"));
    let line = log
        .lines()
        .find(|line| line.contains("job started"))
        .unwrap();
    let spans = &serde_json::from_str::<serde_json::Value>(line).unwrap()["spans"];
    assert_eq!(spans[1]["method"], "GetTile");
    assert_eq!(spans[1]["traceparent"], "00-ab-cd-01");
    assert_eq!(spans[2]["lane"], "bulk");
}

async fn start_under(limit: &str, folder: &Path) -> Process {
    let script = format!(r#"ulimit {limit} && exec "$0" serve plain.toml"#);
    Process::spawn(Command::new("sh").args(["-c", &script, TERRAIN]), folder).await
}

#[tokio::test]
async fn a_low_soft_limit_on_descriptors_is_raised() {
    let folder = folder();
    let server = start_under("-Sn 32", folder.path()).await;
    let mut crowd = Vec::new();
    for _ in 0..60 {
        let mut api = server.api().await;
        tile(&mut api, plain_tile(0)).await;
        crowd.push(api);
    }
    assert!(!server.log().contains("cannot accept"));
}

#[tokio::test]
async fn connections_leave_descriptors_for_health_and_reloads() {
    let folder = folder();
    let server = start_under("-n 64", folder.path()).await;
    assert!(server.log().contains("64 open files allows 16 connections"));
    let connect = |_| std::net::TcpStream::connect(server.address).unwrap();
    let _crowd: Vec<_> = (0..100).map(connect).collect();
    assert!(server.is_healthy());
    std::fs::write(folder.path().join("plain.toml"), "fields.height = '1'").unwrap();
    server.until_logged("reloaded").await;
    assert!(!server.log().contains("cannot"));
}

#[tokio::test]
async fn a_log_that_nobody_reads_loses_lines_and_stops_nothing() {
    let folder = folder();
    let mut command = Command::new(TERRAIN);
    command.args([
        "serve",
        "plain.toml",
        "--listen=127.0.0.1:0",
        "--log=debug",
        "--drain-delay=0s",
    ]);
    let mut child = command
        .current_dir(folder.path())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut log = BufReader::new(child.stderr.take().unwrap()).lines();
    let address = log.find_map(|line| line.unwrap().split_once("listening on ")?.1.parse().ok());
    let mut server = Process {
        child,
        log: PathBuf::new(),
        address: address.unwrap(),
    };
    let channel = channel(server.address).await;
    eventually("lines are dropped", async || {
        for _ in 0..1000 {
            list(channel.clone(), None).await.unwrap();
        }
        let (_, text) = http(server.address, "GET /metrics", "", b"").await;
        metric(&String::from_utf8(text).unwrap(), "dropped_log_lines") > 0.0
    })
    .await;
    std::fs::write(folder.path().join("plain.toml"), "fields.height = '500'").unwrap();
    let mut api = server.api().await;
    eventually("it reloads", async || {
        tile(&mut api, plain_tile(0)).await.max_height == 500.0
    })
    .await;
    server.signal("TERM");
    eventually("it exits", async || {
        server.child.try_wait().unwrap().is_some()
    })
    .await;
}

#[test]
fn a_server_that_cannot_start_says_why() {
    let folder = folder();
    std::fs::write(
        folder.path().join("bad.toml"),
        "[fields]\nheight = \"perlin(x, \"\n",
    )
    .unwrap();
    std::fs::create_dir(folder.path().join("empty")).unwrap();
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = format!("--listen={}", taken.local_addr().unwrap());
    for (argument, text) in [
        ("bad.toml", "bad.toml:2:"),
        ("missing.toml", "missing.toml"),
        ("empty", "no world file"),
        ("./plain.toml", "two worlds are named \"plain\""),
        ("--token-file=nowhere", "nowhere"),
        ("--tls-client-ca=ca.pem", "--tls-cert"),
        ("--cache-size=lots", "--cache-size"),
        ("--cache-size=512", "512MiB"),
        ("--cors-origin=example.com", "https://"),
        ("--base-url=example.com/maps", "https://"),
        ("--no-watch", "cannot listen on"),
    ] {
        let mut command = Command::new(TERRAIN);
        command.args(["serve", &taken, "plain.toml", argument]);
        let output = command.current_dir(folder.path()).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(
            !output.status.success() && said.contains(text),
            "{argument}: {said}"
        );
    }
}
