//! A hash of everything that decides a world's terrain, and not of comments or white space.

use std::collections::BTreeMap;
use std::fmt;

use sha2::{Digest, Sha256};

use super::blueprint::{Blueprint, Param};
use super::definitions::FORMAT;
use crate::expr::{self, Kind, Score};
use crate::grid::Surface;
use crate::kernel::hash::Seed;
use crate::template::Settings;

/// Names one terrain: a world file, its images, a seed and params. Displays as 32 hex digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fingerprint(u128);

/// The part of a fingerprint that seeds and params do not change.
#[derive(Clone, Debug)]
pub struct Base(Sha256);

impl Base {
    pub fn new(blueprint: &Blueprint, images: &BTreeMap<(String, String), [u8; 32]>) -> Self {
        let mut base = Self(Sha256::new());
        let layout = blueprint.layout;
        base.numbers([
            FORMAT.into(),
            layout.tile_cells.into(),
            layout.spacing,
            match layout.surface {
                Surface::MainDiagonal => 0.0,
                Surface::AntiDiagonal => 1.0,
                Surface::Bilinear => 2.0,
            },
            blueprint.height_step,
        ]);
        base.numbers(blueprint.height_range.into_iter().flatten().map(f64::from));
        base.definitions(blueprint);
        base.biomes(blueprint);
        for (object, rules) in blueprint.objects.iter().zip(&blueprint.object_rules) {
            base.text("object", &object.kind);
            base.numbers([
                object.min_distance,
                object.max_lod.into(),
                object.scale[0],
                object.scale[1],
            ]);
            rules.iter().for_each(|&rule| {
                expr::digest(&blueprint.module.definitions[rule].text, &mut base.0)
            });
        }
        blueprint
            .published
            .iter()
            .for_each(|field| base.text("publish", field));
        if let Some(settings) = &blueprint.template {
            base.template(settings);
        }
        for ((definition, path), digest) in images {
            base.text("image", path);
            base.text("in", definition);
            base.0.update(digest);
        }
        base
    }

    pub fn with(&self, seed: Seed, params: &[Param]) -> Fingerprint {
        let mut hash = self.clone();
        hash.0.update(seed.0.to_le_bytes());
        let mut params: Vec<_> = params.iter().collect();
        params.sort_by_key(|param| &param.name);
        for param in params {
            hash.text("param", &param.name);
            hash.numbers([param.value, param.min, param.max]);
        }
        Fingerprint::of(hash.0)
    }

    /// In name order, because their order in the file means nothing.
    fn definitions(&mut self, blueprint: &Blueprint) {
        let mut named: Vec<_> = blueprint.module.definitions.iter().collect();
        named.sort_by_key(|definition| {
            (&definition.name, matches!(definition.kind, Kind::Field(_)))
        });
        for definition in named {
            match &definition.kind {
                Kind::Field(_) => self.text("field", &definition.name),
                Kind::Function(parameters) => self.text(
                    "function",
                    &format!("{} {}", definition.name, parameters.join(" ")),
                ),
                Kind::Anonymous => continue,
            }
            expr::digest(&definition.text, &mut self.0);
        }
    }

    /// A key that is added later must be hashed only when it differs from its default.
    fn template(&mut self, settings: &Settings) {
        let &Settings {
            size,
            resolution,
            regions,
            warp,
            continents,
            land,
            ranges,
            river_basin,
        } = settings;
        self.text("template", "");
        self.numbers([size, warp, land, river_basin]);
        self.numbers([resolution, regions, continents, ranges].map(f64::from));
    }

    fn biomes(&mut self, blueprint: &Blueprint) {
        let definitions = &blueprint.module.definitions;
        for (biome, score) in blueprint.biomes.iter().zip(&blueprint.scores) {
            self.text("biome", &biome.name);
            self.0.update(biome.color);
            match score {
                Score::Weight(weight) => expr::digest(&definitions[*weight].text, &mut self.0),
                Score::Climate(boxes) => {
                    for spans in boxes {
                        let mut spans: Vec<_> = spans
                            .iter()
                            .map(|(field, ends)| (&definitions[*field].name, ends))
                            .collect();
                        spans.sort_by_key(|span| span.0);
                        self.text("box", "");
                        for (field, ends) in spans {
                            self.text("axis", field);
                            self.numbers(ends.map(f64::from));
                        }
                    }
                }
            }
        }
    }

    fn text(&mut self, label: &str, text: &str) {
        self.0.update(format!("{label} {} {text}", text.len()));
    }

    fn numbers(&mut self, numbers: impl IntoIterator<Item = f64>) {
        let bytes: Vec<_> = numbers.into_iter().flat_map(f64::to_le_bytes).collect();
        self.0.update([bytes.len() as u8]);
        self.0.update(bytes);
    }
}

impl Fingerprint {
    fn of(hash: Sha256) -> Self {
        let bytes = hash.finalize();
        Self(u128::from_be_bytes(
            *bytes.first_chunk().expect("a digest has 32 bytes"),
        ))
    }

    /// That of a save of this world.
    pub(crate) fn of_save(self, identity: &[u8]) -> Self {
        Self::of(
            Sha256::new_with_prefix("save")
                .chain_update(self.0.to_le_bytes())
                .chain_update(identity),
        )
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}
