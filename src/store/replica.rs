//! One process's copy of a stored save, and how it catches up with the store.

use futures_util::{Stream, StreamExt, TryStreamExt};
use sqlx::{Any, AnyConnection, AnyPool, Transaction};

use super::records::{Head, Record};
use super::{StoreError, blocking, patiently, tables};
use crate::edit::Edit;
use crate::save::{EditError, Save};

/// Records are read and replayed in groups of about this many bytes.
pub(super) const GROUP_BYTES: usize = 1 << 20;
/// Other writers are not kept waiting while more revisions than this are replayed.
const FAR_BEHIND: u64 = 1024;

/// It holds only revisions that the store has committed.
#[derive(Clone)]
pub(super) struct Replica {
    pub id: i64,
    pub name: String,
    pub save: Save,
    pub head: Head,
    is_rewound: bool,
}

impl Replica {
    pub fn new(id: i64, name: &str, save: Save) -> Self {
        Self {
            id,
            name: name.into(),
            save,
            head: Head::default(),
            is_rewound: false,
        }
    }

    /// Replays what others have written.
    pub async fn catch_up(&mut self, pool: &AnyPool) -> Result<(), StoreError> {
        let mut db = pool.acquire().await?;
        let latest = self.latest(&mut db, false).await?;
        self.advance_to(&mut db, latest).await
    }

    /// Catches up, in a transaction during which nobody else writes to the save.
    pub async fn lock(&mut self, pool: &AnyPool) -> Result<Transaction<'static, Any>, StoreError> {
        let mut transaction = patiently(pool.begin()).await?;
        let mut latest = self.latest(&mut transaction, true).await?;
        if latest.revision > self.head.revision + FAR_BEHIND {
            patiently(transaction.rollback()).await?;
            self.catch_up(pool).await?;
            transaction = patiently(pool.begin()).await?;
            latest = self.latest(&mut transaction, true).await?;
        }
        self.advance_to(&mut transaction, latest).await?;
        Ok(transaction)
    }

    async fn latest(&self, db: &mut AnyConnection, lock: bool) -> Result<Head, StoreError> {
        if self.is_rewound {
            return Err(StoreError::Rewound);
        }
        let head = patiently(tables::head(db, self.id, lock)).await?;
        head.ok_or_else(|| StoreError::NotFound(self.name.clone()))
    }

    async fn advance_to(&mut self, db: &mut AnyConnection, latest: Head) -> Result<(), StoreError> {
        if latest == self.head {
            return Ok(());
        }
        let (mut save, mut head) = (self.save.clone(), self.head);
        let mut records = tables::records(db, self.id, [head.revision, latest.revision]).fuse();
        let mut group = patiently(next_group(&mut records, &mut head)).await?;
        while !group.is_empty() {
            // The next group is read and decoded while this one is replayed.
            let replayed = replay(save, group, |_, error| StoreError::damaged(error));
            (save, group) =
                tokio::try_join!(replayed, patiently(next_group(&mut records, &mut head)))?;
        }
        drop(records);
        if head != latest {
            // It may have been deleted meanwhile.
            self.latest(db, false).await?;
            self.is_rewound = self.head.revision > 0;
            return Err(match self.is_rewound {
                true => StoreError::Rewound,
                false => StoreError::damaged("its edits do not match their hash"),
            });
        }
        (self.save, self.head) = (save, head);
        Ok(())
    }
}

/// Replays batches. `describe` is given the revision of one that is refused.
pub(super) async fn replay(
    mut save: Save,
    batches: Vec<Vec<Edit>>,
    describe: fn(u64, EditError) -> StoreError,
) -> Result<Save, StoreError> {
    blocking(move || {
        let replayed = save.replay_all(batches.iter().map(Vec::as_slice));
        replayed.map_err(|(revision, error)| describe(revision, error))?;
        Ok(save)
    })
    .await
}

/// Decodes some more records, and moves `head` past them. There are none at the end.
async fn next_group(
    records: &mut (impl Stream<Item = sqlx::Result<Record>> + Unpin),
    head: &mut Head,
) -> Result<Vec<Vec<Edit>>, StoreError> {
    let (mut group, mut bytes) = (Vec::new(), 0);
    while bytes < GROUP_BYTES
        && let Some(record) = records.try_next().await?
    {
        group.push(record.decode_edits()?);
        (*head, bytes) = (head.after(&record), bytes + record.edits.len() + 16);
    }
    Ok(group)
}
