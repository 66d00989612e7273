//! The ground as tiles, queries and exports read it.

use std::ops::Deref;
use std::sync::Arc;

use super::{Output, Sampler, UnknownOutput, World};
use crate::grid::Layout;

/// A world's ground at one moment. Every tile, query and export reads its samples through this.
///
/// A function that takes `impl Into<Snapshot>` takes a `&World` as it is.
#[derive(Clone, Copy, Debug)]
pub struct Snapshot<'a> {
    world: &'a World,
}

impl<'a> Snapshot<'a> {
    /// The world, for its name, seed, biomes and kinds of object.
    pub fn world(self) -> &'a World {
        self.world
    }

    /// How the ground is cut into tiles.
    pub fn layout(self) -> Layout {
        self.world.layout()
    }

    /// No height lies outside this range.
    pub fn height_range(self) -> Option<[f32; 2]> {
        self.world.height_range()
    }

    pub(crate) fn height(self) -> &'a Sampler {
        self.world.height()
    }

    pub(crate) fn sampler(self, outputs: &[Output]) -> Result<Arc<Sampler>, UnknownOutput> {
        self.world.sampler(outputs)
    }
}

impl<'a> From<&'a World> for Snapshot<'a> {
    fn from(world: &'a World) -> Self {
        Self { world }
    }
}

/// For a world behind an `Arc`, a lock's guard or the like.
impl<'a, P: Deref<Target = World>> From<&'a P> for Snapshot<'a> {
    fn from(world: &'a P) -> Self {
        Self { world }
    }
}
