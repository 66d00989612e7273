//! Stores of saves. They are SQLite files, unless `TERRAIN_TEST_POSTGRES` is a server's address.

mod commands;
mod crashes;
mod faults;
mod writing;

use sqlx::{AnyConnection, AssertSqlSafe, Connection};
use tempfile::TempDir;
use terrain::edit::Edit;
use terrain::store::{Batch, Store, StoredSave};

use crate::saves::world;

/// An empty database.
struct Database {
    location: String,
    /// As sqlx names it.
    url: String,
    folder: TempDir,
}

impl Database {
    async fn new() -> Self {
        let Ok(server) = std::env::var("TERRAIN_TEST_POSTGRES") else {
            return Self::sqlite();
        };
        let name = format!("test_{}", fastrand::u64(..));
        execute(
            &format!("{server}/postgres"),
            &format!("CREATE DATABASE {name}"),
        )
        .await;
        let url = format!("{server}/{name}");
        Self {
            location: url.clone(),
            url,
            ..Self::sqlite()
        }
    }

    fn sqlite() -> Self {
        let folder = TempDir::new().unwrap();
        let location = folder.path().join("saves.db").to_str().unwrap().to_owned();
        Self {
            url: format!("sqlite:{location}"),
            location,
            folder,
        }
    }

    /// A store with connections of its own, as another process would have.
    async fn open(&self) -> Store {
        Store::open(&self.location).await.unwrap()
    }

    /// The save `realm`, which is made if it is not there.
    async fn realm(&self) -> StoredSave {
        let store = self.open().await;
        store
            .create("realm", &world("tile_cells = 16"), [None; 2])
            .await
            .unwrap();
        store.load("realm").await.unwrap()
    }

    async fn execute(&self, sql: &str) {
        execute(&self.url, sql).await;
    }
}

async fn execute(url: &str, sql: &str) {
    sqlx::any::install_default_drivers();
    let mut connection = AnyConnection::connect(url).await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(sql))
        .execute(&mut connection)
        .await
        .unwrap();
    connection.close().await.unwrap();
}

fn batch(request_id: &str, edits: Vec<Edit>) -> Batch {
    Batch {
        edits,
        request_id: request_id.into(),
        ..Batch::default()
    }
}
