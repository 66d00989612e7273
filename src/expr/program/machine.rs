//! Runs instructions on one block.

use std::cell::RefCell;
use std::ops::Range;

use bytemuck::Pod;

use super::{Code, Instruction, Register, Step};
use crate::expr::graph::Shape;
use crate::kernel::block::spread_rows;
use crate::kernel::pointwise::widen;
use crate::kernel::positions::Positions;
use crate::kernel::vector::LANES;

/// A thread keeps at most this many registers of each shape between runs.
const KEPT_REGISTERS: usize = 128;

/// Registers for columns, rows and samples.
type Scratch = [Vec<Buffer>; 3];

thread_local! {
    /// A stack, because `coarse` and `spots` run one program inside another.
    static SPARE: RefCell<Vec<Scratch>> = const { RefCell::new(Vec::new()) };
}

pub struct Machine<'a> {
    code: &'a Code,
    scratch: Scratch,
}

/// The part of each register that instructions work on.
pub struct Window<'a> {
    pub columns: Range<usize>,
    pub rows: Range<usize>,
    samples: usize,
    points: [&'a [f64]; 2],
}

impl<'a> Window<'a> {
    /// The x and y of whole lines of points.
    pub fn points(points: [&'a [f64]; 2]) -> Self {
        Self {
            points,
            ..Self::flat(points[0].len())
        }
    }

    /// The first `len` values of any register.
    pub fn flat(len: usize) -> Self {
        Self {
            columns: 0..len,
            rows: 0..len,
            samples: len,
            points: [&[]; 2],
        }
    }

    pub fn block(columns: Range<usize>, rows: Range<usize>) -> Self {
        let samples = columns.len() * rows.len();
        let rows = rows.start..rows.start + rows.len().next_multiple_of(LANES);
        Self {
            columns,
            rows,
            samples,
            points: [&[]; 2],
        }
    }

    fn of(&self, shape: Shape) -> Range<usize> {
        match shape {
            Shape::Constant => 0..LANES,
            Shape::Column => self.columns.clone(),
            Shape::Row => self.rows.clone(),
            Shape::Sample => 0..self.samples,
        }
    }
}

impl<'a> Machine<'a> {
    /// Lends a machine whose registers hold `[hoisted, samples]` values.
    pub fn with(code: &'a Code, [hoisted, samples]: [usize; 2], work: impl FnOnce(&mut Self)) {
        let mut scratch = SPARE.with_borrow_mut(Vec::pop).unwrap_or_default();
        for ((buffers, &count), len) in scratch
            .iter_mut()
            .zip(&code.registers[1..])
            .zip([hoisted, hoisted, samples])
        {
            buffers.resize_with(count.max(buffers.len()), Buffer::default);
            buffers[..count]
                .iter_mut()
                .for_each(|buffer| buffer.reserve(len));
        }
        let mut machine = Self { code, scratch };
        work(&mut machine);
        machine
            .scratch
            .iter_mut()
            .for_each(|buffers| buffers.truncate(KEPT_REGISTERS));
        SPARE.with_borrow_mut(|spare| spare.push(machine.scratch));
    }

    /// Fills a register, repeating the last value to a whole number of lines. Returns that length.
    pub fn set(&mut self, register: Register, values: &[f64]) -> usize {
        let len = values.len().next_multiple_of(LANES);
        let (given, spare) = self.buffer(register).get_mut()[..len].split_at_mut(values.len());
        given.copy_from_slice(values);
        spare.fill(values[values.len() - 1]);
        len
    }

    pub fn outputs<'b>(&'b self, window: &'b Window) -> impl Iterator<Item = &'b [f32]> {
        self.code
            .outputs
            .iter()
            .map(move |&output| self.read(output, window))
    }

    pub fn run(&mut self, instructions: &[Instruction], window: &Window) {
        let mut next = 0;
        while let Some(instruction) = instructions.get(next) {
            next += 1;
            if let Step::Skip { when, count } = instruction.step {
                next += if when.of(self.read(instruction.args[0], window)) {
                    count
                } else {
                    0
                };
            } else {
                let mut out = std::mem::take(self.buffer(instruction.out));
                self.execute(instruction, window, &mut out);
                *self.buffer(instruction.out) = out;
            }
        }
    }

    fn execute(
        &self,
        Instruction {
            step,
            args,
            out: target,
        }: &Instruction,
        window: &Window,
        out: &mut Buffer,
    ) {
        let part = window.of(target.shape);
        let columns = window.columns.len();
        match step {
            Step::Pointwise(op) => self.with_args(args, window, |args| {
                op.apply(args, &mut out.get_mut()[part])
            }),
            Step::Wide(op) => self.with_args(args, window, |args| {
                op.apply(args, &mut out.get_mut()[part])
            }),
            Step::Narrow(op) => op.apply(self.read(args[0], window), &mut out.get_mut()[part]),
            Step::Widen => widen(self.read(args[0], window), &mut out.get_mut()[part]),
            Step::SpreadRows { wide: true } => spread_rows::<f64>(
                self.read(args[0], window),
                columns,
                &mut out.get_mut()[part],
            ),
            Step::SpreadRows { wide: false } => spread_rows::<f32>(
                self.read(args[0], window),
                columns,
                &mut out.get_mut()[part],
            ),
            Step::Sample { routine, on_grid } => {
                let (x, y) = (self.read(args[0], window), self.read(args[1], window));
                let positions = if *on_grid {
                    Positions::Grid { x, y }
                } else {
                    Positions::Points { x, y }
                };
                self.with_args(&args[2..], window, |args| {
                    routine.sample(positions, args, &mut out.get_mut()[part])
                });
            }
            Step::Apply(routine) => self.with_args(args, window, |args| {
                routine.apply(args, &mut out.get_mut()[part])
            }),
            Step::Skip { .. } => unreachable!("`run` takes jumps"),
        }
    }

    #[inline(always)]
    fn with_args<T: Pod>(&self, args: &[Register], window: &Window, work: impl FnOnce(&[&[T]])) {
        let mut few: [&[T]; 8] = [&[]; 8];
        if args.len() > few.len() {
            return work(
                &args
                    .iter()
                    .map(|&arg| self.read(arg, window))
                    .collect::<Vec<_>>(),
            );
        }
        for (slot, &arg) in few.iter_mut().zip(args) {
            *slot = self.read(arg, window);
        }
        work(&few[..args.len()]);
    }

    #[inline(always)]
    pub fn read<'b, T: Pod>(
        &'b self,
        Register { shape, index }: Register,
        window: &'b Window,
    ) -> &'b [T] {
        if let Some(axis) = index.checked_sub(Register::POINTS[0]) {
            return bytemuck::cast_slice(window.points[axis as usize]);
        }
        let buffers = match shape {
            Shape::Constant => &self.code.constants,
            _ => &self.scratch[shape as usize - 1],
        };
        &buffers[index as usize].get()[window.of(shape)]
    }

    fn buffer(&mut self, Register { shape, index }: Register) -> &mut Buffer {
        &mut self.scratch[shape as usize - 1][index as usize]
    }
}

/// Memory aligned to cache lines, which can be read as `f32`s or as `f64`s.
#[derive(Debug, Default)]
pub struct Buffer(Vec<CacheLine>);

#[derive(Clone, Copy, Debug, Default, Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct CacheLine([u64; 8]);

impl Buffer {
    /// Makes room for `len` values of either type.
    pub fn reserve(&mut self, len: usize) {
        if self.0.len() * 8 < len {
            self.0 = vec![CacheLine::default(); len.div_ceil(8)];
        }
    }

    #[inline(always)]
    pub fn get<T: Pod>(&self) -> &[T] {
        bytemuck::cast_slice(&self.0)
    }

    #[inline(always)]
    pub fn get_mut<T: Pod>(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}
