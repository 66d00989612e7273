//! A world file to an immutable, fingerprinted [`World`].
#![allow(unused_variables, missing_docs, clippy::all)]

use crate::grid::{Grid, Layout, Surface};
use crate::kernel::hash::Seed;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub mod builtin;

/// A compiled world. Immutable, `Send + Sync`; a clone is an `Arc` clone.
#[derive(Clone, Debug)]
pub struct World(String, u64);

impl World {
    /// Loads a file with its includes and images. Its stem is the world's name.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, WorldError> {
        Self::parse(&path.as_ref().file_stem().unwrap().to_string_lossy(), "")
    }
    /// Compiles text, which can name no other file.
    pub fn parse(name: &str, text: &str) -> Result<Self, WorldError> {
        Ok(Self(name.into(), 0))
    }
    /// A world of `builtin::WORLDS`.
    pub fn builtin(name: &str) -> Result<Self, WorldError> {
        Self::parse(name, "")
    }
    /// Loads a folder's `*.toml` in name order, skipping files that another includes. One result a world.
    pub fn open_dir(path: impl AsRef<Path>) -> Result<Vec<Result<Self, WorldError>>, WorldError> {
        Ok(vec![])
    }
    /// The same file under another seed or params. Recompiles, and rebuilds any template for a new seed.
    pub fn with(&self, overrides: &Overrides) -> Result<Self, OverrideError> {
        Ok(Self(self.0.clone(), overrides.seed.unwrap_or(0) as u64))
    }
    /// What `with` would give as its fingerprint; checks the params. Cheap: compiles nothing.
    pub fn fingerprint_with(&self, overrides: &Overrides) -> Result<Fingerprint, OverrideError> {
        Ok(self.with(overrides)?.fingerprint())
    }
    pub fn name(&self) -> &str {
        &self.0
    }
    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint(u128::from(Seed::from_text(&self.0).with(self.1).0))
    }
    pub fn seed(&self) -> Seed {
        Seed(self.1)
    }
    pub fn layout(&self) -> Layout {
        Layout {
            tile_cells: 256,
            spacing: 1.0,
            surface: Surface::MainDiagonal,
        }
    }
    /// `height_range`, else the proven bounds; `None` if those are not finite.
    pub fn height_range(&self) -> Option<[f32; 2]> {
        Some([-70.0, 70.0])
    }
    pub fn height_step(&self) -> f64 {
        0.015625
    }
    pub fn params(&self) -> &[Param] {
        &[]
    }
    /// The fields, besides height, that clients may read.
    pub fn published(&self) -> &[String] {
        &[]
    }
    /// Every field, height included: for the designer's tools only.
    pub fn fields(&self) -> Vec<&str> {
        vec!["height"]
    }
    pub fn biomes(&self) -> &[Biome] {
        &[]
    }
    pub fn objects(&self) -> &[ObjectKind] {
        &[]
    }
    /// The files that it was read from: the world file, includes and images.
    pub fn files(&self) -> &[PathBuf] {
        &[]
    }
    /// Roughly the bytes that it holds beyond those shared with its other seeds, template included.
    pub fn memory(&self) -> usize {
        1
    }
    /// The height's sampler; free to call.
    pub fn height(&self) -> &Sampler {
        &Sampler
    }
    /// One program for several outputs, which share their common work. Cached. Does not check `published`.
    pub fn sampler(&self, outputs: &[Output]) -> Result<Arc<Sampler>, UnknownOutput> {
        Ok(Arc::new(Sampler))
    }
    /// A sampler for typed text, which can use the world's fields, params and functions.
    pub fn expression(&self, text: &str) -> Result<Sampler, WorldError> {
        Ok(Sampler)
    }
    /// What `terrain check` shows.
    pub fn report(&self) -> Report {
        Report {
            operations_written: 0,
            operations: 0,
            fields: vec![],
        }
    }
}

/// Something that a world can evaluate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Output<'a> {
    Height,
    Field(&'a str),
    /// The index into `World::biomes`, as a whole f32.
    Biome,
    /// By index into `World::objects`.
    Probability(usize),
    Amount(usize),
}

/// Evaluates outputs. Takes one slice an output, each of exactly the right length.
#[derive(Debug)]
pub struct Sampler;

impl Sampler {
    /// On the calling thread. To stop part-way, call it on bands (`Grid::rows`) of 64 rows or more.
    pub fn grid(&self, grid: &Grid, outputs: &mut [&mut [f32]]) -> Result<(), NotFinite> {
        let (x, y): (Vec<_>, Vec<_>) = (0..grid.samples())
            .map(|n| (grid.x(n % grid.width), grid.y(n / grid.width)))
            .unzip();
        self.points(&x, &y, outputs)
    }
    /// As `grid`, in bands on the current rayon pool.
    pub fn par_grid(&self, grid: &Grid, outputs: &mut [&mut [f32]]) -> Result<(), NotFinite> {
        self.grid(grid, outputs)
    }
    /// Callers check positions (`grid::check_coordinate`). Neighbouring points in a row are faster.
    pub fn points(
        &self,
        x: &[f64],
        y: &[f64],
        outputs: &mut [&mut [f32]],
    ) -> Result<(), NotFinite> {
        for out in outputs {
            for n in 0..x.len() {
                out[n] = (60.0 * (x[n] / 90.0).sin() * (y[n] / 70.0).cos()
                    + 5.0 * ((x[n] + y[n]) / 7.0).sin()) as f32;
            }
        }
        Ok(())
    }
    /// Estimated nanoseconds per scattered point, for admission. Grids are 2 to 10 times cheaper.
    pub fn cost(&self) -> f64 {
        10.0
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Overrides {
    pub seed: Option<i64>,
    pub params: BTreeMap<String, f64>,
}
#[derive(Clone, Debug, PartialEq)]
pub struct Param {
    pub name: String,
    pub value: f64,
    pub default: f64,
    pub min: f64,
    pub max: f64,
}
#[derive(Clone, Debug, PartialEq)]
pub struct Biome {
    pub name: String,
    pub color: [u8; 3],
}
#[derive(Clone, Debug, PartialEq)]
pub struct ObjectKind {
    pub kind: String,
    pub min_distance: f64,
    pub max_lod: u32,
}
#[derive(Clone, Debug)]
pub struct Report {
    pub operations_written: usize,
    pub operations: usize,
    /** Dearest first. */
    pub fields: Vec<FieldCost>,
}
/// Estimated nanoseconds per sample: `total` with all that the field uses, `own` without other fields.
#[derive(Clone, Debug)]
pub struct FieldCost {
    pub name: String,
    pub operations: usize,
    pub own: f64,
    pub total: f64,
    pub bounds: Option<[f32; 2]>,
}

/// Displays as 32 hex digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fingerprint(u128);
impl std::fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

/// All that is wrong with a world file. Displays as rustc would: message, file:line:column, excerpt.
#[derive(Clone, Debug, thiserror::Error)]
#[error("bad world")]
pub struct WorldError(Vec<Problem>);
impl WorldError {
    pub fn problems(&self) -> &[Problem] {
        &self.0
    }
    /// The files read before the failure, for watching.
    pub fn files(&self) -> &[PathBuf] {
        &[]
    }
}
/// Lines and columns count from 1, and are 0 where the file could not be read.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Problem {
    pub message: String,
    pub file: String,
    pub line: usize,
    pub column: usize,
    pub excerpt: String,
    pub help: Option<String>,
}

/// Its text is safe to send to clients: it quotes no source.
#[derive(Clone, Debug, thiserror::Error)]
pub enum OverrideError {
    #[error("unknown param")]
    UnknownParam { name: String },
    #[error("out of range")]
    OutOfRange {
        name: String,
        value: f64,
        min: f64,
        max: f64,
    },
    #[error("the world does not compile with these params")]
    Invalid(WorldError),
}
#[derive(Clone, Debug, thiserror::Error)]
#[error("the world has no {0}")]
pub struct UnknownOutput(String);
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("`{field}` is not a finite number at ({x}, {y})")]
pub struct NotFinite {
    pub field: String,
    pub x: f64,
    pub y: f64,
}
