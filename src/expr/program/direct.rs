//! Programs that are one unwarped noise, scaled, offset or clamped by constants.
//!
//! Such a noise is so quick that copying it out of a register would take a fifth of the time, so its
//! kernel writes the caller's rows itself.

use std::sync::Arc;

use super::machine::{Machine, Window};
use super::{Code, PANEL, pieces};
use crate::expr::graph::{Graph, Id, Op};
use crate::expr::routine::Routine;
use crate::kernel::canvas::{Canvas, Finish};
use crate::kernel::pointwise::Pointwise;
use crate::kernel::positions::MAX_ROWS;
use crate::kernel::vector::LANES;

#[derive(Debug)]
pub struct Direct {
    routine: Arc<Routine>,
    finish: Option<Finish>,
}

impl Direct {
    /// `None` unless the output has this form, and is sure to be finite.
    pub fn of(graph: &Graph, output: Id) -> Option<Self> {
        let (mut node, mut finish) = (output, Finish::NONE);
        if let (Op::Pointwise(Pointwise::ClampFinite), &[value, low, high]) =
            (graph[node].op, &graph[node].args[..])
        {
            (node, finish.range) = (value, [graph.value(low)?, graph.value(high)?]);
        }
        graph.bounds(node)?;
        let with_constant = |node: Id, op| match graph[node].args[..] {
            [a, b] if graph[node].op == Op::Pointwise(op) => {
                let swapped = graph.value(a).filter(|_| op != Pointwise::Subtract);
                let found = graph.value(b).map(|b| (a, b)).or(swapped.map(|a| (b, a)));
                found.filter(|(_, constant)| constant.is_finite())
            }
            _ => None,
        };
        let sum = |node| {
            let subtracted = with_constant(node, Pointwise::Subtract);
            with_constant(node, Pointwise::Add).or(subtracted.map(|(value, by)| (value, -by)))
        };
        (node, finish.offset) = sum(node).unwrap_or((node, finish.offset));
        (node, finish.scale) =
            with_constant(node, Pointwise::Multiply).unwrap_or((node, finish.scale));
        (node, finish.shift) = sum(node).unwrap_or((node, finish.shift));
        let Op::Call(routine) = graph[node].op else {
            return None;
        };
        let routine = graph.routine(routine);
        (routine.paints() && graph.on_grid(node) && graph[node].args.len() == 2).then(|| Self {
            routine: routine.clone(),
            finish: (node != output).then_some(finish),
        })
    }

    /// Writes the first columns, at least a line of them, of rows that are `stride` long.
    pub fn run(&self, code: &Code, [xs, ys]: [&[f64]; 2], out: &mut [f32], stride: usize) {
        let whole = xs.len() - xs.len() % LANES;
        // A last line that is not whole overlaps the one before it.
        let last = (whole < xs.len()).then(|| xs.len() - LANES..xs.len());
        let position = &code.samples[0].args;
        Machine::with(code, [MAX_ROWS + LANES, 0], |machine| {
            for columns in pieces(whole, PANEL).chain(last) {
                let across = Window::flat(machine.set(code.position[0], &xs[columns.clone()]));
                machine.run(&code.columns, &across);
                for rows in pieces(ys.len(), PANEL) {
                    let up = Window::flat(machine.set(code.position[1], &ys[rows.clone()]));
                    machine.run(&code.rows, &up);
                    let canvas = Canvas {
                        values: &mut out[rows.start * stride + columns.start..],
                        stride,
                        height: rows.len(),
                        finish: self.finish,
                    };
                    let lines = [
                        machine.read(position[0], &across),
                        machine.read(position[1], &up),
                    ];
                    self.routine.paint(lines, canvas);
                }
            }
        });
    }
}
