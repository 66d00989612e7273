//! Edited files are served without a restart, and broken ones change nothing.

use std::fs::{self, write};
use std::os::unix::fs::symlink;

use terrain::proto::{GetTileRequest, ListWorldsRequest};

use super::harness::*;
use super::process::{Process, folder};
use super::security::list;

fn flat(height: u32) -> String {
    format!("tile_cells = 2\n[fields]\nheight = \"{height}\"\n")
}

async fn height(server: &Process) -> f32 {
    let found = tile(&mut server.api().await, GetTileRequest::default()).await;
    found.max_height
}

async fn until_height(server: &Process, expected: f32) {
    eventually("the new height", async || height(server).await == expected).await;
}

#[tokio::test]
async fn an_edit_is_served_and_a_broken_one_keeps_the_old_world() {
    let folder = folder();
    let path = folder.path().join("flat.toml");
    write(&path, flat(1)).unwrap();
    let server = Process::start(folder.path(), &["flat.toml"]).await;
    assert_eq!(height(&server).await, 1.0);
    write(&path, flat(22)).unwrap();
    until_height(&server, 22.0).await;

    write(&path, flat(22).replace("22", "22 +")).unwrap();
    server.until_logged("flat.toml:3:").await;
    assert_eq!(height(&server).await, 22.0);
    let (_, metrics) = http(server.address, "GET /metrics", "", b"").await;
    assert_eq!(
        metric(&String::from_utf8(metrics).unwrap(), "broken_worlds"),
        1.0
    );
    write(&path, flat(3)).unwrap();
    until_height(&server, 3.0).await;
}

#[tokio::test]
async fn an_included_file_is_watched_too() {
    let folder = folder();
    let part = folder.path().join("part.toml");
    write(&part, "[fields]\nlevel = \"1\"").unwrap();
    let text = "include = [\"part.toml\"]\n[fields]\nheight = \"level\"";
    write(folder.path().join("main.toml"), text).unwrap();
    let server = Process::start(folder.path(), &["main.toml"]).await;
    write(&part, "[fields]\nlevel = \"44\"").unwrap();
    until_height(&server, 44.0).await;
}

#[tokio::test]
async fn a_config_maps_symlink_swap_changes_and_adds_worlds() {
    let folder = folder();
    let mount = folder.path().join("mount");
    let publish = |version: &str, level| {
        fs::create_dir_all(mount.join(version)).unwrap();
        write(mount.join(version).join("a.toml"), flat(level)).unwrap();
        write(mount.join(version).join("b.toml"), flat(9)).unwrap();
        symlink(version, mount.join("..data_tmp")).unwrap();
        fs::rename(mount.join("..data_tmp"), mount.join("..data")).unwrap();
    };
    publish("..first", 1);
    symlink("..data/a.toml", mount.join("a.toml")).unwrap();
    let server = Process::start(folder.path(), &["mount"]).await;
    publish("..second", 2);
    fs::remove_dir_all(mount.join("..first")).unwrap();
    until_height(&server, 2.0).await;

    symlink("..data/b.toml", mount.join("b.toml")).unwrap();
    eventually("a second world", async || {
        let listed = server.api().await.list_worlds(ListWorldsRequest {}).await;
        listed.unwrap().get_ref().worlds.len() == 2
    })
    .await;
}

#[tokio::test]
async fn sighup_reloads_when_watching_is_off() {
    let folder = folder();
    let server = Process::start(folder.path(), &["plain.toml", "--no-watch"]).await;
    write(folder.path().join("plain.toml"), flat(500)).unwrap();
    tokio::time::sleep(std::time::Duration::from_millis(700)).await;
    assert!(height(&server).await < 500.0);
    server.signal("HUP");
    until_height(&server, 500.0).await;
}

#[tokio::test]
async fn tokens_are_rotated_without_a_restart() {
    let folder = folder();
    let path = folder.path().join("tokens");
    write(&path, "old").unwrap();
    let server = Process::start(folder.path(), &["plain.toml", "--token-file=tokens"]).await;
    let channel = channel(server.address).await;
    let works = async |header| list(channel.clone(), Some(header)).await.is_ok();
    write(&path, "newer").unwrap();
    eventually("the new token works", async || works("Bearer newer").await).await;
    assert!(!works("Bearer old").await);

    write(&path, "newest\n# newer\nother # a mistake").unwrap();
    server.until_logged("line 3").await;
    assert!(works("Bearer newest").await && !works("Bearer newer").await);

    fs::remove_file(&path).unwrap();
    server.until_logged("os error 2").await;
    assert!(works("Bearer newest").await);

    write(&path, "").unwrap();
    server.until_logged("holds no token").await;
    assert!(!works("Bearer newest").await && !works("Bearer ").await);
}

#[tokio::test]
async fn a_broken_file_neither_exposes_its_includes_nor_keeps_a_deleted_world() {
    let folder = folder();
    let path = |name: &str| folder.path().join("all").join(name);
    fs::create_dir(path("")).unwrap();
    write(path("main.toml"), "include = ['base.toml']").unwrap();
    write(path("old.toml"), flat(2)).unwrap();
    write(path("base.toml"), "fields.height = '1'").unwrap();
    let server = Process::start(folder.path(), &["all"]).await;
    let names = async || {
        let listed = server.api().await.list_worlds(ListWorldsRequest {}).await;
        Vec::from_iter(
            listed
                .unwrap()
                .into_inner()
                .worlds
                .into_iter()
                .map(|world| world.name),
        )
    };
    write(path("main.toml"), "include = ['base.toml']\n[[[").unwrap();
    server.until_logged("main.toml:2:").await;
    assert_eq!(names().await, ["main", "old"]);
    fs::remove_file(path("old.toml")).unwrap();
    eventually("it has gone", async || names().await == ["main"]).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn files_that_could_not_be_read_are_tried_again() {
    let folder = folder();
    let (tokens, flat_world) = (
        folder.path().join("tokens"),
        folder.path().join("flat.toml"),
    );
    write(&tokens, "old").unwrap();
    write(&flat_world, flat(1)).unwrap();
    let server = Process::start(folder.path(), &["flat.toml", "--token-file=tokens"]).await;
    let channel = channel(server.address).await;
    list(channel.clone(), Some("Bearer old")).await.unwrap();
    let (usual, _) = server.limit_descriptors(3);
    write(&tokens, "newer").unwrap();
    write(&flat_world, flat(22)).unwrap();
    server.until_logged("tokens: Too many open files").await;
    server.until_logged("flat.toml: Too many open files").await;
    server.limit_descriptors(usual);
    eventually("it is revoked", async || {
        list(channel.clone(), Some("Bearer old")).await.is_err()
    })
    .await;
    server.until_logged("reloaded world").await;
}

#[tokio::test]
async fn the_default_world_never_moves_to_another() {
    let folder = folder();
    let path = |name: &str| folder.path().join("all").join(name);
    fs::create_dir(path("")).unwrap();
    write(path("b.toml"), flat(2)).unwrap();
    let server = Process::start(folder.path(), &["all"]).await;
    write(path("a.toml"), flat(1)).unwrap();
    let mut api = server.api().await;
    let mut listed = async || {
        api.list_worlds(ListWorldsRequest {})
            .await
            .unwrap()
            .into_inner()
            .worlds
    };
    eventually("a second world", async || listed().await.len() == 2).await;
    assert_eq!(
        (height(&server).await, &*listed().await[0].name),
        (2.0, "b")
    );

    fs::remove_file(path("b.toml")).unwrap();
    eventually("it has gone", async || listed().await.len() == 1).await;
    assert_fails(
        api.get_tile(GetTileRequest::default()).await,
        tonic::Code::NotFound,
        "\"b\"",
    );
    write(path("b.toml"), flat(3)).unwrap();
    eventually("it is back", async || {
        api.get_tile(GetTileRequest::default()).await.is_ok()
    })
    .await;
}
