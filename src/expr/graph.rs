//! The graph of operations. Its constructors fold constants, apply the identities that keep every
//! bit, and return the existing node for an operation that they have seen.

use std::collections::{HashMap, HashSet};
use std::ops::Index;
use std::sync::Arc;

use super::bounds::Bounds;
use super::cost::Cost;
use super::routine::Routine;
use crate::kernel::pointwise::{Narrow, Pointwise, Wide};

/// Names a node. A node's arguments have smaller ids than it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id(u32);

impl Id {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// An `f32`'s bits.
    Constant(u32),
    /// An `f64`'s bits.
    WideConstant(u64),
    X,
    Y,
    Pointwise(Pointwise),
    Wide(Wide),
    Narrow(Narrow),
    Widen,
    Call(RoutineId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RoutineId(u32);

/// What a value varies with, which on a grid is how often it must be computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Constant,
    Column,
    Row,
    Sample,
}

#[derive(Debug)]
pub struct Node {
    pub op: Op,
    pub args: Box<[Id]>,
    pub shape: Shape,
    /// The longest chain of operations below it.
    pub depth: u32,
    /// At any position, valid or not: `coarse` and `spots` evaluate their arguments where they choose.
    pub bounds: Bounds,
}

#[derive(Debug, Default)]
pub struct Graph {
    nodes: Vec<Node>,
    routines: Vec<Arc<Routine>>,
    known_nodes: HashMap<(Op, Box<[Id]>), Id>,
    known_routines: HashMap<String, RoutineId>,
    /// How many operations were asked for, before any folding or sharing.
    pub requested: usize,
    /// Nanoseconds to evaluate every node at one point.
    pub(super) total_cost: f64,
    /// What that point pays on top, if it is far from any other.
    pub(super) unshared_cost: f64,
}

impl Graph {
    pub(super) fn constant(&mut self, value: f32) -> Id {
        self.node(Op::Constant(value.to_bits()), &[])
    }

    pub(super) fn wide_constant(&mut self, value: f64) -> Id {
        self.node(Op::WideConstant(value.to_bits()), &[])
    }

    pub(super) fn x(&mut self) -> Id {
        self.node(Op::X, &[])
    }

    pub(super) fn y(&mut self) -> Id {
        self.node(Op::Y, &[])
    }

    pub(super) fn pointwise(&mut self, op: Pointwise, args: &[Id]) -> Id {
        use Pointwise as P;
        self.requested += 1;
        if let Some(values) = args
            .iter()
            .map(|&arg| self.value(arg))
            .collect::<Option<Vec<_>>>()
        {
            return self.constant(op.of(&values));
        }
        if let Some(same) = self.same_as(op, args) {
            return same;
        }
        let (op, args) = self
            .cheaper(op, args)
            .unwrap_or_else(|| (op, args.to_vec()));
        let commutes = matches!(
            op,
            P::Add | P::Multiply | P::Equal | P::NotEqual | P::And | P::Or
        );
        match args[..] {
            [a, b] if commutes && b < a => self.node(Op::Pointwise(op), &[b, a]),
            _ => self.node(Op::Pointwise(op), &args),
        }
    }

    /// The node that an operation would only copy.
    fn same_as(&self, op: Pointwise, args: &[Id]) -> Option<Id> {
        use Pointwise as P;
        let is = |id, value: f32| self.value(id).map(f32::to_bits) == Some(value.to_bits());
        match (op, args) {
            (P::Multiply | P::Divide, &[a, b]) | (P::Multiply, &[b, a]) if is(b, 1.0) => Some(a),
            (P::Subtract, &[a, b]) if is(b, 0.0) => Some(a),
            (P::Min | P::Max, &[a, b]) | (P::If, &[_, a, b]) if a == b => Some(a),
            (P::Lerp, &[a, _, t]) if is(t, 0.0) => Some(a),
            (P::Lerp, &[_, b, t]) if is(t, 1.0) => Some(b),
            (P::If, &[test, a, b]) => self.value(test).map(|test| if test > 0.0 { a } else { b }),
            (P::Negate, &[a]) => self.negated(a),
            _ => None,
        }
    }

    /// Another operation with the same result.
    fn cheaper(&mut self, op: Pointwise, args: &[Id]) -> Option<(Pointwise, Vec<Id>)> {
        use Pointwise as P;
        match (op, args) {
            (P::Add, &[a, b] | &[b, a]) if self.negated(b).is_some() => {
                Some((P::Subtract, vec![a, self.negated(b)?]))
            }
            (P::Subtract, &[a, b]) => Some((P::Add, vec![a, self.negated(b)?])),
            (P::Divide, &[a, b]) => {
                let inverse = exact_inverse(self.value(b)?)?;
                Some((P::Multiply, vec![a, self.constant(inverse)]))
            }
            _ => None,
        }
    }

    /// What a node is the negation of.
    fn negated(&self, id: Id) -> Option<Id> {
        (self[id].op == Op::Pointwise(Pointwise::Negate)).then(|| self[id].args[0])
    }

    pub(super) fn wide(&mut self, op: Wide, args: &[Id]) -> Id {
        self.requested += 1;
        match args
            .iter()
            .map(|&arg| self.wide_value(arg))
            .collect::<Option<Vec<_>>>()
        {
            Some(values) => self.wide_constant(op.of(&values)),
            None => self.node(Op::Wide(op), args),
        }
    }

    pub(super) fn narrow(&mut self, op: Narrow, arg: Id) -> Id {
        self.requested += 1;
        match self.wide_value(arg) {
            Some(value) => self.constant(op.of(value)),
            None => self.node(Op::Narrow(op), &[arg]),
        }
    }

    pub(super) fn widen(&mut self, arg: Id) -> Id {
        self.requested += 1;
        match self.value(arg) {
            Some(value) => self.wide_constant(value.into()),
            None => self.node(Op::Widen, &[arg]),
        }
    }

    pub(super) fn call(&mut self, routine: RoutineId, args: &[Id]) -> Id {
        self.requested += 1;
        self.node(Op::Call(routine), args)
    }

    /// The routine that was added under `key`, which spells out all that decides its results.
    pub(super) fn known_routine(&self, key: &str) -> Option<RoutineId> {
        self.known_routines.get(key).copied()
    }

    pub(super) fn add_routine(&mut self, key: String, routine: Routine) -> RoutineId {
        let id = RoutineId(self.routines.len() as u32);
        self.routines.push(Arc::new(routine));
        self.known_routines.insert(key, id);
        id
    }

    pub(super) fn routine(&self, id: RoutineId) -> &Arc<Routine> {
        &self.routines[id.0 as usize]
    }

    /// Frees what only the constructors need.
    pub(super) fn finish(&mut self) {
        (self.known_nodes, self.known_routines) = Default::default();
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// The id that the next new node will get.
    pub(super) fn next_id(&self) -> Id {
        Id(self.nodes.len() as u32)
    }

    /// The least and greatest value of a node, if both are finite.
    pub fn bounds(&self, id: Id) -> Option<[f32; 2]> {
        self[id].bounds.finite()
    }

    /// Roughly the bytes that it holds.
    pub fn memory(&self) -> usize {
        let routines: usize = self.routines.iter().map(|routine| routine.memory()).sum();
        self.nodes.len() * (size_of::<Node>() + 16) + routines
    }

    /// Every node that `outputs` need, each after its arguments. A node's deepest argument comes
    /// first, which keeps the fewest values alive.
    pub fn needed(&self, outputs: &[Id]) -> Vec<Id> {
        let (mut order, mut seen) = (Vec::new(), HashSet::new());
        let mut pending: Vec<_> = outputs.iter().rev().map(|&id| (id, false)).collect();
        while let Some((id, args_done)) = pending.pop() {
            if args_done {
                order.push(id);
            } else if seen.insert(id) {
                pending.push((id, true));
                let first = pending.len();
                pending.extend(self[id].args.iter().rev().map(|&arg| (arg, false)));
                pending[first..].sort_by_key(|&(arg, _)| self[arg].depth);
            }
        }
        order
    }

    /// Whether a node takes any work, which constants and the position do not.
    pub fn is_operation(&self, id: Id) -> bool {
        !self[id].args.is_empty()
    }

    /// Estimated nanoseconds per sample for one node.
    pub fn cost(&self, id: Id) -> Cost {
        use Pointwise as P;
        let node = &self[id];
        let cost = match node.op {
            Op::Constant(_) | Op::WideConstant(_) | Op::X | Op::Y => Cost::flat(0.0),
            Op::Pointwise(P::Pow | P::Atan2) | Op::Narrow(Narrow::Sin | Narrow::Cos) => {
                Cost::flat(0.5)
            }
            Op::Pointwise(P::Exp | P::Log2 | P::Ridge | P::Terrace | P::Modulo)
            | Op::Wide(Wide::Modulo) => Cost::flat(0.25),
            Op::Pointwise(P::Divide | P::Sqrt | P::Hypot | P::Smoothstep | P::SmoothMin) => {
                Cost::flat(0.1)
            }
            Op::Pointwise(_) => Cost::flat(0.04),
            Op::Wide(_) | Op::Narrow(_) | Op::Widen => Cost::flat(0.08),
            Op::Call(routine) => self
                .routine(routine)
                .cost(self.on_grid(id), node.args.len()),
        };
        match node.shape {
            Shape::Sample => cost,
            _ => Cost {
                grid: cost.point / 256.0,
                ..cost
            },
        }
    }

    /// Whether a call's first two arguments are a grid's columns and rows.
    pub(super) fn on_grid(&self, call: Id) -> bool {
        let fits = |arg: &Id, shape| self[*arg].shape == shape && self[*arg].op.is_wide();
        matches!(&self[call].args[..], [x, y, ..] if fits(x, Shape::Column) && fits(y, Shape::Row))
    }

    pub(super) fn value(&self, id: Id) -> Option<f32> {
        match self[id].op {
            Op::Constant(bits) => Some(f32::from_bits(bits)),
            _ => None,
        }
    }

    fn wide_value(&self, id: Id) -> Option<f64> {
        match self[id].op {
            Op::WideConstant(bits) => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    fn node(&mut self, op: Op, args: &[Id]) -> Id {
        let key = (op, Box::from(args));
        if let Some(&id) = self.known_nodes.get(&key) {
            return id;
        }
        let id = self.next_id();
        self.nodes.push(Node {
            op,
            args: args.into(),
            shape: self.shape(op, args),
            depth: args
                .iter()
                .map(|&arg| self[arg].depth + 1)
                .max()
                .unwrap_or(0),
            bounds: self.prove(op, args),
        });
        self.known_nodes.insert(key, id);
        self.total_cost += self.cost(id).point;
        if let Op::Call(routine) = op {
            self.unshared_cost += self.routine(routine).unshared_cost(f64::INFINITY);
        }
        id
    }

    fn shape(&self, op: Op, args: &[Id]) -> Shape {
        let mut varying = args
            .iter()
            .map(|&arg| self[arg].shape)
            .filter(|&shape| shape != Shape::Constant);
        match (op, varying.next()) {
            (Op::X, _) => Shape::Column,
            // A routine of constants is not folded, and a row is as good a place for it as any.
            (Op::Y | Op::Call(_), None) => Shape::Row,
            (_, None) => Shape::Constant,
            (_, Some(first)) if varying.all(|shape| shape == first) => first,
            _ => Shape::Sample,
        }
    }

    fn prove(&self, op: Op, args: &[Id]) -> Bounds {
        let bounds: Vec<_> = args.iter().map(|&arg| self[arg].bounds).collect();
        let is_nan = |arg: usize| self.value(args[arg]).is_some_and(f32::is_nan);
        match op {
            // Bounds say nothing of NaN.
            Op::Pointwise(Pointwise::If) if is_nan(2) => bounds[1],
            Op::Pointwise(Pointwise::If) if is_nan(1) => bounds[2],
            Op::Constant(bits) => Bounds::exactly(f32::from_bits(bits).into()),
            Op::WideConstant(bits) => Bounds::exactly(f64::from_bits(bits)),
            Op::X | Op::Y => Bounds::ANY,
            Op::Pointwise(op) => Bounds::of_pointwise(op, &bounds, args.first() == args.last()),
            Op::Wide(op) => Bounds::of_wide(op, &bounds),
            Op::Narrow(op) => Bounds::of_narrow(op, bounds[0]),
            Op::Widen => bounds[0],
            Op::Call(routine) => self.routine(routine).bounds(&bounds),
        }
    }
}

impl Op {
    /// Whether its result is an `f64`.
    pub fn is_wide(self) -> bool {
        matches!(
            self,
            Self::WideConstant(_) | Self::X | Self::Y | Self::Wide(_) | Self::Widen
        )
    }
}

impl Index<Id> for Graph {
    type Output = Node;

    fn index(&self, id: Id) -> &Node {
        &self.nodes[id.0 as usize]
    }
}

/// One over a power of two, by which multiplying equals dividing.
fn exact_inverse(value: f32) -> Option<f32> {
    let inverse = 1.0 / value;
    (value.is_normal() && inverse.is_normal() && value.to_bits() << 9 == 0).then_some(inverse)
}
