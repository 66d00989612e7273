//! Puts a tile together from its layers, making those that a cache lacks in one pass.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use super::layer::{Contents, Context, Recipe};
use super::{Heightmap, Layer, Object, TileError};
use crate::edit::Snapshot;
use crate::grid::{Grid, TileKey};
use crate::world::{Fingerprint, Output};

/// Some layers of one tile, encoded as the service sends them. A clone copies none of them.
///
/// ```
/// use terrain::grid::TileKey;
/// use terrain::tile::{Layer, Tile};
///
/// let world = terrain::world::World::builtin("volcanic")?;
/// let layers = [Layer::PackedHeights, Layer::Biomes, Layer::Objects];
/// let tile = Tile::generate(&world, TileKey { x: 0, y: 0, lod: 0 }, &layers)?;
/// assert_eq!(tile.bytes(&Layer::Biomes).map(|biomes| biomes.len()), Some(257 * 257));
/// assert!(!tile.objects().is_empty());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Tile {
    /// Which tile this is.
    pub key: TileKey,
    /// The world or the save that it belongs to.
    pub fingerprint: Fingerprint,
    /// As [`Snapshot::tile_revision`].
    pub revision: u64,
    /// Where its samples lie.
    pub grid: Grid,
    layers: Vec<(Layer, Contents)>,
}

/// Names a layer's contents for ever.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct LayerKey {
    pub world: Fingerprint,
    pub revision: u64,
    /// `None` for a layer that all of the world's tiles share.
    pub tile: Option<TileKey>,
    pub layer: Layer,
}

/// Looks a layer up in the caller's cache.
pub(crate) type Lookup<'a> = dyn Fn(&LayerKey) -> Option<Contents> + 'a;

/// What some layers of a tile will take, known before any work.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Estimate {
    /// The layers are no larger.
    pub bytes: usize,
    /// Roughly how long they take on one thread, when nothing is cached.
    pub time: Duration,
    /// How to ask for less of the largest part.
    pub advice: &'static str,
}

impl Tile {
    /// Makes the layers on the calling thread. Those that come from expressions share their common
    /// work. It does not check that fields are published.
    pub fn generate<'a>(
        ground: impl Into<Snapshot<'a>>,
        key: TileKey,
        layers: &[Layer],
    ) -> Result<Self, TileError> {
        Ok(Self::complete(ground.into(), key, layers, &|_| None, false)?.0)
    }

    /// The size and the cost of the layers.
    pub fn estimate<'a>(
        ground: impl Into<Snapshot<'a>>,
        key: TileKey,
        layers: &[Layer],
    ) -> Result<Estimate, TileError> {
        let tile = Context::new(ground.into(), key)?;
        let (mut outputs, mut objects) = (Vec::new(), 0);
        let mut parts: Vec<(usize, &str)> = Vec::new();
        for layer in layers {
            let row = layer.row();
            match row.recipe {
                Recipe::Evaluate(output, _) => outputs.push(output(layer)),
                Recipe::Derive(_) => outputs.push(Output::Height),
                Recipe::Scatter => objects = tile.most_objects(),
                Recipe::Shared(_) => {}
            }
            let bytes = (row.most_bytes)(&tile, layer);
            match parts.iter_mut().find(|part| part.1 == row.advice) {
                Some(part) => part.0 = part.0.saturating_add(bytes),
                None => parts.push((bytes, row.advice)),
            }
        }
        let bytes = parts
            .iter()
            .map(|part| part.0)
            .fold(0, usize::saturating_add);
        let each_sample = tile.ground.world().cost(&outputs, Some(tile.grid.step()));
        let nanos = tile.grid.samples() as f64 * each_sample
            + 2.0 * objects as f64 * tile.ground.world().height().cost()
            + tile.ground.edit_cost(key)
            + bytes as f64 / 8.0;
        Ok(Estimate {
            bytes,
            time: Duration::from_nanos(nanos as u64),
            advice: parts.into_iter().max().unwrap_or_default().1,
        })
    }

    /// A layer's little-endian bytes, if the tile has it. Objects are not bytes.
    pub fn bytes(&self, layer: &Layer) -> Option<Bytes> {
        let (_, contents) = self.layers.iter().find(|held| held.0 == *layer)?;
        match contents {
            Contents::Heightmap(map) => Some(Bytes::from_owner(SharedHeights(Arc::clone(map)))),
            Contents::Bytes { bytes, .. } => Some(bytes.clone()),
            Contents::Objects(_) => None,
        }
    }

    /// Its objects, if it has that layer.
    pub fn objects(&self) -> &[Object] {
        let objects = self.layers.iter().find_map(|held| match &held.1 {
            Contents::Objects(objects) => Some(&objects[..]),
            _ => None,
        });
        objects.unwrap_or_default()
    }

    /// The lowest and the highest sample, if any of its layers comes from the heights.
    pub fn extremes(&self) -> Option<[f32; 2]> {
        self.layers.iter().find_map(|held| match &held.1 {
            Contents::Heightmap(map) => Some([map.min(), map.max()]),
            Contents::Bytes { extremes, .. } => *extremes,
            Contents::Objects(_) => None,
        })
    }

    /// Its layers, in the order that they were asked for.
    pub fn layers(&self) -> impl Iterator<Item = &Layer> {
        self.layers.iter().map(|held| &held.0)
    }

    /// The most bytes that its layers take when they are sent.
    pub fn encoded_len(&self) -> usize {
        self.layers.iter().map(|held| held.1.len()).sum()
    }

    /// The tile, if the cache has every layer.
    #[cfg(feature = "server")]
    pub(crate) fn cached(
        ground: Snapshot,
        key: TileKey,
        layers: &[Layer],
        cache: &Lookup,
    ) -> Option<Self> {
        let tile = Context::new(ground, key).ok()?;
        let find = |layer: &Layer| Some((layer.clone(), cache(&tile.cache_key(layer))?));
        Some(tile.with(layers.iter().map(find).collect::<Option<_>>()?))
    }

    /// Makes the layers that the cache lacks, and gives them apart as well, for the cache to keep.
    /// With `parallel`, they are evaluated in bands on the current rayon pool.
    pub(crate) fn complete(
        ground: Snapshot,
        key: TileKey,
        layers: &[Layer],
        cache: &Lookup,
        parallel: bool,
    ) -> Result<(Self, Vec<(LayerKey, Contents)>), TileError> {
        let tile = Context::new(ground, key)?;
        let mut pass = Pass::default();
        for layer in layers {
            pass.need(&tile, layer, cache);
        }
        let cached = pass.ready.len();
        pass.evaluate(&tile, parallel)?;
        pass.finish(&tile)?;
        let find = |layer: &Layer| {
            pass.get(layer)
                .map(|contents| (layer.clone(), contents.clone()))
        };
        let whole = tile.with(layers.iter().filter_map(find).collect());
        let made = pass
            .ready
            .drain(cached..)
            .map(|(layer, contents)| (tile.cache_key(layer), contents));
        Ok((whole, made.collect()))
    }
}

/// The layers of one tile while they are being made.
#[derive(Default)]
struct Pass<'a> {
    /// First those from the cache, then those that have been made.
    ready: Vec<(&'a Layer, Contents)>,
    missing: Vec<&'a Layer>,
}

impl<'a> Pass<'a> {
    /// Looks a layer up. If it is missing, the heightmap that it comes from is needed too.
    fn need(&mut self, tile: &Context, layer: &'a Layer, cache: &Lookup) {
        if self.get(layer).is_some() || self.missing.contains(&layer) {
            return;
        }
        match cache(&tile.cache_key(layer)) {
            Some(contents) => self.ready.push((layer, contents)),
            None => {
                if let Recipe::Derive(_) = layer.row().recipe {
                    self.need(tile, &Layer::Heights, cache);
                }
                self.missing.push(layer);
            }
        }
    }

    /// Runs one program for all the missing layers that come from expressions.
    fn evaluate(&mut self, tile: &Context, parallel: bool) -> Result<(), TileError> {
        let evaluated = self
            .missing
            .iter()
            .filter_map(|&layer| match layer.row().recipe {
                Recipe::Evaluate(output, wrap) => Some((output(layer), (layer, wrap))),
                _ => None,
            });
        let (outputs, layers): (Vec<_>, Vec<_>) = evaluated.unzip();
        let values = super::fields::evaluate(tile.ground, &tile.grid, &outputs, parallel)?;
        for ((layer, wrap), values) in layers.into_iter().zip(values) {
            self.ready.push((layer, wrap(&tile.grid, values)));
        }
        Ok(())
    }

    /// Makes the other missing layers.
    fn finish(&mut self, tile: &Context) -> Result<(), TileError> {
        let heightmap = match self.get(&Layer::Heights) {
            Some(Contents::Heightmap(map)) => Some(Arc::clone(map)),
            _ => None,
        };
        let heightmap = heightmap.as_deref();
        for &layer in &self.missing {
            let contents = match layer.row().recipe {
                Recipe::Evaluate(..) => continue,
                Recipe::Derive(derive) => {
                    let map = heightmap.expect("a derived layer has asked for the heightmap");
                    Contents::Bytes {
                        bytes: derive(tile, layer, map)?,
                        extremes: Some([map.min(), map.max()]),
                    }
                }
                Recipe::Scatter => {
                    Contents::Objects(super::objects(tile.ground, tile.key, heightmap)?.into())
                }
                Recipe::Shared(make) => Contents::plain(make(tile, layer)),
            };
            self.ready.push((layer, contents));
        }
        Ok(())
    }

    fn get(&self, layer: &Layer) -> Option<&Contents> {
        Some(&self.ready.iter().find(|ready| ready.0 == layer)?.1)
    }
}

impl Context<'_> {
    fn cache_key(&self, layer: &Layer) -> LayerKey {
        let is_shared = matches!(layer.row().recipe, Recipe::Shared(_));
        let revision = if is_shared {
            0
        } else {
            self.ground.tile_revision(self.key)
        };
        // A save's untouched tiles are its world's, but 16-bit heights span the save's own range.
        let is_the_worlds = revision == 0 && *layer != Layer::U16Heights;
        LayerKey {
            world: if is_the_worlds {
                self.ground.world().fingerprint()
            } else {
                self.ground.fingerprint()
            },
            revision,
            tile: (!is_shared).then_some(self.key),
            layer: layer.clone(),
        }
    }

    fn with(&self, layers: Vec<(Layer, Contents)>) -> Tile {
        Tile {
            key: self.key,
            fingerprint: self.ground.fingerprint(),
            revision: self.ground.tile_revision(self.key),
            grid: self.grid,
            layers,
        }
    }
}

/// Lends a shared heightmap's memory to a reply.
struct SharedHeights(Arc<Heightmap>);

impl AsRef<[u8]> for SharedHeights {
    fn as_ref(&self) -> &[u8] {
        self.0.bytes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::edit::{Edit, Operation, Shape};
    use crate::save::{Save, Settings};
    use crate::world::World;

    #[test]
    fn a_saves_untouched_layers_have_its_worlds_keys() {
        let world = World::builtin("hills").unwrap();
        let mut save = Save::new(world.clone(), Settings::default()).unwrap();
        let shape = Some(Shape::Circle {
            x: 50.0,
            y: 50.0,
            radius: 1.0,
        });
        let edit = Edit {
            operation: Operation::Add { height: 1.0 },
            shape,
            falloff: 0.0,
        };
        let key = |ground, x, layer| {
            Context::new(ground, TileKey { x, y: 0, lod: 0 })
                .unwrap()
                .cache_key(&layer)
        };
        save.apply(vec![edit.clone()]).unwrap();
        let earlier = save.clone();
        save.apply(vec![edit]).unwrap();
        let [own, earlier, later] = [(&world).into(), earlier.snapshot(), save.snapshot()];
        assert_eq!(key(later, 1, Layer::Heights), key(own, 1, Layer::Heights));
        assert_ne!(
            key(later, 1, Layer::U16Heights),
            key(own, 1, Layer::U16Heights)
        );
        assert_ne!(key(later, 0, Layer::Heights), key(own, 0, Layer::Heights));
        assert_ne!(
            key(later, 0, Layer::Heights),
            key(earlier, 0, Layer::Heights)
        );
    }
}
