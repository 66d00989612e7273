//! Numbers a bake's files, so that shards can split them without a list or any talk.

use std::ops::{Range, RangeInclusive};

use anyhow::{Result, ensure};
use bytes::Bytes;

use crate::export::{Area, MapLayer, MapTile, tile_glb};
use crate::grid::TileKey;
use crate::http::TileFormat;
use crate::service::check_layers;
use crate::tile::{Layer, Tile};
use crate::world::World;

/// The most files in a bake.
const MAX_FILES: u64 = 1_000_000_000;

/// A kind of file.
#[derive(Clone)]
pub enum Content {
    Tiles(TileFormat, Vec<Layer>),
    Map(MapLayer),
}

/// Every file of a bake, in a fixed order.
pub struct Plan(Vec<Sheet>);

/// The files of one kind at one LOD or zoom.
struct Sheet {
    content: Content,
    level: u32,
    /// Along x and y.
    indices: [Range<i64>; 2],
}

/// One file.
pub struct File<'a> {
    content: &'a Content,
    /// For a map, `lod` is the zoom.
    key: TileKey,
}

impl Plan {
    /// Covers an area with each kind of file at each of its levels.
    pub fn new(
        world: &World,
        area: &Area,
        contents: impl Iterator<Item = (Content, RangeInclusive<u32>)>,
    ) -> Result<Self> {
        let mut sheets = Vec::new();
        for (content, levels) in contents {
            let first = sheets.len();
            for level in levels {
                sheets.push(Sheet::new(world, area, content.clone(), level)?);
            }
            // A trial, so that layers which the world cannot give never claim a folder.
            sheets[first].file(0).make(world)?;
        }
        let plan = Self(sheets);
        ensure!(
            plan.len() <= MAX_FILES,
            "this area needs {} files, past the limit of {MAX_FILES}",
            plan.len()
        );
        Ok(plan)
    }

    pub fn len(&self) -> u64 {
        self.0.iter().map(Sheet::len).fold(0, u64::saturating_add)
    }

    /// File number `n`. Those of one column, which share a folder, are together.
    pub fn file(&self, mut n: u64) -> File<'_> {
        for sheet in &self.0 {
            if n < sheet.len() {
                return sheet.file(n);
            }
            n -= sheet.len();
        }
        unreachable!("files are numbered below the plan's length")
    }
}

impl Sheet {
    fn new(world: &World, area: &Area, content: Content, level: u32) -> Result<Self> {
        let indices = match content {
            Content::Tiles(..) => {
                let layout = world.layout();
                let span = f64::from(layout.tile_cells << level) * layout.spacing;
                let (low, high) = (area.south_west(), area.north_east());
                [0, 1].map(|axis| {
                    (low[axis] / span).floor() as i64..(high[axis] / span).ceil() as i64
                })
            }
            Content::Map(layer) => {
                ensure!(layer.exists_in(world), "the world has no biomes");
                MapTile::covering(area, level)
            }
        };
        let named = |range: &Range<i64>| {
            [range.start, range.end - 1]
                .map(i32::try_from)
                .iter()
                .all(Result::is_ok)
        };
        ensure!(
            indices.iter().all(named),
            "the area lies past the last tile that a 32-bit key can name"
        );
        let sheet = Self {
            content,
            level,
            indices,
        };
        ensure!(
            sheet.len() > 0,
            "the area lies off the web map, which ends 20,037,508 m from the origin"
        );
        Ok(sheet)
    }

    fn file(&self, n: u64) -> File<'_> {
        let [xs, ys] = &self.indices;
        let (n, rows) = (n as i64, ys.end - ys.start);
        let (x, y) = ((xs.start + n / rows) as i32, (ys.start + n % rows) as i32);
        File {
            content: &self.content,
            key: TileKey {
                x,
                y,
                lod: self.level,
            },
        }
    }

    fn len(&self) -> u64 {
        let [columns, rows] = self
            .indices
            .each_ref()
            .map(|range| range.end.abs_diff(range.start));
        columns.saturating_mul(rows)
    }
}

impl File<'_> {
    /// Where it goes under the world's folder.
    pub fn path(&self) -> String {
        let TileKey { x, y, lod } = self.key;
        match self.content {
            Content::Tiles(format, _) => format!("tiles/{lod}/{x}/{y}.{}", format.extension()),
            Content::Map(layer) => format!("map/{}/{lod}/{x}/{y}.png", layer.name()),
        }
    }

    /// The bytes that the server would send.
    pub fn make(&self, world: &World) -> Result<Bytes> {
        let key @ TileKey { x, y, lod } = self.key;
        Ok(match self.content {
            Content::Tiles(TileFormat::Glb, _) => tile_glb(world, key, 1)?.into(),
            Content::Tiles(format, layers) => {
                check_layers(world, layers, "layers.")?;
                format.encode(Tile::generate(world, key, layers)?)
            }
            Content::Map(layer) => layer
                .png(world, MapTile::new(lod, x as u32, y as u32)?)?
                .into(),
        })
    }
}
