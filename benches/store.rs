//! Times durable edits beside bare rows in the same database, and a restart with a million edits.
//!
//! `cargo bench --bench store` uses SQLite, and `.ci/postgres cargo bench --bench store` PostgreSQL.

use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::future::try_join_all;
use sqlx::{AnyConnection, AssertSqlSafe, Connection};
use terrain::edit::{Edit, Operation, Shape};
use terrain::grid::TileKey;
use terrain::store::{Batch, Store, StoredSave};
use terrain::tile::Heightmap;
use terrain::world::World;

/// Each a name, and the metres along the side of the square that the edits fall in.
const SPREADS: [(&str, f64); 2] = [("piled", 200.0), ("scattered", 30_000.0)];

#[tokio::main]
async fn main() -> Result<()> {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let file = folder.path().join("saves.db").display().to_string();
    let (location, url) = match std::env::var("TERRAIN_TEST_POSTGRES") {
        Ok(server) => (format!("{server}/postgres"), format!("{server}/postgres")),
        Err(_) => (file.clone(), format!("sqlite:{file}")),
    };
    let (store, world) = (Store::open(&location).await?, World::builtin("hills")?);
    let bare = bare_rows(&url).await?;
    println!("bare rows, 100 in a statement and a commit: {bare:.0} a second");
    for (name, side) in SPREADS {
        store.create(name, &world, [None; 2]).await?;
        let (save, start) = (store.load(name).await?, Instant::now());
        for _ in 0..10_000 {
            save.apply(craters(100, side)).await?;
        }
        let rate = 1e6 / start.elapsed().as_secs_f64();
        println!(
            "{name}\n  batches of 100: {rate:.0} edits a second, {:.2} times bare rows",
            rate / bare
        );

        let start = Instant::now();
        let restarted = Store::open(&location).await?.load(name).await?.current();
        Heightmap::generate(&restarted, TileKey { x: 0, y: 0, lod: 0 })?;
        println!("  a restart, to the first tile: {:.2?}", start.elapsed());

        let (one, many) = (
            single_edits(&save, 1, side).await?,
            single_edits(&save, 64, side).await?,
        );
        println!(
            "  single edits a second: {one:.0} from one caller, {many:.0} from 64, {:.1} times",
            many / one
        );
    }
    Ok(())
}

fn craters(count: usize, side: f64) -> Batch {
    let crater = |_| {
        let [x, y] = [(); 2].map(|()| 20.0 + side * fastrand::f64());
        let operation = Operation::Add {
            height: fastrand::f64() - 0.5,
        };
        Edit {
            operation,
            shape: Some(Shape::Circle { x, y, radius: 1.0 }),
            falloff: 1.5,
        }
    };
    Batch {
        edits: (0..count).map(crater).collect(),
        request_id: fastrand::u128(..).to_string(),
        ..Batch::default()
    }
}

async fn single_edits(save: &StoredSave, callers: usize, side: f64) -> Result<f64> {
    let (first, start) = (save.current().revision(), Instant::now());
    let call = async |_| {
        while start.elapsed() < Duration::from_secs(2) {
            save.apply(craters(1, side)).await?;
        }
        anyhow::Ok(())
    };
    try_join_all((0..callers).map(call)).await?;
    Ok((save.current().revision() - first) as f64 / start.elapsed().as_secs_f64())
}

/// Rows of a crater's size, with no lock, no checks and no index but their key.
async fn bare_rows(url: &str) -> Result<f64> {
    let mut db = AnyConnection::connect(url).await?;
    sqlx::raw_sql("CREATE TABLE bare (id BIGINT PRIMARY KEY, edit BYTEA)")
        .execute(&mut db)
        .await?;
    let rows = Vec::from_iter((0..100).map(|n| format!("($1 + {n}, $2)"))).join(", ");
    let (insert, start) = (format!("INSERT INTO bare VALUES {rows}"), Instant::now());
    for first in (0..200_000_i64).step_by(100) {
        sqlx::query(AssertSqlSafe(&*insert))
            .bind(first)
            .bind(vec![7_u8; 50])
            .execute(&mut db)
            .await?;
    }
    Ok(200_000.0 / start.elapsed().as_secs_f64())
}
