//! Opens a database, and makes or checks its tables. Only this file tells SQLite from PostgreSQL.

use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use sqlx::any::{AnyConnectOptions, AnyPoolOptions};
use sqlx::{AnyConnection, AnyPool, Connection};

use super::StoreError;
use crate::save::EditError;

const VERSION: i64 = 1;

/// A save's row is its counter of revisions, and its lock. `hash` chains through all of its batches.
const TABLES: &str = "
    CREATE TABLE terrain_schema (version BIGINT NOT NULL);
    INSERT INTO terrain_schema VALUES (1);
    CREATE TABLE terrain_saves (
        id BIGINT PRIMARY KEY,
        name TEXT NOT NULL UNIQUE,
        world TEXT NOT NULL,
        fingerprint TEXT NOT NULL,
        revision BIGINT NOT NULL,
        hash BIGINT NOT NULL
    );
    CREATE TABLE terrain_definitions (save BIGINT PRIMARY KEY, definition BYTEA NOT NULL);
    CREATE TABLE terrain_batches (
        save BIGINT NOT NULL,
        revision BIGINT NOT NULL,
        request_id BYTEA,
        edits BYTEA NOT NULL,
        PRIMARY KEY (save, revision)
    );
    CREATE UNIQUE INDEX terrain_requests ON terrain_batches (request_id, save);";

const SQLITE_SESSION: &str = "PRAGMA busy_timeout = 30000; PRAGMA synchronous = FULL";
/// A replica that freezes while it holds a save's lock is cut off. A plan that was made while a table was
/// small must still use its index.
const POSTGRES_SESSION: &str = "SET idle_in_transaction_session_timeout = '30s'; SET default_transaction_isolation = 'read committed'; SET enable_seqscan = off";
/// sqlx logs any other option with its value, which may be a mistyped password.
const POSTGRES_OPTIONS: &str = "application_name, dbname, host, hostaddr, options, password, port, sslcert, sslkey, sslmode, sslrootcert, user";
/// How long a connection may take to be had, or to show that it is still sound.
const CONNECTION_WAIT: Duration = Duration::from_secs(5);

pub(super) async fn connect(location: &str, may_create: bool) -> Result<AnyPool, StoreError> {
    sqlx::any::install_default_drivers();
    let is_postgres = location.starts_with("postgres://") || location.starts_with("postgresql://");
    let (url, session) = match is_postgres {
        true => (check_address(location)?.into(), POSTGRES_SESSION),
        false => (sqlite_url(location, may_create)?, SQLITE_SESSION),
    };
    // A pool would retry a refused connection, and then hide the cause.
    let mut first = AnyConnection::connect(&url).await?;
    sqlx::raw_sql(session).execute(&mut first).await?;
    let checked = check_tables(&mut first, may_create).await;
    if checked.is_ok() && !is_postgres {
        switch_to_wal(&mut first).await?;
    }
    first.close().await?;
    checked?;
    let options = AnyPoolOptions::new().acquire_timeout(CONNECTION_WAIT);
    // Otherwise a connection to a server that has gone silent keeps its place in the pool for ever.
    let options = options.after_release(|connection, _| {
        let ping = tokio::time::timeout(CONNECTION_WAIT, connection.ping());
        Box::pin(async { ping.await.map_err(std::io::Error::from)?.map(|()| true) })
    });
    let options = options.after_connect(move |connection, _| {
        Box::pin(async move { sqlx::Executor::execute(connection, session).await.map(drop) })
    });
    Ok(options.connect_lazy(&url)?)
}

/// Refuses an address whose password could end up in a part that errors quote.
fn check_address(address: &str) -> Result<&str, StoreError> {
    let url = address.parse::<AnyConnectOptions>()?.database_url;
    let is_suspect = |text: &str| text.to_lowercase().contains("password=");
    let mut values = url.query_pairs().filter(|pair| pair.0 != "password");
    let problem = if is_suspect(url.path())
        || url.path().contains('@')
        || values.any(|pair| is_suspect(&pair.1))
    {
        "the address is malformed; it should be postgres://USER:PASSWORD@HOST/DATABASE?OPTION=VALUE, with signs in the password percent-encoded".into()
    } else if !url
        .query_pairs()
        .all(|pair| POSTGRES_OPTIONS.split(", ").any(|known| known == pair.0))
    {
        format!("the address has an option that is not one of {POSTGRES_OPTIONS}")
    } else {
        return Ok(address);
    };
    Err(EditError::new("store", problem).into())
}

/// SQLite does not wait for the lock that this takes, as it does for others.
async fn switch_to_wal(connection: &mut AnyConnection) -> sqlx::Result<()> {
    const BUSY: &str = "5";
    loop {
        match sqlx::raw_sql("PRAGMA journal_mode = WAL")
            .execute(&mut *connection)
            .await
        {
            Err(sqlx::Error::Database(error)) if error.code().as_deref() == Some(BUSY) => {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
            result => return result.map(drop),
        }
    }
}

fn sqlite_url(path: &str, may_create: bool) -> Result<String, EditError> {
    // A mistyped address must not become the name of a file, password and all.
    let first_part = path.split(['/', '\\']).next().unwrap_or_default();
    if (first_part.contains(':') && path.contains('@') && first_part.len() > 2)
        || path.contains("://")
        || path.contains("password=")
    {
        return Err(EditError::new(
            "store",
            "give a file, or an address that starts with postgres://",
        ));
    }
    // SQLite gives a meaning to some relative names, such as `:memory:`.
    let path = std::path::absolute(path).map_err(|error| EditError::new("store", error))?;
    if !may_create && !path.exists() {
        return Err(EditError::new("store", "no such file"));
    }
    let path = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
    Ok(format!("sqlite:{path}?mode=rwc"))
}

async fn check_tables(connection: &mut AnyConnection, may_create: bool) -> Result<(), StoreError> {
    let version = match read_version(connection).await {
        Err(sqlx::Error::Database(_)) if may_create => {
            // Another replica may be making them too, in which case this fails and they are there.
            let made = make_tables(connection).await;
            read_version(connection)
                .await
                .map_err(|error| made.err().unwrap_or(error))?
        }
        Err(sqlx::Error::Database(error)) => {
            return Err(StoreError::Unreadable(format!(
                "it is not a store of saves: {}",
                error.message()
            )));
        }
        version => version?,
    };
    match version {
        VERSION => Ok(()),
        _ => Err(StoreError::Unreadable(format!(
            "the store is from a later release: its version is {version}, and this release reads {VERSION}"
        ))),
    }
}

async fn read_version(connection: &mut AnyConnection) -> sqlx::Result<i64> {
    sqlx::query_scalar("SELECT version FROM terrain_schema")
        .fetch_one(connection)
        .await
}

async fn make_tables(connection: &mut AnyConnection) -> sqlx::Result<()> {
    let mut transaction = connection.begin().await?;
    sqlx::raw_sql(TABLES).execute(&mut *transaction).await?;
    transaction.commit().await
}
