//! The images and template layers that a world's expressions read, each made when first named.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};

use super::blueprint::Blueprint;
use super::loader::Loader;
use crate::expr::{Data, ImageRequest, Kind, suggest};
use crate::kernel::hash::Seed;
use crate::kernel::raster::{Edge, Raster};
use crate::sync::lock;
use crate::template::image::{Channel, Image, MAX_FILE_BYTES, MAX_PIXELS};
use crate::template::{LAYERS, Settings, Template};

/// In the order of [`ImageRequest::CHANNELS`].
const CHANNELS: [Channel; 6] = [
    Channel::Grey,
    Channel::Red,
    Channel::Green,
    Channel::Blue,
    Channel::Alpha,
    Channel::Terrarium,
];
/// The most pixels in all of a world's images.
const MAX_TOTAL_PIXELS: u64 = 4 * MAX_PIXELS;
/// A smaller image counts as this many, which bounds how many there can be.
const LEAST_PIXELS: usize = 256 * 256;

/// A world file's images, which all its seeds share.
#[derive(Debug)]
pub struct Images {
    loader: Arc<Loader>,
    /// `None` for one that could not be read.
    by_path: Mutex<BTreeMap<PathBuf, Option<Arc<Image>>>>,
    /// Each one's digest, by the definition that names it and the path as written there.
    digests: Mutex<BTreeMap<(String, String), [u8; 32]>>,
}

/// The layers of one seed's template that have been read. The others are not kept.
#[derive(Debug, Default)]
pub struct TemplateLayers(Mutex<BTreeMap<String, Arc<Raster>>>);

/// The templates of a world file's live seeds, so that worlds that differ only in params share one.
#[derive(Debug, Default)]
pub struct Templates(Mutex<HashMap<u64, Weak<TemplateLayers>>>);

/// An image, a channel and an edge.
type Way = (*const Image, usize, Edge);

/// Supplies one compilation.
pub struct Rasters<'a> {
    blueprint: &'a Blueprint,
    seed: Seed,
    images: &'a Images,
    layers: &'a TemplateLayers,
    /// Only a world's first compilation reads files, so that its fingerprint covers them all.
    read_files: bool,
    template: OnceCell<Template>,
    /// Each way of reading an image takes a copy of it, of so many pixels.
    ways: RefCell<Vec<(Way, usize)>>,
    /// The bytes of the copies that no earlier compilation holds.
    pub own_bytes: Cell<usize>,
}

impl<'a> Rasters<'a> {
    pub fn new(
        blueprint: &'a Blueprint,
        seed: Seed,
        images: &'a Images,
        layers: &'a TemplateLayers,
        read_files: bool,
    ) -> Self {
        Self {
            blueprint,
            seed,
            images,
            layers,
            read_files,
            template: OnceCell::new(),
            ways: RefCell::default(),
            own_bytes: Cell::new(0),
        }
    }
}

impl Images {
    pub fn new(loader: Arc<Loader>) -> Self {
        Self {
            loader,
            by_path: Mutex::default(),
            digests: Mutex::default(),
        }
    }

    /// Those on disk.
    pub fn paths(&self) -> Vec<PathBuf> {
        let images = lock(&self.by_path);
        images
            .keys()
            .filter(|_| self.loader.is_on_disk())
            .cloned()
            .collect()
    }

    pub fn digests(&self) -> BTreeMap<(String, String), [u8; 32]> {
        lock(&self.digests).clone()
    }

    fn get(&self, path: PathBuf, read: bool) -> Result<Arc<Image>, String> {
        let mut images = lock(&self.by_path);
        match images.get(&path) {
            Some(Some(image)) => return Ok(image.clone()),
            _ if !read => {
                return Err("this is not one of the images that the world file uses".into());
            }
            _ => images.insert(path.clone(), None),
        };
        let image = Image::decode(&self.loader.read(&path, MAX_FILE_BYTES)?);
        let image =
            Arc::new(image.map_err(|error| format!("cannot use {}: {error}", path.display()))?);
        let pixels = images
            .values()
            .flatten()
            .chain([&image])
            .map(|image| image.size().iter().product::<usize>());
        if pixels.sum::<usize>() as u64 > MAX_TOTAL_PIXELS {
            return Err(format!(
                "a world's images are limited to {MAX_TOTAL_PIXELS} pixels in all"
            ));
        }
        images.insert(path, Some(image.clone()));
        Ok(image)
    }
}

impl Templates {
    pub fn of(&self, seed: Seed) -> Arc<TemplateLayers> {
        let mut live = lock(&self.0);
        live.get(&seed.0)
            .and_then(Weak::upgrade)
            .unwrap_or_else(|| {
                let layers = Arc::default();
                live.retain(|_, layers| layers.strong_count() > 0);
                live.insert(seed.0, Arc::downgrade(&layers));
                layers
            })
    }
}

impl TemplateLayers {
    /// Roughly the most memory that building these layers takes, besides the layers.
    pub fn scratch_bytes(&self, settings: &Settings) -> usize {
        let layers = lock(&self.0);
        let each = layers
            .keys()
            .map(|layer| Template::scratch_bytes(settings, layer));
        each.max().unwrap_or(0)
    }

    pub fn bytes(&self) -> usize {
        lock(&self.0).values().map(|layer| layer.bytes()).sum()
    }
}

impl Data for Rasters<'_> {
    fn template(&self, layer: &str) -> Result<Arc<Raster>, (String, Option<String>)> {
        let Some(settings) = &self.blueprint.template else {
            return Err((
                "this world has no template".into(),
                Some("add a `[template]` table".into()),
            ));
        };
        if let Some(known) = lock(&self.layers.0).get(layer) {
            return Ok(known.clone());
        }
        if !LAYERS.contains(&layer) {
            let help = suggest(layer, LAYERS)
                .unwrap_or_else(|| format!("it can be '{}'", LAYERS.join("', '")));
            return Err((
                format!("unknown template layer '{}'", layer.escape_debug()),
                Some(help),
            ));
        }
        // No lock is held here: building waits on the thread pool, whose jobs may take it.
        let template = self
            .template
            .get_or_init(|| Template::new(settings, self.seed));
        let raster = template
            .layer(layer)
            .ok_or(("the build was interrupted".into(), None))?;
        Ok(lock(&self.layers.0)
            .entry(layer.into())
            .or_insert(Arc::new(raster))
            .clone())
    }

    fn image(&self, request: &ImageRequest) -> Result<Arc<Raster>, (String, Option<String>)> {
        let source = self
            .blueprint
            .literals
            .get(request.definition)
            .map_or(0, |literal| literal.source);
        let from = &self.blueprint.sources[source].path;
        let path = self.images.loader.resolve(from, request.path);
        let image = (self.images.get(path, self.read_files)).map_err(|message| (message, None))?;
        if self.read_files {
            let definition = &self.blueprint.module.definitions[request.definition];
            let name = match definition.kind {
                Kind::Field(_) => definition.name.clone(),
                Kind::Function(_) => format!("{}()", definition.name),
                // Biomes and objects are all in the world's own file.
                Kind::Anonymous => String::new(),
            };
            lock(&self.images.digests)
                .entry((name, request.path.into()))
                .or_insert_with(|| image.digest());
        }
        let channel = ImageRequest::CHANNELS
            .iter()
            .position(|&name| name == request.channel)
            .unwrap_or(0);
        let way = (Arc::as_ptr(&image), channel, request.edge);
        let mut ways = self.ways.borrow_mut();
        if !ways.iter().any(|known| known.0 == way) {
            let pixels = image.size().iter().product::<usize>().max(LEAST_PIXELS);
            if ways.iter().map(|known| known.1).sum::<usize>() + pixels > MAX_TOTAL_PIXELS as usize
            {
                let message =
                    format!("a world's images are limited to {MAX_TOTAL_PIXELS} pixels in all");
                let help =
                    "an image counts once for each `channel` and `edge` that it is read with";
                return Err((message, Some(help.into())));
            }
            if !image.is_shared(CHANNELS[channel], request.edge) {
                self.own_bytes.set(self.own_bytes.get() + 4 * pixels);
            }
            ways.push((way, pixels));
        }
        let placement = image.centred([request.spacing; 2]);
        Ok(Arc::new(image.raster(
            CHANNELS[channel],
            request.edge,
            placement,
            request.filter,
        )))
    }
}
