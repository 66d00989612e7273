//! Applies a save's stamps to the world's own values: on grids, at samples, and to objects.

use std::ops::Range;

use super::by_row::ByRow;
use super::index::{Node, Square};
use super::stamp::{Channel, Rules};
use super::{History, Outline, SampleRect};
use crate::grid::{Grid, MAX_COORDINATE, MAX_LOD, TileKey};

/// Some columns and rows of a grid.
type Part = [Range<usize>; 2];

/// A grid's values while they are edited.
struct Canvas<'a> {
    channel: Channel,
    grid: &'a Grid,
    values: &'a mut [f32],
    /// The world's own.
    own: &'a [f32],
}

impl History {
    /// Edits the values of a grid of LOD 0 samples.
    pub(super) fn edit_grid(&self, channel: Channel, grid: &Grid, values: &mut [f32]) {
        let Some(square) = self.square_of(grid) else {
            return self.edit_other_grid(channel, grid, values);
        };
        // The lists of the LOD 0 tiles under a tile cover its east and north edges too.
        let tile = self.index.cells(square);
        let part_in = |cells: SampleRect| {
            let SampleRect { low, high } = cells.overlap(tile)?;
            let high = [0, 1].map(|axis| high[axis] + i64::from(high[axis] == tile.high[axis]));
            part_within(grid, whole(grid), SampleRect { low, high })
        };
        self.resume(channel, square, values, |after, values, own| {
            let mut canvas = Canvas {
                channel,
                grid,
                values,
                own,
            };
            self.each_part(part_in, after, |part, _, node| {
                self.replay_part(&mut canvas, part, node, after)
            });
        });
    }

    /// Edits the values at some LOD 0 samples.
    pub(super) fn edit_samples(&self, channel: Channel, samples: &[[i64; 2]], values: &mut [f32]) {
        let (rules, found) = (
            self.rules(channel),
            self.index.maybe_changed(samples.iter().copied()),
        );
        for group in found.chunk_by(|a, b| a.0 == b.0) {
            let (square, _) = group[0];
            let node = self.index.node(square).expect("it has stamps");
            let rows = group.iter().map(|&(_, n)| (samples[n][1], (n, values[n])));
            let own = ByRow::new(rows);
            let after = self
                .start_for_part(channel, square, node)
                .map_or(0, |start| {
                    for &(_, n) in group {
                        values[n] = start.values[self.place_in(square, samples[n])];
                    }
                    start.tally.serial
                });
            self.index.each_stamp(node, after, channel, |stamp| {
                let (outline, near) = (Outline::read(stamp.outline), own.in_rows_of(stamp.bounds));
                for &(n, own) in near
                    .iter()
                    .filter(|&&(n, _)| stamp.bounds.contains(samples[n]))
                {
                    values[n] = stamp.apply(&rules, outline, samples[n], [values[n], own]);
                }
            });
        }
    }

    /// Which of some objects of a kind still stand, as 1 or 0. Each is an id and a position. If they
    /// are all of a tile's, in its order, naming that `tile` lets it have a checkpoint.
    pub(super) fn standing(
        &self,
        kind: usize,
        objects: &[(u64, [f64; 2])],
        tile: Option<TileKey>,
    ) -> Vec<f32> {
        let (channel, layout) = (Channel::Objects(kind), self.world.layout());
        let cell = |n: usize| objects[n].1.map(|at| layout.cell(at).0);
        let replay = |after: u64, standing: &mut [f32], _: &[f32]| {
            let found = self.index.maybe_changed((0..objects.len()).map(cell));
            for group in found.chunk_by(|a, b| a.0 == b.0) {
                let (square, _) = group[0];
                let rows = ByRow::new(group.iter().map(|&(_, n)| (cell(n)[1], n)));
                let node = self.index.node(square).expect("it has stamps");
                self.index.each_stamp(node, after, channel, |stamp| {
                    let outline = Outline::read(stamp.outline);
                    for &n in rows.in_rows_of(stamp.bounds.grown(1)) {
                        let stands = stamp.leaves_standing(outline, objects[n].0, objects[n].1);
                        standing[n] = stands.map_or(standing[n], f32::from);
                    }
                });
            }
        };
        let mut standing = vec![1.0; objects.len()];
        match tile {
            Some(key) => self.resume(channel, key.into(), &mut standing, replay),
            None => replay(0, &mut standing, &[]),
        }
        standing
    }

    /// A grid that is no tile has no checkpoint, so it starts from those of the LOD 0 tiles under it.
    fn edit_other_grid(&self, channel: Channel, grid: &Grid, values: &mut [f32]) {
        let mut own = None;
        let part_in = |cells| part_within(grid, whole(grid), cells);
        self.each_part(part_in, 0, |[columns, rows], square, node| {
            let own = own.get_or_insert_with(|| values.to_vec());
            let after = self
                .start_for_part(channel, square, node)
                .map_or(0, |start| {
                    for (i, j) in rows
                        .clone()
                        .flat_map(|j| columns.clone().map(move |i| (i, j)))
                    {
                        values[j * grid.width + i] =
                            start.values[self.place_in(square, grid.index(i, j))];
                    }
                    start.tally.serial
                });
            self.replay_part(
                &mut Canvas {
                    channel,
                    grid,
                    values,
                    own,
                },
                [columns, rows],
                node,
                after,
            );
        });
    }

    /// Visits the LOD 0 tiles with stamps after a serial, if their cells hold part of a grid.
    fn each_part(
        &self,
        part_in: impl Fn(SampleRect) -> Option<Part>,
        after: u64,
        mut visit: impl FnMut(Part, Square, &Node),
    ) {
        self.index.each_tile(
            after,
            |cells| part_in(cells).is_some(),
            |square, node| {
                let part = part_in(self.index.cells(square)).expect("it has passed the test");
                visit(part, square, node);
            },
        );
    }

    /// Replays a LOD 0 tile's stamps after a serial on part of a grid.
    fn replay_part(&self, canvas: &mut Canvas, part: Part, node: &Node, after: u64) {
        let (rules, grid) = (self.rules(canvas.channel), canvas.grid);
        self.index.each_stamp(node, after, canvas.channel, |stamp| {
            let Some([columns, rows]) = part_within(grid, part.clone(), stamp.bounds) else {
                return;
            };
            let outline = Outline::read(stamp.outline);
            for j in rows {
                let row = j * grid.width + columns.start..j * grid.width + columns.end;
                let pairs = canvas.values[row.clone()].iter_mut().zip(&canvas.own[row]);
                for ((value, &own), i) in pairs.zip(columns.start..) {
                    *value = stamp.apply(&rules, outline, grid.index(i, j), [*value, own]);
                }
            }
        });
    }

    /// The tile whose samples a grid is, if it is one.
    fn square_of(&self, grid: &Grid) -> Option<Square> {
        let lod = (0..=MAX_LOD).find(|lod| grid.stride == 1 << lod)?;
        let (first, size) = ([grid.x0, grid.y0], self.world.layout().tile_size());
        let square = self.index.square_at(first, lod);
        let is_tile =
            self.index.cells(square).low == first && [grid.width, grid.height] == [size; 2];
        is_tile.then_some(square)
    }

    /// Where a LOD 0 tile's values have a sample.
    fn place_in(&self, square: Square, [column, row]: [i64; 2]) -> usize {
        let [x0, y0] = self.index.cells(square).low;
        (row - y0) as usize * self.world.layout().tile_size() + (column - x0) as usize
    }

    fn rules(&self, channel: Channel) -> Rules {
        let widest = [-MAX_COORDINATE as f32, MAX_COORDINATE as f32];
        Rules {
            channel,
            spacing: self.world.layout().spacing,
            range: self.range.unwrap_or(widest),
        }
    }
}

fn whole(grid: &Grid) -> Part {
    [0..grid.width, 0..grid.height]
}

/// As much of a part as lies within some samples, if any does.
#[inline]
fn part_within(grid: &Grid, part: Part, samples: SampleRect) -> Option<Part> {
    let along = |axis: usize, first: i64| {
        let start = (samples.low[axis] - first + grid.stride - 1).div_euclid(grid.stride);
        let end = (samples.high[axis] - first).div_euclid(grid.stride) + 1;
        let (start, end) = (
            start.max(part[axis].start as i64),
            end.min(part[axis].end as i64),
        );
        (start < end).then_some(start as usize..end as usize)
    };
    Some([along(0, grid.x0)?, along(1, grid.y0)?])
}
