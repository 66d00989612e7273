//! Syntax trees to a graph: inlines calls, carries out `at`, and checks constant arguments.
//!
//! Fields, `let`s and arguments are lowered where they are used, once for each position that they
//! are used at. That is how `at` reaches through them.

mod call;
pub(super) mod elsewhere;
pub(super) mod noise;
pub(super) mod shaping;
mod value;

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

pub(super) use self::call::Call;
pub(super) use self::value::Value;
use super::diagnostic::{Diagnostic, Span};
use super::graph::{Graph, Id};
use super::module::{Kind, Module};
use super::routine::Routine;
use super::syntax::{Expr, ExprId, Operator};
use crate::kernel::hash::Seed;
use crate::kernel::pointwise::Pointwise;
use crate::kernel::raster::{Edge, Filter, Raster};

/// The most nodes in a graph. A written operation can take several.
const MAX_NODES: usize = 400_000;
/// The most expressions visited, which bounds the work that folds away.
const MAX_STEPS: usize = 3_000_000;
/// The longest chain of expressions, each inside or used by the last.
const MAX_DEPTH: usize = 200_000;
/// The most estimated nanoseconds to evaluate everything at one point.
const MAX_COST: f64 = 1e6;
/// The most that a point can pay on top of that, for `spots` and `coarse` that it shares with none.
const MAX_UNSHARED_COST: f64 = 1e7;
/// A longer chain of calls is not all shown.
const SHOWN_CALLS: usize = 8;

/// What a module is lowered with.
pub struct Inputs<'a> {
    pub seed: Seed,
    /// A value for each of the module's params.
    pub params: &'a [f64],
    pub data: &'a dyn Data,
}

/// Supplies the rasters that expressions name. An error is a message and maybe some help.
pub trait Data {
    fn template(&self, layer: &str) -> Result<Arc<Raster>, (String, Option<String>)>;
    fn image(&self, request: &ImageRequest) -> Result<Arc<Raster>, (String, Option<String>)>;
}

/// The arguments of an `image` call.
#[derive(Debug)]
pub struct ImageRequest<'a> {
    /// The definition in which the path is written.
    pub definition: usize,
    pub path: &'a str,
    pub spacing: f64,
    pub filter: Filter,
    pub edge: Edge,
    pub channel: &'a str,
}

impl ImageRequest<'_> {
    /// What `channel` can be.
    pub const CHANNELS: [&'static str; 6] = ["grey", "red", "green", "blue", "alpha", "terrarium"];
}

pub struct Lowered {
    pub graph: Graph,
    /// The node of each definition that was asked for, unless it is a function.
    pub nodes: Vec<Option<Id>>,
    /// The biome's index, if there are biomes and everything was asked for.
    pub biome: Option<Id>,
    /// For each node in order, the definition that it was first made for.
    owners: Vec<u32>,
}

impl Lowered {
    /// The definition that a node was first made for.
    pub fn owner(&self, node: Id) -> usize {
        self.owners[node.index()] as usize
    }
}

/// Lowers some of a module's definitions. Gives nothing if any is in error, new or already known.
pub fn lower(
    module: &Module,
    wanted: Range<usize>,
    inputs: &Inputs,
    errors: &mut Vec<Diagnostic>,
) -> Option<Lowered> {
    let mut lowerer = Lowerer {
        module,
        inputs,
        errors,
        graph: Graph::default(),
        frames: Interner::default(),
        calls: Interner::default(),
        shared: HashMap::new(),
        owners: Vec::new(),
        owner: 0,
        steps: 0,
        depth: 0,
        exhausted: false,
    };
    let scope = lowerer.scope_at(None, Value::position([value::REACH; 2]));
    let mut nodes = Vec::new();
    for index in wanted.clone() {
        nodes.push(match module.definitions[index].kind {
            Kind::Function(_) => Ok(None),
            _ => lowerer.output(index, scope).map(Some),
        });
    }
    let with_biome = wanted.start == 0 && !module.biome_names.is_empty();
    let biome = with_biome.then(|| lowerer.biome(scope)).transpose();
    lowerer.claim_nodes();
    lowerer.graph.finish();
    Some(Lowered {
        nodes: nodes.into_iter().collect::<Result<_, _>>().ok()?,
        biome: biome.ok()?,
        graph: lowerer.graph,
        owners: lowerer.owners,
    })
}

/// An error that has been reported.
#[derive(Clone, Copy, Debug)]
pub struct Failed;

pub type Lowering<T> = Result<T, Failed>;

/// What an expression can stand for.
#[derive(Clone)]
enum Item {
    Number(Value),
    /// A whole number that an `f64` would round.
    Large(i128),
    /// Text, and where it is written.
    Text(Arc<str>, Span),
    List(Rc<[(Item, Span)]>),
}

/// Which call's arguments are in scope, and what `x` and `y` stand for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Scope {
    call: Option<usize>,
    frame: usize,
}

struct Lowerer<'a> {
    module: &'a Module,
    inputs: &'a Inputs<'a>,
    errors: &'a mut Vec<Diagnostic>,
    graph: Graph,
    frames: Interner<[value::Key; 2], [Value; 2]>,
    /// Each inlined call: its expression, and the call that it is in.
    calls: Interner<(ExprId, Option<usize>), (ExprId, Option<usize>)>,
    /// The results of expressions that have a name.
    shared: HashMap<(ExprId, Scope), Lowering<Item>>,
    owners: Vec<u32>,
    owner: usize,
    steps: usize,
    depth: usize,
    /// Whether a limit has been passed, after which nothing is lowered.
    exhausted: bool,
}

impl Lowerer<'_> {
    fn output(&mut self, index: usize, scope: Scope) -> Lowering<Id> {
        self.claim_nodes();
        self.owner = index;
        Ok(self.definition(index, scope)?.to_f32(&mut self.graph))
    }

    fn definition(&mut self, index: usize, scope: Scope) -> Lowering<Value> {
        let (root, scope) = (
            self.module.roots[index],
            Scope {
                call: None,
                ..scope
            },
        );
        self.claim_nodes();
        // A copy that `at` or `slope` makes is the cost of whoever asked for it.
        let owner = if scope.frame == 0 { index } else { self.owner };
        let user = std::mem::replace(&mut self.owner, owner);
        let item = self.shared(root, scope);
        self.claim_nodes();
        self.owner = user;
        let value = self.as_number(item?, self.module.tree.span(root), scope)?;
        Ok(match self.module.definitions[index].kind {
            Kind::Field(Some(range)) => {
                let [low, high] = range.map(|end| Value::constant(end.into()));
                Value::apply(Pointwise::ClampFinite, &[value, low, high], &mut self.graph)
            }
            _ => value,
        })
    }

    fn claim_nodes(&mut self) {
        self.owners.resize(self.graph.len(), self.owner as u32);
    }

    fn biome(&mut self, scope: Scope) -> Lowering<Id> {
        let module = self.module;
        let mut args = Vec::new();
        for &input in &module.biome_inputs {
            args.push(self.definition(input, scope)?.to_f32(&mut self.graph));
        }
        self.steps += args.len();
        let known = self.graph.known_routine("biome");
        let routine = known.unwrap_or_else(|| {
            self.graph
                .add_routine("biome".into(), Routine::Biome(module.biome_choice.clone()))
        });
        Ok(self.graph.call(routine, &args))
    }

    fn shared(&mut self, expr: ExprId, scope: Scope) -> Lowering<Item> {
        if let Some(known) = self.shared.get(&(expr, scope)) {
            return known.clone();
        }
        let item = self.item(expr, scope);
        self.shared.insert((expr, scope), item.clone());
        item
    }

    fn number(&mut self, expr: ExprId, scope: Scope) -> Lowering<Value> {
        let item = self.item(expr, scope)?;
        self.as_number(item, self.module.tree.span(expr), scope)
    }

    fn as_number(&mut self, item: Item, span: Span, scope: Scope) -> Lowering<Value> {
        let found = match item {
            Item::Number(value) => return Ok(value),
            Item::Large(whole) => return Ok(Value::constant(whole as f64)),
            Item::Text(..) => "text",
            Item::List(_) => "a list",
        };
        Err(self.fail(
            Diagnostic::new(span, format!("expected a number, found {found}")),
            scope,
        ))
    }

    fn item(&mut self, expr: ExprId, scope: Scope) -> Lowering<Item> {
        self.steps += 1;
        self.check_limits(expr, scope)?;
        self.depth += 1;
        let item = super::with_stack(|| self.visit(expr, scope));
        self.depth -= 1;
        self.check_limits(expr, scope).and(item)
    }

    fn visit(&mut self, expr: ExprId, scope: Scope) -> Lowering<Item> {
        let tree = &self.module.tree;
        let value = match &tree[expr] {
            Expr::Broken => return Err(Failed),
            Expr::Large(whole) => return Ok(Item::Large((*whole).into())),
            Expr::Text(text) => return Ok(Item::Text(text.clone(), tree.span(expr))),
            Expr::List(items) => {
                let items = items
                    .iter()
                    .map(|&item| Ok((self.item(item, scope)?, tree.span(item))));
                return items.collect::<Lowering<_>>().map(Item::List);
            }
            Expr::Local(value) => return self.shared(*value, scope),
            Expr::Argument(index) => {
                let (call, caller) =
                    self.calls.items[scope.call.expect("only functions have arguments")];
                let Expr::Call(_, args) = &tree[call] else {
                    unreachable!("only calls are inlined")
                };
                return self.shared(
                    args[*index],
                    Scope {
                        call: caller,
                        ..scope
                    },
                );
            }
            Expr::Call(function, _) => {
                let call = Some(self.calls.add((expr, scope.call), (expr, scope.call)));
                return self.item(self.module.roots[*function], Scope { call, ..scope });
            }
            Expr::Number(number) => Value::constant(*number),
            Expr::Param(index) => Value::constant(self.inputs.params[*index]),
            Expr::X => self.frames.items[scope.frame][0],
            Expr::Y => self.frames.items[scope.frame][1],
            Expr::Field(index) => self.definition(*index, scope)?,
            Expr::Negate(operand) => match self.item(*operand, scope)? {
                Item::Large(whole) => return Ok(Item::Large(-whole)),
                item => self
                    .as_number(item, tree.span(*operand), scope)?
                    .negate(&mut self.graph),
            },
            Expr::Not(operand) => Value::apply(
                Pointwise::Not,
                &[self.number(*operand, scope)?],
                &mut self.graph,
            ),
            Expr::Binary(operator, left, right) => {
                let (left, right) = (self.number(*left, scope), self.number(*right, scope));
                binary(*operator, left?, right?, &mut self.graph)
            }
            Expr::Builtin(builtin, args) => {
                (builtin.lower)(&mut Call::new(self, builtin, args, expr, scope))?
            }
        };
        Ok(Item::Number(value))
    }

    fn scope_at(&mut self, call: Option<usize>, position: [Value; 2]) -> Scope {
        let frame = self.frames.add(position.map(Value::key), position);
        Scope { call, frame }
    }

    fn check_limits(&mut self, expr: ExprId, scope: Scope) -> Lowering<()> {
        let problem = if self.exhausted {
            return Err(Failed);
        } else if self.graph.len() > MAX_NODES {
            format!(
                "the world grows past the limit of {MAX_NODES} operations once calls are inlined"
            )
        } else if self.steps > MAX_STEPS {
            format!("the world grows past the limit of {MAX_STEPS} terms once calls are inlined")
        } else if self.depth > MAX_DEPTH {
            format!("values depend on one another in a chain longer than the limit of {MAX_DEPTH}")
        } else if self.graph.total_cost > MAX_COST {
            format!(
                "the world costs more than the limit of {} ms a sample",
                MAX_COST / 1e6
            )
        } else if self.graph.unshared_cost > MAX_UNSHARED_COST {
            format!(
                "`spots` and `coarse` cost more than the limit of {} ms for a sample that is far from \
                 any other",
                MAX_UNSHARED_COST / 1e6
            )
        } else {
            return Ok(());
        };
        self.exhausted = true;
        Err(self.fail(Diagnostic::new(self.module.tree.span(expr), problem), scope))
    }

    /// Reports an error, with the calls that led to it, unless its place already has one.
    fn fail(&mut self, mut error: Diagnostic, scope: Scope) -> Failed {
        let calls = std::iter::successors(scope.call, |&call| self.calls.items[call].1);
        for call in calls.take(SHOWN_CALLS) {
            let expr = self.calls.items[call].0;
            if let Expr::Call(function, _) = self.module.tree[expr] {
                let name = &self.module.definitions[function].name;
                error.notes.push((
                    format!("in this call of `{name}`"),
                    self.module.tree.span(expr),
                ));
            }
        }
        if self.errors.len() < Diagnostic::MOST
            && self.errors.iter().all(|known| known.span != error.span)
        {
            self.errors.push(error);
        }
        Failed
    }
}

fn binary(operator: Operator, a: Value, b: Value, graph: &mut Graph) -> Value {
    let before = graph.requested;
    let result = match operator {
        Operator::Power => a.pow(b, graph),
        Operator::Multiply => a.multiply(b, graph),
        Operator::Divide => a.divide(b, graph),
        Operator::Modulo => a.modulo(b, graph),
        Operator::Add => a.add(b, graph),
        Operator::Subtract => a.subtract(b, graph),
        Operator::Less => a.compare(Pointwise::Less, b, graph),
        Operator::LessOrEqual => a.compare(Pointwise::LessOrEqual, b, graph),
        Operator::Greater => b.compare(Pointwise::Less, a, graph),
        Operator::GreaterOrEqual => b.compare(Pointwise::LessOrEqual, a, graph),
        Operator::Equal => a.compare(Pointwise::Equal, b, graph),
        Operator::NotEqual => a.compare(Pointwise::NotEqual, b, graph),
        Operator::And => Value::apply(Pointwise::And, &[a, b], graph),
        Operator::Or => Value::apply(Pointwise::Or, &[a, b], graph),
    };
    // An operator that folded away was still written.
    graph.requested = graph.requested.max(before + 1);
    result
}

/// Numbers each distinct key, and keeps an item for it.
struct Interner<K, T> {
    numbers: HashMap<K, usize>,
    items: Vec<T>,
}

impl<K, T> Default for Interner<K, T> {
    fn default() -> Self {
        Self {
            numbers: HashMap::new(),
            items: Vec::new(),
        }
    }
}

impl<K: std::hash::Hash + Eq, T> Interner<K, T> {
    fn add(&mut self, key: K, item: T) -> usize {
        *self.numbers.entry(key).or_insert_with(|| {
            self.items.push(item);
            self.items.len() - 1
        })
    }
}
