//! Resolves names, and matches a call's arguments to its parameters.
//!
//! Values and functions have separate names, so a field may be called `slope`. A world's own
//! function hides a built-in one, so that new built-ins never break a world.

use std::collections::HashMap;

use super::builtins::{self, Builtin};
use super::diagnostic::{Diagnostic, Span, suggest};
use super::module::Module;
use super::syntax::{Expr, ExprId};

/// Names that no field or param can have.
pub const RESERVED: [&str; 4] = ["x", "y", "pi", "let"];

/// An argument as it was written.
pub struct Argument<'a> {
    pub name: Option<&'a str>,
    pub value: ExprId,
    pub span: Span,
}

/// What a definition depends on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Use {
    Definition(usize),
    Biomes,
}

/// The names in scope within one definition.
pub struct Resolver<'a> {
    module: &'a Module,
    /// Each `let` and argument, with those that it hides before it.
    locals: HashMap<&'a str, Vec<Expr>>,
    errors: &'a mut Vec<Diagnostic>,
    pub uses: Vec<(Use, Span)>,
}

impl<'a> Resolver<'a> {
    pub fn new(
        module: &'a Module,
        parameters: &'a [String],
        errors: &'a mut Vec<Diagnostic>,
    ) -> Self {
        let argument =
            |(index, name): (_, &'a String)| (name.as_str(), vec![Expr::Argument(index)]);
        Self {
            module,
            locals: parameters.iter().enumerate().map(argument).collect(),
            errors,
            uses: Vec::new(),
        }
    }

    pub fn bind(&mut self, name: &'a str, meaning: Expr) {
        self.locals.entry(name).or_default().push(meaning);
    }

    pub fn unbind(&mut self, name: &str) {
        self.locals.get_mut(name).and_then(Vec::pop);
    }

    pub fn report(&mut self, error: Diagnostic) {
        self.fail(|_| error);
    }

    /// Builds the error only if it will be shown, because suggestions are slow.
    fn fail(&mut self, error: impl FnOnce(&Self) -> Diagnostic) -> Expr {
        if self.errors.len() < Diagnostic::MOST {
            let error = error(self);
            self.errors.push(error);
        }
        Expr::Broken
    }

    /// What a name stands for.
    pub fn value(&mut self, name: &str, span: Span) -> Expr {
        if let Some(local) = self.locals.get(name).and_then(|meanings| meanings.last()) {
            return local.clone();
        }
        match (name, self.module.value(name)) {
            ("x", _) => Expr::X,
            ("y", _) => Expr::Y,
            ("pi", _) => Expr::Number(std::f64::consts::PI),
            (_, Some(expr)) => {
                if let Expr::Field(field) = expr {
                    self.uses.push((Use::Definition(field), span));
                }
                expr
            }
            (_, None) => self.fail(|names| {
                let locals = names
                    .locals
                    .iter()
                    .filter(|(_, meanings)| !meanings.is_empty());
                let known = locals
                    .map(|(name, _)| *name)
                    .chain(names.module.value_names());
                let is_function =
                    names.module.function(name).is_some() || builtins::find(name).is_some();
                let help = match is_function {
                    true => Some(format!("`{name}` is a function: call it as `{name}(...)`")),
                    false => suggest(name, known.chain(["x", "y", "pi"])),
                };
                Diagnostic::new(span, format!("unknown name `{name}`")).help(help)
            }),
        }
    }

    /// A call of the function `name`.
    pub fn call(&mut self, name: &str, span: Span, arguments: &[Argument]) -> Expr {
        let matched = if let Some((function, parameters)) = self.module.function(name) {
            self.uses.push((Use::Definition(function), span));
            let parameters: Vec<_> = parameters
                .iter()
                .map(|name| (name.as_str(), true))
                .collect();
            let slots = match_arguments(name, span, &parameters, arguments);
            slots.map(|slots| Expr::Call(function, slots.into_iter().flatten().collect()))
        } else if let Some(builtin) = builtins::find(name) {
            if name == "in_biome" {
                self.uses.push((Use::Biomes, span));
            }
            match_builtin(builtin, span, arguments)
                .map(|slots| Expr::Builtin(builtin, slots.into()))
        } else {
            return self.fail(|names| {
                let known = builtins::all().iter().map(|builtin| builtin.name);
                let help = match names.module.value(name) {
                    Some(_) => Some(format!(
                        "`{name}` is a value; for its value elsewhere, write `at({name}, x2, y2)`"
                    )),
                    None => usual_name(name)
                        .or_else(|| suggest(name, known.chain(names.module.function_names()))),
                };
                Diagnostic::new(span, format!("unknown function `{name}`")).help(help)
            });
        };
        matched.unwrap_or_else(|error| self.fail(|_| *error))
    }
}

/// What is written here for a function that other languages have.
fn usual_name(name: &str) -> Option<String> {
    let ours = match name {
        "mix" => "lerp(a, b, t)",
        "saturate" => "clamp(v, 0, 1)",
        "noise" | "fbm" => "perlin(x, y, wavelength, octaves)",
        "worley" | "cellular" => "voronoi(x, y, wavelength)",
        "log" | "ln" => "log2(v) / log2(exp(1))",
        "mod" => "a % b",
        "fract" => "v % 1",
        "length" | "distance" => "hypot(dx, dy)",
        "atan" => "atan2(v, 1)",
        _ => return None,
    };
    Some(format!("write `{ours}`"))
}

type Matched = Result<Vec<Option<ExprId>>, Box<Diagnostic>>;

fn match_builtin(builtin: &Builtin, span: Span, arguments: &[Argument]) -> Matched {
    let unnamed = arguments.iter().all(|argument| argument.name.is_none());
    if builtin.variadic && unnamed && arguments.len() >= builtin.parameters.len() {
        return Ok(arguments
            .iter()
            .map(|argument| Some(argument.value))
            .collect());
    }
    let parameters = builtin
        .parameters
        .iter()
        .map(|it| (it.name, it.default.is_none()));
    let matched = match_arguments(
        builtin.name,
        span,
        &parameters.collect::<Vec<_>>(),
        arguments,
    );
    matched.map_err(|mut error| {
        error
            .help
            .get_or_insert_with(|| format!("it is called as `{}`", builtin.signature));
        error
    })
}

/// Puts arguments in the order of `parameters`, each of which is a name and whether it is required.
fn match_arguments(
    function: &str,
    span: Span,
    parameters: &[(&str, bool)],
    arguments: &[Argument],
) -> Matched {
    let mut slots = vec![None; parameters.len()];
    let mut any_named = false;
    for (position, argument) in arguments.iter().enumerate() {
        let error = |message: String| Diagnostic::new(argument.span, message);
        let index = match argument.name {
            None if any_named => Err(error(
                "an argument without a name cannot follow a named one".into(),
            )),
            None if position < parameters.len() => Ok(position),
            None => Err(error(format!(
                "too many arguments: `{function}` takes {}",
                parameters.len()
            ))),
            Some(name) => parameters
                .iter()
                .position(|known| known.0 == name)
                .ok_or_else(|| {
                    let help = suggest(name, parameters.iter().map(|known| known.0));
                    error(format!("`{function}` has no parameter `{name}`")).help(help)
                }),
        }?;
        any_named |= argument.name.is_some();
        if slots[index].replace(argument.value).is_some() {
            return Err(error(format!("`{}` is given twice", parameters[index].0)).into());
        }
    }
    match parameters
        .iter()
        .zip(&slots)
        .find(|((_, required), slot)| *required && slot.is_none())
    {
        Some(((name, _), _)) => {
            Err(Diagnostic::new(span, format!("`{function}` needs the argument `{name}`")).into())
        }
        None => Ok(slots),
    }
}
