//! A save's edits so far, and when its tiles are read from checkpoints.

use std::sync::Arc;

use super::Index;
use super::checkpoints::{Checkpoint, Checkpoints};
use super::index::{Node, Square, Tally};
use super::stamp::{Channel, UNPAINTED};
use crate::grid::{Grid, MAX_LOD, TileKey};
use crate::interrupt;
use crate::world::{Fingerprint, World};

/// A tile gets a checkpoint after replaying this many nanoseconds' worth, which is what copying it takes.
const WORTH_A_CHECKPOINT: u64 = 10_000;
/// Reading part of a LOD 0 tile replays up to this many pieces. Past that, all of it gets a checkpoint.
const MOST_PIECES: u64 = 256;

/// A world with its edits up to one revision.
#[derive(Clone, Debug)]
pub(crate) struct History {
    pub world: World,
    pub fingerprint: Fingerprint,
    pub range: Option<[f32; 2]>,
    pub index: Index,
    pub revision: u64,
    /// The serial of the last accepted stamp. The index holds later ones while a batch is being applied.
    pub accepted: u64,
    pub checkpoints: Checkpoints,
    /// Checkpoints within that batch, which may yet be refused.
    pub drafts: Option<Checkpoints>,
    /// Names the line of revisions that leads here, whose checkpoints are valid for it.
    pub lineage: u64,
}

impl History {
    /// The last revision that touched a tile or its apron, or 0.
    pub(super) fn tile_revision(&self, key: TileKey) -> u64 {
        self.node(key).map_or(0, |node| node.revision)
    }

    /// Roughly the nanoseconds that edits add to a tile's heights.
    pub(super) fn tile_cost(&self, key: TileKey) -> f64 {
        let behind = |node| self.checkpoint(Channel::Height, key.into(), node).1;
        self.node(key).map_or(0.0, |node| behind(node).nanos as f64)
    }

    /// Roughly the nanoseconds that reading heights at some samples will spend on making checkpoints.
    pub(super) fn samples_cost(&self, samples: impl Iterator<Item = [i64; 2]>) -> f64 {
        let of_tile = |group: &[(Square, usize)]| {
            let (square, _) = group[0];
            let (_, behind) = self.checkpoint(Channel::Height, square, self.index.node(square)?);
            is_too_far(behind).then_some(behind.nanos as f64)
        };
        self.index
            .maybe_changed(samples)
            .chunk_by(|a, b| a.0 == b.0)
            .filter_map(of_tile)
            .sum()
    }

    /// Brings a tile's `values` from the world's own up to date, by way of its checkpoint. `replay`
    /// gets the serial that they are at, and the world's own values.
    pub(super) fn resume(
        &self,
        channel: Channel,
        square: Square,
        values: &mut [f32],
        replay: impl FnOnce(u64, &mut [f32], &[f32]),
    ) {
        // Interrupted work may have found fewer objects than the checkpoint has.
        let Some(node) = self
            .index
            .node(square)
            .filter(|_| !interrupt::is_requested())
        else {
            return;
        };
        let (own, (checkpoint, behind)) = (values.to_vec(), self.checkpoint(channel, square, node));
        let after = checkpoint.map_or(0, |checkpoint| {
            values.copy_from_slice(&checkpoint.values);
            checkpoint.tally.serial
        });
        replay(after, values, &own);
        if (behind.nanos >= WORTH_A_CHECKPOINT) && !interrupt::is_requested() {
            let drafts = self
                .drafts
                .as_ref()
                .filter(|_| node.tally.serial > self.accepted);
            let checkpoint = Checkpoint {
                tally: node.tally,
                values: Arc::from(&*values),
            };
            drafts
                .unwrap_or(&self.checkpoints)
                .insert((self.lineage, channel, square), checkpoint);
        }
    }

    /// The checkpoint to start from for part of a LOD 0 tile.
    pub(super) fn start_for_part(
        &self,
        channel: Channel,
        square: Square,
        node: &Node,
    ) -> Option<Checkpoint> {
        let (checkpoint, behind) = self.checkpoint(channel, square, node);
        if !is_too_far(behind) {
            return checkpoint;
        }
        let (layout, [x0, y0]) = (self.world.layout(), self.index.cells(square).low);
        let (spacing, size) = (layout.spacing, layout.tile_size());
        let grid = Grid {
            x0,
            y0,
            stride: 1,
            spacing,
            width: size,
            height: size,
        };
        let mut values = vec![UNPAINTED; grid.samples()];
        if channel == Channel::Height {
            // The caller has evaluated the samples that it reads, so a fault lies among the others.
            drop(self.world.height().grid(&grid, &mut [&mut values]));
        }
        self.edit_grid(channel, &grid, &mut values);
        Some(Checkpoint {
            tally: node.tally,
            values: values.into(),
        })
    }

    /// A tile's latest checkpoint, and what is left to replay after it.
    fn checkpoint(
        &self,
        channel: Channel,
        square: Square,
        node: &Node,
    ) -> (Option<Checkpoint>, Tally) {
        let (key, Tally { serial, nanos, .. }) = ((self.lineage, channel, square), node.tally);
        let look_up = || {
            let draft = self
                .drafts
                .as_ref()
                .and_then(|drafts| drafts.get(key, serial));
            draft.or_else(|| self.checkpoints.get(key, serial.min(self.accepted)))
        };
        let found = (nanos >= WORTH_A_CHECKPOINT).then(look_up).flatten();
        let behind = found
            .as_ref()
            .map_or(node.tally, |found| node.tally.since(found.tally));
        (found, behind)
    }

    fn node(&self, key: TileKey) -> Option<&Node> {
        (key.lod <= MAX_LOD).then(|| self.index.node(key.into()))?
    }
}

fn is_too_far(behind: Tally) -> bool {
    behind.nanos >= WORTH_A_CHECKPOINT && behind.pieces >= MOST_PIECES
}
