//! Carries out a search, a block of samples at a time.

use std::sync::Arc;

use super::{Found, Goal, Search};
use crate::grid::{Grid, Layout, MAX_COORDINATE, Surface};
use crate::query::area::Rect;
use crate::query::error::{check_count, invalid};
use crate::query::samples::{CORNERS, Index, Samples, normal, offset};
use crate::query::{Ground, QueryError};
use crate::world::{Output, Sampler, World};

/// Samples along the side of the blocks that a search takes one at a time, nearest first.
const BLOCK: i64 = 64;

pub fn run(ground: Ground, search: &Search) -> Result<Option<Found>, QueryError> {
    let mut scan = Scan {
        world: ground.world,
        search,
        samples: Samples::new(ground, 64),
        biomes: BiomeFilter::new(ground.world, &search.biomes)?,
        best: None,
        heights: Vec::new(),
        neighbours: Default::default(),
    };
    if let Some([low, high]) = ground
        .world
        .height_range()
        .map(|range| range.map(f64::from))
        && !(within(high, search.min_height, None) && within(low, None, search.max_height))
    {
        return Ok(None);
    }
    for (distance, grid) in scan.blocks()? {
        if search.goal == Goal::Nearest && scan.best.is_some_and(|best| best.1 < distance) {
            break;
        }
        scan.block(&grid)?;
    }
    scan.best.map(|best| scan.describe(best)).transpose()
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
    /// The other three corners of each sample's LOD 0 cell. At LOD 0 cells share them, so the first
    /// holds the block with one more row and column.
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
            self.read_neighbours(grid)?;
        }
        let layout = &self.samples.layout;
        let corners = if grid.stride == 1 {
            let (first, width) = (n + n / grid.width, grid.width + 1);
            [0, 1, width, width + 1].map(|offset| self.neighbours[0][first + offset])
        } else {
            let [h10, h01, h11] = self.neighbours.each_ref().map(|heights| heights[n]);
            [self.heights[n], h10, h01, h11]
        };
        let [east, north] = layout.surface.gradient(corners, 0.0, 0.0);
        let slope = (east * east + north * north).sqrt() / layout.spacing;
        Ok(within(slope, min, max))
    }

    fn read_neighbours(&mut self, grid: &Grid) -> Result<(), QueryError> {
        if grid.stride == 1 {
            let (width, height) = (grid.width + 1, grid.height + 1);
            let wider = Grid {
                width,
                height,
                ..*grid
            };
            return read(
                self.world,
                &mut self.samples,
                &wider,
                &mut self.neighbours[0],
            );
        }
        for (heights, &corner) in self.neighbours.iter_mut().zip(&CORNERS[1..]) {
            let [x0, y0] = offset([grid.x0, grid.y0], corner);
            read(
                self.world,
                &mut self.samples,
                &Grid { x0, y0, ..*grid },
                heights,
            )?;
        }
        Ok(())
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
        // The filter read the triangle on the cell's southern edge.
        let (y, v) = at_least(&layout, row, 0.0);
        let (x, u) = at_least(
            &layout,
            column,
            if layout.surface == Surface::MainDiagonal {
                v
            } else {
                0.0
            },
        );
        Ok(Found {
            position: [x, y, f64::from(layout.surface.height(corners, u, v) as f32)],
            normal: normal(&layout, corners, [u, v]),
            distance: distance.sqrt(),
        })
    }
}

/// A coordinate that queries place `share` across a cell or a rounding error more, and that share.
///
/// Unless the spacing is a power of two, a sample's own coordinate can divide to just under its index.
fn at_least(layout: &Layout, index: i64, share: f64) -> (f64, f64) {
    let mut coordinate = (index as f64 + share) * layout.spacing;
    while layout.cell(coordinate) < (index, share) {
        coordinate = coordinate.next_up();
    }
    (coordinate, layout.cell(coordinate).1)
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
    let each_ns = 1.0 + sampler.grid_cost(grid.step());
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
