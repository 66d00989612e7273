//! One game's copy of a world, with its players' edits.
//!
//! `docs/edits.md` has an example, the rules and the limits.

mod check;
mod resolve;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub use check::{EditError, MAX_EDITS, MAX_PATCH_SAMPLES, MAX_PATH_POINTS, MAX_SHAPE_SAMPLES};

use crate::edit::{Checkpoints, Edit, History, Index, Journal, Snapshot, TooMuch, Work};
use crate::grid::MAX_COORDINATE;
use crate::interrupt::Interrupt;
use crate::world::World;
use check::Checked;

/// The most that one batch may touch. An edit counts for each LOD 0 tile and each sample that it reaches.
const MAX_WORK: Work = Work {
    tiles: 1 << 18,
    samples: 1 << 30,
    bytes: 128 << 20,
};
/// The checkpoints that a batch may keep for its smoothings.
const DRAFT_BYTES: usize = 16 << 20;
/// By default, edits may go this many metres below and above the world's own range.
const HEADROOM: f32 = 256.0;

/// A world and its edits, at one revision. Pass `&save` wherever a `&World` is read.
///
/// A clone is cheap, and stays at its revision while the original goes on. So a game can hand one
/// to other threads, or keep one to undo to.
#[derive(Clone, Debug)]
pub struct Save {
    edits: History,
    /// The latest revision of this line of revisions. A save that is behind it starts a new line.
    latest: Arc<AtomicU64>,
}

/// How a [`Save`] starts.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// Goes into its fingerprint. Saves of one world whose tiles may meet in a cache need different ones.
    pub id: u128,
    /// The lowest that edits take the ground. By default, 256 m below the world's own range.
    pub min_height: Option<f32>,
    /// The highest, likewise.
    pub max_height: Option<f32>,
    /// Where to keep older edits in a temporary file. With `None` they stay in memory.
    pub scratch_folder: Option<PathBuf>,
    /// Saves that share these share their bound on memory.
    pub checkpoints: Checkpoints,
}

impl Save {
    /// A save at revision 0, with no edits.
    pub fn new(world: World, settings: Settings) -> Result<Self, EditError> {
        let range = height_range(&world, &settings)?;
        let [low, high] = range.unwrap_or_default().map(f32::to_le_bytes);
        let identity = [&settings.id.to_le_bytes()[..], &low, &high].concat();
        let edits = History {
            fingerprint: world.fingerprint().of_save(&identity),
            index: Index::new(world.layout(), Journal::new(settings.scratch_folder)),
            checkpoints: settings.checkpoints,
            lineage: new_lineage(),
            revision: 0,
            accepted: 0,
            drafts: None,
            range,
            world,
        };
        Ok(Self {
            edits,
            latest: Arc::default(),
        })
    }

    /// How many batches of edits it has.
    pub fn revision(&self) -> u64 {
        self.edits.revision
    }

    /// Its ground.
    pub fn snapshot(&self) -> Snapshot<'_> {
        self.edits.snapshot()
    }

    /// Applies a batch in order, as the next revision, or else refuses all of it.
    ///
    /// Returns the edits to keep and [`Self::replay`]. They depend on nothing but their own
    /// positions: a smoothing has become a patch, and a removed object has its exact place.
    pub fn apply(&mut self, mut batch: Vec<Edit>) -> Result<Vec<Edit>, EditError> {
        let count = batch.len();
        let check = |so_far: &History, n: usize| {
            let checked = Checked::new(&so_far.world, &batch[n], n)?;
            match resolve::resolve(so_far.snapshot(), &batch[n], &checked, n)? {
                Some(resolved) => batch[n] = resolved,
                None => return Ok(checked),
            }
            Checked::new(&so_far.world, &batch[n], n)
        };
        self.advance(|draft| draft.add_batch(count, check))?;
        Ok(batch)
    }

    /// Applies a batch that [`Self::apply`] has returned, as the next revision.
    ///
    /// The world may be a later version of the one that accepted it. The removal of an object that
    /// is no longer there then does nothing.
    pub fn replay(&mut self, batch: &[Edit]) -> Result<(), EditError> {
        self.replay_all([batch]).map_err(|(_, error)| error)
    }

    /// Replays all of some batches or none, which is quicker than one by one. An error comes with its revision.
    pub(crate) fn replay_all<'a>(
        &mut self,
        batches: impl IntoIterator<Item = &'a [Edit]>,
    ) -> Result<(), (u64, EditError)> {
        self.advance(|draft| {
            batches.into_iter().try_for_each(|batch| {
                let check =
                    |so_far: &History, n: usize| Checked::resolved(&so_far.world, &batch[n], n);
                (draft.add_batch(batch.len(), check))
                    .map_err(|error| (draft.edits.revision + 1, error))
            })
        })
    }

    /// Keeps the batches that `add` adds, unless it fails.
    fn advance<E>(&mut self, add: impl FnOnce(&mut Draft) -> Result<(), E>) -> Result<(), E> {
        let drafts = Some(Checkpoints::new(DRAFT_BYTES));
        let mut draft = Draft {
            edits: History {
                drafts,
                ..self.edits.clone()
            },
            serial: self.edits.accepted,
        };
        // What a smoothing reads is kept for ever, so it must not be cut short.
        (self.edits.index.journal).transaction(|| Interrupt::NEVER.scope(|| add(&mut draft)))?;
        let Draft { mut edits, serial } = draft;
        if (self
            .latest
            .compare_exchange(self.revision(), edits.revision, Relaxed, Relaxed))
        .is_err()
        {
            (edits.lineage, self.latest) = (new_lineage(), Arc::new(edits.revision.into()));
        }
        self.edits = History {
            accepted: serial,
            drafts: None,
            ..edits
        };
        Ok(())
    }
}

/// A save with batches that may yet be refused.
struct Draft {
    edits: History,
    /// That of its last stamp.
    serial: u64,
}

impl Draft {
    /// Adds `count` edits, each of which `next` gives from the ground that those before it leave.
    fn add_batch(
        &mut self,
        count: usize,
        mut next: impl FnMut(&History, usize) -> Result<Checked, EditError>,
    ) -> Result<(), EditError> {
        check::check_count("edits", count, MAX_EDITS)?;
        let (mut left, revision) = (MAX_WORK, self.edits.revision + 1);
        for n in 0..count {
            let checked = next(&self.edits, n)?;
            self.serial += 1;
            let inserted =
                self.edits
                    .index
                    .insert(&checked.stamp(self.serial), revision, &mut left);
            inserted.map_err(|TooMuch| too_much(n))?;
        }
        self.edits.revision = revision;
        Ok(())
    }
}

impl<'a> From<&'a Save> for Snapshot<'a> {
    fn from(save: &'a Save) -> Self {
        save.snapshot()
    }
}

fn too_much(n: usize) -> EditError {
    let (tiles, samples, mebibytes) = (MAX_WORK.tiles, MAX_WORK.samples, MAX_WORK.bytes >> 20);
    let limits = format!("{tiles} tiles, {samples} samples or {mebibytes} MiB");
    let problem = format!("the edits up to this one pass the limit for a batch: {limits}");
    EditError::new(format_args!("edits[{n}]"), problem)
}

fn new_lineage() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Relaxed)
}

/// A save's range holds its world's, since rays and 16-bit heights rely on it everywhere.
fn height_range(world: &World, settings: &Settings) -> Result<Option<[f32; 2]>, EditError> {
    let end =
        |field: &str, chosen: Option<f32>, own: Option<f32>, outwards: f32| match (chosen, own) {
            (None, own) => Ok(own.map(|own| own + outwards * HEADROOM)),
            (Some(_), None) => Err(EditError::new(
                field,
                "the world's height has no finite bounds: set its `height_range`",
            )),
            (Some(chosen), Some(own))
                if (chosen - own) * outwards >= 0.0
                    && f64::from(chosen.abs()) <= MAX_COORDINATE =>
            {
                Ok(Some(chosen))
            }
            (Some(chosen), Some(own)) => {
                let problem = format!(
                    "{chosen:?} is not between the world's own {own:?} and {:e}",
                    f64::from(outwards) * MAX_COORDINATE
                );
                Err(EditError::new(field, problem))
            }
        };
    let own = world.height_range();
    let low = end(
        "min_height",
        settings.min_height,
        own.map(|own| own[0]),
        -1.0,
    )?;
    let high = end(
        "max_height",
        settings.max_height,
        own.map(|own| own[1]),
        1.0,
    )?;
    Ok(low.zip(high).map(Into::into))
}

#[cfg(doctest)]
#[doc = include_str!("../../docs/edits.md")]
struct EditsPage;
