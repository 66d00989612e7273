//! Trees, rocks and ore: spaced candidates, thinned by a probability and stood on the ground.

use std::f64::consts::TAU;
use std::ops::Range;

use sha2::{Digest, Sha256};

use super::scatter::{Candidate, scatter};
use super::{Heightmap, TileError};
use crate::edit::Snapshot;
use crate::grid::{Grid, Layout, TileKey, corners_of};
use crate::kernel::hash::Seed;
use crate::world::{NotFinite, ObjectKind, Output, World};

/// An area that can hold more objects than this is refused.
pub const MAX_OBJECTS: usize = 1 << 22;

/// Something that stands on the ground.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Object {
    /// The same whichever tile or LOD it was asked for in.
    pub id: u64,
    /// An index into [`World::objects`].
    pub kind: u32,
    /// Metres east of the world's origin.
    pub x: f64,
    /// Metres north of the world's origin.
    pub y: f64,
    /// The height of the LOD 0 surface there.
    pub z: f32,
    /// About the vertical, in radians from 0 to 2 pi.
    pub rotation: f32,
    /// A factor on the model's size, within the kind's `scale`.
    pub scale: f32,
    /// The kind's `amount` expression there.
    pub amount: f32,
}

/// A tile's objects, kind by kind.
///
/// Passing the tile's own heightmap saves evaluating the ground again at LOD 0, and changes nothing
/// in the result.
pub fn objects<'a>(
    ground: impl Into<Snapshot<'a>>,
    key: TileKey,
    heightmap: Option<&Heightmap>,
) -> Result<Vec<Object>, TileError> {
    let ground = ground.into();
    let grid = ground.layout().tile(key)?;
    let heightmap = heightmap.filter(|map| key.lod == 0 && *map.grid() == grid);
    place(
        ground,
        &cells(&grid),
        &kinds(ground.world(), key.lod),
        Some(key),
        heightmap,
    )
}

/// The objects of every kind in a rectangle of LOD 0 cells, given as x and y ranges.
pub fn objects_in<'a>(
    ground: impl Into<Snapshot<'a>>,
    cells: &[Range<i64>; 2],
) -> Result<Vec<Object>, TileError> {
    let ground = ground.into();
    place(ground, cells, &kinds(ground.world(), 0), None, None)
}

/// As [`objects_in`], for one index into [`World::objects`].
pub fn objects_of_kind<'a>(
    ground: impl Into<Snapshot<'a>>,
    kind: usize,
    cells: &[Range<i64>; 2],
) -> Result<Vec<Object>, TileError> {
    let ground = ground.into();
    // This fails if there is no such kind.
    ground.world().sampler(&[Output::Probability(kind)])?;
    place(
        ground,
        cells,
        &[(kind, &ground.world().objects()[kind])],
        None,
        None,
    )
}

/// Where an object stands in the unedited world, if that is within an area in metres.
pub(crate) fn locate_object(
    world: &World,
    id: u64,
    area: [Range<f64>; 2],
) -> Result<Option<[f64; 2]>, TileError> {
    for (index, kind) in kinds(world, 0) {
        let mut found = Vec::new();
        scatter(
            kind_seed(world, kind),
            kind.min_distance,
            area.clone(),
            |point| {
                let is_near = area[0].contains(&point.x) && area[1].contains(&point.y);
                found.extend((point.seed.0 == id && is_near).then_some(point));
            },
        );
        thin(world, index, &mut found)?;
        if let Some(object) = found.first() {
            return Ok(Some([object.x, object.y]));
        }
    }
    Ok(None)
}

/// The most objects that a tile can hold, whatever their probability.
pub fn most_objects<'a>(ground: impl Into<Snapshot<'a>>, key: TileKey) -> Result<usize, TileError> {
    let world = ground.into().world();
    let grid = world.layout().tile(key)?;
    Ok(capacity(world, &cells(&grid), &kinds(world, key.lod)))
}

/// The LOD 0 cells that a tile owns: all under it, its east and north borders left out.
fn cells(grid: &Grid) -> [Range<i64>; 2] {
    [(grid.x0, grid.width), (grid.y0, grid.height)]
        .map(|(first, samples)| first..first + (samples as i64 - 1) * grid.stride)
}

fn kinds(world: &World, lod: u32) -> Vec<(usize, &ObjectKind)> {
    let all = world.objects().iter().enumerate();
    all.filter(|(_, kind)| lod <= kind.max_lod).collect()
}

/// Candidates are so evenly spread that their count stays far below 0.55 per squared distance on
/// a large area. The margin of two distances covers the small areas, where it varies more.
fn capacity(world: &World, cells: &[Range<i64>; 2], kinds: &[(usize, &ObjectKind)]) -> usize {
    let spacing = world.layout().spacing;
    let side = |cells: &Range<i64>| (cells.end as f64 - cells.start as f64).max(0.0) * spacing;
    let of_kind = |(_, kind): &(_, &ObjectKind)| {
        let across = |cells| side(cells) / kind.min_distance + 2.0;
        (0.55 * across(&cells[0]) * across(&cells[1])).ceil()
    };
    kinds.iter().map(of_kind).sum::<f64>() as usize
}

/// `tile` is the one whose cells they are, if any is.
fn place(
    ground: Snapshot,
    cells: &[Range<i64>; 2],
    kinds: &[(usize, &ObjectKind)],
    tile: Option<TileKey>,
    heightmap: Option<&Heightmap>,
) -> Result<Vec<Object>, TileError> {
    let world = ground.world();
    let most = capacity(world, cells, kinds);
    if most > MAX_OBJECTS {
        return Err(TileError::TooManyObjects { most });
    }
    let mut objects = Vec::new();
    for &(index, kind) in kinds {
        let mut found = candidates(world, kind, cells);
        thin(world, index, &mut found)?;
        ground.retain_standing(index, &mut found, |at| (at.seed.0, [at.x, at.y]), tile);
        let amounts = evaluate(world, Output::Amount(index), &found)?;
        let heights = surface(ground, &found, heightmap)?;
        let [least, greatest] = kind.scale;
        let parts = found.iter().zip(heights).zip(amounts);
        objects.extend(parts.map(|((found, z), amount)| Object {
            id: found.seed.0,
            kind: index as u32,
            x: found.x,
            y: found.y,
            z,
            rotation: (found.seed.with(1).unit() * TAU) as f32,
            scale: (least + found.seed.with(2).unit() * (greatest - least)) as f32,
            amount,
        }));
    }
    Ok(objects)
}

/// Keeps those of a kind's candidates that its probability lets exist.
fn thin(world: &World, kind: usize, found: &mut Vec<Candidate>) -> Result<(), TileError> {
    let mut chances = evaluate(world, Output::Probability(kind), found)?.into_iter();
    found.retain(|found| found.seed.with(0).unit() < chances.next().map_or(0.0, f64::from));
    Ok(())
}

fn candidates(world: &World, kind: &ObjectKind, cells: &[Range<i64>; 2]) -> Vec<Candidate> {
    let layout = world.layout();
    let metres = |index: i64| index as f64 * layout.spacing;
    let area = cells
        .each_ref()
        .map(|cells| metres(cells.start)..metres(cells.end));
    let owns = |axis: usize, at| cells[axis].contains(&layout.cell(at).0);
    let mut found = Vec::new();
    scatter(kind_seed(world, kind), kind.min_distance, area, |point| {
        if owns(0, point.x) && owns(1, point.y) {
            found.push(point);
        }
    });
    found
}

/// Goes by name, so that reordering the kinds moves nothing. Ids are sent to players and
/// [`Seed::with`] can be run backwards, so this hash is one-way: a tree's id must not give away the
/// world's seed, and with it the ore.
fn kind_seed(world: &World, kind: &ObjectKind) -> Seed {
    let hasher = Sha256::new().chain_update(world.seed().0.to_le_bytes());
    let digest = hasher.chain_update(&kind.kind).finalize();
    Seed(u64::from_le_bytes(std::array::from_fn(|n| digest[n])))
}

fn evaluate(world: &World, output: Output, at: &[Candidate]) -> Result<Vec<f32>, TileError> {
    let (x, y): (Vec<_>, Vec<_>) = at.iter().map(|at| (at.x, at.y)).unzip();
    let mut values = vec![0.0; at.len()];
    if !at.is_empty() {
        let sampler = world.sampler(&[output])?;
        sampler.points(&x, &y, &mut [&mut values])?;
    }
    Ok(values)
}

/// The height of the LOD 0 surface under each point.
fn surface(
    ground: Snapshot,
    points: &[Candidate],
    heightmap: Option<&Heightmap>,
) -> Result<Vec<f32>, NotFinite> {
    let layout = ground.layout();
    let corners = match heightmap {
        Some(map) => points.iter().map(|at| look_up(layout, map, at)).collect(),
        None => evaluate_corners(ground, points)?,
    };
    let height = |(at, corners): (&Candidate, [f32; 4])| {
        let (u, v) = (layout.cell(at.x).1, layout.cell(at.y).1);
        layout.surface.height(corners, u, v) as f32
    };
    Ok(points.iter().zip(corners).map(height).collect())
}

fn look_up(layout: Layout, map: &Heightmap, at: &Candidate) -> [f32; 4] {
    let (i, j) = (layout.cell(at.x).0, layout.cell(at.y).0);
    map.corners((i - map.grid().x0) as usize, (j - map.grid().y0) as usize)
}

fn evaluate_corners(ground: Snapshot, points: &[Candidate]) -> Result<Vec<[f32; 4]>, NotFinite> {
    let layout = ground.layout();
    let corners = points
        .iter()
        .map(|at| corners_of([at.x, at.y].map(|at| layout.cell(at).0)));
    let heights = ground.heights_at(Vec::from_iter(corners).as_flattened())?;
    Ok(bytemuck::cast_vec(heights))
}
