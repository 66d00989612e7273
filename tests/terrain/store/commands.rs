//! `terrain save`, and `--save` on other commands.

use sha2::{Digest, Sha256};
use terrain::edit::Operation;
use terrain::save::Save;
use terrain::store::Store;
use terrain::tile::{Layer, Tile};
use terrain::world::{Overrides, World};

use super::{Database, batch};
use crate::saves::{crater, disc, key};
use crate::tools::{Folder, PLANE, assert_mentions, fails, numbers, succeeds};

/// A folder with `realm.save`: the plane, lifted by 3 m, with a crater and some paint at (8, 8).
async fn exported(database: &Database) -> Folder {
    let overrides = Overrides {
        seed: Some(5),
        params: [("lift".into(), 3.0)].into(),
    };
    let (store, plane) = (database.open().await, World::parse("plane", PLANE).unwrap());
    store
        .create("realm", &plane.with(&overrides).unwrap(), [None; 2])
        .await
        .unwrap();
    let realm = store.load("realm").await.unwrap();
    realm
        .apply(batch("dig", vec![crater([8.0; 2])]))
        .await
        .unwrap();
    realm
        .apply(batch(
            "",
            vec![disc(
                Operation::Paint {
                    biome: "west".into(),
                },
                [8.0; 2],
                3.0,
                0.0,
            )],
        ))
        .await
        .unwrap();
    let folder = Folder::new();
    assert_mentions(
        &folder.run(&format!(
            "save export realm -o realm.save --store {}",
            database.location
        )),
        "realm  revision 2 ",
    );
    folder
}

fn floor(folder: &Folder, save: &str) -> f32 {
    folder.run(&format!("export {save} --origin 8,8 --size 1 -o floor.f32"));
    numbers(&folder.read("floor.f32"))[0]
}

#[tokio::test]
async fn a_save_moves_between_stores_with_its_requests() {
    let database = Database::new().await;
    let (folder, store) = (
        exported(&database).await,
        format!("--store {}", database.location),
    );
    folder.run("save import realm.save --store other.db");
    folder.run("save export realm -o again.save --store other.db");
    folder.run(&format!("save import again.save --name copy {store}"));
    assert_eq!(
        floor(&folder, "--store other.db --save realm"),
        6.0 + 3.0 - 4.0
    );
    assert_eq!(floor(&folder, &format!("{store} --save copy")), 5.0);
    let copy = database.open().await.load("copy").await.unwrap();
    assert_eq!(
        copy.apply(batch("dig", vec![crater([8.0; 2])]))
            .await
            .unwrap(),
        1
    );

    let list = succeeds(
        folder
            .command("save list")
            .env("TERRAIN_STORE", &database.location),
    );
    assert!(
        list.lines()
            .map(|line| &line[..17])
            .eq(["copy   revision 2", "realm  revision 2"]),
        "{list}"
    );
    assert_mentions(
        &folder.fail(&format!("save import realm.save {store}")),
        "another save is named \"realm\"",
    );
    let picture = folder
        .run("render --store other.db --save realm --field height --origin 8,8 --size 1 -o a.png");
    assert_mentions(&picture, " 5");
}

#[tokio::test]
async fn a_save_moves_onto_a_newer_world_or_says_why_not() {
    let folder = exported(&Database::sqlite()).await;
    folder.write("newer.toml", &PLANE.replace("+ lift", "+ lift + 100"));
    folder.run("save import realm.save --world newer.toml --store new.db");
    assert_eq!(floor(&folder, "--store new.db --save realm"), 105.0);
    folder.write("renamed.toml", &PLANE.replace("\"west\"", "\"sunset\""));
    let error =
        folder.fail("save import realm.save --name other --world renamed.toml --store new.db");
    assert_mentions(&error, "revision 2: edits[0].paint.biome");
    assert_eq!(folder.run("save list --store new.db").lines().count(), 1);

    let smoothed = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/terrain/store/version-1.save"
    );
    std::fs::copy(smoothed, folder.path("smoothed.save")).unwrap();
    folder.write("finer.toml", &format!("spacing = 0.5\n{PLANE}"));
    assert_mentions(
        &folder.fail("save import smoothed.save --world finer.toml --store finer.db"),
        "`spacing`",
    );
}

#[tokio::test]
async fn a_damaged_file_imports_nothing() {
    let folder = exported(&Database::sqlite()).await;
    let file = folder.read("realm.save");
    let changed = |at: usize| [&file[..at], &[file[at] ^ 1], &file[at + 1..]].concat();
    let in_the_world = file.windows(5).position(|text| text == b"x / 4").unwrap() + 4;
    for (bytes, cause) in [
        (file[..file.len() - 1].to_vec(), "cut short"),
        (changed(file.len() - 15), "damaged"),
        (changed(in_the_world), "another fingerprint"),
        (changed(13), "later release"),
        (PLANE.into(), "not one that"),
    ] {
        std::fs::write(folder.path("bad.save"), bytes).unwrap();
        assert_mentions(&folder.fail("save import bad.save --store new.db"), cause);
    }
    assert_eq!(folder.run("save list --store new.db"), "");
}

#[tokio::test]
async fn mistakes_write_nothing_and_show_no_password() {
    let folder = exported(&Database::sqlite()).await;
    folder.run("save import realm.save --store saves.db");
    let closed = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    for (line, cause) in [
        ("save list".into(), "--store"),
        ("save list --store missing.db".into(), "no such file"),
        (
            "save export other -o a --store saves.db".into(),
            "no save is named",
        ),
        (
            "save export realm -o saves.db --store saves.db".into(),
            "it is the store",
        ),
        (
            "export --save realm --store saves.db --format f32 -o saves.db".into(),
            "it is the store",
        ),
        (
            "render plane.toml --save realm --store saves.db -o a.png".into(),
            "cannot be used with",
        ),
        ("render -o a.png".into(), "<WORLD>"),
        (
            format!("save import realm.save --store postgres://me:hunter2@{closed}/db"),
            "refused",
        ),
        (
            format!("save import realm.save --store postgress://me:hunter2@{closed}/db"),
            "postgres://",
        ),
        (
            format!("save import realm.save --store postgres://me:hunter2/@{closed}/db"),
            "port",
        ),
        (
            format!("save import realm.save --store me:hunter2@{closed}/db"),
            "postgres://",
        ),
        (
            format!("save list --store postgres://{closed}/db?sslmode=require?password=hunter2"),
            "malformed",
        ),
        (
            format!("save list --store postgres://{closed}/db&password=hunter2"),
            "malformed",
        ),
        (
            format!("save list --store postgres://{closed}/db?sslpassword=hunter2"),
            "sslmode",
        ),
    ] {
        let error = fails(folder.command(&line).env_remove("TERRAIN_STORE"));
        assert!(
            error.contains(cause) && !error.contains("hunter2"),
            "{line}: {error}"
        );
    }
    let help = succeeds(
        folder
            .command("save list --help")
            .env("TERRAIN_STORE", "postgres://me:hunter2@db"),
    );
    assert!(help.contains("TERRAIN_STORE") && !help.contains("hunter2"));
    assert_eq!(folder.files("."), ["plane.toml", "realm.save", "saves.db"]);
}

fn hash_of(save: &Save) -> u64 {
    let layers = [Layer::Heights, Layer::Biomes, Layer::Objects];
    let tile = Tile::generate(save, key(0, 0, 0), &layers).unwrap();
    let mut hash = Sha256::new();
    layers
        .iter()
        .filter_map(|layer| tile.bytes(layer))
        .for_each(|bytes| hash.update(bytes));
    tile.objects()
        .iter()
        .for_each(|object| hash.update(object.id.to_le_bytes()));
    u64::from_be_bytes(*hash.finalize().first_chunk().unwrap())
}

/// These files hold every shape and operation. Never write them again, nor change the hash.
#[tokio::test]
async fn the_first_store_and_export_open_with_the_same_terrain() {
    let (folder, files) = (
        Folder::new(),
        concat!(env!("CARGO_MANIFEST_DIR"), "/tests/terrain/store/version-1"),
    );
    for extension in ["db", "save"] {
        std::fs::copy(
            format!("{files}.{extension}"),
            folder.path(&format!("old.{extension}")),
        )
        .unwrap();
    }
    folder.run("save import old.save --name imported --store old.db");
    let store = Store::open(folder.path("old.db").to_str().unwrap())
        .await
        .unwrap();
    for name in ["realm", "imported"] {
        let save = store.load(name).await.unwrap().current();
        assert_eq!(
            (save.revision(), hash_of(&save)),
            (8, 0x8fe1_2902_2ced_e93f)
        );
    }
}
