//! Where a kernel writes a grid: a block's own register, or the caller's rows.

use fearless_simd::prelude::*;

use super::vector::{Exact, Floats};

/// Rows of results.
pub struct Canvas<'a> {
    /// From the first row's first value on.
    pub values: &'a mut [f32],
    /// From one row to the next.
    pub stride: usize,
    /// How many rows there are.
    pub height: usize,
    /// What is done to each result as it is written.
    pub finish: Option<Finish>,
}

impl<'a> Canvas<'a> {
    /// A block, whose rows follow one another.
    pub fn block(values: &'a mut [f32], columns: usize) -> Self {
        Self {
            height: values.len() / columns,
            stride: columns,
            finish: None,
            values,
        }
    }
}

/// `(v + shift) * scale + offset`, rounded at each step and then clamped.
#[derive(Clone, Copy, Debug)]
pub struct Finish {
    pub shift: f32,
    pub scale: f32,
    pub offset: f32,
    pub range: [f32; 2],
}

impl Finish {
    /// Changes no bit.
    pub const NONE: Self = Self {
        shift: -0.0,
        scale: 1.0,
        offset: -0.0,
        range: [f32::NEG_INFINITY, f32::INFINITY],
    };

    /// A result as it is written.
    #[inline(always)]
    pub fn of<S: Simd>(finish: Option<Self>, value: Floats<S>) -> Floats<S> {
        let Some(Self {
            shift,
            scale,
            offset,
            range,
        }) = finish
        else {
            return value;
        };
        ((value + shift) * scale + offset).within(range[0], range[1])
    }
}
