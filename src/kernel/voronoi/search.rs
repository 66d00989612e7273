//! Finds sites for samples that lie far apart: each lane hashes the cells around its own.

use fearless_simd::prelude::*;

use super::Voronoi;
use super::measure::{Sites, measure};
use crate::kernel::axis::{KEY_STEPS, Place};
use crate::kernel::vector::{Floats, Words, splat};

/// No site more cells away than this can matter.
const MOST_CELLS: i32 = 3;

/// Starts with the nine nearest cells, and widens the window until no site outside it can matter.
#[inline(always)]
pub fn sample<S: Simd>(voronoi: &Voronoi, [x, y]: [Place<S>; 2]) -> Floats<S> {
    let mut window = Window::<S> {
        voronoi,
        keys: [voronoi.x.key::<S>(x.cell), voronoi.y.key::<S>(y.cell)],
        fractions: [x.fraction, y.fraction],
        sides: [1; 4],
    };
    let room = [x.fraction, -x.fraction + 1.0, y.fraction, -y.fraction + 1.0];
    loop {
        let measured = measure::<S, 1>(x.cell.token(), voronoi, &window);
        let (reach, mut widened) = (measured.reach[0] + 1e-4, false);
        for (side, &room) in window.sides.iter_mut().zip(&room) {
            if *side < MOST_CELLS && reach.simd_gt(room + *side as f32).any_true() {
                (*side, widened) = (*side + 1, true);
            }
        }
        if !widened {
            return measured.values[0];
        }
    }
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
    fn each(&self, mut visit: impl FnMut([[Floats<S>; 2]; 1], Words<S>)) {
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
