//! A world's definitions, parsed and checked against each other. It holds no seed or param values.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::cycles::cycles;
use super::diagnostic::{Diagnostic, Span};
use super::names::{Resolver, Use};
use super::parser::parse;
use super::routine::BiomeChoice;
use super::syntax::{Expr, ExprId, Tree};
use crate::kernel::boxes::{BoxIndex, LabelledBox};

/// The members of a longer cycle are not all shown.
const SHOWN_MEMBERS: usize = 12;

/// One expression's text, and what it defines.
#[derive(Clone, Debug)]
pub struct Definition {
    pub name: String,
    pub kind: Kind,
    pub text: String,
}

#[derive(Clone, Debug)]
pub enum Kind {
    /// A value that other expressions can name, and the range that it is clamped to.
    Field(Option<[f32; 2]>),
    /// A function, with its parameters.
    Function(Vec<String>),
    /// A value that no expression can name.
    Anonymous,
}

#[derive(Clone, Debug)]
pub struct Biome {
    pub name: String,
    pub score: Score,
}

/// What a biome competes with. Indices name definitions.
#[derive(Clone, Debug)]
pub enum Score {
    Weight(usize),
    Climate(Vec<ClimateBox>),
}

/// The spans of some fields.
pub type ClimateBox = Vec<(usize, [f32; 2])>;

#[derive(Clone, Debug, Default)]
pub struct Module {
    pub definitions: Vec<Definition>,
    pub(super) tree: Tree,
    /// Each definition's expression.
    pub(super) roots: Vec<ExprId>,
    values: HashMap<String, Expr>,
    functions: HashMap<String, usize>,
    pub(super) biome_names: Vec<String>,
    /// The definitions that `biome_choice` reads, in order.
    pub(super) biome_inputs: Vec<usize>,
    pub(super) biome_choice: Arc<BiomeChoice>,
}

impl Module {
    /// Parses definitions whose names are distinct. What is in error is left as `Broken`, so that
    /// the rest can still be checked.
    pub fn new<'a>(
        definitions: Vec<Definition>,
        params: impl Iterator<Item = &'a str>,
        biomes: &[Biome],
        errors: &mut Vec<Diagnostic>,
    ) -> Self {
        let mut module = Self::default();
        module.values.extend(
            params
                .enumerate()
                .map(|(index, name)| (name.into(), Expr::Param(index))),
        );
        for (index, Definition { name, kind, .. }) in definitions.iter().enumerate() {
            match kind {
                Kind::Field(_) => drop(module.values.insert(name.clone(), Expr::Field(index))),
                Kind::Function(_) => drop(module.functions.insert(name.clone(), index)),
                Kind::Anonymous => {}
            }
        }
        module.definitions = definitions;
        module.arrange_biomes(biomes);
        let indices = 0..module.definitions.len();
        let uses: Vec<_> = indices.map(|index| module.parse(index, errors)).collect();
        module.break_cycles(&uses, errors);
        module
    }

    /// Adds an anonymous definition, and returns its index.
    pub fn add(&mut self, name: &str, text: &str, errors: &mut Vec<Diagnostic>) -> usize {
        self.definitions.push(Definition {
            name: name.into(),
            kind: Kind::Anonymous,
            text: text.into(),
        });
        self.parse(self.definitions.len() - 1, errors);
        self.definitions.len() - 1
    }

    /// The index of the field called `name`.
    pub fn field(&self, name: &str) -> Option<usize> {
        match self.value(name)? {
            Expr::Field(index) => Some(index),
            _ => None,
        }
    }

    /// Whether any expression or climate box reads the field or param called `name`.
    pub fn reads(&self, name: &str) -> bool {
        match self.value(name) {
            Some(Expr::Field(field)) => {
                self.biome_inputs.contains(&field)
                    || self
                        .tree
                        .any(|expr| matches!(*expr, Expr::Field(read) if read == field))
            }
            Some(Expr::Param(param)) => self
                .tree
                .any(|expr| matches!(*expr, Expr::Param(read) if read == param)),
            _ => false,
        }
    }

    pub(super) fn value(&self, name: &str) -> Option<Expr> {
        self.values.get(name).cloned()
    }

    pub(super) fn function(&self, name: &str) -> Option<(usize, &[String])> {
        let index = *self.functions.get(name)?;
        Some((index, self.parameters(index)))
    }

    pub(super) fn value_names(&self) -> impl Iterator<Item = &str> {
        self.values.keys().map(String::as_str)
    }

    pub(super) fn function_names(&self) -> impl Iterator<Item = &str> {
        self.functions.keys().map(String::as_str)
    }

    fn parameters(&self, index: usize) -> &[String] {
        match &self.definitions[index].kind {
            Kind::Function(parameters) => parameters,
            _ => &[],
        }
    }

    fn parse(&mut self, index: usize, errors: &mut Vec<Diagnostic>) -> Vec<(Use, Span)> {
        let mut tree = std::mem::take(&mut self.tree);
        let mut names = Resolver::new(self, self.parameters(index), errors);
        let root = parse(&self.definitions[index].text, index, &mut tree, &mut names);
        let uses = names.uses;
        self.tree = tree;
        self.roots.push(root);
        uses
    }

    /// Puts every climate box in one index, over all the fields that any box names, in name order.
    fn arrange_biomes(&mut self, biomes: &[Biome]) {
        let (mut boxes, mut weighted, mut weights) = (Vec::new(), Vec::new(), Vec::new());
        for (label, biome) in (0..=u8::MAX).zip(biomes) {
            match &biome.score {
                Score::Climate(own) => boxes.extend(own.iter().map(|spans| (label, spans))),
                Score::Weight(weight) => {
                    weighted.push(label);
                    weights.push(*weight);
                }
            }
        }
        let named = boxes.iter().flat_map(|(_, spans)| *spans);
        let axes: BTreeSet<_> = named
            .map(|&(field, _)| (&self.definitions[field].name, field))
            .collect();
        let axes: Vec<_> = axes.into_iter().map(|(_, field)| field).collect();
        let labelled = |&(label, spans): &(u8, &ClimateBox)| {
            let span = |axis: &usize| spans.iter().find(|span| span.0 == *axis).map(|span| span.1);
            let spans = axes
                .iter()
                .map(|axis| span(axis).unwrap_or([f32::NEG_INFINITY, f32::INFINITY]));
            LabelledBox {
                spans: spans.collect(),
                label,
            }
        };
        let boxes: Vec<_> = boxes.iter().map(labelled).collect();
        let index = (!boxes.is_empty()).then(|| BoxIndex::new(&boxes));
        self.biome_choice = Arc::new(BiomeChoice { index, weighted });
        self.biome_inputs = [axes, weights].concat();
        self.biome_names = biomes.iter().map(|biome| biome.name.clone()).collect();
    }

    fn break_cycles(&mut self, uses: &[Vec<(Use, Span)>], errors: &mut Vec<Diagnostic>) {
        let biomes = uses.len();
        let node = |(used, _): &(Use, Span)| match *used {
            Use::Definition(index) => index,
            Use::Biomes => biomes,
        };
        let mut edges: Vec<Vec<_>> = uses
            .iter()
            .map(|uses| uses.iter().map(node).collect())
            .collect();
        edges.push(self.biome_inputs.clone());
        for cycle in cycles(&edges) {
            let name = |node: usize| {
                self.definitions
                    .get(node)
                    .map_or("the choice of biome".into(), |it| format!("`{}`", it.name))
            };
            let written: Vec<_> = cycle
                .iter()
                .filter(|(member, _)| *member != biomes)
                .collect();
            let step = |&&(member, edge): &&(usize, usize)| {
                (
                    format!("{} uses {}", name(member), name(edges[member][edge])),
                    uses[member][edge].1,
                )
            };
            let mut members: Vec<_> = cycle
                .iter()
                .take(SHOWN_MEMBERS)
                .map(|&(member, _)| name(member))
                .collect();
            members.extend((cycle.len() > SHOWN_MEMBERS).then(|| "...".into()));
            let first = name(cycle[0].0);
            let message = format!(
                "{first} depends on itself, in a cycle: {} -> {first}",
                members.join(" -> ")
            );
            let mut error = Diagnostic::new(step(&written[0]).1, message);
            error.notes = written
                .iter()
                .take(SHOWN_MEMBERS)
                .skip(1)
                .map(step)
                .collect();
            let broken = self.tree.add(Expr::Broken, error.span);
            if errors.len() < Diagnostic::MOST {
                errors.push(error);
            }
            if written.len() < cycle.len() {
                self.biome_inputs = vec![written[0].0];
            }
            written
                .iter()
                .for_each(|&&(member, _)| self.roots[member] = broken);
        }
    }
}
