//! A loaded save. One task owns its replica, and commits the batches that wait for it together.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use sqlx::AnyPool;
use tokio::sync::{mpsc, oneshot, watch};

use super::records::Record;
use super::replica::Replica;
use super::tables::{self, MOST_ROWS};
use super::{MAX_NAME_BYTES, StoreError, blocking, patiently};
use crate::edit::Edit;
use crate::save::{EditError, Save};

/// A commit takes no more batches once it has this many bytes, or has worked on them for this long.
const COMMIT_BYTES: usize = 16 << 20;
const COMMIT_TIME: Duration = Duration::from_secs(1);

/// Edits to apply in order, as one revision.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    /// Up to [`MAX_EDITS`](crate::save::MAX_EDITS).
    pub edits: Vec<Edit>,
    /// Up to 128 bytes. A batch that repeats an earlier one's gets that one's answer, and changes
    /// nothing. Empty for none.
    pub request_id: String,
    /// Refuses the batch unless the save is at this revision.
    pub expected_revision: Option<u64>,
}

/// A save that has been loaded from a [`Store`](super::Store). A clone shares it.
#[derive(Clone, Debug)]
pub struct StoredSave {
    requests: mpsc::Sender<Request>,
    current: watch::Receiver<Save>,
}

type Answer = Result<u64, StoreError>;

struct Request {
    /// `None` only catches up.
    batch: Option<Batch>,
    answer: oneshot::Sender<Answer>,
}

impl StoredSave {
    pub(super) fn start(pool: AnyPool, replica: Replica) -> Self {
        let (requests, queue) = mpsc::channel(MOST_ROWS);
        let (publish, current) = watch::channel(replica.save.clone());
        tokio::spawn(serve(pool, replica, queue, publish));
        Self { requests, current }
    }

    /// The latest revision that this process has seen. It does not ask the store.
    pub fn current(&self) -> Save {
        self.current.borrow().clone()
    }

    /// Reads what other processes have written, so that the result has every batch that was
    /// acknowledged before the call.
    pub async fn catch_up(&self) -> Result<Save, StoreError> {
        self.ask(None).await.map(|_| self.current())
    }

    /// Applies all of a batch or none, and returns its revision once it is durable. If the call is
    /// dropped, the batch may be applied all the same.
    pub async fn apply(&self, batch: Batch) -> Result<u64, StoreError> {
        if batch.request_id.len() > MAX_NAME_BYTES {
            let problem = format!("it is past the limit of {MAX_NAME_BYTES} bytes");
            return Err(EditError::new("request_id", problem).into());
        }
        self.ask(Some(batch)).await
    }

    async fn ask(&self, batch: Option<Batch>) -> Answer {
        let (answer, answered) = oneshot::channel();
        // If the task has gone, the answer's sender is dropped.
        drop(self.requests.send(Request { batch, answer }).await);
        let stopped =
            |_| StoreError::Unavailable("the runtime that loaded the save has stopped".into());
        answered.await.map_err(stopped)?
    }
}

async fn serve(
    pool: AnyPool,
    mut replica: Replica,
    mut queue: mpsc::Receiver<Request>,
    publish: watch::Sender<Save>,
) {
    let mut waiting = Vec::new();
    while !waiting.is_empty() || queue.recv_many(&mut waiting, MOST_ROWS).await > 0 {
        let answers = commit(&pool, &mut replica, &mut waiting).await;
        let answers = answers.unwrap_or_else(|error| vec![Err(error); waiting.len()]);
        publish.send_replace(replica.save.clone());
        for (request, answer) in waiting.drain(..answers.len()).zip(answers) {
            // Its caller may have gone.
            drop(request.answer.send(answer));
        }
    }
}

/// Answers the first of some requests, or all of them, in one transaction.
async fn commit(
    pool: &AnyPool,
    replica: &mut Replica,
    requests: &mut [Request],
) -> Result<Vec<Answer>, StoreError> {
    if requests.iter().all(|request| request.batch.is_none()) {
        replica.catch_up(pool).await?;
        return Ok(vec![Ok(replica.head.revision); requests.len()]);
    }
    let mut transaction = replica.lock(pool).await?;
    let batches: Vec<_> = requests
        .iter_mut()
        .map(|request| request.batch.take())
        .collect();
    let ids = batches
        .iter()
        .flatten()
        .map(|batch| batch.request_id.clone().into_bytes());
    let ids = ids.filter(|id| !id.is_empty()).collect();
    let mut group = Group {
        answered: patiently(tables::answers(&mut transaction, replica.id, ids)).await?,
        replica: replica.clone(),
        records: Vec::new(),
        bytes: 0,
    };
    let (group, answers, rest) = blocking(move || {
        let (mut batches, mut answers) = (batches.into_iter(), Vec::new());
        let start = Instant::now();
        while (answers.is_empty() || (group.bytes < COMMIT_BYTES && start.elapsed() < COMMIT_TIME))
            && let Some(batch) = batches.next()
        {
            answers.push(batch.map_or(Ok(0), |batch| group.add(batch)));
        }
        Ok((group, answers, batches))
    })
    .await?;
    for (request, batch) in requests[answers.len()..].iter_mut().zip(rest) {
        request.batch = batch;
    }
    patiently(tables::append(
        &mut transaction,
        replica.id,
        group.records,
        group.replica.head,
    ))
    .await?;
    patiently(transaction.commit()).await?;
    *replica = group.replica;
    Ok(answers)
}

/// The batches of one transaction, before it is committed.
struct Group {
    replica: Replica,
    /// The revision that each known request has made.
    answered: HashMap<Vec<u8>, u64>,
    records: Vec<Record>,
    bytes: usize,
}

impl Group {
    fn add(&mut self, batch: Batch) -> Answer {
        let (Replica { save, head, .. }, request_id) =
            (&mut self.replica, batch.request_id.into_bytes());
        if let Some(&revision) = self.answered.get(&request_id) {
            return Ok(revision);
        }
        if let Some(expected) = batch
            .expected_revision
            .filter(|&expected| expected != head.revision)
        {
            return Err(StoreError::Conflict {
                expected,
                actual: head.revision,
            });
        }
        let record = Record::new(request_id, save.apply(batch.edits)?);
        *head = head.after(&record);
        if !record.request_id.is_empty() {
            self.answered
                .insert(record.request_id.clone(), head.revision);
        }
        self.bytes += record.edits.len();
        self.records.push(record);
        Ok(head.revision)
    }
}
