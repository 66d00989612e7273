//! Estimates of how long evaluation takes, in nanoseconds per sample.

use std::iter::Sum;
use std::sync::Arc;

use super::graph::{Graph, Id, Op};
use super::routine::Routine;

/// For samples that lie close enough to share the work of `spots` and `coarse`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    /// On a tile.
    pub grid: f64,
    /// At scattered points.
    pub point: f64,
}

/// For some nodes, at any distance between samples.
#[derive(Debug)]
pub struct Work {
    pub dense: Cost,
    /// The routines whose work neighbouring samples share.
    sharing: Vec<Arc<Routine>>,
}

impl Work {
    pub fn of(graph: &Graph, nodes: &[Id]) -> Self {
        let sharing = |&id: &Id| match graph[id].op {
            Op::Call(routine) => Some(graph.routine(routine)),
            _ => None,
        };
        let sharing = nodes.iter().filter_map(sharing);
        Self {
            dense: nodes.iter().map(|&id| graph.cost(id)).sum(),
            sharing: (sharing.filter(|routine| routine.unshared_cost(f64::INFINITY) > 0.0))
                .cloned()
                .collect(),
        }
    }

    /// On a grid whose samples are `step` metres apart.
    pub fn grid(&self, step: f64) -> f64 {
        self.dense.grid + self.unshared(step)
    }

    /// What samples that are `step` metres apart pay on top of [`Self::dense`].
    pub fn unshared(&self, step: f64) -> f64 {
        let each = |routine: &Arc<Routine>| routine.unshared_cost(step);
        self.sharing.iter().map(each).sum()
    }
}

impl Cost {
    pub fn flat(cost: f64) -> Self {
        Self {
            grid: cost,
            point: cost,
        }
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), |sum, cost| Self {
            grid: sum.grid + cost.grid,
            point: sum.point + cost.point,
        })
    }
}
