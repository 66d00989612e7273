//! Tiles for web maps.
//!
//! The world's metres are laid on the map as Web Mercator's (EPSG:3857), with the origin at longitude 0
//! and latitude 0. The map's scale is true there, so slopes look as steep as they are.

use std::f64::consts::PI;
use std::ops::{Range, RangeInclusive};

use serde_json::json;

use super::palette::whole;
use super::{Area, Error, Picture, RowOrder, Subject, png};
use crate::edit::Snapshot;
use crate::grid::Grid;
use crate::world::{Output, World};

/// Pixels along a map tile's side.
const SIDE: usize = 256;
/// The radius of Web Mercator's sphere, in metres.
const RADIUS: f64 = 6_378_137.0;
/// Metres across the whole map.
const WIDTH: f64 = 2.0 * PI * RADIUS;
/// The closest zoom, at which a pixel is under a centimetre.
pub const MAX_ZOOM: u32 = 24;

/// Rises whenever a release draws other pixels for the same world, so that caches never mix the two.
#[doc(hidden)]
pub const RENDERER_VERSION: u32 = 1;

/// Names a map tile: x counts from the west and y from the north.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MapTile {
    zoom: u32,
    x: u32,
    y: u32,
}

impl MapTile {
    /// Checks that the tile is on the map.
    pub fn new(zoom: u32, x: u32, y: u32) -> Result<Self, Error> {
        if zoom > MAX_ZOOM {
            return Err(Error::Invalid(format!(
                "z: {zoom} is past the limit of {MAX_ZOOM}"
            )));
        }
        let last = (1 << zoom) - 1;
        match [('x', x), ('y', y)]
            .into_iter()
            .find(|&(_, index)| index > last)
        {
            Some((axis, index)) => Err(Error::Invalid(format!(
                "{axis}: {index} is past the last tile of zoom {zoom}, which is {last}"
            ))),
            None => Ok(Self { zoom, x, y }),
        }
    }

    /// The x and the y of the tiles that cover an area, as far as the map reaches.
    pub fn covering(area: &Area, zoom: u32) -> [Range<i64>; 2] {
        let tiles = f64::from(1 << zoom);
        let along = |low: f64, high: f64| {
            let [low, high] =
                [low, high].map(|metres| ((metres / WIDTH + 0.5) * tiles).clamp(0.0, tiles));
            low.floor() as i64..high.ceil() as i64
        };
        let ([west, south], [east, north]) = (area.south_west(), area.north_east());
        [along(west, east), along(-north, -south)]
    }

    /// The zoom whose pixels are nearest to `metres` across, by ratio.
    pub fn zoom_for(metres: f64) -> u32 {
        let fine_enough = |&zoom: &u32| metres_per_pixel(zoom) <= metres * 2_f64.sqrt();
        (0..MAX_ZOOM).find(fine_enough).unwrap_or(MAX_ZOOM)
    }

    /// Metres across one of its pixels.
    pub fn pixel_size(self) -> f64 {
        metres_per_pixel(self.zoom)
    }

    /// The centres of its pixels, which are the odd multiples of half a pixel.
    fn grid(self) -> Grid {
        let (side, middle) = (SIDE as i64, (SIDE as i64 / 2) << self.zoom);
        Grid {
            x0: 2 * (i64::from(self.x) * side - middle) + 1,
            y0: 2 * (middle - (i64::from(self.y) + 1) * side) + 1,
            stride: 2,
            spacing: metres_per_pixel(self.zoom) / 2.0,
            width: SIDE,
            height: SIDE,
        }
    }
}

fn metres_per_pixel(zoom: u32) -> f64 {
    WIDTH / SIDE as f64 / f64::from(1 << zoom)
}

/// What a web map shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MapLayer {
    /// Heights as colours, for 3D terrain: 256 R + G + B / 256 - 32768
    Terrarium,
    /// Shaded relief
    Relief,
    /// Each biome's own colour; a pixel's palette index is its biome's index
    Biomes,
}

impl MapLayer {
    /// Every layer.
    pub const ALL: [Self; 3] = [Self::Terrarium, Self::Relief, Self::Biomes];

    /// Its name in URLs.
    pub fn name(self) -> &'static str {
        match self {
            Self::Terrarium => "terrarium",
            Self::Relief => "relief",
            Self::Biomes => "biomes",
        }
    }

    /// Whether the world can give this layer.
    pub fn exists_in(self, world: &World) -> bool {
        self != Self::Biomes || !world.biomes().is_empty()
    }

    /// Draws a tile as a PNG file. Relief is drawn on the current rayon pool.
    pub fn png<'a>(self, ground: impl Into<Snapshot<'a>>, tile: MapTile) -> Result<Vec<u8>, Error> {
        let (ground, grid) = (ground.into(), tile.grid());
        Ok(match self {
            Self::Relief => Picture::draw(ground, &grid, &Subject::Relief, true)?.png(),
            Self::Terrarium => png::rgb(SIDE, &pixels(ground, Output::Height, &grid, terrarium)?),
            Self::Biomes => {
                let indices = pixels(ground, Output::Biome, &grid, |index| whole(index) as u8)?;
                let palette: Vec<_> = ground
                    .world()
                    .biomes()
                    .iter()
                    .map(|biome| biome.color)
                    .collect();
                png::indexed(SIDE, &indices, &palette)
            }
        })
    }

    /// A TileJSON 3.0 document. `url` has `{z}`, `{x}` and `{y}` in it.
    pub fn tile_json(
        self,
        world: &World,
        url: &str,
        zooms: RangeInclusive<u32>,
        area: Option<&Area>,
    ) -> serde_json::Value {
        let edge = WIDTH / 2.0;
        let corners = area.map_or([[-edge; 2], [edge; 2]], |a| {
            [a.south_west(), a.north_east()]
        });
        let middle = [0, 1].map(|axis| (corners[0][axis] + corners[1][axis]) / 2.0);
        let [longitude, latitude] = degrees(middle);
        let first_view = zooms.end().saturating_sub(4).max(*zooms.start());
        let mut document = json!({
            "tilejson": "3.0.0",
            "name": world.name(),
            "description": "One unit of EPSG:3857 is one metre of the world, whose origin is at 0, 0.",
            "tiles": [url],
            "minzoom": zooms.start(),
            "maxzoom": zooms.end(),
            "bounds": corners.map(degrees).as_flattened(),
            "center": [longitude, latitude, first_view],
            "tileSize": SIDE,
            "metres_per_pixel_at_zoom_0": metres_per_pixel(0),
            "fingerprint": world.fingerprint().to_string(),
        });
        if self == Self::Terrarium {
            document["encoding"] = "terrarium".into();
        }
        document
    }
}

/// Longitude and latitude, rounded so that no platform's last bit shows.
fn degrees(position: [f64; 2]) -> [f64; 2] {
    let [x, y] = position.map(|metres| (metres / RADIUS).clamp(-PI, PI));
    [x, y.sinh().atan()].map(|radians| (radians.to_degrees() * 1e8).round() / 1e8)
}

fn pixels<T>(
    ground: Snapshot,
    output: Output,
    grid: &Grid,
    pixel: impl Fn(f32) -> T,
) -> Result<Vec<T>, Error> {
    let mut values = vec![0.0; grid.samples()];
    ground.reader(&[output])?.grid(grid, &mut [&mut values])?;
    let mut pixels = Vec::with_capacity(values.len());
    for row in RowOrder::NorthFirst.rows(&values, SIDE) {
        pixels.extend(row.iter().map(|&value| pixel(value)));
    }
    Ok(pixels)
}

/// To the nearest 1/256 m. Heights past 32,768 m either way take the nearest code.
fn terrarium(height: f32) -> [u8; 3] {
    // Adding 2^52 leaves the nearest whole number in the low bits, faster than a saturating cast.
    let code =
        (f64::from(height) * 256.0 + 8_388_608.0).clamp(0.0, 16_777_215.0) + (1_u64 << 52) as f64;
    let [.., red, green, blue] = code.to_bits().to_be_bytes();
    [red, green, blue]
}
