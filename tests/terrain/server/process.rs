//! `terrain serve` and `terrain health` as an operator runs them.

use std::fs::File;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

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

#[tokio::test]
async fn running_out_of_file_descriptors_is_survived() {
    let folder = folder();
    let mut command = Command::new("sh");
    command.args([
        "-c",
        r#"ulimit -n 32 && exec "$0" serve plain.toml"#,
        TERRAIN,
    ]);
    let server = Process::spawn(&mut command, folder.path()).await;
    let connect = |_| std::net::TcpStream::connect(server.address).unwrap();
    let crowd: Vec<_> = (0..40).map(connect).collect();
    server.until_logged("cannot accept").await;
    drop(crowd);
    tile(&mut server.api().await, plain_tile(0)).await;
    assert_eq!(server.log().matches("cannot accept").count(), 1);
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
