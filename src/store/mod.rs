//! Keeps saves in SQLite or PostgreSQL, for any number of processes at once.
//!
//! A save is its world's files and one gapless log of batches. `docs/stores.md` has an example and the promises.

mod archive;
mod connect;
mod error;
mod records;
mod replica;
mod tables;
mod writer;

use std::time::Duration;

use sqlx::AnyPool;

pub(crate) use archive::Archive;
pub use error::StoreError;
pub use writer::{Batch, StoredSave};

use crate::edit::Checkpoints;
use crate::save::{EditError, Save};
use crate::world::World;
use records::Definition;
use replica::Replica;

/// The most bytes in a save's name or a request's id.
const MAX_NAME_BYTES: usize = 128;

/// A database that has not answered by now has gone.
const PATIENCE: Duration = Duration::from_secs(60);

/// A database of saves. A clone shares its connections, and its saves' [`Checkpoints`].
#[derive(Clone)]
pub struct Store {
    pool: AnyPool,
    checkpoints: Checkpoints,
}

/// A save as a store lists it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SaveInfo {
    /// Unique in its store.
    pub name: String,
    /// The name of the world that it was made from.
    pub world: String,
    /// A new save under an old name has another.
    pub fingerprint: String,
    /// How many batches it has.
    pub revision: u64,
}

impl Store {
    /// Opens a SQLite file or a `postgres://` address, and makes the file and the tables if need be.
    pub async fn open(location: &str) -> Result<Self, StoreError> {
        patiently(connect::connect(location, true))
            .await
            .map(Self::new)
    }

    /// As [`Self::open`], but makes nothing.
    pub async fn open_existing(location: &str) -> Result<Self, StoreError> {
        patiently(connect::connect(location, false))
            .await
            .map(Self::new)
    }

    fn new(pool: AnyPool) -> Self {
        Self {
            pool,
            checkpoints: Checkpoints::default(),
        }
    }

    /// Closes its connections, after which a SQLite store that nobody else has open is a single file.
    pub async fn close(self) {
        self.pool.close().await;
    }

    /// Makes a save of a world, with its files, seed and params. `heights` are the `min_height` and
    /// `max_height` of [`Settings`](crate::save::Settings). Repeating the call changes nothing.
    pub async fn create(
        &self,
        name: &str,
        world: &World,
        heights: [Option<f32>; 2],
    ) -> Result<SaveInfo, StoreError> {
        let definition = Definition::new(world, heights);
        let (id, info, _) = self.new_save(name, &definition, world)?;
        let entry = patiently(async {
            let mut transaction = self.pool.begin().await?;
            tables::create(&mut transaction, id, &info, &definition).await?;
            let entry = tables::find(&mut transaction, name).await?;
            transaction.commit().await?;
            Ok::<_, StoreError>(entry)
        })
        .await?;
        let wanted = definition.start(world.clone(), entry.id, &self.checkpoints)?;
        match fingerprint_of(&wanted) == entry.info.fingerprint {
            true => Ok(entry.info),
            false => Err(StoreError::AlreadyExists(name.into())),
        }
    }

    /// Every save, in the order of their names.
    pub async fn list(&self) -> Result<Vec<SaveInfo>, StoreError> {
        let entries = patiently(tables::list(&mut *self.pool.acquire().await?)).await?;
        let mut saves: Vec<_> = entries.into_iter().map(|entry| entry.info).collect();
        saves.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(saves)
    }

    /// Deletes a save and its edits.
    pub async fn delete(&self, name: &str) -> Result<(), StoreError> {
        let mut transaction = self.pool.begin().await?;
        patiently(tables::delete(&mut transaction, check_name(name)?)).await?;
        patiently(transaction.commit()).await
    }

    /// Compiles a save's world and replays its edits.
    pub async fn load(&self, name: &str) -> Result<StoredSave, StoreError> {
        let mut db = self.pool.acquire().await?;
        let entry = patiently(tables::find(&mut db, check_name(name)?)).await?;
        let definition = patiently(tables::definition(&mut db, &entry)).await?;
        // Compiling takes long, and other saves need the connection.
        drop(db);
        let (checkpoints, id) = (self.checkpoints.clone(), entry.id);
        let save =
            blocking(move || definition.restart(id, &entry.info.fingerprint, &checkpoints)).await?;
        let mut replica = Replica::new(id, name, save);
        replica.catch_up(&self.pool).await?;
        Ok(StoredSave::start(self.pool.clone(), replica))
    }

    /// A new id, and the save that has it.
    fn new_save(
        &self,
        name: &str,
        definition: &Definition,
        world: &World,
    ) -> Result<(i64, SaveInfo, Save), StoreError> {
        let id =
            getrandom::u64().map_err(|error| StoreError::Unavailable(error.to_string()))? as i64;
        let save = definition.start(world.clone(), id, &self.checkpoints)?;
        let info = SaveInfo {
            name: check_name(name)?.into(),
            world: world.name().into(),
            fingerprint: fingerprint_of(&save),
            revision: 0,
        };
        Ok((id, info, save))
    }
}

fn fingerprint_of(save: &Save) -> String {
    save.snapshot().fingerprint().to_string()
}

/// Names go into URLs, logs and file names, so they are plain.
fn check_name(name: &str) -> Result<&str, EditError> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    let starts_well = name.starts_with(|c: char| c.is_ascii_alphanumeric());
    if starts_well && name.len() <= MAX_NAME_BYTES && name.chars().all(is_plain) {
        return Ok(name);
    }
    let rule = format!(
        "a save's name is up to {MAX_NAME_BYTES} of a-z, A-Z, 0-9, `-`, `_` and `.`, and starts with a letter or a digit"
    );
    Err(EditError::new("name", rule))
}

/// Waits for the database, but not for ever.
async fn patiently<T, E: Into<StoreError>>(
    call: impl Future<Output = Result<T, E>>,
) -> Result<T, StoreError> {
    let late = |_| StoreError::Unavailable(format!("it has not answered in {PATIENCE:?}"));
    tokio::time::timeout(PATIENCE, call)
        .await
        .map_err(late)?
        .map_err(Into::into)
}

/// Runs work that would stall other tasks.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, StoreError> + Send + 'static,
) -> Result<T, StoreError> {
    let finished = tokio::task::spawn_blocking(work).await;
    finished.map_err(|error| StoreError::Unavailable(error.to_string()))?
}

#[cfg(doctest)]
#[doc = include_str!("../../docs/stores.md")]
struct StoresPage;
