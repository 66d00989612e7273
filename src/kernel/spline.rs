//! Monotone cubic splines, flat past their ends.

use fearless_simd::dispatch;
use fearless_simd::prelude::*;

use super::simd::level;
use super::vector::{Exact, Floats, LANES, Repeating, load, splat, store, width};

/// A piecewise cubic through its knots that never overshoots them.
///
/// A knot's slope is the weighted harmonic mean of its two chords' slopes, 0 where they differ in
/// sign, and the chord's own slope at either end.
#[derive(Debug)]
pub struct Spline {
    inputs: Vec<f32>,
    /// Each piece's [`Self::piece`], if the knots' outputs are constants.
    pieces: Option<Vec<[f32; 5]>>,
}

impl Spline {
    /// Takes two or more rising inputs, and their outputs if those are constants.
    pub fn new(inputs: Vec<f32>, outputs: Option<&[f32]>) -> Self {
        let mut spline = Self {
            inputs,
            pieces: None,
        };
        spline.pieces = outputs.map(|outputs| {
            let piece = |index| {
                dispatch!(level(), simd => {
                    let terms = spline.piece(simd, index, #[inline(always)] |knot| splat(simd, outputs[knot]));
                    terms.map(|term| term[0])
                })
            };
            (0..outputs.len() - 1).map(piece).collect()
        });
        spline
    }

    /// Writes the spline of `args[0]`. Unless the outputs are constants, they are the other `args`.
    pub fn apply(&self, args: &[&[f32]], out: &mut [f32]) {
        dispatch!(level(), simd => self.run(simd, args, out));
    }

    /// The spline of one value, if the outputs are constants.
    pub fn of(&self, v: f32) -> f32 {
        let mut out = [0.0; LANES];
        self.apply(&[&[v; LANES]], &mut out);
        out[0]
    }

    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, args: &[&[f32]], out: &mut [f32]) {
        let (len, inner) = (out.len(), &self.inputs[1..self.inputs.len() - 1]);
        let mut index = 0;
        for at in (0..len).step_by(width::<S>()) {
            let arg = |n: usize| &Repeating::new(args[n], len).line(at / LANES)[at % LANES..];
            let v: Floats<S> = load(simd, arg(0), 0);
            // Neighbours mostly share a piece, so try the last one before searching.
            let (mut result, mut pending) = (v, !v.is_nan());
            loop {
                let [start, end] = [self.inputs[index], self.inputs[index + 1]];
                let from = if index == 0 { f32::NEG_INFINITY } else { start };
                let until = if index == inner.len() { f32::NAN } else { end };
                let inside = v.simd_ge(from) & !v.simd_ge(until);
                if inside.any_true() {
                    let piece = match &self.pieces {
                        Some(pieces) => {
                            let [first, last, a, b, c] = pieces[index];
                            [
                                splat(simd, first),
                                splat(simd, last),
                                splat(simd, a),
                                splat(simd, b),
                                splat(simd, c),
                            ]
                        }
                        None => self.piece(
                            simd,
                            index,
                            #[inline(always)]
                            |knot| load(simd, arg(knot + 1), 0),
                        ),
                    };
                    result = inside.select(along::<S>(piece, v, start, end), result);
                    pending &= !inside;
                }
                if !pending.any_true() {
                    break;
                }
                let next = v[pending.to_bitmask().trailing_zeros() as usize];
                index = inner.partition_point(|&input| input <= next);
            }
            store(result, out, at);
        }
    }

    /// The outputs at a piece's two ends, and its coefficients of `t`, `t^2` and `t^3`.
    #[inline(always)]
    fn piece<S: Simd>(
        &self,
        _: S,
        index: usize,
        output: impl Fn(usize) -> Floats<S>,
    ) -> [Floats<S>; 5] {
        let run = |piece: usize| self.inputs[piece + 1] - self.inputs[piece];
        let (first, last) = (output(index), output(index + 1));
        let rise = last - first;
        let mut slopes = [rise; 2];
        if index > 0 {
            slopes[0] = slope::<S>(rise, run(index), first - output(index - 1), run(index - 1));
        }
        if index + 2 < self.inputs.len() {
            slopes[1] = slope::<S>(rise, run(index), output(index + 2) - last, run(index + 1));
        }
        let cubic = slopes[0] + slopes[1] - (rise + rise);
        [first, last, slopes[0], rise - slopes[0] - cubic, cubic]
    }
}

/// The rise per `run` at the knot between a piece and its neighbour.
#[inline(always)]
fn slope<S: Simd>(rise: Floats<S>, run: f32, other_rise: Floats<S>, other_run: f32) -> Floats<S> {
    let other = other_rise * (run / other_run);
    let share = (2.0 * other_run + run) / (3.0 * (run + other_run));
    let mean = rise * (other / (other * share + rise * (1.0 - share)));
    (rise * other)
        .simd_gt(0.0)
        .select(mean, splat(rise.token(), 0.0))
}

#[inline(always)]
fn along<S: Simd>(
    [first, last, a, b, c]: [Floats<S>; 5],
    v: Floats<S>,
    start: f32,
    end: f32,
) -> Floats<S> {
    let t = ((v - start) * (1.0 / (end - start))).greater(0.0);
    let value = c.fma(t, b).fma(t, a).fma(t, first);
    v.simd_ge(end)
        .select(last, value.within(first.lesser(last), first.greater(last)))
}
