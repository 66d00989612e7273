//! Puts a tile together from cached layers, making those that are missing.

use std::sync::Arc;

use bytes::Bytes;

use super::cache::{Cache, Entry, Key, Layer};
use super::{Error, ErrorKind, HeightEncoding, Job, Layers};
use crate::grid::{Grid, TileKey};
use crate::tile::{self, Fields, Heightmap, Mesh, MeshOptions, Object};
use crate::world::{Fingerprint, Sampler, World};

/// Nanoseconds of evaluation between two checks for cancellation.
const BAND_NS: f64 = 10e6;

/// A tile's encoded layers. Those that were not asked for are empty. A clone copies none of them.
#[derive(Clone, Debug)]
pub struct Tile {
    /// Which tile this is.
    pub key: TileKey,
    /// The world that it belongs to.
    pub fingerprint: Fingerprint,
    /// Where its samples lie.
    pub grid: Grid,
    /// The lowest and the highest sample; infinities if it holds only biomes, objects or fields.
    pub extremes: [f32; 2],
    /// The form of `heights`.
    pub height_encoding: HeightEncoding,
    /// The heights.
    pub heights: Bytes,
    /// As [`tile::normals`] gives them.
    pub normals: Bytes,
    /// An index into [`World::biomes`] for each sample.
    pub biomes: Bytes,
    /// What stands on it.
    pub objects: Arc<[Object]>,
    /// Its triangles.
    pub mesh: Option<MeshBytes>,
    /// Little-endian f32 samples, by name.
    pub fields: Vec<(String, Bytes)>,
}

/// The buffers of a [`Mesh`].
#[derive(Clone, Debug, Default)]
pub struct MeshBytes {
    /// Three f32 a vertex.
    pub positions: Bytes,
    /// Three f32 a vertex.
    pub normals: Bytes,
    /// Two u16 a vertex.
    pub uvs: Bytes,
    /// Three u32 a triangle.
    pub indices: Bytes,
}

impl Tile {
    /// Makes what the service would send, on the calling thread and with no cache or limit on its size.
    pub fn generate(world: &World, key: TileKey, layers: &Layers) -> Result<Self, Error> {
        layers.check(world)?;
        Assembly::new(world, key, Source::Fresh(&Job::default()))?.tile(layers)
    }

    /// The tile, if every layer is cached.
    pub(super) fn cached(
        cache: &Cache,
        world: &World,
        key: TileKey,
        layers: &Layers,
    ) -> Option<Self> {
        let assembly = Assembly::new(world, key, Source::Cached(cache));
        assembly.and_then(|assembly| assembly.tile(layers)).ok()
    }

    /// The tile, and whether any layer of it had to be made.
    pub(super) fn fill(
        cache: &Cache,
        job: &Job,
        world: &World,
        key: TileKey,
        layers: &Layers,
    ) -> Result<(Self, bool), Error> {
        let mut assembly = Assembly::new(world, key, Source::Fill(cache, job))?;
        Ok((assembly.layers(layers)?, assembly.made))
    }
}

#[derive(Clone, Copy)]
enum Source<'a> {
    /// Fails at the first missing layer.
    Cached(&'a Cache),
    /// Makes and caches what is missing.
    Fill(&'a Cache, &'a Job),
    /// Makes everything.
    Fresh(&'a Job),
}

struct Assembly<'a> {
    world: &'a World,
    key: TileKey,
    grid: Grid,
    source: Source<'a>,
    heightmap: Option<Arc<Heightmap>>,
    /// Fields and biomes that were evaluated along with an earlier one.
    spare: Vec<(Layer, Bytes)>,
    made: bool,
}

/// Takes an entry apart. Each layer is always cached as the same kind of entry.
macro_rules! unpack {
    ($entry:expr, $pattern:pat => $parts:expr) => {
        match $entry {
            $pattern => $parts,
            _ => unreachable!("a layer was cached as another kind of entry"),
        }
    };
}

impl<'a> Assembly<'a> {
    fn new(world: &'a World, key: TileKey, source: Source<'a>) -> Result<Self, Error> {
        Ok(Self {
            world,
            key,
            grid: world.layout().tile(key).map_err(tile::TileError::from)?,
            source,
            heightmap: None,
            spare: Vec::new(),
            made: false,
        })
    }

    fn tile(mut self, layers: &Layers) -> Result<Tile, Error> {
        self.layers(layers)
    }

    fn layers(&mut self, layers: &Layers) -> Result<Tile, Error> {
        let (heights, extremes) = match layers.needs_heights() {
            true => self.heights(layers.heights)?,
            false => (Bytes::new(), [f32::NEG_INFINITY, f32::INFINITY]),
        };
        let mut evaluated = self.expressions(layers)?;
        let biomes = evaluated.pop_if(|_| layers.biomes).unwrap_or_default();
        let normals = layers.normals.then(|| self.normals()).transpose()?;
        let objects = layers.objects.then(|| self.objects()).transpose()?;
        Ok(Tile {
            key: self.key,
            fingerprint: self.world.fingerprint(),
            grid: self.grid,
            extremes,
            height_encoding: layers.heights,
            heights,
            normals: normals.unwrap_or_default(),
            biomes,
            objects: objects.unwrap_or_default(),
            mesh: layers.mesh.map(|options| self.mesh(options)).transpose()?,
            fields: layers.fields.iter().cloned().zip(evaluated).collect(),
        })
    }

    fn cache_key(&self, layer: Layer) -> Key {
        let shared = matches!(layer, Layer::Topology { .. });
        Key {
            world: self.world.fingerprint(),
            tile: match shared {
                true => TileKey { x: 0, y: 0, lod: 0 },
                false => self.key,
            },
            layer,
        }
    }

    fn entry(
        &mut self,
        layer: Layer,
        make: impl FnOnce(&mut Self, &Job) -> Result<Entry, Error>,
    ) -> Result<Entry, Error> {
        let key = self.cache_key(layer);
        match self.source {
            Source::Cached(cache) => {
                (cache.get(&key)).ok_or_else(|| Error::new(ErrorKind::NotFound, ""))
            }
            Source::Fresh(job) => make(self, job),
            Source::Fill(cache, job) => cache.get_or_make(&key, job, || {
                self.made = true;
                make(self, job)
            }),
        }
    }

    fn heightmap(&mut self) -> Result<Arc<Heightmap>, Error> {
        if let Some(map) = &self.heightmap {
            return Ok(Arc::clone(map));
        }
        let entry = self.entry(Layer::Heights, |this, job| {
            let mut heights = vec![0.0; this.grid.samples()];
            sample(this.world.height(), &this.grid, &mut [&mut heights], job)?;
            Ok(Entry::Heightmap(Arc::new(Heightmap::new(
                this.grid, heights,
            ))))
        })?;
        let map = unpack!(entry, Entry::Heightmap(map) => map);
        Ok(Arc::clone(self.heightmap.insert(map)))
    }

    fn heights(&mut self, encoding: HeightEncoding) -> Result<(Bytes, [f32; 2]), Error> {
        let layer = match encoding {
            HeightEncoding::U16 => Layer::U16,
            HeightEncoding::Packed => Layer::Packed,
            HeightEncoding::F32 | HeightEncoding::None => {
                let map = self.heightmap()?;
                let extremes = [map.min(), map.max()];
                let bytes = (encoding == HeightEncoding::F32).then(|| Bytes::from_owner(F32(map)));
                return Ok((bytes.unwrap_or_default(), extremes));
            }
        };
        let entry = self.entry(layer, |this, _| {
            let map = this.heightmap()?;
            let bytes = match encoding {
                HeightEncoding::U16 => Bytes::from_owner(map.to_u16(this.world)?),
                _ => pack(this.world, &map)?,
            };
            Ok(Entry::Heights(bytes, [map.min(), map.max()]))
        })?;
        Ok(unpack!(entry, Entry::Heights(bytes, extremes) => (bytes, extremes)))
    }

    fn normals(&mut self) -> Result<Bytes, Error> {
        let entry = self.entry(Layer::Normals, |this, _| {
            let normals = tile::normals(this.world, &*this.heightmap()?)?;
            Ok(Entry::Bytes(Bytes::from_owner(normals)))
        })?;
        Ok(unpack!(entry, Entry::Bytes(bytes) => bytes))
    }

    fn objects(&mut self) -> Result<Arc<[Object]>, Error> {
        let entry = self.entry(Layer::Objects, |this, _| {
            let objects = tile::objects(this.world, this.key, this.heightmap.as_deref())?;
            Ok(Entry::Objects(objects.into()))
        })?;
        Ok(unpack!(entry, Entry::Objects(objects) => objects))
    }

    fn mesh(&mut self, options: MeshOptions) -> Result<MeshBytes, Error> {
        let stride = options.stride.clamp(1, self.world.layout().tile_cells);
        let skirts = options.skirts;
        let generate = |this: &mut Self, topology| {
            let options = MeshOptions {
                indices: topology,
                uvs: topology,
                ..options
            };
            Ok::<_, Error>(Mesh::generate(this.world, &*this.heightmap()?, options)?)
        };
        let vertices = self.entry(Layer::Vertices { stride, skirts }, |this, _| {
            let mesh = generate(this, false)?;
            Ok(pair(mesh.positions, mesh.normals))
        })?;
        let mut mesh = MeshBytes::default();
        (mesh.positions, mesh.normals) = unpack!(vertices, Entry::Pair(a, b) => (a, b));
        if options.uvs || options.indices {
            let topology = self.entry(Layer::Topology { stride, skirts }, |this, _| {
                let mesh = generate(this, true)?;
                Ok(pair(mesh.uvs, mesh.indices))
            })?;
            let (uvs, indices) = unpack!(topology, Entry::Pair(a, b) => (a, b));
            let keep = |wanted, bytes| if wanted { bytes } else { Bytes::new() };
            (mesh.uvs, mesh.indices) = (keep(options.uvs, uvs), keep(options.indices, indices));
        }
        Ok(mesh)
    }

    /// The fields, then the biomes. Each is cached by itself, but the missing ones are evaluated
    /// together, so that they share their common work.
    fn expressions(&mut self, layers: &Layers) -> Result<Vec<Bytes>, Error> {
        let fields = layers.fields.iter().cloned().map(Layer::Field);
        let wanted: Vec<_> = fields
            .chain(layers.biomes.then_some(Layer::Biomes))
            .collect();
        let one = |n: usize| {
            let entry = self.entry(wanted[n].clone(), |this, job| {
                let find = |this: &Self| this.spare.iter().position(|s| s.0 == wanted[n]);
                if find(this).is_none() {
                    this.spare = this.evaluate(&wanted[n..], job)?;
                }
                Ok(Entry::Bytes(this.spare[find(this).unwrap_or(0)].1.clone()))
            })?;
            Ok(unpack!(entry, Entry::Bytes(bytes) => bytes))
        };
        (0..wanted.len()).map(one).collect()
    }

    /// Evaluates the first layer, and those of the rest that are not cached.
    fn evaluate(&self, wanted: &[Layer], job: &Job) -> Result<Vec<(Layer, Bytes)>, Error> {
        let is_missing = |layer: &&Layer| match self.source {
            Source::Fill(cache, _) => cache.get(&self.cache_key((*layer).clone())).is_none(),
            _ => true,
        };
        let rest = wanted[1..].iter().filter(is_missing);
        let missing: Vec<_> = wanted[..1].iter().chain(rest).cloned().collect();
        let names = missing.iter().filter_map(|layer| match layer {
            Layer::Field(name) => Some(name.as_str()),
            _ => None,
        });
        let biomes = missing.contains(&Layer::Biomes);
        let names: Vec<_> = names.collect();
        let fields = Fields::generate_by(
            self.world,
            &self.grid,
            &names,
            biomes,
            |sampler, outputs| sample(sampler, &self.grid, outputs, job),
        )?;
        let values = fields.values.into_iter().map(Bytes::from_owner);
        // Collecting bytes from floats may have reused the floats' larger buffer.
        let biomes = fields.biomes.map(|ids| ids.into_boxed_slice().into());
        Ok(missing.into_iter().zip(values.chain(biomes)).collect())
    }
}

/// Runs a sampler on a grid, in bands if it is slow enough to be worth cancelling.
fn sample(
    sampler: &Sampler,
    grid: &Grid,
    outputs: &mut [&mut [f32]],
    job: &Job,
) -> Result<(), Error> {
    let nanos = sampler.grid_cost(grid.step()) * grid.samples() as f64;
    let rows = grid.height.div_ceil(((nanos / BAND_NS) as usize).max(1));
    for first in (0..grid.height).step_by(rows) {
        job.check()?;
        let band = grid.rows(first..grid.height.min(first + rows));
        let parts = outputs.iter_mut();
        let parts = parts.map(|all| &mut all[first * grid.width..][..band.samples()]);
        let parts = &mut parts.collect::<Vec<_>>();
        match job.parallel() {
            true => sampler.par_grid(&band, parts)?,
            false => sampler.grid(&band, parts)?,
        }
    }
    Ok(())
}

fn pack(world: &World, map: &Heightmap) -> Result<Bytes, Error> {
    let packed = tile::packed::encode(map.heights(), map.grid().width, world.height_step())
        .map_err(|error| Error::at(ErrorKind::Unanswerable, "layers.height_encoding", error))?;
    // The cache weighs a buffer by its length, so it must hold no spare capacity.
    Ok(Bytes::copy_from_slice(&packed))
}

fn pair(a: impl AsRef<[u8]> + Send + 'static, b: impl AsRef<[u8]> + Send + 'static) -> Entry {
    Entry::Pair(Bytes::from_owner(a), Bytes::from_owner(b))
}

/// Lends a shared heightmap's memory to a reply.
struct F32(Arc<Heightmap>);

impl AsRef<[u8]> for F32 {
    fn as_ref(&self) -> &[u8] {
        self.0.bytes()
    }
}
