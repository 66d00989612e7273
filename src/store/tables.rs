//! Every statement that reads or writes saves. SQLite and PostgreSQL take the same ones.

use std::collections::HashMap;

use futures_util::{Stream, TryStreamExt};
use prost::Message;
use sqlx::{AnyConnection, AssertSqlSafe, Result};

use super::records::{Definition, Head, Record};
use super::{SaveInfo, StoreError};

/// The most rows in one statement. Both databases take far more parameters than these need.
pub(super) const MOST_ROWS: usize = 256;

/// A save's row.
pub(super) struct Entry {
    pub id: i64,
    pub info: SaveInfo,
    pub hash: i64,
}

type EntryRow = (i64, String, String, String, i64, i64);

impl Entry {
    fn new((id, name, world, fingerprint, revision, hash): EntryRow) -> Self {
        let info = SaveInfo {
            name,
            world,
            fingerprint,
            revision: revision as u64,
        };
        Self { id, info, hash }
    }

    pub fn head(&self) -> Head {
        Head {
            revision: self.info.revision,
            hash: self.hash,
        }
    }
}

pub(super) async fn list(db: &mut AnyConnection) -> Result<Vec<Entry>> {
    let rows =
        sqlx::query_as("SELECT id, name, world, fingerprint, revision, hash FROM terrain_saves");
    rows.fetch(db).map_ok(Entry::new).try_collect().await
}

pub(super) async fn find(db: &mut AnyConnection, name: &str) -> Result<Entry, StoreError> {
    let row = sqlx::query_as(
        "SELECT id, name, world, fingerprint, revision, hash FROM terrain_saves WHERE name = $1",
    );
    let row = row.bind(name).fetch_optional(db).await?;
    row.map(Entry::new)
        .ok_or_else(|| StoreError::NotFound(name.into()))
}

pub(super) async fn definition(
    db: &mut AnyConnection,
    Entry { id, info, .. }: &Entry,
) -> Result<Definition, StoreError> {
    let row = sqlx::query_scalar("SELECT definition FROM terrain_definitions WHERE save = $1");
    let bytes: Option<Vec<u8>> = row.bind(id).fetch_optional(db).await?;
    let bytes = bytes.ok_or_else(|| StoreError::NotFound(info.name.clone()))?;
    Definition::decode(&bytes[..]).map_err(StoreError::damaged)
}

/// Adds a save at revision 0, unless its name is taken. Call it in a transaction.
pub(super) async fn create(
    db: &mut AnyConnection,
    id: i64,
    info: &SaveInfo,
    definition: &Definition,
) -> Result<bool> {
    let insert = sqlx::query(
        "INSERT INTO terrain_saves VALUES ($1, $2, $3, $4, 0, 0) ON CONFLICT (name) DO NOTHING",
    );
    let insert = insert
        .bind(id)
        .bind(&info.name)
        .bind(&info.world)
        .bind(&info.fingerprint);
    let is_new = insert.execute(&mut *db).await?.rows_affected() == 1;
    if is_new {
        let insert = sqlx::query("INSERT INTO terrain_definitions VALUES ($1, $2)");
        insert
            .bind(id)
            .bind(definition.encode_to_vec())
            .execute(db)
            .await?;
    }
    Ok(is_new)
}

/// Call it in a transaction.
pub(super) async fn delete(db: &mut AnyConnection, name: &str) -> Result<(), StoreError> {
    let delete = sqlx::query_scalar("DELETE FROM terrain_saves WHERE name = $1 RETURNING id");
    let id: Option<i64> = delete.bind(name).fetch_optional(&mut *db).await?;
    let id = id.ok_or_else(|| StoreError::NotFound(name.into()))?;
    for delete in [
        "DELETE FROM terrain_definitions WHERE save = $1",
        "DELETE FROM terrain_batches WHERE save = $1",
    ] {
        sqlx::query(delete).bind(id).execute(&mut *db).await?;
    }
    Ok(())
}

/// `None` if the save has gone. With `lock`, nobody else writes to it until the transaction ends.
pub(super) async fn head(db: &mut AnyConnection, id: i64, lock: bool) -> Result<Option<Head>> {
    let row = sqlx::query_as(match lock {
        true => "UPDATE terrain_saves SET hash = hash WHERE id = $1 RETURNING revision, hash",
        false => "SELECT revision, hash FROM terrain_saves WHERE id = $1",
    });
    let row: Option<(i64, i64)> = row.bind(id).fetch_optional(db).await?;
    Ok(row.map(|(revision, hash)| Head {
        revision: revision as u64,
        hash,
    }))
}

/// The records after one revision, up to another.
pub(super) fn records(
    db: &mut AnyConnection,
    id: i64,
    [after, last]: [u64; 2],
) -> impl Stream<Item = Result<Record>> + Unpin {
    let rows = sqlx::query_as(
        "SELECT request_id, edits FROM terrain_batches WHERE save = $1 AND revision > $2 AND revision <= $3 ORDER BY revision",
    );
    let rows = rows.bind(id).bind(after as i64).bind(last as i64).fetch(db);
    rows.map_ok(|(request_id, edits): (Option<_>, _)| Record {
        request_id: request_id.unwrap_or_default(),
        edits,
    })
}

/// The revisions that any of these requests have made.
pub(super) async fn answers(
    db: &mut AnyConnection,
    id: i64,
    requests: Vec<Vec<u8>>,
) -> Result<HashMap<Vec<u8>, u64>> {
    if requests.is_empty() {
        return Ok(HashMap::new());
    }
    // `+ 0` keeps the planner from reading all of the save's rows by the primary key.
    let list = Vec::from_iter((0..requests.len()).map(|n| format!("${}", n + 2))).join(", ");
    let sql = format!(
        "SELECT request_id, revision FROM terrain_batches WHERE save + 0 = $1 AND request_id IN ({list})"
    );
    let query = requests.into_iter().fold(
        sqlx::query_as(AssertSqlSafe(sql)).bind(id),
        |query, request| query.bind(request),
    );
    query
        .fetch(db)
        .map_ok(|(request, revision): (_, i64)| (request, revision as u64))
        .try_collect()
        .await
}

/// Adds the records that lead to a new head. Call it in a transaction that has locked the save.
pub(super) async fn append(
    db: &mut AnyConnection,
    id: i64,
    records: Vec<Record>,
    head: Head,
) -> Result<()> {
    if records.is_empty() {
        return Ok(());
    }
    let row = |n: usize| format!("($1, ${}, ${}, ${})", 3 * n + 2, 3 * n + 3, 3 * n + 4);
    let sql = format!(
        "INSERT INTO terrain_batches VALUES {}",
        Vec::from_iter((0..records.len()).map(row)).join(", ")
    );
    let (mut insert, first) = (
        sqlx::query(AssertSqlSafe(sql)).bind(id),
        head.revision as i64 + 1 - records.len() as i64,
    );
    for (Record { request_id, edits }, revision) in records.into_iter().zip(first..) {
        insert = insert
            .bind(revision)
            .bind(Some(request_id).filter(|id| !id.is_empty()))
            .bind(edits);
    }
    insert.execute(&mut *db).await?;
    let update = sqlx::query("UPDATE terrain_saves SET revision = $2, hash = $3 WHERE id = $1");
    update
        .bind(id)
        .bind(head.revision as i64)
        .bind(head.hash)
        .execute(db)
        .await
        .map(drop)
}
