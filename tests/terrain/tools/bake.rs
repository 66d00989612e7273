//! `terrain bake` writes what the server would send, however it is split or interrupted.

use std::fs;

use super::{Folder, PLANE, api, assert_mentions, fails, get, succeeds};

const BAKE: &str = "bake plane.toml --area -20,0,32,17 --lods 0-1 --formats f32,r16,packed,pb,glb --maps terrarium,relief,biomes --zooms 15";

fn contents(folder: &Folder, under: &str) -> Vec<(String, Vec<u8>)> {
    let read = |name: String| (name.clone(), folder.read(&format!("{under}/{name}")));
    folder.files(under).into_iter().map(read).collect()
}

#[test]
fn it_covers_the_area_at_each_lod_and_no_more() {
    let folder = Folder::new();
    folder.run("bake plane.toml -o out --area -16,0,17,16 --lods 0-1");
    let tiles = [
        "0/-1/0.f32",
        "0/0/0.f32",
        "0/1/0.f32",
        "1/-1/0.f32",
        "1/0/0.f32",
    ];
    assert_eq!(folder.files("out/v1/worlds/plane/tiles"), tiles);
}

#[tokio::test]
async fn each_file_is_what_the_server_sends_for_its_path() {
    let (folder, (router, _)) = (Folder::new(), api(&[("plane", PLANE)]));
    folder.run(&format!(
        "{BAKE} -o out --base-url https://cdn.example/ --layers normals,objects --fields east"
    ));
    let files = contents(&folder, "out/v1");
    assert_eq!(files.len(), 5 * (8 + 2) + 3 * (2 + 1) + 1);
    for (path, bytes) in files
        .iter()
        .filter(|(path, _)| !(path.contains("/map/") && path.ends_with(".json")))
    {
        let query = if path.ends_with(".pb") {
            "?normals&objects&fields=east"
        } else {
            ""
        };
        assert_eq!(
            get(&router, &format!("/v1/{path}{query}")).await.body,
            bytes,
            "{path}"
        );
    }
    let tile_json = folder.json("out/v1/worlds/plane/map/relief.json");
    assert_eq!(
        tile_json["tiles"][0],
        "https://cdn.example/v1/worlds/plane/map/relief/{z}/{x}/{y}.png"
    );
    assert_eq!([&tile_json["minzoom"], &tile_json["maxzoom"]], [15, 15]);
}

#[test]
fn shards_running_at_once_write_each_file_once_however_they_learn_their_part() {
    let folder = Folder::new();
    folder.run(&format!("{BAKE} -o whole"));
    let command = |options: &str| folder.command(&format!("{BAKE} -o parts{options}"));
    let mut shards = [
        command(" --shard 0/4"),
        command(" --shards 4"),
        command(""),
        command(""),
    ];
    shards[1].env("JOB_COMPLETION_INDEX", "1");
    shards[2].envs([("OMPI_COMM_WORLD_RANK", "2"), ("OMPI_COMM_WORLD_SIZE", "4")]);
    shards[3].envs([("PMI_RANK", "3"), ("PMI_SIZE", "4")]);
    std::thread::scope(|scope| {
        for (index, shard) in shards.iter_mut().enumerate() {
            scope.spawn(move || {
                let said = succeeds(shard);
                assert_mentions(&said, &format!("shard {index}/4: wrote 14 files"));
                assert_mentions(&said, "kept 0");
            });
        }
    });
    assert!(contents(&folder, "parts") == contents(&folder, "whole"));
}

#[test]
fn a_killed_bake_leaves_whole_files_and_resumes() {
    let folder = Folder::new();
    let line = "bake plane.toml -o out --area 0,0,640,640";
    let mut killed = folder.start(line, || {
        folder.path("out/v1/worlds/plane/tiles/0/1").exists()
    });
    killed.kill().unwrap();
    killed.wait().unwrap();
    let mut left = contents(&folder, "out/v1/worlds/plane/tiles");
    assert!(left.iter().all(|(_, bytes)| bytes.len() == 17 * 17 * 4));

    let (emptied, _) = left.pop().unwrap();
    folder.write(&format!("out/v1/worlds/plane/tiles/{emptied}"), "");
    assert_mentions(&folder.run(line), &format!("kept {}\n", left.len()));
    assert_eq!(folder.files("out").len(), 1600 + 2);
    assert_eq!(
        fs::read_dir(folder.path("out")).unwrap().count(),
        2,
        "the manifest and v1"
    );
}

#[test]
fn a_folder_that_holds_something_else_is_refused_and_left_alone() {
    let folder = Folder::new();
    let line = "bake plane.toml -o out --area 0,0,16,16 --formats pb";
    folder.run(line);
    let before = contents(&folder, "out");
    assert_mentions(
        &folder.fail(&format!("{line} --seed 2")),
        "another fingerprint",
    );
    assert_mentions(
        &folder.fail(&format!("{line} --param lift=1")),
        "another fingerprint",
    );
    assert_mentions(
        &folder.fail(&format!("{line} --layers mesh")),
        "other --layers",
    );
    assert_eq!(contents(&folder, "out"), before);

    folder.write(
        "plane.toml",
        &format!("# Only a comment has changed.\n{PLANE}"),
    );
    assert_mentions(&folder.run(line), "kept 1");
    fs::remove_file(folder.path("out/bake.json")).unwrap();
    assert_mentions(&folder.fail(line), "fingerprint is unknown");
}

#[test]
fn bad_bakes_are_refused_before_anything_is_written() {
    let folder = Folder::new();
    folder.write("...toml", PLANE);
    for (options, cause) in [
        ("...toml --area 0,0,9,9", "cannot be a folder's"),
        ("plane.toml --area 0,0,9,9 --shard 2/2", "below N"),
        ("plane.toml --area 0,0,9,9 --lods 3-1", "rising range"),
        ("plane.toml --area 0,0,9,9 --lods 21", "limit of 20"),
        ("plane.toml --area 0,0,9,9 --layers mesh", "--formats pb"),
        (
            "plane.toml --area 0,0,9,9 --formats pb --fields secret_ore",
            "publishes no field",
        ),
        ("plane.toml --area -1e9,-1e9,1e9,1e9", "limit of 1000000000"),
        (
            "plane.toml --area 3e7,0,4e7,9 --maps relief",
            "off the web map",
        ),
    ] {
        assert_mentions(&folder.fail(&format!("bake -o out {options}")), cause);
    }
    let mut pod = folder.command("bake plane.toml -o out --area 0,0,9,9");
    assert_mentions(&fails(pod.env("JOB_COMPLETION_INDEX", "1")), "--shards");
    assert!(!folder.path("out").exists());
}

#[test]
fn a_second_bake_leaves_a_running_ones_files_alone() {
    let folder = Folder::new();
    let line = "bake plane.toml -o out --area 0,0,1600,1600 --threads 1";
    let mut running = folder.start(line, || folder.path("out/v1/worlds/plane/tiles").exists());
    assert_mentions(
        &folder.fail(&format!("{line} --seed 9")),
        "another fingerprint",
    );
    folder.run("bake plane.toml -o out --area 0,0,16,16");
    assert!(running.wait().unwrap().success());
    assert_eq!(folder.files("out").len(), 10_000 + 2);
}

#[test]
fn a_file_may_be_larger_than_a_reply_and_a_named_shard_wins() {
    let folder = Folder::new();
    folder.write("big.toml", "tile_cells = 512\nfields.height = '1'");
    let line = "bake big.toml -o out --area 0,0,1,1 --formats pb --layers mesh --shard 0/2";
    succeeds(folder.command(line).env("TERRAIN_SHARDS", "4"));
    assert!(folder.read("out/v1/worlds/big/tiles/0/0/0.pb").len() > 4 << 20);
}
