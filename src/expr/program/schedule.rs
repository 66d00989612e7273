//! Orders a graph's nodes into instructions over numbered values.
//!
//! What depends on x alone or y alone is hoisted out of the samples' stage. What only one branch of
//! an `if` or `lerp` needs goes behind a jump, which a block takes if no sample uses that branch.

use std::collections::HashMap;

use super::{Instruction, Step};
use crate::expr::graph::{Graph, Id, Op, Shape};
use crate::kernel::block::All;
use crate::kernel::pointwise::{Pointwise, Wide};

/// Deeper choices evaluate both branches, which bounds the recursion here.
const MAX_BRANCH_DEPTH: u32 = 256;
/// A branch that costs fewer nanoseconds a sample than this is not worth testing for.
const WORTH_SKIPPING: f64 = 0.15;

/// Instructions whose operands index `values`.
#[derive(Default)]
pub struct Schedule {
    /// Each value's shape, and the leaf that it is, if any. The first two are x and y.
    pub values: Vec<(Shape, Option<Id>)>,
    /// For columns, rows and samples.
    pub stages: [Vec<Instruction<usize>>; 3],
    pub outputs: Vec<usize>,
}

/// Nodes that run together or not at all. The first is the whole program.
#[derive(Default)]
struct Branch {
    parent: usize,
    depth: u32,
    /// Last first.
    nodes: Vec<Id>,
    cost: f64,
}

#[derive(Clone, Copy, Default)]
struct Usage {
    /// The innermost branch that holds every use.
    branch: usize,
    uses: u32,
    /// The first of the two branches that it chooses between, or 0.
    opens: usize,
    value: usize,
}

struct Scheduler<'a> {
    graph: &'a Graph,
    hoist: bool,
    usage: HashMap<Id, Usage>,
    branches: Vec<Branch>,
    schedule: Schedule,
}

/// Schedules `needed`, which is in order of evaluation, for grids if `hoist` and else for points.
pub fn schedule(graph: &Graph, needed: &[Id], outputs: &[Id], hoist: bool) -> Schedule {
    let mut scheduler = Scheduler {
        graph,
        hoist,
        usage: HashMap::with_capacity(needed.len()),
        branches: vec![Branch::default()],
        schedule: Schedule::default(),
    };
    let position = if hoist {
        [Shape::Column, Shape::Row]
    } else {
        [Shape::Sample; 2]
    };
    scheduler
        .schedule
        .values
        .extend(position.map(|shape| (shape, None)));
    outputs
        .iter()
        .for_each(|&output| scheduler.add_use(output, 0));
    needed
        .iter()
        .rev()
        .for_each(|&id| scheduler.assign_branch(id));
    for branch in (1..scheduler.branches.len()).rev() {
        let Branch { parent, cost, .. } = scheduler.branches[branch];
        scheduler.branches[parent].cost += cost;
    }
    for &id in needed {
        if scheduler.shape(id) != Shape::Sample || !graph.is_operation(id) {
            scheduler.emit(id);
        }
    }
    scheduler.emit_branch(0);
    for &output in outputs {
        let value = scheduler.operand(output, Shape::Sample, false);
        scheduler.schedule.outputs.push(value);
    }
    scheduler.schedule
}

/// For a choice: its selector's index, and each branch's index with when it is unused.
fn choice(op: Op) -> Option<(usize, [(usize, All); 2])> {
    match op {
        Op::Pointwise(Pointwise::If) => Some((0, [(1, All::False), (2, All::True)])),
        Op::Pointwise(Pointwise::Lerp) => Some((2, [(0, All::One), (1, All::Zero)])),
        _ => None,
    }
}

impl Scheduler<'_> {
    fn shape(&self, id: Id) -> Shape {
        match self.graph[id].shape {
            Shape::Column | Shape::Row if !self.hoist => Shape::Sample,
            shape => shape,
        }
    }

    fn add_use(&mut self, id: Id, mut branch: usize) {
        let usage = self.usage.entry(id).or_insert(Usage {
            branch,
            ..Usage::default()
        });
        usage.uses += 1;
        while usage.branch != branch {
            // A branch is numbered after those that hold it.
            let inner = if usage.branch > branch {
                &mut usage.branch
            } else {
                &mut branch
            };
            *inner = self.branches[*inner].parent;
        }
    }

    /// Called on a node after all its users.
    fn assign_branch(&mut self, id: Id) {
        let node = &self.graph[id];
        let per_sample = self.shape(id) == Shape::Sample && self.graph.is_operation(id);
        let branch = if per_sample {
            self.usage[&id].branch
        } else {
            0
        };
        let depth = self.branches[branch].depth + 1;
        let choice = choice(node.op).filter(|_| per_sample && depth <= MAX_BRANCH_DEPTH);
        let opens = self.branches.len();
        if per_sample {
            let cost = self.graph.cost(id);
            self.branches[branch].nodes.push(id);
            self.branches[branch].cost += if self.hoist { cost.grid } else { cost.point };
        }
        if choice.is_some() {
            self.usage.entry(id).or_default().opens = opens;
            self.branches.resize_with(opens + 2, || Branch {
                parent: branch,
                depth,
                ..Branch::default()
            });
        }
        for (index, &arg) in node.args.iter().enumerate() {
            let side = choice.and_then(|(_, sides)| sides.iter().position(|side| side.0 == index));
            self.add_use(arg, side.map_or(branch, |side| opens + side));
        }
    }

    fn emit_branch(&mut self, branch: usize) {
        let nodes = std::mem::take(&mut self.branches[branch].nodes);
        for &id in nodes.iter().rev() {
            let opens = self.usage[&id].opens;
            if let Some((selector, sides)) = choice(self.graph[id].op).filter(|_| opens > 0) {
                let selector = self.usage[&self.graph[id].args[selector]].value;
                for (side, (_, when)) in (opens..).zip(sides) {
                    crate::expr::with_stack(|| self.emit_guarded(side, selector, when));
                }
            }
            self.emit(id);
        }
    }

    fn emit_guarded(&mut self, branch: usize, selector: usize, when: All) {
        if self.branches[branch].cost < WORTH_SKIPPING {
            return self.emit_branch(branch);
        }
        let at = self.stage(Shape::Sample).len();
        let step = Step::Skip { when, count: 0 };
        self.stage(Shape::Sample).push(Instruction {
            step,
            args: vec![selector],
            out: selector,
        });
        self.emit_branch(branch);
        let stage = self.stage(Shape::Sample);
        stage[at].step = Step::Skip {
            when,
            count: stage.len() - at - 1,
        };
    }

    fn emit(&mut self, id: Id) {
        let (node, shape) = (&self.graph[id], self.shape(id));
        let on_grid = self.hoist && self.graph.on_grid(id);
        let (step, repeats) = match node.op {
            Op::X => return self.set_value(id, 0),
            Op::Y => return self.set_value(id, 1),
            Op::Constant(_) | Op::WideConstant(_) => {
                self.schedule.values.push((shape, Some(id)));
                return self.set_value(id, self.schedule.values.len() - 1);
            }
            Op::Pointwise(op) => (Step::Pointwise(op), true),
            Op::Wide(op) => (Step::Wide(op), true),
            Op::Narrow(op) => (Step::Narrow(op), false),
            Op::Widen => (Step::Widen, false),
            Op::Call(routine) => {
                let routine = self.graph.routine(routine).clone();
                let repeats = routine.takes_repeats();
                match self.graph[node.args[0]].op.is_wide() {
                    true => (Step::Sample { routine, on_grid }, repeats),
                    false => (Step::Apply(routine), repeats),
                }
            }
        };
        let grid_args = if on_grid && matches!(step, Step::Sample { .. }) {
            2
        } else {
            0
        };
        let mut args: Vec<_> = node.args[..grid_args]
            .iter()
            .map(|arg| self.usage[arg].value)
            .collect();
        args.extend(
            node.args[grid_args..]
                .iter()
                .map(|&arg| self.operand(arg, shape, repeats)),
        );
        let value = match self.absorb_multiply(id, &args) {
            Some(args) => self.push(Step::Pointwise(Pointwise::MultiplyAdd), args, shape),
            None => self.push(step, args, shape),
        };
        self.set_value(id, value);
    }

    /// If `id` adds the product just emitted, which nothing else uses, takes that instruction back
    /// and returns the arguments that do both in one pass.
    fn absorb_multiply(&mut self, id: Id, args: &[usize]) -> Option<Vec<usize>> {
        let node = &self.graph[id];
        if node.op != Op::Pointwise(Pointwise::Add) || self.shape(id) != Shape::Sample {
            return None;
        }
        let last = self.schedule.stages[2].last()?;
        let product = args.iter().position(|&arg| arg == last.out)?;
        let usage = self.usage[&node.args[product]];
        if !matches!(last.step, Step::Pointwise(Pointwise::Multiply)) || usage.uses > 1 {
            return None;
        }
        let mut fused = self.schedule.stages[2].pop()?.args;
        fused.push(args[1 - product]);
        Some(fused)
    }

    /// A node's value in a form that an instruction of `shape` can read.
    fn operand(&mut self, id: Id, shape: Shape, repeats: bool) -> usize {
        let (value, wide) = (self.usage[&id].value, self.graph[id].op.is_wide());
        let step = match self.shape(id) {
            own if own == shape => return value,
            Shape::Row => Step::SpreadRows { wide },
            _ if repeats => return value,
            _ if wide => Step::Wide(Wide::Copy),
            _ => Step::Pointwise(Pointwise::Copy),
        };
        self.push(step, vec![value], shape)
    }

    fn push(&mut self, step: Step, args: Vec<usize>, shape: Shape) -> usize {
        let out = self.schedule.values.len();
        self.schedule.values.push((shape, None));
        self.stage(shape).push(Instruction { step, args, out });
        out
    }

    fn set_value(&mut self, id: Id, value: usize) {
        self.usage.entry(id).or_default().value = value;
    }

    fn stage(&mut self, shape: Shape) -> &mut Vec<Instruction<usize>> {
        &mut self.schedule.stages[shape as usize - 1]
    }
}
