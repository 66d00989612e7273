//! How large a world's program is, and where its time goes.

use std::collections::HashMap;

use super::World;
use crate::expr::{Id, Kind};

/// Totals take a walk of the graph each, so only this many fields get one.
const MOST_FIELDS: usize = 200;

/// What `terrain check` shows.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// Operations once calls are inlined, before any are folded, shared or dropped.
    pub operations_written: usize,
    /// Operations that the height, published fields, biomes and objects need.
    pub operations: usize,
    /// Up to 200 fields, dearest first by their own cost.
    pub fields: Vec<FieldCost>,
}

/// What one field, biome weight or object rule costs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FieldCost {
    /// Its name.
    pub name: String,
    /// Operations, with those of all that it uses.
    pub operations: usize,
    /// Estimated nanoseconds per sample of a tile, without the other fields that it uses.
    pub own: f64,
    /// The same, with them.
    pub total: f64,
    /// Its proven bounds, if they are finite.
    pub bounds: Option<[f32; 2]>,
}

impl World {
    /// Counts operations and estimates costs.
    pub fn report(&self) -> Report {
        let (blueprint, lowered) = (&self.0.shared.blueprint, &self.0.lowered);
        let (graph, module) = (&lowered.graph, &blueprint.module);
        let count = |needed: &[Id]| needed.iter().filter(|&&id| graph.is_operation(id)).count();

        let everything: Vec<_> = lowered.nodes.iter().flatten().copied().collect();
        let mut own: HashMap<usize, f64> = HashMap::new();
        for id in graph.needed(&everything) {
            *own.entry(lowered.owner(id)).or_default() += graph.cost(id).grid;
        }
        let own = |index: usize| own.get(&index).copied().unwrap_or(0.0);
        let is_listed = |&index: &usize| match module.definitions[index].kind {
            Kind::Field(_) => true,
            _ => lowered.nodes[index].is_some() && own(index) > 0.0,
        };
        let mut indices: Vec<_> = (0..lowered.nodes.len()).filter(is_listed).collect();
        indices.sort_by(|&a, &b| own(b).total_cmp(&own(a)));
        let field = |index: usize| {
            let node = lowered.nodes[index]?;
            let needed = graph.needed(&[node]);
            let total: f64 = needed.iter().map(|&id| graph.cost(id).grid).sum();
            Some(FieldCost {
                name: module.definitions[index].name.clone(),
                operations: count(&needed),
                own: own(index).min(total),
                total,
                bounds: graph.bounds(node),
            })
        };

        let names = blueprint
            .published
            .iter()
            .map(String::as_str)
            .chain(["height"]);
        let served = names
            .filter_map(|name| module.field(name))
            .chain(blueprint.object_rules.concat());
        let served: Vec<_> = served
            .filter_map(|index| lowered.nodes[index])
            .chain(lowered.biome)
            .collect();
        Report {
            operations_written: graph.requested,
            operations: count(&graph.needed(&served)),
            fields: indices
                .into_iter()
                .take(MOST_FIELDS)
                .filter_map(field)
                .collect(),
        }
    }
}
