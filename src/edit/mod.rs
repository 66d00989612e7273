//! Players' edits, and the ground as it is under them.
//!
//! An edit is a pure function of a sample's position and its old value. Edits apply after the
//! world's program, on the LOD 0 lattice, so every level of detail agrees. A
//! [`Save`](crate::save::Save) accepts them, and everything else reads them through a [`Snapshot`].

mod by_row;
mod checkpoints;
mod history;
mod index;
mod journal;
mod outline;
mod reader;
mod replay;
mod snapshot;
mod stamp;

pub use checkpoints::Checkpoints;
pub(crate) use history::History;
pub(crate) use index::{Index, TooMuch, Work};
pub(crate) use journal::Journal;
pub(crate) use outline::Outline;
pub(crate) use reader::Reader;
pub use snapshot::Snapshot;
pub(crate) use stamp::{Action, SampleRect, Stamp};

/// One change to the ground.
///
/// Its weight is 1 inside its shape, and falls by a smoothstep to 0 at `falloff` metres outside.
/// Where the weight is 0 a sample keeps its bits.
#[derive(Clone, Debug, PartialEq)]
pub struct Edit {
    /// What it does.
    pub operation: Operation,
    /// Where. [`Operation::RemoveObject`] has none, and [`Operation::Patch`] needs none.
    pub shape: Option<Shape>,
    /// In metres. At 0 the shape has a hard edge.
    pub falloff: f64,
}

/// A part of the map, in metres.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Shape {
    /// A disc.
    Circle {
        /// The centre.
        x: f64,
        /// The centre.
        y: f64,
        /// May be 0.
        radius: f64,
    },
    /// A rectangle.
    Box {
        /// The centre.
        x: f64,
        /// The centre.
        y: f64,
        /// From the centre to a side, along x before it is turned.
        half_x: f64,
        /// The same along y.
        half_y: f64,
        /// Radians anticlockwise.
        angle: f64,
    },
    /// A strip along straight lines, with round ends.
    Path {
        /// x, y and the height that [`Operation::Level`] gives there.
        points: Vec<[f64; 3]>,
        /// From one side to the other.
        width: f64,
    },
}

/// What an edit does.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Operation {
    /// Raises the ground.
    Add {
        /// In metres. A negative one digs.
        height: f64,
    },
    /// Moves the ground to a height, exactly so where the weight is 1.
    Level {
        /// In metres. A path gives its own.
        height: f64,
        /// Which way the ground may move.
        mode: LevelMode,
    },
    /// Moves each sample to the mean of the 5 x 5 around it. It becomes a patch when it is accepted.
    Smooth,
    /// Returns the ground, its biomes and its objects to the world's own.
    Restore,
    /// Overrides the biome where the weight is at least a half.
    Paint {
        /// One of the world's.
        biome: String,
    },
    /// Removes the objects inside the shape.
    ClearObjects {
        /// Names of kinds. Empty for all.
        kinds: Vec<String>,
    },
    /// Removes one object.
    RemoveObject {
        /// Its id.
        id: u64,
        /// Where it stands, to within a metre.
        x: f64,
        /// Likewise.
        y: f64,
    },
    /// Sets a rectangle of LOD 0 samples. With a shape, it sets only those whose weight is above 0.
    Patch {
        /// The index of its first column: that column's x over the world's spacing.
        column: i64,
        /// The index of its first row, the southmost.
        row: i64,
        /// Samples in a row.
        width: usize,
        /// Row by row.
        heights: Vec<f32>,
    },
}

/// Which way [`Operation::Level`] may move the ground.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LevelMode {
    /// Up and down.
    #[default]
    Both,
    /// Only down.
    CutOnly,
    /// Only up.
    FillOnly,
}
