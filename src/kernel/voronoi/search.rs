//! Finds sites for samples that lie far apart: each lane hashes the cells around its own.

use fearless_simd::prelude::*;

use super::measure::{Sites, measure};
use super::{Voronoi, stepped};
use crate::kernel::axis::{KEY_STEPS, Place};
use crate::kernel::vector::{Exact, Floats, Words, splat};

/// No site more cells away than this can matter.
const MOST_CELLS: i32 = 3;

/// Starts with the nine nearest cells, and widens the window until no site outside it can matter.
#[inline(always)]
pub fn sample<S: Simd>(voronoi: &Voronoi, [x, y]: [Place<S>; 2]) -> Floats<S> {
    let (simd, x_fraction, y_fraction) = (
        x.cell.token(),
        stepped::<S>(x.fraction),
        stepped::<S>(y.fraction),
    );
    let mut window = Window::<S> {
        voronoi,
        keys: [voronoi.x.key::<S>(x.cell), voronoi.y.key::<S>(y.cell)],
        fractions: [x_fraction, y_fraction],
        sides: [1; 4],
    };
    let room = [x_fraction, -x_fraction + 1.0, y_fraction, -y_fraction + 1.0];
    // Apart from the loop, so that this usual window's own loops unroll.
    let mut measured = measure::<S, 1>(simd, voronoi, &window);
    let least = room[0].lesser(room[1]).lesser(room[2].lesser(room[3]));
    let mut widened = measured.reach[0].simd_gt(least + (1.0 - 1e-4)).any_true();
    while widened {
        widened = false;
        for (side, &room) in window.sides.iter_mut().zip(&room) {
            if *side < MOST_CELLS
                && (measured.reach[0] + 1e-4)
                    .simd_gt(room + *side as f32)
                    .any_true()
            {
                (*side, widened) = (*side + 1, true);
            }
        }
        if widened {
            measured = measure::<S, 1>(simd, voronoi, &window);
        }
    }
    measured.values[0]
}

struct Window<'a, S: Simd> {
    voronoi: &'a Voronoi,
    keys: [Words<S>; 2],
    fractions: [Floats<S>; 2],
    /// Cells to the west, east, south and north.
    sides: [i32; 4],
}

impl<S: Simd> Sites<S, 1> for Window<'_, S> {
    #[inline(always)]
    fn each(&self, _: bool, mut visit: impl FnMut([[Floats<S>; 2]; 1], Words<S>)) {
        let (simd, [west, east, south, north]) = (self.keys[0].token(), self.sides);
        let first_key = self.keys[0] - KEY_STEPS[0].wrapping_mul(west as u32);
        let first_x = splat(simd, -west as f32) - self.fractions[0];
        let mut key_y = self.keys[1] - KEY_STEPS[1].wrapping_mul(south as u32);
        let mut y = splat(simd, -south as f32) - self.fractions[1];
        for _ in -south..north + 1 {
            let (mut key_x, mut x) = (first_key, first_x);
            for _ in -west..east + 1 {
                let (site, hash) = self.voronoi.site::<S>([key_x, key_y]);
                visit([[site[0] + x, site[1] + y]], hash);
                (key_x, x) = (key_x + KEY_STEPS[0], x + 1.0);
            }
            (key_y, y) = (key_y + KEY_STEPS[1], y + 1.0);
        }
    }
}
