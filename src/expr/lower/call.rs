//! One call of a built-in function: reads and checks its arguments by name.

use std::fmt::Debug;
use std::ops::RangeInclusive;
use std::rc::Rc;
use std::sync::Arc;

use super::{Failed, Item, Lowerer, Lowering, Scope, Value};
use crate::expr::builtins::Builtin;
use crate::expr::diagnostic::{Diagnostic, Span, suggest};
use crate::expr::graph::{Graph, Id, RoutineId};
use crate::expr::routine::Routine;
use crate::expr::syntax::ExprId;
use crate::kernel::hash::Seed;
use crate::kernel::pointwise::Pointwise;

/// Lengths in metres, such as wavelengths, lie in this range.
pub const LENGTHS: RangeInclusive<f64> = 1e-6..=1e12;

pub struct Call<'a, 'b> {
    pub(super) lowerer: &'a mut Lowerer<'b>,
    builtin: &'static Builtin,
    args: &'a [Option<ExprId>],
    pub(super) span: Span,
    pub(super) scope: Scope,
}

impl<'a, 'b> Call<'a, 'b> {
    pub(super) fn new(
        lowerer: &'a mut Lowerer<'b>,
        builtin: &'static Builtin,
        args: &'a [Option<ExprId>],
        expr: ExprId,
        scope: Scope,
    ) -> Self {
        let span = lowerer.module.tree.span(expr);
        Self {
            lowerer,
            builtin,
            args,
            span,
            scope,
        }
    }

    pub fn graph(&mut self) -> &mut Graph {
        &mut self.lowerer.graph
    }

    /// Every argument, as a number. For functions with no defaults.
    pub fn numbers(&mut self) -> Lowering<Vec<Value>> {
        let all: Vec<_> = self
            .args
            .iter()
            .flatten()
            .map(|&arg| self.lowerer.number(arg, self.scope))
            .collect();
        all.into_iter().collect()
    }

    /// Lowers a function that is one operation on its arguments in `f32`.
    pub fn pointwise(&mut self, op: Pointwise) -> Lowering<Value> {
        let args = self.numbers()?;
        Ok(Value::apply(op, &args, self.graph()))
    }

    pub fn number(&mut self, name: &str) -> Lowering<Value> {
        self.number_in(name, self.scope)
    }

    /// An argument with `x` and `y` standing for `position`.
    pub fn number_at(&mut self, name: &str, position: [Value; 2]) -> Lowering<Value> {
        let scope = self.lowerer.scope_at(self.scope.call, position);
        self.number_in(name, scope)
    }

    /// The arguments `x` and `y`.
    pub fn position(&mut self) -> Lowering<[Value; 2]> {
        let (x, y) = (self.number("x"), self.number("y"));
        Ok([x?, y?])
    }

    /// What `x` and `y` stand for around this call.
    pub fn here(&self) -> [Value; 2] {
        self.lowerer.frames.items[self.scope.frame]
    }

    pub fn is_given(&self, name: &str) -> bool {
        self.args[self.index(name)].is_some()
    }

    pub fn constant(&mut self, name: &str, range: RangeInclusive<f64>) -> Lowering<f64> {
        let value = self.number(name)?;
        self.in_range(value, self.span_of(name), &format!("`{name}`"), range)
    }

    pub fn whole(&mut self, name: &str, range: RangeInclusive<u32>) -> Lowering<u32> {
        let value = self.constant(name, f64::from(*range.start())..=f64::from(*range.end()))?;
        if value.fract() != 0.0 {
            return Err(self.fail(
                name,
                format!("`{name}` must be a whole number, not {value}"),
                None,
            ));
        }
        Ok(value as u32)
    }

    /// Checks that a value, which errors call `what`, is a constant within `range`.
    pub fn in_range(
        &mut self,
        value: Value,
        span: Span,
        what: &str,
        range: RangeInclusive<f64>,
    ) -> Lowering<f64> {
        let error = match value.as_constant() {
            Some(value) if range.contains(&value) => return Ok(value),
            Some(value) => {
                let [low, high, value] = [*range.start(), *range.end(), value].map(plain);
                Diagnostic::new(
                    span,
                    format!("{what} must be from {low} to {high}, not {value}"),
                )
            }
            None => Diagnostic::new(span, format!("{what} must be a constant")).help(
                "it may use params and arithmetic, but nothing that varies by position".to_owned(),
            ),
        };
        Err(self.lowerer.fail(error, self.scope))
    }

    /// The text of an argument, and where that is written.
    pub fn text(&mut self, name: &str) -> Lowering<(Arc<str>, Span)> {
        match self.item(name, self.scope)? {
            Item::Text(text, span) => Ok((text, span)),
            _ => Err(self.fail(name, format!("`{name}` must be text in quotes"), None)),
        }
    }

    pub fn is_text(&mut self, name: &str) -> Lowering<bool> {
        Ok(matches!(self.item(name, self.scope)?, Item::Text(..)))
    }

    /// What an argument's text stands for among `options`.
    pub fn choice<T: Copy>(&mut self, name: &str, options: &[(&str, T)]) -> Lowering<T> {
        let (text, _) = self.text(name)?;
        let found = options.iter().find(|option| option.0 == &*text);
        found.map(|option| option.1).ok_or_else(|| {
            let names = options.iter().map(|option| option.0);
            let listed = format!(
                "it can be '{}'",
                names.clone().collect::<Vec<_>>().join("', '")
            );
            let message = format!("unknown {name} '{}'", text.escape_debug());
            self.fail(name, message, suggest(&text, names).or(Some(listed)))
        })
    }

    /// The argument `seed`, hashed with the world's.
    pub fn seed(&mut self) -> Lowering<Seed> {
        let own = match self.item("seed", self.scope)? {
            Item::Text(text, _) => Some(Seed::from_text(&text).0),
            Item::Large(whole) => Some(whole as u64),
            Item::Number(value) => {
                let exact =
                    |value: &f64| value.fract() == 0.0 && value.abs() <= (1_u64 << 53) as f64;
                value
                    .as_constant()
                    .filter(exact)
                    .map(|value| value as i64 as u64)
            }
            Item::List(_) => None,
        };
        let own = own.ok_or_else(|| {
            self.fail(
                "seed",
                "`seed` must be text or a constant whole number".into(),
                None,
            )
        })?;
        Ok(self.lowerer.inputs.seed.with(own))
    }

    /// A list of at least `least` lists of two numbers, each with its place.
    pub fn pairs(&mut self, name: &str, least: usize) -> Lowering<Vec<[(Value, Span); 2]>> {
        let pairs = match self.item(name, self.scope)? {
            Item::List(pairs) if pairs.len() >= least => pairs,
            _ => {
                let message = format!(
                    "`{name}` must be a list of {least} or more pairs, as in [[0, 0], [1, 5]]"
                );
                return Err(self.fail(name, message, None));
            }
        };
        self.lowerer.steps += pairs.len();
        pairs
            .iter()
            .map(|(pair, span)| self.pair(pair, *span))
            .collect()
    }

    fn pair(&mut self, pair: &Item, span: Span) -> Lowering<[(Value, Span); 2]> {
        let items = match pair {
            Item::List(items) => items.clone(),
            _ => Rc::from([]),
        };
        let [first, second] = &items[..] else {
            let error = Diagnostic::new(span, "expected a pair of numbers, as in [1, 5]");
            return Err(self.lowerer.fail(error, self.scope));
        };
        let mut number = |(item, span): &(Item, Span)| {
            Ok((
                self.lowerer.as_number(item.clone(), *span, self.scope)?,
                *span,
            ))
        };
        Ok([number(first)?, number(second)?])
    }

    /// The routine that `settings` decide, which is built only the first time. Their `Debug` text
    /// must spell out all of them.
    pub fn routine(
        &mut self,
        settings: impl Debug,
        build: impl FnOnce(&mut Self) -> Lowering<Routine>,
    ) -> Lowering<RoutineId> {
        let key = format!("{} {settings:?}", self.builtin.name);
        if let Some(known) = self.graph().known_routine(&key) {
            return Ok(known);
        }
        let routine = build(self)?;
        Ok(self.graph().add_routine(key, routine))
    }

    /// Calls a routine at a position, which it reads in `f64`.
    pub fn sample(&mut self, routine: RoutineId, position: [Value; 2]) -> Value {
        let args: [Id; 2] = position.map(|axis| axis.to_f64(self.graph()));
        Value::narrow(self.graph().call(routine, &args))
    }

    /// Reports an error at an argument.
    pub fn fail(&mut self, name: &str, message: String, help: Option<String>) -> Failed {
        let error = Diagnostic::new(self.span_of(name), message).help(help);
        self.lowerer.fail(error, self.scope)
    }

    fn number_in(&mut self, name: &str, scope: Scope) -> Lowering<Value> {
        let item = self.item(name, scope)?;
        self.lowerer.as_number(item, self.span_of(name), scope)
    }

    fn item(&mut self, name: &str, scope: Scope) -> Lowering<Item> {
        let index = self.index(name);
        if let Some(arg) = self.args[index] {
            let item = self.lowerer.item(arg, scope)?;
            if let Item::Text(text, _) = &item {
                // Each use hashes or compares all of it.
                self.lowerer.steps += text.len() / 16;
            }
            return Ok(item);
        }
        let default = self.builtin.parameters[index].default.unwrap_or_default();
        Ok(match default.parse() {
            Ok(number) => Item::Number(Value::constant(number)),
            Err(_) => Item::Text(default.trim_matches('\'').into(), self.span),
        })
    }

    fn span_of(&self, name: &str) -> Span {
        let arg = self.args[self.index(name)];
        arg.map_or(self.span, |arg| self.lowerer.module.tree.span(arg))
    }

    fn index(&self, name: &str) -> usize {
        let found = self
            .builtin
            .parameters
            .iter()
            .position(|parameter| parameter.name == name);
        found.expect("the signature names every argument that is read")
    }
}

/// A number as one would type it.
pub(super) fn plain(value: f64) -> String {
    if value == 0.0 || (1e-4..1e10).contains(&value.abs()) {
        format!("{value}")
    } else {
        format!("{value:e}")
    }
}
