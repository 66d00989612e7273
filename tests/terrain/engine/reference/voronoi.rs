//! Voronoi cells by brute force, over more cells than can matter.

use terrain::kernel::hash::Seed;

use super::noise::{Place, hash};
use super::number::{Number, Point};

pub struct Cells<'a> {
    pub wavelength: f64,
    pub metric: &'a str,
    pub jitter: f32,
    pub seed: Seed,
}

impl Cells<'_> {
    pub fn output(&self, output: &str, position: [Number; 2], point: Point) -> Number {
        let [x, y] = [0, 1].map(|axis| {
            let key = self.seed.with(axis as u64).0 as u32;
            Place::new(axis, position[axis], point, 1.0 / self.wavelength, 0.0, key)
        });
        let value = if (x.fraction + y.fraction).is_nan() {
            f32::NAN
        } else {
            self.measure(output, x, y)
        };
        let Some(axis) = ["site_x", "site_y"].iter().position(|&site| site == output) else {
            return Number::narrow(value);
        };
        let steps =
            position[axis].f64(point) * (4096.0 / self.wavelength) + f64::from(value * 4096.0);
        let reach = position[axis].reach * (4096.0 / self.wavelength) + 1.0;
        Number::wide(steps.round(), reach)
            .multiply(Number::constant(self.wavelength / 4096.0), point)
    }

    fn measure(&self, output: &str, x: Place, y: Place) -> f32 {
        let site = |column: i32, row: i32| {
            let hash = hash(x.key(column), y.key(row));
            let hash = hash ^ (hash >> 16);
            let offset = |factor: u32, cells: i32, from: Place| {
                let share = (hash.wrapping_mul(factor) as i32 as f32)
                    .mul_add(self.jitter / 4_294_967_296.0, 2048.5)
                    - 2048.0;
                (f64::from(share) + f64::from(cells) - f64::from(from.fraction + 8.0 - 8.0)) as f32
            };
            let [dx, dy] = [offset(0x2c1b_3c6d, column, x), offset(0x297a_2d39, row, y)];
            let rank = match self.metric {
                "euclidean" => dy.mul_add(dy, dx * dx),
                "manhattan" => dx.abs() + dy.abs(),
                _ => dx.abs().max(dy.abs()),
            };
            (rank, [dx, dy], hash)
        };
        let mut sites: Vec<_> = (0..81).map(|n| site(n % 9 - 4, n / 9 - 4)).collect();
        sites.sort_by(|a, b| a.0.total_cmp(&b.0));
        let [f1, f2] = [0, 1].map(|n| {
            if self.metric == "euclidean" {
                sites[n].0.sqrt()
            } else {
                sites[n].0
            }
        });
        let (_, [ax, ay], hash) = sites[0];
        let border = |&(_, [bx, by], _): &(f32, [f32; 2], u32)| {
            let along = (ay + by).mul_add(by - ay, (ax + bx) * (bx - ax));
            (along * along / (by - ay).mul_add(by - ay, (bx - ax) * (bx - ax))).sqrt() / 2.0
        };
        match output {
            "f1" => f1,
            "f2" => f2,
            "f2-f1" => f2 - f1,
            "edge" if self.metric == "euclidean" => {
                sites[1..].iter().map(border).fold(f32::MAX, f32::min)
            }
            "edge" => (f2 - f1) / 2.0,
            "id" => (hash.wrapping_mul(0x7feb_352d) >> 8) as f32 / 16_777_216.0,
            "site_x" => ax,
            _ => ay,
        }
    }
}
