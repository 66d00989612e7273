//! Samples a snapshot's outputs, on grids and at any positions.

use std::sync::Arc;

use super::stamp::{Channel, UNPAINTED};
use super::{History, Snapshot};
use crate::grid::{Grid, corners_of};
use crate::world::{NotFinite, Output, Sampler};

/// Points are edited this many at a time, which bounds the memory that it takes.
const BATCH: usize = 8192;

/// A point's number, and along each axis its cell and how far across that it is.
type InCell = (usize, [(i64, f64); 2]);

/// A [`Sampler`] whose outputs see a snapshot's edits.
///
/// Between LOD 0 samples, a cell that edits have changed has the height of its surface, and the paint
/// of its nearest corner.
pub(crate) struct Reader<'a> {
    pub(super) ground: Snapshot<'a>,
    /// The sampler and each output's channel, unless it reads the height alone.
    pub(super) others: Option<(Arc<Sampler>, Vec<Option<Channel>>)>,
}

impl Reader<'_> {
    /// The sampler of the unedited outputs, for its costs.
    pub fn sampler(&self) -> &Sampler {
        (self.others.as_ref()).map_or(self.ground.world().height(), |others| &others.0)
    }

    pub fn grid(&self, grid: &Grid, outputs: &mut [&mut [f32]]) -> Result<(), NotFinite> {
        self.sampler().grid(grid, outputs)?;
        self.edit_grid(grid, outputs)
    }

    pub fn par_grid(&self, grid: &Grid, outputs: &mut [&mut [f32]]) -> Result<(), NotFinite> {
        self.sampler().par_grid(grid, outputs)?;
        self.edit_grid(grid, outputs)
    }

    pub fn points(
        &self,
        x: &[f64],
        y: &[f64],
        outputs: &mut [&mut [f32]],
    ) -> Result<(), NotFinite> {
        self.sampler().points(x, y, outputs)?;
        self.each_edited(outputs, |edits, channel, values| {
            edit_points(edits, channel, |n| [x[n], y[n]], values)
        })
    }

    fn edit_grid(&self, grid: &Grid, outputs: &mut [&mut [f32]]) -> Result<(), NotFinite> {
        self.each_edited(outputs, |edits, channel, values| {
            if !self.ground.is_on_lattice(grid) {
                return edit_points(
                    edits,
                    channel,
                    |n| [grid.x(n % grid.width), grid.y(n / grid.width)],
                    values,
                );
            }
            if channel == Channel::Height {
                edits.edit_grid(channel, grid, values);
            } else {
                let mut paint = vec![UNPAINTED; values.len()];
                edits.edit_grid(channel, grid, &mut paint);
                for (biome, paint) in values.iter_mut().zip(paint) {
                    *biome = painted(*biome, paint);
                }
            }
            Ok(())
        })
    }

    fn each_edited(
        &self,
        outputs: &mut [&mut [f32]],
        edit: impl Fn(&History, Channel, &mut [f32]) -> Result<(), NotFinite>,
    ) -> Result<(), NotFinite> {
        let channels =
            (self.others.as_ref()).map_or(&[Some(Channel::Height)][..], |others| &others.1);
        for (&channel, values) in channels.iter().zip(outputs) {
            if let Some((edits, channel)) = self.ground.edits.zip(channel) {
                edit(edits, channel, values)?;
            }
        }
        Ok(())
    }
}

/// Edits values at any positions.
fn edit_points(
    edits: &History,
    channel: Channel,
    position: impl Fn(usize) -> [f64; 2],
    values: &mut [f32],
) -> Result<(), NotFinite> {
    let layout = edits.world.layout();
    for (batch, values) in values.chunks_mut(BATCH).enumerate() {
        let cell = |n: usize| position(batch * BATCH + n).map(|at| layout.cell(at));
        let found = edits
            .index
            .maybe_changed((0..values.len()).map(|n| cell(n).map(|along| along.0)));
        let cells: Vec<_> = found.into_iter().map(|(_, n)| (n, cell(n))).collect();
        match channel {
            Channel::Paint => paint_in_cells(edits, &cells, values),
            _ => heights_in_cells(edits, &cells, values)?,
        }
    }
    Ok(())
}

fn paint_in_cells(edits: &History, cells: &[InCell], biomes: &mut [f32]) {
    let nearest = cells
        .iter()
        .map(|(_, cell)| cell.map(|(index, across)| index + i64::from(across >= 0.5)));
    let mut paint = vec![UNPAINTED; cells.len()];
    edits.edit_samples(Channel::Paint, &Vec::from_iter(nearest), &mut paint);
    for (&(n, _), paint) in cells.iter().zip(paint) {
        biomes[n] = painted(biomes[n], paint);
    }
}

fn heights_in_cells(
    edits: &History,
    cells: &[InCell],
    heights: &mut [f32],
) -> Result<(), NotFinite> {
    let corners: Vec<_> = cells
        .iter()
        .flat_map(|&(_, [(i, _), (j, _)])| corners_of([i, j]))
        .collect();
    let own = Snapshot::from(&edits.world).heights_at(&corners)?;
    let mut edited = own.clone();
    edits.edit_samples(Channel::Height, &corners, &mut edited);
    let pairs = own.as_chunks::<4>().0.iter().zip(edited.as_chunks().0);
    for (&(n, [(_, u), (_, v)]), (own, edited)) in cells.iter().zip(pairs) {
        if own != edited {
            heights[n] = edits.world.layout().surface.height(*edited, u, v) as f32;
        }
    }
    Ok(())
}

fn painted(biome: f32, paint: f32) -> f32 {
    if paint == UNPAINTED { biome } else { paint }
}

pub(super) fn channel_of(output: Output) -> Option<Channel> {
    match output {
        Output::Height | Output::Field("height") => Some(Channel::Height),
        Output::Biome => Some(Channel::Paint),
        _ => None,
    }
}
