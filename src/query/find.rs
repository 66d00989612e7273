//! The lowest, highest or nearest sample that passes some filters.

use std::sync::Arc;

use super::area::Rect;
use super::error::{check_count, check_position, check_radius, invalid};
use super::samples::{Index, Samples, normal};
use super::{Ground, QueryError};
use crate::grid::{Grid, MAX_COORDINATE, MAX_LOD, OutOfRange};
use crate::world::{Output, Sampler, World};

/// The largest radius of a search, in samples of its level of detail.
pub const MAX_SEARCH_RADIUS: u32 = 4096;

/// Samples along the side of the blocks that a search takes one at a time, nearest first.
const BLOCK: i64 = 64;

/// Which of the places that pass the filters a search wants.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Goal {
    /// The lowest.
    Lowest,
    /// The highest.
    Highest,
    /// The nearest to the centre, on the map.
    #[default]
    Nearest,
}

/// A search of the samples within a disc. Every bound is inclusive.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Search {
    /// The centre.
    pub x: f64,
    /// The centre.
    pub y: f64,
    /// In metres; at most [`MAX_SEARCH_RADIUS`] samples.
    pub radius: f64,
    /// What to look for.
    pub goal: Goal,
    /// Only this level's samples are tried, so each next level reaches twice as far.
    pub lod: u32,
    /// Names of the biomes that will do. Empty: any.
    pub biomes: Vec<String>,
    /// In metres.
    pub min_height: Option<f64>,
    /// In metres.
    pub max_height: Option<f64>,
    /// Rise over run of the LOD 0 surface, as the normal at the sample gives it.
    pub min_slope: Option<f64>,
    /// Rise over run, likewise.
    pub max_slope: Option<f64>,
}

/// The place that a search found.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Found {
    /// x, y and height.
    pub position: [f64; 3],
    /// The surface's upward unit normal there.
    pub normal: [f64; 3],
    /// Metres from the centre, on the map.
    pub distance: f64,
}

impl Ground<'_> {
    /// The best sample within a radius. Ties go to the nearest, then southmost, then westmost.
    ///
    /// ```
    /// use terrain::query::{Goal, Ground, Search};
    /// # let world = terrain::world::World::builtin("hills")?;
    ///
    /// let flat_dry_land = Search {
    ///     radius: 2000.0,
    ///     goal: Goal::Nearest,
    ///     min_height: Some(1.0),
    ///     max_slope: Some(0.2),
    ///     ..Search::default()
    /// };
    /// let spawn = Ground::new(&world).find(&flat_dry_land)?.expect("there is some");
    /// assert!(spawn.position[2] >= 1.0);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn find(&self, search: &Search) -> Result<Option<Found>, QueryError> {
        search.check(self.world.layout().spacing)?;
        let mut scan = Scan {
            world: self.world,
            search,
            samples: Samples::new(*self, 64),
            biomes: BiomeFilter::new(self.world, &search.biomes)?,
            best: None,
            heights: Vec::new(),
            neighbours: Default::default(),
        };
        for (distance, grid) in scan.blocks()? {
            if search.goal == Goal::Nearest && scan.best.is_some_and(|best| best.1 < distance) {
                break;
            }
            scan.block(&grid)?;
        }
        scan.best.map(|best| scan.describe(best)).transpose()
    }
}

impl Search {
    fn check(&self, spacing: f64) -> Result<(), QueryError> {
        check_position("", &[self.x, self.y])?;
        check_radius("radius", self.radius)?;
        if self.lod > MAX_LOD {
            return Err(invalid("lod", OutOfRange::Lod(self.lod)));
        }
        let limit = |lod: u32| f64::from(MAX_SEARCH_RADIUS) * f64::from(1 << lod) * spacing;
        if self.radius > limit(self.lod) {
            let enough = (0..=MAX_LOD).find(|&lod| self.radius <= limit(lod));
            let advice =
                enough.map_or(String::new(), |lod| format!("; lod {lod} reaches that far"));
            let (radius, limit) = (self.radius, limit(self.lod));
            let problem = format_args!(
                "{radius:?} m is past the limit of {MAX_SEARCH_RADIUS} samples ({limit} m){advice}"
            );
            return Err(invalid("radius", problem));
        }
        check_bounds("height", self.min_height, self.max_height)?;
        check_bounds("slope", self.min_slope, self.max_slope)
    }
}

fn check_bounds(name: &str, min: Option<f64>, max: Option<f64>) -> Result<(), QueryError> {
    let (field, problem) = match (min, max) {
        (Some(min), _) if min.is_nan() => ("min", "is not a number".to_owned()),
        (_, Some(max)) if max.is_nan() => ("max", "is not a number".to_owned()),
        (Some(min), Some(max)) if min > max => ("min", format!("{min} is above max_{name}, {max}")),
        _ => return Ok(()),
    };
    Err(invalid(format_args!("{field}_{name}"), problem))
}

fn within(value: f64, min: Option<f64>, max: Option<f64>) -> bool {
    value >= min.unwrap_or(f64::NEG_INFINITY) && value <= max.unwrap_or(f64::INFINITY)
}

/// How a sample ranks, least first: its score, its squared distance, its row and its column.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Rank(f32, f64, i64, i64);

struct Scan<'a> {
    world: &'a World,
    search: &'a Search,
    samples: Samples<'a>,
    biomes: Option<BiomeFilter>,
    best: Option<Rank>,
    heights: Vec<f32>,
    /// The other three corners of each sample's LOD 0 cell.
    neighbours: [Vec<f32>; 3],
}

impl Scan<'_> {
    /// The blocks that reach into the disc, with their squared distances, nearest first.
    fn blocks(&mut self) -> Result<Vec<(f64, Grid)>, QueryError> {
        let Search { x, y, radius, .. } = *self.search;
        let (stride, spacing) = (1 << self.search.lod, self.samples.layout.spacing);
        let step = stride as f64 * spacing;
        // Each block's first sample and its count of samples, along one axis.
        let spans = |centre: f64| {
            let edge = (MAX_COORDINATE / step).floor();
            let first = ((centre - radius) / step).floor().max(-edge) as i64;
            let last = ((centre + radius) / step).ceil().min(edge) as i64;
            (first.div_euclid(BLOCK)..=last.div_euclid(BLOCK)).map(move |block| {
                let start = first.max(block * BLOCK);
                let end = (last + 1).min((block + 1) * BLOCK);
                (start * stride, (end - start) as usize)
            })
        };
        let count = spans(x).count() * spans(y).count();
        self.samples.meter.spend(count as f64 * 50.0)?;
        let mut blocks = Vec::with_capacity(count);
        for (y0, height) in spans(y) {
            for (x0, width) in spans(x) {
                let grid = Grid {
                    x0,
                    y0,
                    stride,
                    spacing,
                    width,
                    height,
                };
                let (low, high) = (
                    [grid.x(0), grid.y(0)],
                    [grid.x(width - 1), grid.y(height - 1)],
                );
                blocks.push((Rect { low, high }.squared_distance([x, y]), grid));
            }
        }
        blocks.retain(|&(distance, _)| distance <= radius * radius);
        blocks.sort_unstable_by_key(|(distance, _)| distance.to_bits());
        Ok(blocks)
    }

    /// Improves on the best sample. Slopes and biomes are evaluated only if some sample needs them.
    fn block(&mut self, grid: &Grid) -> Result<(), QueryError> {
        let search = self.search;
        read(self.world, &mut self.samples, grid, &mut self.heights)?;
        let sign = match search.goal {
            Goal::Lowest => 1.0,
            Goal::Highest => -1.0,
            Goal::Nearest => 0.0,
        };
        let (mut have_slopes, mut have_biomes) = (false, false);
        for j in 0..grid.height {
            let row = j * grid.width..(j + 1) * grid.width;
            let score = self.best.map_or(f32::INFINITY, |best| best.0);
            let promising = |height: f32| {
                (sign * height <= score)
                    & within(height.into(), search.min_height, search.max_height)
            };
            let heights = self.heights[row.clone()].iter();
            if !heights.fold(false, |any, &height| any | promising(height)) {
                continue;
            }
            for (i, n) in row.enumerate() {
                let (east, north) = (grid.x(i) - search.x, grid.y(j) - search.y);
                let distance = east * east + north * north;
                let [row, column] = [(grid.y0, j), (grid.x0, i)]
                    .map(|(first, steps)| first + steps as i64 * grid.stride);
                let rank = Rank(sign * self.heights[n], distance, row, column);
                if promising(self.heights[n])
                    && distance <= search.radius * search.radius
                    && self.best.is_none_or(|best| rank < best)
                    && self.biome_passes(grid, n, &mut have_biomes)?
                    && self.slope_passes(grid, n, &mut have_slopes)?
                {
                    self.best = Some(rank);
                }
            }
        }
        Ok(())
    }

    fn biome_passes(&mut self, grid: &Grid, n: usize, have: &mut bool) -> Result<bool, QueryError> {
        let Some(filter) = &mut self.biomes else {
            return Ok(true);
        };
        if !std::mem::replace(have, true) {
            evaluate(
                &filter.sampler,
                &mut self.samples,
                grid,
                &mut filter.indices,
            )?;
        }
        Ok(filter.allowed[filter.indices[n] as usize])
    }

    fn slope_passes(&mut self, grid: &Grid, n: usize, have: &mut bool) -> Result<bool, QueryError> {
        let (min, max) = (self.search.min_slope, self.search.max_slope);
        if min.is_none() && max.is_none() {
            return Ok(true);
        }
        if !std::mem::replace(have, true) {
            for (heights, [east, north]) in self.neighbours.iter_mut().zip([[1, 0], [0, 1], [1, 1]])
            {
                let (x0, y0) = (grid.x0 + east, grid.y0 + north);
                read(
                    self.world,
                    &mut self.samples,
                    &Grid { x0, y0, ..*grid },
                    heights,
                )?;
            }
        }
        let [h10, h01, h11] = self.neighbours.each_ref().map(|heights| heights[n]);
        let layout = &self.samples.layout;
        let corners = [self.heights[n], h10, h01, h11];
        let [east, north] = layout.surface.gradient(corners, 0.0, 0.0);
        let slope = (east * east + north * north).sqrt() / layout.spacing;
        Ok(within(slope, min, max))
    }

    fn describe(&mut self, Rank(_, distance, row, column): Rank) -> Result<Found, QueryError> {
        let layout = self.samples.layout;
        let cell = Grid {
            x0: column,
            y0: row,
            stride: 1,
            spacing: layout.spacing,
            width: 2,
            height: 2,
        };
        read(self.world, &mut self.samples, &cell, &mut self.heights)?;
        let corners = self.heights.as_chunks().0[0];
        Ok(Found {
            position: [cell.x(0), cell.y(0), corners[0].into()],
            normal: normal(&layout, corners, [0.0; 2]),
            distance: distance.sqrt(),
        })
    }
}

/// A grid's heights: from a cached tile if one holds them all, else from the world.
fn read(
    world: &World,
    samples: &mut Samples,
    grid: &Grid,
    heights: &mut Vec<f32>,
) -> Result<(), QueryError> {
    let size = samples.layout.tile_size();
    let (tile, [i, j]): (Index, _) = samples.locate([grid.x0, grid.y0]);
    if grid.stride == 1
        && i + grid.width <= size
        && j + grid.height <= size
        && let Some(heightmap) = &samples.visit(tile, 0.0)?.heightmap
    {
        heights.clear();
        for row in heightmap.heights().chunks(size).skip(j).take(grid.height) {
            heights.extend_from_slice(&row[i..i + grid.width]);
        }
        return samples.meter.spend(grid.samples() as f64);
    }
    evaluate(world.height(), samples, grid, heights)
}

fn evaluate(
    sampler: &Sampler,
    samples: &mut Samples,
    grid: &Grid,
    values: &mut Vec<f32>,
) -> Result<(), QueryError> {
    let each_ns = 1.0 + sampler.grid_cost();
    samples.meter.spend(grid.samples() as f64 * each_ns)?;
    values.resize(grid.samples(), 0.0);
    Ok(sampler.grid(grid, &mut [values])?)
}

struct BiomeFilter {
    sampler: Arc<Sampler>,
    /// By index into the world's biomes.
    allowed: Vec<bool>,
    /// The current block's biomes.
    indices: Vec<f32>,
}

impl BiomeFilter {
    fn new(world: &World, names: &[String]) -> Result<Option<Self>, QueryError> {
        if names.is_empty() {
            return Ok(None);
        }
        let sampler = world.sampler(&[Output::Biome]);
        let sampler = sampler.map_err(|why| invalid("biomes", why))?;
        let known: Vec<_> = world.biomes().iter().map(|biome| &*biome.name).collect();
        check_count("biomes", names.len(), 256)?;
        let mut allowed = vec![false; known.len()];
        for (n, name) in names.iter().enumerate() {
            let Some(index) = known.iter().position(|known| known == name) else {
                let problem = format_args!("no such biome; the world has {}", known.join(", "));
                return Err(invalid(format_args!("biomes[{n}]"), problem));
            };
            allowed[index] = true;
        }
        Ok(Some(Self {
            sampler,
            allowed,
            indices: Vec::new(),
        }))
    }
}
