//! Carries out a search, a block of samples at a time.

use super::sieve::Sieve;
use super::{Found, Goal, Search};
use crate::edit::{Reader, Snapshot};
use crate::grid::{CORNERS, Grid, Layout, MAX_COORDINATE, Surface};
use crate::query::area::Rect;
use crate::query::error::{check_count, invalid};
use crate::query::samples::{Index, Samples, normal, offset};
use crate::query::{Ground, QueryError};
use crate::world::Output;

/// Samples along the side of the blocks that a search takes one at a time, nearest first.
const BLOCK: i64 = 64;

pub fn run(ground: Ground, search: &Search) -> Result<Option<Found>, QueryError> {
    let mut scan = Scan {
        ground: ground.snapshot,
        search,
        samples: Samples::new(ground, 64),
        biomes: BiomeFilter::new(ground.snapshot, &search.biomes)?,
        best: None,
        sieve: Sieve::default(),
        heights: Vec::new(),
        corners: Default::default(),
    };
    let [least, most] = bounds(search.min_height, search.max_height);
    let is_past = |[low, high]: [f32; 2]| f64::from(high) < least || f64::from(low) > most;
    if ground.snapshot.height_range().is_some_and(is_past) {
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

fn bounds(min: Option<f64>, max: Option<f64>) -> [f64; 2] {
    [
        min.unwrap_or(f64::NEG_INFINITY),
        max.unwrap_or(f64::INFINITY),
    ]
}

/// How a sample ranks, least first: its score, its squared distance, its row and its column.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Rank(f32, f64, i64, i64);

struct Scan<'a> {
    ground: Snapshot<'a>,
    search: &'a Search,
    samples: Samples<'a>,
    biomes: Option<BiomeFilter<'a>>,
    best: Option<Rank>,
    sieve: Sieve,
    heights: Vec<f32>,
    /// The corners of each sample's LOD 0 cell. At LOD 0 cells share them, so the first
    /// holds the block with one more row and column.
    corners: [Vec<f32>; 4],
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

    /// Improves on the best sample. A filter is evaluated only if some sample gets as far as it.
    fn block(&mut self, grid: &Grid) -> Result<(), QueryError> {
        let search = self.search;
        self.sieve.reset(grid.samples());
        self.sift_heights(grid)?;
        // Slopes take one more reading of the heights at LOD 0, and four at any other.
        let filters = match grid.stride {
            1 => [Self::sift_slopes, Self::sift_biomes],
            _ => [Self::sift_biomes, Self::sift_slopes],
        };
        for sift in filters {
            if self.sieve.is_empty() {
                return Ok(());
            }
            sift(self, grid)?;
        }
        if self.sieve.is_empty() {
            return Ok(());
        }
        for n in self.sieve.passed() {
            let (i, j) = (n % grid.width, n / grid.width);
            let (east, north) = (grid.x(i) - search.x, grid.y(j) - search.y);
            let distance = east * east + north * north;
            let [column, row] = grid.index(i, j);
            let score = match search.goal {
                Goal::Lowest => self.heights[n],
                Goal::Highest => -self.heights[n],
                Goal::Nearest => 0.0,
            };
            let rank = Rank(score, distance, row, column);
            if distance <= search.radius * search.radius && self.best.is_none_or(|best| rank < best)
            {
                self.best = Some(rank);
            }
        }
        Ok(())
    }

    /// Keeps the heights that pass the filter, and are as good as the best so far.
    fn sift_heights(&mut self, grid: &Grid) -> Result<(), QueryError> {
        let search = self.search;
        let [mut least, mut most] = bounds(search.min_height, search.max_height);
        let best = self.best.map_or(f64::INFINITY, |best| best.0.into());
        match search.goal {
            Goal::Lowest => most = most.min(best),
            Goal::Highest => least = least.max(-best),
            Goal::Nearest if search.min_height.or(search.max_height).is_none() => return Ok(()),
            Goal::Nearest => {}
        }
        read(self.ground, &mut self.samples, grid, &mut self.heights)?;
        self.sieve.heights(&self.heights, [least, most]);
        Ok(())
    }

    fn sift_biomes(&mut self, grid: &Grid) -> Result<(), QueryError> {
        if let Some(filter) = &mut self.biomes {
            evaluate(&filter.reader, &mut self.samples, grid, &mut filter.indices)?;
            self.sieve.biomes(&filter.indices, &filter.allowed);
        }
        Ok(())
    }

    fn sift_slopes(&mut self, grid: &Grid) -> Result<(), QueryError> {
        let (min, max) = (self.search.min_slope, self.search.max_slope);
        if min.or(max).is_none() {
            return Ok(());
        }
        self.read_corners(grid)?;
        let (layout, width) = (self.samples.layout, grid.width);
        for j in 0..grid.height {
            let corners = match grid.stride {
                1 => {
                    [0, 1, width + 1, width + 2].map(|at| &self.corners[0][j * (width + 1) + at..])
                }
                _ => self.corners.each_ref().map(|heights| &heights[j * width..]),
            };
            let corners = corners.map(|heights| &heights[..width]);
            self.sieve
                .slopes(layout, j * width, corners, bounds(min, max));
        }
        Ok(())
    }

    fn read_corners(&mut self, grid: &Grid) -> Result<(), QueryError> {
        if grid.stride == 1 {
            let (width, height) = (grid.width + 1, grid.height + 1);
            let wider = Grid {
                width,
                height,
                ..*grid
            };
            return read(self.ground, &mut self.samples, &wider, &mut self.corners[0]);
        }
        for (heights, &corner) in self.corners.iter_mut().zip(&CORNERS) {
            let [x0, y0] = offset([grid.x0, grid.y0], corner);
            read(
                self.ground,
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
        read(self.ground, &mut self.samples, &cell, &mut self.heights)?;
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
    ground: Snapshot,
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
    let indices = (0..grid.samples()).map(|n| grid.index(n % grid.width, n / grid.width));
    samples.meter.spend_on_edits(ground, indices)?;
    evaluate(&ground.height(), samples, grid, heights)
}

fn evaluate(
    reader: &Reader,
    samples: &mut Samples,
    grid: &Grid,
    values: &mut Vec<f32>,
) -> Result<(), QueryError> {
    let each_ns = 1.0 + reader.sampler().grid_cost(grid.step());
    samples.meter.spend(grid.samples() as f64 * each_ns)?;
    values.resize(grid.samples(), 0.0);
    Ok(reader.grid(grid, &mut [values])?)
}

struct BiomeFilter<'a> {
    reader: Reader<'a>,
    /// By index into the world's biomes.
    allowed: [bool; 256],
    /// The current block's biomes.
    indices: Vec<f32>,
}

impl<'a> BiomeFilter<'a> {
    fn new(ground: Snapshot<'a>, names: &[String]) -> Result<Option<Self>, QueryError> {
        if names.is_empty() {
            return Ok(None);
        }
        let reader = ground.reader(&[Output::Biome]);
        let reader = reader.map_err(|why| invalid("biomes", why))?;
        let known: Vec<_> = ground
            .world()
            .biomes()
            .iter()
            .map(|biome| &*biome.name)
            .collect();
        check_count("biomes", names.len(), 256)?;
        let mut allowed = [false; 256];
        for (n, name) in names.iter().enumerate() {
            let Some(index) = known.iter().position(|known| known == name) else {
                let problem = format_args!("no such biome; the world has {}", known.join(", "));
                return Err(invalid(format_args!("biomes[{n}]"), problem));
            };
            allowed[index] = true;
        }
        Ok(Some(Self {
            reader,
            allowed,
            indices: Vec::new(),
        }))
    }
}
