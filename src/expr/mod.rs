//! The expression language: text to syntax tree to graph to program, and running a program.
//!
//! | Stage | From | To |
//! |---|---|---|
//! | `lexer`, `parser`, `names` | text | a tree in which every name is resolved |
//! | `module` | definitions | their trees, free of cycles |
//! | `lower` | trees, a seed and params | a graph, with calls inlined and the linear part decided |
//! | `graph`, `bounds` | operations | deduplicated, folded nodes with proven bounds |
//! | `cost` | nodes | estimates of their time |
//! | `program` | a graph and some outputs | instructions over blocks of samples |

mod bounds;
pub mod builtins;
mod cost;
mod cycles;
mod diagnostic;
mod graph;
mod lexer;
mod lower;
mod module;
mod names;
mod parser;
mod program;
mod routine;
mod syntax;

pub use self::cost::Work;
pub use self::diagnostic::{Diagnostic, Span, suggest};
pub use self::graph::{Graph, Id};
pub use self::lexer::{digest, is_name};
pub use self::lower::{Data, ImageRequest, Inputs, Lowered, lower};
pub use self::module::{Biome, ClimateBox, Definition, Kind, Module, Score};
pub use self::names::RESERVED;
pub use self::program::Program;

/// Runs one level of a recursion whose depth the input decides, on a new stack if this one is low.
fn with_stack<T>(level: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(96 << 10, 2 << 20, level)
}
