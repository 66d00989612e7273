//! Monotone cubic splines, flat past their ends.

use fearless_simd::dispatch;
use fearless_simd::prelude::*;

use super::simd::level;
use super::vector::{
    Exact, Floats, LANES, Repeating, Words, load, lookup, splat, store, vectors, width,
};

/// A piecewise cubic through its knots that never overshoots them.
///
/// A knot's slope is the weighted harmonic mean of its two chords' slopes, 0 where they differ in
/// sign, and the chord's own slope at either end.
#[derive(Debug)]
pub struct Spline {
    inputs: Vec<f32>,
    /// Each piece's [`Self::piece`], if the knots' outputs are constants.
    pieces: Option<Vec<Piece<f32>>>,
}

/// A piece's inputs at its two ends, one over their distance, its outputs there, and its
/// coefficients of `t`, `t^2` and `t^3`.
type Piece<T> = [T; 8];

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
        match &self.pieces {
            Some(pieces) if pieces.len() <= width::<S>() && out.len() > LANES => {
                self.look_up(simd, pieces, args[0], out)
            }
            _ => self.search(simd, args, out),
        }
    }

    /// With one piece to a lane, each sample looks its own up.
    #[inline(always)]
    fn look_up<S: Simd>(&self, simd: S, pieces: &[Piece<f32>], values: &[f32], out: &mut [f32]) {
        let mut columns = [[0.0; LANES]; 8];
        for (lane, piece) in pieces.iter().enumerate() {
            columns
                .iter_mut()
                .zip(piece)
                .for_each(|(column, &term)| column[lane] = term);
        }
        let (values, inner) = (
            Repeating::new(values, out.len()),
            &self.inputs[1..self.inputs.len() - 1],
        );
        for at in vectors::<S>(out.len()) {
            let v: Floats<S> = load(simd, values.line(at / LANES), at % LANES);
            let mut index = Words::<S>::splat(simd, 0);
            for &input in inner {
                index = v.simd_ge(input).select(index + 1, index);
            }
            let mut piece = [v; 8];
            for (term, column) in piece.iter_mut().zip(&columns) {
                *term = lookup(simd, load(simd, column, 0), index);
            }
            store(v.is_nan().select(v, along::<S>(piece, v)), out, at);
        }
    }

    /// Evaluates each piece that a vector's samples lie in.
    #[inline(always)]
    fn search<S: Simd>(&self, simd: S, args: &[&[f32]], out: &mut [f32]) {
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
                            let mut piece = [v; 8];
                            for (term, &value) in piece.iter_mut().zip(&pieces[index]) {
                                *term = splat(simd, value);
                            }
                            piece
                        }
                        None => self.piece(
                            simd,
                            index,
                            #[inline(always)]
                            |knot| load(simd, arg(knot + 1), 0),
                        ),
                    };
                    result = inside.select(along::<S>(piece, v), result);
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

    #[inline(always)]
    fn piece<S: Simd>(
        &self,
        simd: S,
        index: usize,
        output: impl Fn(usize) -> Floats<S>,
    ) -> Piece<Floats<S>> {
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
        let [start, end] = [
            splat(simd, self.inputs[index]),
            splat(simd, self.inputs[index + 1]),
        ];
        [
            start,
            end,
            splat(simd, 1.0 / run(index)),
            first,
            last,
            slopes[0],
            rise - slopes[0] - cubic,
            cubic,
        ]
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
    [start, end, scale, first, last, a, b, c]: Piece<Floats<S>>,
    v: Floats<S>,
) -> Floats<S> {
    let t = ((v - start) * scale).greater(0.0);
    let value = c.fma(t, b).fma(t, a).fma(t, first);
    v.simd_ge(end)
        .select(last, value.within(first.lesser(last), first.greater(last)))
}
