//! All that a world file says, checked: the part of a world that its seeds and params share.

use std::path::PathBuf;

use super::error::{Complaint, WorldError};
use super::source::{Place, Source};
use crate::expr::{Definition, Diagnostic, Module, Score, Span};
use crate::grid::Layout;
use crate::kernel::hash::Seed;
use crate::template::Settings;

#[derive(Debug)]
pub struct Blueprint {
    pub name: String,
    pub sources: Vec<Source>,
    /// The paths on disk of the sources, and of includes that could not be read.
    pub files: Vec<PathBuf>,
    pub seed: Seed,
    pub layout: Layout,
    pub height_range: Option<[f32; 2]>,
    pub height_step: f64,
    pub published: Vec<String>,
    pub params: Vec<Param>,
    pub biomes: Vec<Biome>,
    pub scores: Vec<Score>,
    pub objects: Vec<ObjectKind>,
    /// Each kind's probability and amount, as indices of definitions.
    pub object_rules: Vec<[usize; 2]>,
    pub template: Option<Settings>,
    pub module: Module,
    /// Where each of the module's definitions is written.
    pub literals: Vec<Place>,
}

/// A number that a request may set.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Param {
    /// What expressions call it.
    pub name: String,
    /// Its value in this world.
    pub value: f64,
    /// Its value in the file.
    pub default: f64,
    /// The least that it can be set to.
    pub min: f64,
    /// The greatest that it can be set to.
    pub max: f64,
}

/// A kind of ground.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Biome {
    /// Unique in its world.
    pub name: String,
    /// Red, green and blue, for maps.
    pub color: [u8; 3],
}

/// A kind of thing that stands on the ground.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ObjectKind {
    /// Unique in its world.
    pub kind: String,
    /// The fewest metres between two of this kind.
    pub min_distance: f64,
    /// The coarsest tiles that carry it.
    pub max_lod: u32,
    /// The least and greatest scale.
    pub scale: [f64; 2],
}

impl Blueprint {
    /// The error for some complaints, and for diagnostics of `definitions`.
    ///
    /// Those are the module's, and then maybe one more, whose whole text is `typed`.
    pub fn error(
        &self,
        mut complaints: Vec<Complaint>,
        diagnostics: Vec<Diagnostic>,
        typed: Option<&Source>,
        images: Vec<PathBuf>,
    ) -> WorldError {
        let place = |span: Span| match self.literals.get(span.definition as usize) {
            Some(literal) => {
                let Definition { text, .. } = &self.module.definitions[span.definition as usize];
                self.sources[literal.source].within(literal, text, span.range())
            }
            None => Place {
                source: self.sources.len(),
                range: span.range(),
            },
        };
        complaints.extend(diagnostics.into_iter().map(|diagnostic| {
            Complaint {
                place: place(diagnostic.span),
                notes: diagnostic
                    .notes
                    .into_iter()
                    .map(|(note, span)| (note, place(span)))
                    .collect(),
                message: diagnostic.message,
                help: diagnostic.help,
            }
        }));
        let sources: Vec<_> = self.sources.iter().chain(typed).collect();
        WorldError::new(complaints, &sources, [self.files.clone(), images].concat())
    }
}
