//! A world file to an immutable, fingerprinted [`World`].

mod blueprint;
pub mod builtin;
mod bundle;
mod definitions;
mod error;
mod fingerprint;
mod load;
mod loader;
mod overrides;
mod rasters;
mod reader;
mod report;
mod sampler;
mod schema;
mod source;

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use self::blueprint::Blueprint;
pub use self::blueprint::{Biome, ObjectKind, Param};
pub use self::bundle::Bundle;
pub use self::error::{Problem, WorldError};
pub use self::fingerprint::Fingerprint;
use self::loader::Loader;
pub use self::overrides::{OverrideError, Overrides};
use self::rasters::{Images, Rasters, TemplateLayers, Templates};
pub use self::report::{FieldCost, Report};
pub use self::sampler::{NotFinite, Sampler};
use self::source::Source;
#[doc(hidden)]
pub use crate::expr::builtins::reference as function_reference;
use crate::expr::{Diagnostic, Id, Inputs, Kind, Lowered, Module, Work, lower, suggest};
use crate::grid::Layout;
pub use crate::kernel::hash::Seed;
use crate::sync::lock;

/// A world forgets its samplers when they take more bytes than this.
const SAMPLER_BYTES: usize = 4 << 20;

/// A compiled world: a pure function from position to terrain. Clones share it.
///
/// ```
/// use terrain::world::World;
///
/// let world = World::parse("ramp", "fields.height = 'x / 4 + 1'")?;
/// let mut heights = [0.0; 2];
/// world.height().points(&[0.0, 10.0], &[0.0, 0.0], &mut [&mut heights])?;
/// assert_eq!(heights, [1.0, 3.5]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct World(Arc<Compiled>);

struct Compiled {
    shared: Arc<Shared>,
    seed: Seed,
    params: Vec<Param>,
    fingerprint: Fingerprint,
    template: Arc<TemplateLayers>,
    lowered: Lowered,
    /// Of images that it reads in another way than its file's defaults do.
    own_image_bytes: usize,
    height: Arc<Sampler>,
    height_range: Option<[f32; 2]>,
    /// What the published fields and the biomes take together.
    published_work: Work,
    /// By the definitions that they evaluate, with `None` for the biome.
    samplers: Mutex<HashMap<Vec<Option<usize>>, Arc<Sampler>>>,
}

/// What all the seeds and params of one world file have in common.
struct Shared {
    blueprint: Blueprint,
    images: Images,
    templates: Templates,
    loader: Arc<Loader>,
    files: Vec<PathBuf>,
    base: fingerprint::Base,
}

/// Something that a world can evaluate.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Output<'a> {
    /// The field `height`.
    Height,
    /// Any field, by name.
    Field(&'a str),
    /// The index into [`World::biomes`], as a whole number.
    Biome,
    /// An object's probability, by index into [`World::objects`].
    Probability(usize),
    /// An object's amount, by index into [`World::objects`].
    Amount(usize),
}

/// The world lacks an output that was asked for.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the world has no {0}")]
pub struct UnknownOutput(String);

impl World {
    /// The same file under another seed or params. This compiles it again. Worlds of one seed share
    /// its template while any of them lives, and a new seed builds a new one.
    pub fn with(&self, overrides: &Overrides) -> Result<Self, OverrideError> {
        let (seed, params) = self.overridden(overrides)?;
        if (seed, &params) == (self.0.seed, &self.0.params) {
            return Ok(self.clone());
        }
        let template = self.0.shared.templates.of(seed);
        let (blueprint, mut errors) = (self.blueprint(), Vec::new());
        let lowered = self.lower(
            &blueprint.module,
            0..blueprint.literals.len(),
            (seed, &params, &template),
            &mut errors,
        );
        let lowered = lowered.ok_or_else(|| {
            OverrideError::Invalid(blueprint.error(Vec::new(), errors, None, Vec::new()))
        })?;
        Ok(Self::assemble(
            self.0.shared.clone(),
            seed,
            params,
            template,
            lowered,
        ))
    }

    /// The fingerprint that [`Self::with`] would give. It checks the params, but compiles nothing.
    pub fn fingerprint_with(&self, overrides: &Overrides) -> Result<Fingerprint, OverrideError> {
        if *overrides == Overrides::default() {
            return Ok(self.fingerprint());
        }
        let (seed, params) = self.overridden(overrides)?;
        Ok(self.0.shared.base.with(seed, &params))
    }

    /// The stem of its file's name.
    pub fn name(&self) -> &str {
        &self.blueprint().name
    }

    /// Equal fingerprints mean equal terrain.
    pub fn fingerprint(&self) -> Fingerprint {
        self.0.fingerprint
    }

    /// Keep it from players, who could find the ore with it.
    pub fn seed(&self) -> Seed {
        self.0.seed
    }

    /// How it is cut into tiles.
    pub fn layout(&self) -> Layout {
        self.blueprint().layout
    }

    /// `height_range`, or else the height's proven bounds, if those are finite.
    pub fn height_range(&self) -> Option<[f32; 2]> {
        self.0.height_range
    }

    /// The least and greatest value that an output can have, if both are known to be finite.
    pub fn bounds(&self, output: Output) -> Result<Option<[f32; 2]>, UnknownOutput> {
        let node = node_of(&self.0.lowered, self.definition_of(output)?);
        Ok(match output {
            Output::Height | Output::Field("height") => self.height_range(),
            _ => self.0.lowered.graph.bounds(node),
        })
    }

    /// The precision of packed heights, in metres.
    pub fn height_step(&self) -> f64 {
        self.blueprint().height_step
    }

    /// The side in metres of its template, which is centred on the origin.
    pub fn extent(&self) -> Option<f64> {
        self.blueprint()
            .template
            .as_ref()
            .map(|settings| settings.size)
    }

    /// Its params, in the file's order.
    pub fn params(&self) -> &[Param] {
        &self.0.params
    }

    /// The fields, besides height, that clients may read.
    pub fn published(&self) -> &[String] {
        &self.blueprint().published
    }

    /// Every field, in the file's order. For the designer's tools, not for clients.
    pub fn fields(&self) -> Vec<&str> {
        let definitions = self.blueprint().module.definitions.iter();
        definitions
            .filter(|it| matches!(it.kind, Kind::Field(_)))
            .map(|it| it.name.as_str())
            .collect()
    }

    /// Its biomes, in the order of their indices.
    pub fn biomes(&self) -> &[Biome] {
        &self.blueprint().biomes
    }

    /// Its kinds of object, in the order of their indices.
    pub fn objects(&self) -> &[ObjectKind] {
        &self.blueprint().objects
    }

    /// The contents of its files, from which [`Self::from_bundle`] loads it again. They do not hold
    /// the seed and params that [`Self::with`] has set.
    pub fn bundle(&self) -> Bundle {
        self.0.shared.loader.bundle()
    }

    /// The files on disk that it was read from: the world file, includes and images.
    pub fn files(&self) -> &[PathBuf] {
        &self.0.shared.files
    }

    /// Roughly the bytes that it holds, beyond those that it shares with its other seeds.
    pub fn memory(&self) -> usize {
        // Its other samplers are taken to be a few times the height's.
        let rasters = self.0.template.bytes() + self.0.own_image_bytes;
        self.0.lowered.graph.memory() + 4 * self.0.height.memory() + rasters
    }

    /// The part of [`Self::memory`] that it shares with the worlds of its file and seed: a number
    /// that those worlds have in common, and the bytes.
    #[doc(hidden)]
    pub fn template_memory(&self) -> (usize, usize) {
        (
            Arc::as_ptr(&self.0.template).addr(),
            self.0.template.bytes(),
        )
    }

    /// Roughly the most bytes that [`Self::with`] takes at once, the new world included.
    #[doc(hidden)]
    pub fn memory_to_compile(&self, overrides: &Overrides) -> usize {
        let seed = overrides.seed.map_or(self.0.seed, |seed| Seed(seed as u64));
        let is_built = self.0.shared.templates.of(seed).bytes() > 0;
        match &self.blueprint().template {
            Some(settings) if !is_built => self.memory() + self.0.template.scratch_bytes(settings),
            _ => self.memory() - self.0.template.bytes(),
        }
    }

    /// The sampler of its height.
    pub fn height(&self) -> &Sampler {
        &self.0.height
    }

    /// At most [`Sampler::grid_cost`], or with no step [`Sampler::cost`], for some of the height,
    /// the published fields and the biomes. It compiles no sampler.
    pub(crate) fn cost(&self, outputs: &[Output], step: Option<f64>) -> f64 {
        let is_height =
            |output: &Output| matches!(output, Output::Height | Output::Field("height"));
        let (sampler, work) = (self.height(), &self.0.published_work);
        let height = || step.map_or(sampler.cost(), |step| sampler.grid_cost(step));
        let others = || step.map_or(work.dense.point, |step| work.grid(step));
        let height = outputs.iter().any(is_height).then(height);
        let others = (!outputs.iter().all(is_height)).then(others);
        height.into_iter().chain(others).sum()
    }

    /// One sampler for several outputs, which need not be published. The world remembers it.
    pub fn sampler(&self, outputs: &[Output]) -> Result<Arc<Sampler>, UnknownOutput> {
        if outputs == [Output::Height] {
            return Ok(self.0.height.clone());
        }
        let key = outputs
            .iter()
            .map(|&output| self.definition_of(output))
            .collect::<Result<Vec<_>, _>>()?;
        if let Some(known) = lock(&self.0.samplers).get(&key) {
            return Ok(known.clone());
        }
        let sampler = Arc::new(sampler_of(&self.blueprint().module, &self.0.lowered, &key));
        let mut samplers = lock(&self.0.samplers);
        if samplers.len() >= 1024
            || samplers.values().map(|known| known.memory()).sum::<usize>() > SAMPLER_BYTES
        {
            samplers.clear();
        }
        samplers.insert(key, sampler.clone());
        Ok(sampler)
    }

    /// A sampler for one expression, which can use the world's fields, params and functions.
    pub fn expression(&self, text: &str) -> Result<Sampler, WorldError> {
        const NAME: &str = "expression";
        let (typed, blueprint, mut errors) =
            (Source::new(NAME, text), self.blueprint(), Vec::new());
        if text.len() as u64 > Source::MAX_BYTES {
            return Err(WorldError::unreadable(
                NAME.into(),
                "the expression is longer than a world file can be".into(),
            ));
        }
        let mut module = blueprint.module.clone();
        let index = module.add(NAME, &typed.text, &mut errors);
        let lowered = self.lower(
            &module,
            index..index + 1,
            (self.0.seed, &self.0.params, &self.0.template),
            &mut errors,
        );
        match lowered.filter(|_| errors.is_empty()) {
            Some((Lowered { graph, nodes, .. }, _)) => {
                Ok(Sampler::new(&graph, nodes[0].as_slice(), vec![NAME.into()]))
            }
            None => Err(blueprint.error(Vec::new(), errors, Some(&typed), Vec::new())),
        }
    }

    fn assemble(
        shared: Arc<Shared>,
        seed: Seed,
        params: Vec<Param>,
        template: Arc<TemplateLayers>,
        (lowered, own_image_bytes): (Lowered, usize),
    ) -> Self {
        let blueprint = &shared.blueprint;
        let height = blueprint.module.field("height");
        let proven = || lowered.graph.bounds(node_of(&lowered, height));
        let published = blueprint.published.iter();
        let published = published.map(|name| node_of(&lowered, blueprint.module.field(name)));
        let published: Vec<_> = published.chain(lowered.biome).collect();
        Self(Arc::new(Compiled {
            published_work: Work::of(&lowered.graph, &lowered.graph.needed(&published)),
            fingerprint: shared.base.with(seed, &params),
            height: Arc::new(sampler_of(&blueprint.module, &lowered, &[height])),
            height_range: blueprint.height_range.or_else(proven),
            samplers: Mutex::default(),
            shared,
            seed,
            params,
            template,
            lowered,
            own_image_bytes,
        }))
    }

    fn blueprint(&self) -> &Blueprint {
        &self.0.shared.blueprint
    }

    fn overridden(&self, overrides: &Overrides) -> Result<(Seed, Vec<Param>), OverrideError> {
        let seed = overrides.seed.map_or(self.0.seed, |seed| Seed(seed as u64));
        Ok((seed, overrides.apply(&self.0.params)?))
    }

    /// Also gives the bytes of the copies of images that this made.
    fn lower(
        &self,
        module: &Module,
        wanted: Range<usize>,
        (seed, params, template): (Seed, &[Param], &TemplateLayers),
        errors: &mut Vec<Diagnostic>,
    ) -> Option<(Lowered, usize)> {
        let params: Vec<_> = params.iter().map(|param| param.value).collect();
        let data = Rasters::new(
            self.blueprint(),
            seed,
            &self.0.shared.images,
            template,
            false,
        );
        let inputs = Inputs {
            seed,
            params: &params,
            data: &data,
        };
        let lowered = lower(module, wanted, &inputs, errors)?;
        Some((lowered, data.own_bytes.get()))
    }

    /// `None` stands for the biome.
    fn definition_of(&self, output: Output) -> Result<Option<usize>, UnknownOutput> {
        let blueprint = self.blueprint();
        let rule = |object: usize, rule: usize| {
            let rules = blueprint.object_rules.get(object);
            rules
                .map(|rules| Some(rules[rule]))
                .ok_or_else(|| format!("kind of object numbered {object}"))
        };
        let found = match output {
            Output::Height => Ok(blueprint.module.field("height")),
            Output::Field(name) => blueprint.module.field(name).map(Some).ok_or_else(|| {
                let help =
                    suggest(name, self.fields()).map_or(String::new(), |help| format!("; {help}"));
                format!("field `{}`{help}", name.escape_debug())
            }),
            Output::Biome if blueprint.biomes.is_empty() => Err("biomes".into()),
            Output::Biome => Ok(None),
            Output::Probability(object) => rule(object, 0),
            Output::Amount(object) => rule(object, 1),
        };
        found.map_err(UnknownOutput)
    }
}

fn node_of(lowered: &Lowered, definition: Option<usize>) -> Id {
    let node = definition.map_or(lowered.biome, |index| lowered.nodes[index]);
    node.expect("every output of a compiled world has a node")
}

fn sampler_of(module: &Module, lowered: &Lowered, definitions: &[Option<usize>]) -> Sampler {
    let nodes: Vec<_> = definitions
        .iter()
        .map(|&definition| node_of(lowered, definition))
        .collect();
    let name = |definition: &Option<usize>| {
        definition.map_or("biome".into(), |index| {
            module.definitions[index].name.clone()
        })
    };
    Sampler::new(
        &lowered.graph,
        &nodes,
        definitions.iter().map(name).collect(),
    )
}

/// Leaves out the seed and the source, which are secrets.
impl fmt::Debug for World {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "World({:?}, {})", self.name(), self.fingerprint())
    }
}
