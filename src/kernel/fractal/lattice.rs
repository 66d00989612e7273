//! The point formula of each noise, in stages, so that a grid can share the early ones.
//!
//! A sample lies between two rows of the lattice. Two [`Vertices`] of each row reach it. Their
//! terms along x make an edge, two edges make a span, and the span with weights that depend only
//! on y makes the value.

use fearless_simd::prelude::*;

use crate::kernel::axis::{KEY_STEPS, vertex_hash};
use crate::kernel::vector::{Exact, Floats, LANES, Words, load, lookup, signed, splat, width};

const SQRT_3: f64 = 1.732_050_807_568_877_2;

/// A kind of noise.
pub trait Lattice: Copy {
    /// Cells per wavelength, along x and y.
    const CELLS: [f64; 2];
    /// How many of [`Self::weights`] are read.
    const WEIGHTS: usize;
    /// Whether two spans fit in 16 vector registers.
    const NARROW_SPAN: bool;

    type Edge<S: Simd>: Copy;
    type Span<S: Simd>: Copy;

    /// The table that makes the noise peak at `amplitude`.
    fn gradients(amplitude: f64) -> Gradients;
    /// The vertices to the west and east of a cell, on the lattice row with `key_y`.
    fn vertices<S: Simd>(table: &Gradients, key_x: Words<S>, key_y: Words<S>) -> Vertices<S>;
    fn edge<S: Simd>(vertices: Vertices<S>, x: Across<S>) -> Self::Edge<S>;
    fn span<S: Simd>(south: Self::Edge<S>, north: Self::Edge<S>) -> Self::Span<S>;
    fn weights<S: Simd>(y: Across<S>) -> [Floats<S>; 4];
    /// `sum` plus the value. Adding it first lets each multiply-add overwrite its own last result.
    fn add<S: Simd>(sum: Floats<S>, span: &Self::Span<S>, weights: [Floats<S>; 4]) -> Floats<S>;

    /// The vertices on both sides of a cell.
    #[inline(always)]
    fn cell<S: Simd>(table: &Gradients, key_x: Words<S>, key_y: Words<S>) -> [Vertices<S>; 2] {
        [
            Self::vertices(table, key_x, key_y),
            Self::vertices(table, key_x, key_y + KEY_STEPS[1]),
        ]
    }

    /// The span of a cell, part of the way across it.
    #[inline(always)]
    fn span_at<S: Simd>([south, north]: [Vertices<S>; 2], x: Across<S>) -> Self::Span<S> {
        Self::span::<S>(Self::edge(south, x), Self::edge(north, x))
    }
}

/// Eight directions, none along an axis or a diagonal, scaled by an octave's amplitude.
#[derive(Debug)]
#[repr(align(64))]
pub struct Gradients([[f32; LANES]; 2]);

impl Gradients {
    fn new(scale_x: f64, scale_y: f64) -> Self {
        const COS: f64 = 0.923_879_532_511_286_7; // of 22.5 degrees
        const SIN: f64 = 0.382_683_432_365_089_8;
        let table = |half: [f64; 4], scale: f64| {
            std::array::from_fn(|i| (half[i % 4] * if i & 4 == 0 { scale } else { -scale }) as f32)
        };
        Self([
            table([COS, SIN, -SIN, -COS], scale_x),
            table([SIN, COS, COS, SIN], scale_y),
        ])
    }

    /// The gradient that the top three bits of a hash choose.
    #[inline(always)]
    fn pick<S: Simd>(&self, hash: Words<S>) -> [Floats<S>; 2] {
        let simd = hash.token();
        let x = lookup(simd, load(simd, &self.0[0], 0), hash >> 29);
        let y = lookup(simd, load(simd, &self.0[1], 0), hash >> 29);
        if width::<S>() >= 8 {
            return [x, y];
        }
        let opposite = hash & 0x8000_0000;
        [
            Floats::<S>::from_bits(x.to_bits() ^ opposite),
            Floats::<S>::from_bits(y.to_bits() ^ opposite),
        ]
    }
}

/// Two neighbours on one lattice row.
#[derive(Clone, Copy)]
pub struct Vertices<S: Simd> {
    west: [Floats<S>; 2],
    /// On a square lattice, the eastern one minus the western.
    east: [Floats<S>; 2],
    /// Cells from the western one to the sample's cell.
    lead: Floats<S>,
}

impl<S: Simd> Vertices<S> {
    /// For each lane, the vertices in the lane that `index` names.
    #[inline(always)]
    pub fn lookup(&self, simd: S, index: Words<S>) -> Self {
        let Self { west, east, lead } = *self;
        Self {
            west: [lookup(simd, west[0], index), lookup(simd, west[1], index)],
            east: [lookup(simd, east[0], index), lookup(simd, east[1], index)],
            lead: lookup(simd, lead, index),
        }
    }
}

/// A fraction of a cell, with its [`fade`].
#[derive(Clone, Copy)]
pub struct Across<S: Simd> {
    t: Floats<S>,
    fade: Floats<S>,
}

impl<S: Simd> Across<S> {
    #[inline(always)]
    pub fn new(t: Floats<S>) -> Self {
        let fade = fade::<S>(t);
        Self { t, fade }
    }
}

/// `6t^5 - 15t^4 + 10t^3`, as `t + a (t - 1/2) (6a - 2)` with `a = t^2 - t`.
#[inline(always)]
fn fade<S: Simd>(t: Floats<S>) -> Floats<S> {
    let a = t.fma(t, -t);
    a.fma(6.0, -2.0).fma(a * (t - 0.5), t)
}

/// The four corners' ramps, blended by [`fade`] along x and then along y.
#[derive(Clone, Copy)]
pub struct Perlin;

impl Lattice for Perlin {
    const CELLS: [f64; 2] = [1.0, 1.0];
    const WEIGHTS: usize = 2;
    const NARROW_SPAN: bool = true;

    /// The value on the lattice row, and its slope along y.
    type Edge<S: Simd> = [Floats<S>; 2];
    /// The southern edge, and the northern one minus it, both measured from the southern row.
    type Span<S: Simd> = [Floats<S>; 4];

    fn gradients(amplitude: f64) -> Gradients {
        const PEAK: f64 = 0.660_82; // found by search over a cell
        Gradients::new(amplitude / PEAK, amplitude / PEAK)
    }

    #[inline(always)]
    fn vertices<S: Simd>(table: &Gradients, key_x: Words<S>, key_y: Words<S>) -> Vertices<S> {
        let west = table.pick::<S>(vertex_hash::<S>(key_x, key_y));
        let east = table.pick::<S>(vertex_hash::<S>(key_x + KEY_STEPS[0], key_y));
        Vertices {
            west,
            east: [east[0] - west[0], east[1] - west[1]],
            lead: splat(key_x.token(), 0.0),
        }
    }

    #[inline(always)]
    fn edge<S: Simd>(Vertices { west, east, .. }: Vertices<S>, x: Across<S>) -> Self::Edge<S> {
        let gap = east[0].fma(x.t - 1.0, -west[0]);
        [x.fade.fma(gap, west[0] * x.t), x.fade.fma(east[1], west[1])]
    }

    #[inline(always)]
    fn span<S: Simd>(south: Self::Edge<S>, north: Self::Edge<S>) -> Self::Span<S> {
        let gap = north[0] - south[0] - north[1];
        [south[0], south[1], gap, north[1] - south[1]]
    }

    #[inline(always)]
    fn weights<S: Simd>(y: Across<S>) -> [Floats<S>; 4] {
        [y.fade, y.t, y.t, y.t]
    }

    #[inline(always)]
    fn add<S: Simd>(sum: Floats<S>, span: &Self::Span<S>, weights: [Floats<S>; 4]) -> Floats<S> {
        let [fade, y, ..] = weights;
        let south = span[1].fma(y, sum + span[0]);
        fade.fma(span[3].fma(y, span[2]), south)
    }
}

/// The four corners' values, blended by [`fade`] along x and then along y.
#[derive(Clone, Copy)]
pub struct Value;

impl Lattice for Value {
    const CELLS: [f64; 2] = [1.0, 1.0];
    const WEIGHTS: usize = 1;
    const NARROW_SPAN: bool = true;

    type Edge<S: Simd> = Floats<S>;
    type Span<S: Simd> = [Floats<S>; 2];

    fn gradients(amplitude: f64) -> Gradients {
        Gradients([[(amplitude / 2_147_483_648.0) as f32; LANES]; 2])
    }

    #[inline(always)]
    fn vertices<S: Simd>(table: &Gradients, key_x: Words<S>, key_y: Words<S>) -> Vertices<S> {
        let scale = table.0[0][0];
        let west = signed::<S>(vertex_hash::<S>(key_x, key_y)) * scale;
        let east = signed::<S>(vertex_hash::<S>(key_x + KEY_STEPS[0], key_y)) * scale;
        Vertices {
            west: [west; 2],
            east: [east - west; 2],
            lead: splat(key_x.token(), 0.0),
        }
    }

    #[inline(always)]
    fn edge<S: Simd>(Vertices { west, east, .. }: Vertices<S>, x: Across<S>) -> Self::Edge<S> {
        x.fade.fma(east[0], west[0])
    }

    #[inline(always)]
    fn span<S: Simd>(south: Self::Edge<S>, north: Self::Edge<S>) -> Self::Span<S> {
        [south, north - south]
    }

    #[inline(always)]
    fn weights<S: Simd>(y: Across<S>) -> [Floats<S>; 4] {
        [y.fade; 4]
    }

    #[inline(always)]
    fn add<S: Simd>(sum: Floats<S>, span: &Self::Span<S>, weights: [Floats<S>; 4]) -> Floats<S> {
        weights[0].fma(span[1], sum + span[0])
    }
}

/// The sum over vertices of `max(0, 3 - |d|^2)^4 (gradient . d)`, on triangles of side 2.
///
/// One side of each triangle lies along x, so lattice rows depend on y alone and the noise
/// factorises as Perlin's does. A cell is half a side wide, and vertices stand at every second
/// cell corner: where the two keys' lowest bits agree.
#[derive(Clone, Copy)]
pub struct Simplex;

impl Lattice for Simplex {
    const CELLS: [f64; 2] = [2.0, 2.0 / SQRT_3];
    const WEIGHTS: usize = 4;
    const NARROW_SPAN: bool = false;

    /// For each vertex: `3 - dx^2`, its ramp along x, and its slope along y.
    type Edge<S: Simd> = [[Floats<S>; 3]; 2];
    type Span<S: Simd> = [Self::Edge<S>; 2];

    fn gradients(amplitude: f64) -> Gradients {
        const PEAK: f64 = 31.733; // found by search over a cell
        Gradients::new(amplitude / PEAK, amplitude / PEAK * SQRT_3)
    }

    #[inline(always)]
    fn vertices<S: Simd>(table: &Gradients, key_x: Words<S>, key_y: Words<S>) -> Vertices<S> {
        let simd = key_x.token();
        let on_corner = ((key_x ^ key_y) & 1).simd_eq(0);
        let west = on_corner.select(key_x, key_x - KEY_STEPS[0]);
        let east = west + KEY_STEPS[0].wrapping_mul(2);
        Vertices {
            west: table.pick::<S>(vertex_hash::<S>(west, key_y)),
            east: table.pick::<S>(vertex_hash::<S>(east, key_y)),
            lead: on_corner.select(splat(simd, 0.0), splat(simd, 1.0)),
        }
    }

    #[inline(always)]
    fn edge<S: Simd>(Vertices { west, east, lead }: Vertices<S>, x: Across<S>) -> Self::Edge<S> {
        let from_west = x.t + lead;
        let from_east = from_west - 2.0;
        [
            [
                (-from_west).fma(from_west, 3.0),
                west[0] * from_west,
                west[1],
            ],
            [
                (-from_east).fma(from_east, 3.0),
                east[0] * from_east,
                east[1],
            ],
        ]
    }

    #[inline(always)]
    fn span<S: Simd>(south: Self::Edge<S>, north: Self::Edge<S>) -> Self::Span<S> {
        [south, north]
    }

    #[inline(always)]
    fn weights<S: Simd>(y: Across<S>) -> [Floats<S>; 4] {
        let y = y.t;
        let (tripled, below) = (y * 3.0, y - 1.0);
        [y, tripled * y, below, (tripled - 3.0) * below]
    }

    #[inline(always)]
    fn add<S: Simd>(sum: Floats<S>, span: &Self::Span<S>, weights: [Floats<S>; 4]) -> Floats<S> {
        let [south, north] = span;
        let [above, above_squared, below, below_squared] = weights;
        let [falloff, ramp] = surflet::<S>(south[0], above, above_squared);
        let sum = falloff.fma(ramp, sum);
        let [falloff, ramp] = surflet::<S>(south[1], above, above_squared);
        let sum = falloff.fma(ramp, sum);
        let [falloff, ramp] = surflet::<S>(north[0], below, below_squared);
        let sum = falloff.fma(ramp, sum);
        let [falloff, ramp] = surflet::<S>(north[1], below, below_squared);
        falloff.fma(ramp, sum)
    }
}

/// The two factors of a simplex vertex's term.
#[inline(always)]
fn surflet<S: Simd>(vertex: [Floats<S>; 3], dy: Floats<S>, squared: Floats<S>) -> [Floats<S>; 2] {
    let [room, ramp, slope] = vertex;
    let falloff = (room - squared).greater(0.0);
    let falloff = falloff * falloff;
    [falloff * falloff, slope.fma(dy, ramp)]
}
