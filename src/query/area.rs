//! The tiles near a place.

use std::ops::RangeInclusive;

use super::QueryError;
use super::error::{check_position, check_radius, invalid};
use crate::grid::{Layout, MAX_COORDINATE, MAX_LOD, OutOfRange, TileKey};

/// The most tiles in one area.
pub const MAX_AREA_TILES: usize = 65_536;

/// A disc, at one level of detail.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Area {
    /// The centre.
    pub x: f64,
    /// The centre.
    pub y: f64,
    /// In metres. At 0, the area is the one tile under the centre.
    pub radius: f64,
    /// The tiles' level of detail.
    pub lod: u32,
}

/// The tiles that hold any point of an area, nearest to its centre first.
///
/// ```
/// use terrain::grid::TileKey;
/// use terrain::query::{Area, tiles_in_area};
/// # let world = terrain::world::World::builtin("hills")?;
///
/// let area = Area { x: 10.0, y: -10.0, radius: 600.0, lod: 0 };
/// let keys = tiles_in_area(&world.layout(), &area)?;
/// assert_eq!(keys[0], TileKey { x: 0, y: -1, lod: 0 });
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn tiles_in_area(layout: &Layout, area: &Area) -> Result<Vec<TileKey>, QueryError> {
    let centre = [area.x, area.y];
    check_position("area.", &centre)?;
    check_radius("area.radius", area.radius)?;
    if area.lod > MAX_LOD {
        return Err(invalid("area.lod", OutOfRange::Lod(area.lod)));
    }
    check_nameable("area.", layout, area.lod, centre)?;

    let near = tiles_near(layout, area.lod, Rect::point(centre), area.radius);
    let mut keys: Vec<_> = near.take(MAX_AREA_TILES + 1).collect();
    if keys.len() > MAX_AREA_TILES {
        let problem = format_args!(
            "{:?} m covers more than the limit of {MAX_AREA_TILES} tiles; ask for a smaller radius \
             or a coarser LOD",
            area.radius
        );
        return Err(invalid("area.radius", problem));
    }
    let side = tile_side(layout, area.lod);
    let own = centre.map(|coordinate| (coordinate / side).floor() as i32);
    keys.sort_by_cached_key(|&key| {
        let distance = Rect::of(layout, key).squared_distance(centre);
        (distance.to_bits(), [key.x, key.y] != own, key)
    });
    Ok(keys)
}

/// Where tiles are tiny, a valid position can lie past the last tile that a key can name.
pub(super) fn check_nameable(
    prefix: impl std::fmt::Display,
    layout: &Layout,
    lod: u32,
    position: [f64; 2],
) -> Result<(), QueryError> {
    let reach = tile_side(layout, lod) * f64::from(i32::MAX);
    for (coordinate, axis) in position.into_iter().zip(['x', 'y']) {
        if coordinate.abs() > reach {
            let problem = format_args!("this world's tile keys end {reach:e} m from the origin");
            return Err(invalid(format_args!("{prefix}{axis}"), problem));
        }
    }
    Ok(())
}

/// Metres along the side of a tile.
pub(super) fn tile_side(layout: &Layout, lod: u32) -> f64 {
    (u64::from(layout.tile_cells) << lod) as f64 * layout.spacing
}

/// The valid tiles that hold a point within `radius` of `rect`, row by row.
pub(super) fn tiles_near(
    layout: &Layout,
    lod: u32,
    rect: Rect,
    radius: f64,
) -> impl Iterator<Item = TileKey> {
    let side = tile_side(layout, lod);
    let indices = move |axis: usize, reach: f64| -> RangeInclusive<i32> {
        let index = |at: f64| (at.clamp(-MAX_COORDINATE, MAX_COORDINATE) / side).floor() as i32;
        index(rect.low[axis] - reach)..=index(rect.high[axis] + reach)
    };
    let rows = indices(1, radius).flat_map(move |y| {
        let south = f64::from(y) * side;
        let gap = (south - rect.high[1]).max(rect.low[1] - (south + side));
        let gap = gap.clamp(0.0, radius);
        let reach = ((radius - gap) * (radius + gap)).sqrt();
        indices(0, reach).map(move |x| TileKey { x, y, lod })
    });
    rows.filter(|&key| layout.tile(key).is_ok())
}

/// A rectangle of the plane, in metres.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rect {
    pub low: [f64; 2],
    pub high: [f64; 2],
}

impl Rect {
    fn point(at: [f64; 2]) -> Self {
        Self { low: at, high: at }
    }

    /// Square number `index` of a grid of squares anchored at the origin.
    pub fn square(index: [i64; 2], side: f64) -> Self {
        Self {
            low: index.map(|index| index as f64 * side),
            high: index.map(|index| (index + 1) as f64 * side),
        }
    }

    pub fn of(layout: &Layout, key: TileKey) -> Self {
        Self::square([key.x.into(), key.y.into()], tile_side(layout, key.lod))
    }

    /// How far a coordinate lies outside on one axis.
    pub fn gap(&self, axis: usize, coordinate: f64) -> f64 {
        let outside = (self.low[axis] - coordinate).max(coordinate - self.high[axis]);
        outside.max(0.0)
    }

    /// Never negative, so its bits sort as it does.
    pub fn squared_distance(&self, [x, y]: [f64; 2]) -> f64 {
        let (east, north) = (self.gap(0, x), self.gap(1, y));
        east * east + north * north
    }
}
