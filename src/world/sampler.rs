//! Evaluates some of a world's outputs, on grids and at points.

use rayon::prelude::*;

use crate::expr::{Graph, Id, Program};
use crate::grid::Grid;
use crate::interrupt::Interrupt;
use crate::kernel::simd::InstructionSet;

/// A band is never cut thinner than this, because each has a cost to start.
const LEAST_BAND_ROWS: usize = 32;
/// The rows of a band when there are plenty.
const FULL_BAND_ROWS: usize = 256;

/// One program for some outputs, in which their common work is done once.
///
/// Each method takes one slice an output, with exactly one value a sample, and panics otherwise.
#[derive(Debug)]
pub struct Sampler {
    program: Program,
    names: Vec<String>,
}

/// A sample came out NaN or infinite.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("`{field}` is not a finite number at ({x}, {y})")]
#[non_exhaustive]
pub struct NotFinite {
    /// The output's name.
    pub field: String,
    /// Where.
    pub x: f64,
    /// Where.
    pub y: f64,
}

impl Sampler {
    pub(super) fn new(graph: &Graph, outputs: &[Id], names: Vec<String>) -> Self {
        Self {
            program: Program::new(graph, outputs),
            names,
        }
    }

    /// Evaluates a grid on the calling thread.
    ///
    /// To be able to stop part-way, call it on bands ([`Grid::rows`]) of 64 rows or more.
    pub fn grid(&self, grid: &Grid, outputs: &mut [&mut [f32]]) -> Result<(), NotFinite> {
        self.check_lengths(outputs, grid.samples());
        let xs: Vec<_> = (0..grid.width).map(|i| grid.x(i)).collect();
        let ys: Vec<_> = (0..grid.height).map(|j| grid.y(j)).collect();
        match self.program.grid(&xs, &ys, outputs) {
            None => Ok(()),
            Some(fault) => Err(self.not_finite(
                fault.output,
                xs[fault.index % xs.len()],
                ys[fault.index / xs.len()],
            )),
        }
    }

    /// Evaluates a grid in bands, on the current rayon pool.
    pub fn par_grid(&self, grid: &Grid, outputs: &mut [&mut [f32]]) -> Result<(), NotFinite> {
        self.check_lengths(outputs, grid.samples());
        let threads = rayon::current_num_threads();
        let count = grid
            .height
            .div_ceil(FULL_BAND_ROWS)
            .next_multiple_of(threads)
            .min(grid.height / LEAST_BAND_ROWS);
        if count < 2 || threads < 2 || grid.width == 0 {
            return self.grid(grid, outputs);
        }
        let rows = grid.height.div_ceil(count);
        let mut bands: Vec<Vec<_>> = (0..grid.height.div_ceil(rows))
            .map(|_| Vec::new())
            .collect();
        for output in outputs {
            bands
                .iter_mut()
                .zip(output.chunks_mut(rows * grid.width))
                .for_each(|(band, part)| band.push(part));
        }
        let (set, interrupt) = (InstructionSet::current(), Interrupt::current());
        let fault = bands
            .into_par_iter()
            .enumerate()
            .find_map_first(|(band, mut outputs)| {
                let band = grid.rows(band * rows..grid.height.min((band + 1) * rows));
                let evaluate = || set.scope(|| self.grid(&band, &mut outputs));
                interrupt.scope(evaluate).err()
            });
        fault.map_or(Ok(()), Err)
    }

    /// Evaluates each `(x[n], y[n])`, which must pass [`crate::grid::check_coordinate`].
    ///
    /// It is faster when neighbours in the slices are near each other.
    pub fn points(
        &self,
        x: &[f64],
        y: &[f64],
        outputs: &mut [&mut [f32]],
    ) -> Result<(), NotFinite> {
        assert_eq!(x.len(), y.len(), "one y for each x");
        self.check_lengths(outputs, x.len());
        match self.program.points(x, y, outputs) {
            None => Ok(()),
            Some(fault) => Err(self.not_finite(fault.output, x[fault.index], y[fault.index])),
        }
    }

    /// Estimated nanoseconds for each of many scattered points.
    pub fn cost(&self) -> f64 {
        self.program.work.dense.point + 0.5
    }

    /// Estimated nanoseconds for these points at worst, when nothing that `spots` and `coarse` need
    /// is at hand. Points that lie far apart can then cost hundreds of times [`Self::cost`].
    pub(crate) fn worst_cost(&self, x: &[f64], y: &[f64]) -> f64 {
        let (work, count) = (&self.program.work, x.len() as f64);
        let lone_point = work.unshared(f64::INFINITY);
        if lone_point == 0.0 || x.is_empty() {
            return count * self.cost();
        }
        let [width, height] = [x, y].map(|axis| {
            let furthest = |pick: fn(f64, f64) -> f64| axis.iter().copied().fold(axis[0], pick);
            furthest(f64::max) - furthest(f64::min)
        });
        let apart = (width * height / count)
            .sqrt()
            .max((width + height) / count);
        lone_point + count * (self.cost() + work.unshared(apart))
    }

    /// Estimated nanoseconds for each sample of a grid whose samples are `step` metres apart.
    pub fn grid_cost(&self, step: f64) -> f64 {
        self.program.work.grid(step) + 0.05
    }

    pub(super) fn memory(&self) -> usize {
        self.program.memory()
    }

    fn check_lengths(&self, outputs: &[&mut [f32]], samples: usize) {
        assert_eq!(outputs.len(), self.names.len(), "one slice an output");
        assert!(
            outputs.iter().all(|output| output.len() == samples),
            "one value a sample"
        );
    }

    fn not_finite(&self, output: usize, x: f64, y: f64) -> NotFinite {
        NotFinite {
            field: self.names[output].clone(),
            x,
            y,
        }
    }
}
