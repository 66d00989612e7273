//! The ground as tiles, queries and exports read it.

use std::ops::Deref;
use std::sync::Arc;

use super::reader::channel_of;
use super::stamp::Channel;
use super::{History, Reader};
use crate::grid::{Grid, Layout, TileKey};
use crate::world::{Fingerprint, NotFinite, Output, Sampler, UnknownOutput, World};

/// A world's ground, with a save's edits if it has any. Every tile, query and export reads its
/// samples through this.
///
/// A function that takes `impl Into<Snapshot>` takes a `&World` or a `&Save` as it is.
#[derive(Clone, Copy, Debug)]
pub struct Snapshot<'a> {
    world: &'a World,
    pub(super) edits: Option<&'a History>,
}

impl<'a> Snapshot<'a> {
    /// The world, without any edits.
    pub fn world(self) -> &'a World {
        self.world
    }

    /// How the ground is cut into tiles.
    pub fn layout(self) -> Layout {
        self.world.layout()
    }

    /// The save's, or else the world's.
    pub fn fingerprint(self) -> Fingerprint {
        self.edits
            .map_or(self.world.fingerprint(), |edits| edits.fingerprint)
    }

    /// No height lies outside this range.
    pub fn height_range(self) -> Option<[f32; 2]> {
        self.edits
            .map_or(self.world.height_range(), |edits| edits.range)
    }

    /// The last revision that touched a tile or the samples just outside it, or 0 if none has. A
    /// tile that was made at that revision or a later one is still current. Clones of a save that have
    /// gone different ways use the same numbers for different edits.
    pub fn tile_revision(self, key: TileKey) -> u64 {
        self.edits.map_or(0, |edits| edits.tile_revision(key))
    }

    /// Roughly the nanoseconds that edits add to a tile.
    pub(crate) fn edit_cost(self, key: TileKey) -> f64 {
        self.edits.map_or(0.0, |edits| edits.tile_cost(key))
    }

    /// The same for the heights at some LOD 0 samples, where it is more than a few microseconds.
    pub(crate) fn edit_cost_at(self, samples: impl Iterator<Item = [i64; 2]>) -> f64 {
        self.edits.map_or(0.0, |edits| edits.samples_cost(samples))
    }

    /// Whether a grid's samples are LOD 0 samples.
    pub(super) fn is_on_lattice(self, grid: &Grid) -> bool {
        grid.spacing == self.layout().spacing && grid.stride > 0
    }

    /// As [`World::bounds`].
    pub(crate) fn bounds(self, output: Output) -> Option<[f32; 2]> {
        match channel_of(output) {
            Some(Channel::Height) => self.height_range(),
            _ => self.world.bounds(output).ok()?,
        }
    }

    pub(crate) fn height(self) -> Reader<'a> {
        Reader {
            ground: self,
            others: None,
        }
    }

    /// Reads several outputs together. Only the height and the biome see edits.
    pub(crate) fn reader(self, outputs: &[Output]) -> Result<Reader<'a>, UnknownOutput> {
        let channels = outputs.iter().map(|&output| channel_of(output)).collect();
        Ok(Reader {
            ground: self,
            others: Some((self.world.sampler(outputs)?, channels)),
        })
    }

    /// Reads a sampler's outputs as they are.
    pub(crate) fn unedited(self, sampler: Arc<Sampler>) -> Reader<'a> {
        Reader {
            ground: self,
            others: Some((sampler, Vec::new())),
        }
    }

    /// The heights at some LOD 0 samples, by their indices.
    pub(crate) fn heights_at(self, samples: &[[i64; 2]]) -> Result<Vec<f32>, NotFinite> {
        let (spacing, mut heights) = (self.layout().spacing, vec![0.0; samples.len()]);
        let [x, y] =
            [0, 1].map(|axis| Vec::from_iter(samples.iter().map(|at| at[axis] as f64 * spacing)));
        self.world.height().points(&x, &y, &mut [&mut heights])?;
        self.edit_heights(samples, &mut heights);
        Ok(heights)
    }

    /// The heights at some of a grid's columns and rows.
    pub(crate) fn heights_in(
        self,
        grid: &Grid,
        places: impl Iterator<Item = [usize; 2]>,
    ) -> Result<Vec<f32>, NotFinite> {
        if self.is_on_lattice(grid) {
            return self.heights_at(&Vec::from_iter(places.map(|[i, j]| grid.index(i, j))));
        }
        let (x, y): (Vec<_>, Vec<_>) = places.map(|[i, j]| (grid.x(i), grid.y(j))).unzip();
        let mut heights = vec![0.0; x.len()];
        self.height().points(&x, &y, &mut [&mut heights])?;
        Ok(heights)
    }

    /// Edits the world's own heights at some LOD 0 samples.
    pub(crate) fn edit_heights(self, samples: &[[i64; 2]], heights: &mut [f32]) {
        (self.edits.iter()).for_each(|edits| edits.edit_samples(Channel::Height, samples, heights));
    }

    /// Drops the removed ones from some objects of a kind, each of which has an id and a position.
    /// `tile` is given if they are all of that tile's.
    pub(crate) fn retain_standing<T>(
        self,
        kind: usize,
        objects: &mut Vec<T>,
        describe: impl Fn(&T) -> (u64, [f64; 2]),
        tile: Option<TileKey>,
    ) {
        if let Some(edits) = self
            .edits
            .filter(|edits| tile.is_none_or(|key| edits.tile_revision(key) > 0))
        {
            let described: Vec<_> = objects.iter().map(describe).collect();
            let mut standing = edits.standing(kind, &described, tile).into_iter();
            objects.retain(|_| standing.next() == Some(1.0));
        }
    }
}

impl<'a> From<&'a World> for Snapshot<'a> {
    fn from(world: &'a World) -> Self {
        Self { world, edits: None }
    }
}

/// For a world behind an `Arc`, a lock's guard or the like.
impl<'a, P: Deref<Target = World>> From<&'a P> for Snapshot<'a> {
    fn from(world: &'a P) -> Self {
        Self { world, edits: None }
    }
}

impl History {
    pub fn snapshot(&self) -> Snapshot<'_> {
        Snapshot {
            world: &self.world,
            edits: Some(self),
        }
    }
}
