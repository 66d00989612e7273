//! The syntax tree, held flat so that no depth of it needs recursion to copy or drop.

use std::ops::Index;
use std::sync::Arc;

use super::builtins::Builtin;
use super::diagnostic::Span;

/// Names an [`Expr`] in a [`Tree`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ExprId(u32);

/// The expressions of every definition in a module.
#[derive(Clone, Debug, Default)]
pub struct Tree {
    exprs: Vec<(Expr, Span)>,
}

#[derive(Clone, Debug)]
pub enum Expr {
    Number(f64),
    Large(u64),
    Text(Arc<str>),
    List(Box<[ExprId]>),
    X,
    Y,
    /// A world's param, by index.
    Param(usize),
    /// A field, by its definition's index.
    Field(usize),
    /// A use of a `let`, which stands for the expression that it was given.
    Local(ExprId),
    /// An argument of the enclosing function, by position.
    Argument(usize),
    Negate(ExprId),
    Not(ExprId),
    Binary(Operator, ExprId, ExprId),
    /// Arguments are in the order of the parameters, with `None` for a default.
    Builtin(&'static Builtin, Box<[Option<ExprId>]>),
    /// A call of a function, by its definition's index.
    Call(usize, Box<[ExprId]>),
    /// Something whose error has been reported.
    Broken,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    Power,
    Multiply,
    Divide,
    Modulo,
    Add,
    Subtract,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Equal,
    NotEqual,
    And,
    Or,
}

impl Tree {
    pub fn add(&mut self, expr: Expr, span: Span) -> ExprId {
        self.exprs.push((expr, span));
        ExprId(self.exprs.len() as u32 - 1)
    }

    pub fn span(&self, id: ExprId) -> Span {
        self.exprs[id.0 as usize].1
    }

    pub fn any(&self, test: impl Fn(&Expr) -> bool) -> bool {
        self.exprs.iter().any(|(expr, _)| test(expr))
    }

    pub fn set_span(&mut self, id: ExprId, span: Span) {
        self.exprs[id.0 as usize].1 = span;
    }
}

impl Index<ExprId> for Tree {
    type Output = Expr;

    fn index(&self, id: ExprId) -> &Expr {
        &self.exprs[id.0 as usize].0
    }
}
