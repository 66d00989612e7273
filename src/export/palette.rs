//! Colours for values. Zero is always plain to see: blues lie below it and other hues above.

use std::fmt;
use std::sync::LazyLock;

use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;
use serde::{Serialize, Serializer};

use crate::grid::Grid;
use crate::kernel::raster::extremes;
use crate::kernel::simd::level;
use crate::world::World;

/// Red, green and blue. Displays as `#rrggbb`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Color(pub [u8; 3]);

/// A colour as one lane of a vector, with red in its lowest byte.
pub type Pixel = u32;

impl Color {
    pub(super) fn pixel(self) -> Pixel {
        let [red, green, blue] = self.0;
        u32::from_le_bytes([red, green, blue, 0])
    }

    pub(super) fn of_pixel(pixel: Pixel) -> Self {
        let [red, green, blue, _] = pixel.to_le_bytes();
        Self([red, green, blue])
    }

    const fn hex(rgb: u32) -> Self {
        let [_, red, green, blue] = rgb.to_be_bytes();
        Self([red, green, blue])
    }
}

impl fmt::Display for Color {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [red, green, blue] = self.0;
        write!(f, "#{red:02x}{green:02x}{blue:02x}")
    }
}

impl Serialize for Color {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Colours on each side of zero.
const STEPS: usize = 1024;

/// From the lowest value to the highest, with zero between the halves.
type Table = [Pixel; 2 * STEPS];

/// Pairs of a distance from zero (0 to 1) and its colour.
type Stops = [(f32, u32)];

static TERRAIN: LazyLock<Table> = LazyLock::new(|| {
    let sea = [
        (0.0, 0x8fd0d8),
        (0.03, 0x5fb0cc),
        (0.15, 0x3884b4),
        (0.5, 0x215a92),
        (1.0, 0x14345f),
    ];
    let land = [
        (0.0, 0xe2d8aa),
        (0.004, 0xd5d09a),
        (0.012, 0x8cb068),
        (0.08, 0x6a9a55),
        (0.2, 0x8fa862),
        (0.35, 0xbdb47a),
        (0.52, 0xb0906a),
        (0.7, 0x8f7c6e),
        (0.84, 0xb5b0ad),
        (0.95, 0xf4f6f8),
        (1.0, 0xffffff),
    ];
    table(&sea, &land)
});

static VALUES: LazyLock<Table> = LazyLock::new(|| {
    let below = [
        (0.0, 0xa9d6f0),
        (0.35, 0x4f97d6),
        (0.7, 0x2657a8),
        (1.0, 0x12235e),
    ];
    let above = [
        (0.0, 0x2f7d4a),
        (0.25, 0x8dbb4a),
        (0.5, 0xf2d750),
        (0.75, 0xee8a3a),
        (1.0, 0xb8283a),
    ];
    table(&below, &above)
});

fn table(below: &Stops, above: &Stops) -> Table {
    std::array::from_fn(|index| match index.checked_sub(STEPS) {
        Some(step) => blend(above, step).pixel(),
        None => blend(below, STEPS - 1 - index).pixel(),
    })
}

fn blend(stops: &Stops, step: usize) -> Color {
    let t = step as f32 / (STEPS - 1) as f32;
    let next = stops.partition_point(|stop| stop.0 < t).max(1);
    let [(t0, from), (t1, to)] = [stops[next - 1], stops[next]];
    let [from, to] = [from, to].map(|rgb| Color::hex(rgb).0.map(f32::from));
    let part = (t - t0) / (t1 - t0);
    Color([0, 1, 2].map(|c| (from[c] + (to[c] - from[c]) * part + 0.5) as u8))
}

/// Maps values to colours.
#[derive(Clone, Copy)]
pub struct Scale {
    table: &'static Table,
    /// The value nearest to zero, where the colours start.
    start: f32,
    /// Colours per unit, below zero and above.
    rates: [f32; 2],
}

impl Scale {
    /// Spreads the colours over a field's range.
    pub fn for_values(range: [f32; 2]) -> Self {
        Self::new(&VALUES, range)
    }

    /// Sea, lowland, rock and snow. It depends on the world alone, so neighbouring pictures match.
    pub fn for_terrain(world: &World) -> Self {
        let [low, high] = survey(world);
        // Low hills get some of the upper colours, but no snow.
        let high = high.max((high * 900.0).sqrt()).max(1.0);
        Self::new(&TERRAIN, [low.min(-20.0), high])
    }

    fn new(table: &'static Table, [low, high]: [f32; 2]) -> Self {
        let start = 0_f32.max(low).min(high);
        let rate = |span: f32| if span > 0.0 { STEPS as f32 / span } else { 0.0 };
        Self {
            table,
            start,
            rates: [rate(start - low), rate(high - start)],
        }
    }

    /// A value's colour.
    pub fn color(&self, value: f32) -> Color {
        Color::of_pixel(self.pixel(value))
    }

    /// Each value's colour.
    pub fn paint(&self, values: &[f32], pixels: &mut [Pixel]) {
        dispatch!(level(), simd => paint(simd, *self, values, pixels));
    }

    #[inline(always)]
    fn pixel(&self, value: f32) -> Pixel {
        const LAST: f32 = (STEPS - 1) as f32;
        let below = value < 0.0;
        let steps = (value - self.start).abs() * if below { self.rates[0] } else { self.rates[1] };
        let steps = if steps < LAST { steps } else { LAST };
        let index = if below {
            LAST - steps
        } else {
            STEPS as f32 + steps
        };
        self.table[whole(index) as usize % (2 * STEPS)]
    }
}

#[simd]
fn paint<S: Simd>(_: S, scale: Scale, values: &[f32], pixels: &mut [Pixel]) {
    for (pixel, &value) in pixels.iter_mut().zip(values) {
        *pixel = scale.pixel(value);
    }
}

/// The nearest whole number to a value from 0 to 2^22. Adding 2^23 leaves it in the low bits, which
/// vectorises where a saturating cast does not.
#[inline(always)]
pub fn whole(value: f32) -> u32 {
    (value + 8_388_608.0).to_bits() & 0x7f_ffff
}

/// The heights found on a few small grids of growing reach. Proven bounds are often far wider.
fn survey(world: &World) -> [f32; 2] {
    const SIDE: usize = 20;
    let mut heights = [[0.0; SIDE * SIDE]; 4];
    for (stride, heights) in [23, 149, 811, 4999].into_iter().zip(&mut heights) {
        let first = -stride * (SIDE / 2) as i64;
        let spacing = world.layout().spacing;
        let grid = Grid {
            x0: first,
            y0: first,
            stride,
            spacing,
            width: SIDE,
            height: SIDE,
        };
        // A fault outside the picture is no reason to refuse the picture.
        if world.height().grid(&grid, &mut [heights]).is_err() {
            heights.fill(0.0);
        }
    }
    extremes(heights.as_flattened())
}

/// The colour of a kind of object: bright, to stand out from any ground.
pub fn kind_color(index: usize) -> Color {
    const KINDS: [u32; 10] = [
        0x19e68c, 0xff5c8a, 0xffd23f, 0xf5f5f5, 0xb57bff, 0xff8c2e, 0x38d5ff, 0xc6ff3d, 0xff4040,
        0xff9ff3,
    ];
    Color::hex(KINDS[index % KINDS.len()])
}
