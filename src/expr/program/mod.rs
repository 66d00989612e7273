//! A graph's outputs as instructions over blocks of samples, and running them.
//!
//! A program is immutable and shared. Its registers live in per-thread scratch. If the thread is
//! interrupted, it stops at its next block and leaves the rest of its outputs as they were.

mod allocate;
mod direct;
mod machine;
mod schedule;

use std::ops::Range;
use std::sync::Arc;

use self::direct::Direct;
use self::machine::{Buffer, Machine, Window};
use super::cost::Work;
use super::graph::{Graph, Id, Op, Shape};
use super::routine::Routine;
use crate::interrupt;
use crate::kernel::block::{All, copy_rows};
use crate::kernel::pointwise::{Narrow, Pointwise, Wide};
use crate::kernel::positions::MAX_ROWS;
use crate::kernel::simd::InstructionSet;
use crate::kernel::vector::LANES;

/// Columns and rows whose hoisted values are held at once.
const PANEL: usize = MAX_ROWS - LANES;
/// The most columns in a block of a grid.
const BLOCK_COLUMNS: usize = 32;
/// Scattered points in a block.
const POINTS_BLOCK: usize = 1024;

#[derive(Debug)]
pub struct Program {
    grid: Code,
    points: Code,
    direct: Option<Direct>,
    pub work: Work,
    pub(super) spots_depth: u32,
}

/// A sample that is NaN or infinite.
#[derive(Clone, Copy, Debug)]
pub struct Fault {
    pub output: usize,
    pub index: usize,
}

#[derive(Debug, Default)]
struct Code {
    /// What runs once a column, once a row, and once a sample. Points use only the last.
    columns: Vec<Instruction>,
    rows: Vec<Instruction>,
    samples: Vec<Instruction>,
    /// Where a grid's x and y go. Points are read where they lie.
    position: [Register; 2],
    outputs: Vec<Register>,
    constants: Vec<Buffer>,
    /// How many registers there are of each shape.
    registers: [usize; 4],
}

#[derive(Debug)]
struct Instruction<R = Register> {
    step: Step,
    args: Vec<R>,
    out: R,
}

#[derive(Clone, Debug)]
enum Step {
    Pointwise(Pointwise),
    Wide(Wide),
    Narrow(Narrow),
    Widen,
    /// Gives each sample its row's value, which is an `f64` if `wide`.
    SpreadRows {
        wide: bool,
    },
    /// A routine of a position, which is columns and rows if `on_grid`.
    Sample {
        routine: Arc<Routine>,
        on_grid: bool,
    },
    Apply(Arc<Routine>),
    /// Jumps over `count` instructions if this is so of its argument. Writes nothing.
    Skip {
        when: All,
        count: usize,
    },
}

#[derive(Clone, Copy, Debug)]
struct Register {
    shape: Shape,
    index: u32,
}

impl Register {
    /// The indices that stand for the caller's own x and y of some points.
    const POINTS: [u32; 2] = [u32::MAX - 1, u32::MAX];
}

impl Default for Register {
    fn default() -> Self {
        Self {
            shape: Shape::Constant,
            index: 0,
        }
    }
}

impl Program {
    pub fn new(graph: &Graph, outputs: &[Id]) -> Self {
        let needed = graph.needed(outputs);
        let depth = |&id: &Id| match graph[id].op {
            Op::Call(routine) => graph.routine(routine).spots_depth(),
            _ => 0,
        };
        let code =
            |hoist| allocate::allocate(graph, schedule::schedule(graph, &needed, outputs, hoist));
        Self {
            grid: code(true),
            points: code(false),
            direct: match outputs {
                &[output] => Direct::of(graph, output),
                _ => None,
            },
            work: Work::of(graph, &needed),
            spots_depth: needed.iter().map(depth).max().unwrap_or(0),
        }
    }

    /// Writes every output at each `(xs[i], ys[j])`, row by row. Returns a fault, if there is any.
    pub fn grid(&self, xs: &[f64], ys: &[f64], outputs: &mut [&mut [f32]]) -> Option<Fault> {
        // A tile's last column would take a whole line of lanes in each row.
        let stray = xs.len() % LANES;
        let cost = self.work.dense;
        let as_points = ys.len() >= LANES && stray as f64 * cost.point < LANES as f64 * cost.grid;
        let columns = if as_points {
            xs.len() - stray
        } else {
            xs.len()
        };
        let fault = match &self.direct {
            Some(direct) if columns >= LANES => {
                direct.run(&self.grid, [&xs[..columns], ys], outputs[0], xs.len());
                None
            }
            _ => self.blocks(&xs[..columns], ys, outputs, xs.len()),
        };
        (columns..xs.len()).fold(fault, |fault, column| {
            fault.or(self.column(xs, column, ys, outputs))
        })
    }

    fn column(
        &self,
        xs: &[f64],
        column: usize,
        ys: &[f64],
        outputs: &mut [&mut [f32]],
    ) -> Option<Fault> {
        // Whole lines, so that the points are one block.
        let len = ys.len().next_multiple_of(LANES);
        let mut position = vec![xs[column]; 2 * len];
        let (x, y) = position.split_at_mut(len);
        y[..ys.len()].copy_from_slice(ys);
        y[ys.len()..].fill(ys[ys.len() - 1]);
        let mut values = vec![0.0; outputs.len() * len];
        let fault = self.points(x, y, &mut values.chunks_mut(len).collect::<Vec<_>>());
        for (out, values) in outputs.iter_mut().zip(values.chunks(len)) {
            out[column..]
                .iter_mut()
                .step_by(xs.len())
                .zip(values)
                .for_each(|(out, &value)| *out = value);
        }
        fault.map(|fault| Fault {
            index: fault.index * xs.len() + column,
            ..fault
        })
    }

    /// Writes the first columns of outputs whose rows are `stride` long.
    fn blocks(
        &self,
        xs: &[f64],
        ys: &[f64],
        outputs: &mut [&mut [f32]],
        stride: usize,
    ) -> Option<Fault> {
        let (code, mut fault) = (&self.grid, None);
        let most_samples = self.block_samples(ys.get(1).map_or(0.0, |y| y - ys[0]));
        let capacity = (most_samples + BLOCK_COLUMNS * LANES).min((xs.len() + LANES) * ys.len());
        Machine::with(code, [MAX_ROWS + LANES, capacity], |machine| {
            for panel_x in pieces(xs.len(), PANEL) {
                let width = machine.set(code.position[0], &xs[panel_x.clone()]);
                machine.run(&code.columns, &Window::flat(width));
                for panel_y in pieces(ys.len(), PANEL) {
                    let height = machine.set(code.position[1], &ys[panel_y.clone()]);
                    machine.run(&code.rows, &Window::flat(height));
                    for window in blocks(width, panel_y.len(), most_samples) {
                        if interrupt::is_requested() {
                            return;
                        }
                        machine.run(&code.samples, &window);
                        let (column, row) = (
                            panel_x.start + window.columns.start,
                            panel_y.start + window.rows.start,
                        );
                        let columns = window.columns.len().min(panel_x.end - column);
                        let first = row * stride + column;
                        fault =
                            fault.or(deliver(machine, &window, columns, outputs, first, stride));
                    }
                }
            }
        });
        fault
    }

    /// The most samples in a block of a grid whose rows are `step` apart.
    ///
    /// Large blocks spread the cost of starting a noise. Small ones keep many registers in cache,
    /// touch few enough cells for a narrow vector to hold them all, and span few enough regions for
    /// `spots` to remember them from one call to the next.
    fn block_samples(&self, step: f64) -> usize {
        let registers = self.grid.registers[Shape::Sample as usize];
        match (registers, InstructionSet::current().lanes()) {
            _ if self.work.unshared(step) > self.work.dense.point => 1024,
            (..=32, LANES) | (..=2, _) => 4096,
            _ => 2048,
        }
    }

    /// Writes every output at each `(xs[n], ys[n])`. Returns a fault, if there is any.
    pub fn points(&self, xs: &[f64], ys: &[f64], outputs: &mut [&mut [f32]]) -> Option<Fault> {
        let (code, mut fault) = (&self.points, None);
        let whole = xs.len() - xs.len() % LANES;
        // The last line is filled out by repeating the last point.
        let padded = |all: &[f64]| {
            std::array::from_fn::<_, LANES, _>(|n| all[(whole + n).min(all.len() - 1)])
        };
        let rest = (whole < xs.len()).then(|| [padded(xs), padded(ys)]);
        Machine::with(code, [0, POINTS_BLOCK.min(xs.len()) + LANES], |machine| {
            let blocks = pieces(whole, POINTS_BLOCK)
                .map(|block| ([&xs[block.clone()], &ys[block.clone()]], block));
            for (position, block) in
                blocks.chain(rest.iter().map(|[x, y]| ([&x[..], y], whole..xs.len())))
            {
                if interrupt::is_requested() {
                    return;
                }
                let window = Window::points(position);
                machine.run(&code.samples, &window);
                fault = fault.or(deliver(
                    machine,
                    &window,
                    block.len(),
                    outputs,
                    block.start,
                    0,
                ));
            }
        });
        fault
    }

    /// Roughly the bytes that it holds.
    pub fn memory(&self) -> usize {
        let of = |code: &Code| {
            let instructions = code.columns.len() + code.rows.len() + code.samples.len();
            instructions * (size_of::<Instruction>() + 32) + code.constants.len() * 256
        };
        of(&self.grid) + of(&self.points)
    }
}

/// Cuts `0..len` into ranges of `size`. The last takes in a remainder of up to a line.
fn pieces(len: usize, size: usize) -> impl Iterator<Item = Range<usize>> {
    let count = len.saturating_sub(LANES).div_ceil(size).max(len.min(1));
    (0..count).map(move |n| n * size..if n + 1 == count { len } else { (n + 1) * size })
}

/// Cuts a panel, whose width is whole lines, into blocks whose widths are powers of two.
fn blocks(
    width: usize,
    height: usize,
    most_samples: usize,
) -> impl Iterator<Item = Window<'static>> {
    let strip = move |start: usize| {
        (start < width).then(|| start..start + (1 << (width - start).min(BLOCK_COLUMNS).ilog2()))
    };
    std::iter::successors(strip(0), move |last| strip(last.end)).flat_map(move |columns| {
        let rows = pieces(height, (most_samples / columns.len()).min(PANEL));
        rows.map(move |rows| Window::block(columns.clone(), rows))
    })
}

/// Copies the first `columns` of a block's rows to each output, from index `first` on.
fn deliver(
    machine: &Machine,
    window: &Window,
    columns: usize,
    outputs: &mut [&mut [f32]],
    first: usize,
    stride: usize,
) -> Option<Fault> {
    let mut fault = None;
    let width = window.columns.len();
    for (output, (values, out)) in machine.outputs(window).zip(outputs).enumerate() {
        if !copy_rows(values, width, columns, &mut out[first..], stride) && fault.is_none() {
            let bad = (0..values.len()).find(|n| n % width < columns && !values[*n].is_finite());
            fault = bad.map(|n| Fault {
                output,
                index: first + n / width * stride + n % width,
            });
        }
    }
    fault
}
