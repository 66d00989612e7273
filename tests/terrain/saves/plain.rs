//! The manual's rules, applied one edit at a time to every sample of a square. No index, no checkpoints.

use terrain::edit::{Edit, LevelMode, Operation, Shape};
use terrain::grid::Grid;
use terrain::tile::{Fields, Heightmap, Object, objects_in};
use terrain::world::World;

use super::{BIOMES, KINDS};

pub struct Plain {
    /// Samples from the origin to each side.
    reach: i64,
    grid: Grid,
    range: [f32; 2],
    own: (Vec<f32>, Vec<u8>),
    heights: Vec<f32>,
    biomes: Vec<u8>,
    /// The world's objects, and whether each stands.
    pub objects: Vec<(Object, bool)>,
}

impl Plain {
    pub fn new(world: &World, reach: i64, range: [f32; 2]) -> Self {
        let (side, spacing) = (2 * reach as usize + 1, world.layout().spacing);
        let grid = Grid {
            x0: -reach,
            y0: -reach,
            stride: 1,
            spacing,
            width: side,
            height: side,
        };
        let heights = Heightmap::par_generate(world, grid)
            .unwrap()
            .heights()
            .to_vec();
        let biomes = Fields::generate(world, &grid, &[], true)
            .unwrap()
            .biomes
            .unwrap();
        let objects = objects_in(world, &[-reach..reach, -reach..reach]).unwrap();
        Self {
            reach,
            grid,
            range,
            own: (heights.clone(), biomes.clone()),
            heights,
            biomes,
            objects: objects.into_iter().map(|object| (object, true)).collect(),
        }
    }

    pub fn height(&self, at: [i64; 2]) -> f32 {
        self.heights[self.place(at)]
    }

    pub fn own_height(&self, at: [i64; 2]) -> f32 {
        self.own.0[self.place(at)]
    }

    pub fn biome(&self, at: [i64; 2]) -> u8 {
        self.biomes[self.place(at)]
    }

    fn place(&self, [column, row]: [i64; 2]) -> usize {
        assert!(column.abs().max(row.abs()) <= self.reach);
        (row + self.reach) as usize * self.grid.width + (column + self.reach) as usize
    }

    pub fn apply(&mut self, edit: &Edit) {
        let before = self.heights.clone();
        for n in 0..before.len() {
            let (i, j) = (n % self.grid.width, n / self.grid.width);
            let (distance, z) = measure(edit.shape.as_ref(), self.grid.x(i), self.grid.y(j));
            let weight = match distance / edit.falloff {
                _ if distance <= 0.0 => 1.0,
                1.0.. => continue,
                t => 1.0 - t * t * (3.0 - 2.0 * t),
            };
            let old = f64::from(before[n]);
            let towards = |to: f64| {
                if weight == 1.0 {
                    to
                } else {
                    old + weight * (to - old)
                }
            };
            let at = [i as i64 - self.reach, j as i64 - self.reach];
            let new = match &edit.operation {
                Operation::Add { height } => old + weight * height,
                &Operation::Level { height, mode } => match (mode, z.unwrap_or(height)) {
                    (LevelMode::CutOnly, to) => towards(to).min(old),
                    (LevelMode::FillOnly, to) => towards(to).max(old),
                    (LevelMode::Both, to) => towards(to),
                },
                Operation::Smooth => {
                    let around = (0..25).map(|k| [at[0] + k % 5 - 2, at[1] + k / 5 - 2]);
                    towards(
                        around
                            .map(|at| f64::from(before[self.place(at)]))
                            .sum::<f64>()
                            / 25.0,
                    )
                }
                Operation::Restore => {
                    if weight >= 0.5 {
                        self.biomes[n] = self.own.1[n];
                    }
                    towards(self.own.0[n].into())
                }
                Operation::Paint { biome } if weight >= 0.5 => {
                    self.biomes[n] = BIOMES.iter().position(|name| name == biome).unwrap() as u8;
                    old
                }
                &Operation::Patch {
                    column,
                    row,
                    width,
                    ref heights,
                } => {
                    let [i, j] =
                        [at[0] - column, at[1] - row].map(|along| usize::try_from(along).ok());
                    let inside = i.filter(|&i| i < width).zip(j);
                    inside
                        .and_then(|(i, j)| heights.get(j * width + i))
                        .map_or(old, |&to| to.into())
                }
                _ => old,
            };
            self.heights[n] = (new as f32).clamp(self.range[0], self.range[1]);
        }
        for (object, stands) in &mut self.objects {
            let is_inside = measure(edit.shape.as_ref(), object.x, object.y).0 <= 0.0;
            let kind = KINDS[object.kind as usize];
            match &edit.operation {
                Operation::Restore => *stands |= is_inside,
                Operation::ClearObjects { kinds }
                    if kinds.is_empty() || kinds.iter().any(|name| name == kind) =>
                {
                    *stands &= !is_inside
                }
                Operation::RemoveObject { id, .. } => *stands &= object.id != *id,
                _ => {}
            }
        }
    }
}

/// The distance to a shape, and a path's height at its nearest point.
fn measure(shape: Option<&Shape>, px: f64, py: f64) -> (f64, Option<f64>) {
    let length = |x: f64, y: f64| (x * x + y * y).sqrt();
    match shape {
        None => (0.0, None),
        Some(&Shape::Circle { x, y, radius }) => (length(px - x, py - y) - radius, None),
        Some(&Shape::Box {
            x,
            y,
            half_x,
            half_y,
            angle,
        }) => {
            // This may differ from the engine's in an f64's last bits, which an f32 all but never shows.
            let (sine, cosine) = angle.sin_cos();
            let along = (px - x) * cosine + (py - y) * sine;
            let across = (py - y) * cosine - (px - x) * sine;
            (
                length(
                    (along.abs() - half_x).max(0.0),
                    (across.abs() - half_y).max(0.0),
                ),
                None,
            )
        }
        Some(Shape::Path { points, width }) => {
            let mut nearest = (length(px - points[0][0], py - points[0][1]), points[0][2]);
            for pair in points.windows(2) {
                let ([x, y, z], to) = (pair[0], pair[1]);
                let (dx, dy) = (to[0] - x, to[1] - y);
                let t = (((px - x) * dx + (py - y) * dy) / (dx * dx + dy * dy)).clamp(0.0, 1.0);
                let distance = length(px - x - t * dx, py - y - t * dy);
                if distance < nearest.0 {
                    nearest = (distance, z + t * (to[2] - z));
                }
            }
            (nearest.0 - width / 2.0, Some(nearest.1))
        }
        Some(other) => panic!("no plain rule for {other:?}"),
    }
}
