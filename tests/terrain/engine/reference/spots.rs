//! Spots by brute force: every region near a point is worked out again for it.

use terrain::kernel::hash::Seed;

use super::number::Point;

pub struct Spots {
    pub region_size: f64,
    pub spacing: f64,
    pub seed: Seed,
    pub layer: usize,
    pub layers: usize,
}

/// Gives density, quantity, radius and favorability.
type Inner<'a> = &'a dyn Fn(Point) -> [f32; 4];

impl Spots {
    pub fn height(&self, place: Point, inner: Inner) -> f32 {
        let [column, row] = place.map(|coordinate| (coordinate / self.region_size).floor());
        if !(place[0] + place[1]).is_finite() {
            return f32::NAN;
        }
        let regions = (0..9).map(|n| [column + f64::from(n % 3 - 1), row + f64::from(n / 3 - 1)]);
        let regions = regions.filter(|region| region.iter().all(|index| index.abs() <= 1e15));
        let cone = |(centre, quantity, radius): (Point, f32, f32)| {
            let [dx, dy] = [0, 1].map(|axis| (place[axis] - centre[axis]) as f32);
            let peak = quantity * (3.0 / std::f32::consts::PI) / (radius * radius);
            (radius - (dx * dx + dy * dy).sqrt()) * (peak / radius)
        };
        let heights = regions
            .flat_map(|region| self.accepted(region, inner))
            .map(cone);
        heights.fold(
            0.0,
            |highest, height| if height > highest { height } else { highest },
        )
    }

    /// Each accepted cone's centre, quantity and radius.
    fn accepted(&self, region: [f64; 2], inner: Inner) -> Vec<(Point, f32, f32)> {
        let mut candidates: Vec<_> = self
            .candidates(region)
            .into_iter()
            .map(|place| (place, inner(place)))
            .collect();
        let densities: f64 = candidates
            .iter()
            .map(|(_, values)| f64::from(values[0].max(0.0)))
            .sum();
        let mut wanted = densities / candidates.len() as f64 * self.region_size * self.region_size;
        candidates.retain(|(_, [density, quantity, radius, favorability])| {
            *density > 0.0 && *quantity > 0.0 && *radius > 0.0 && !favorability.is_nan()
        });
        candidates.sort_by(|a, b| b.1[3].partial_cmp(&a.1[3]).unwrap());
        let mut accepted = Vec::new();
        for (place, [_, quantity, radius, _]) in candidates {
            if wanted > 0.0 {
                accepted.push((place, quantity, radius.min(self.region_size as f32)));
                wanted -= f64::from(quantity);
            }
        }
        accepted
    }

    fn candidates(&self, region: [f64; 2]) -> Vec<Point> {
        let seed = self
            .seed
            .with(region[0] as i64 as u64)
            .with(region[1] as i64 as u64);
        let side = self.region_size - self.spacing;
        let apart = (self.spacing / side * 1.000_001) as f32;
        let mut kept: Vec<[f32; 2]> = Vec::new();
        for dart in 0..((self.region_size / self.spacing).powi(2) as u64).clamp(1, 256) {
            let [u, v] =
                [40, 0].map(|shift| (seed.with(dart).0 >> shift & 0xff_ffff) as f32 / 16_777_216.0);
            if kept
                .iter()
                .all(|[a, b]| (a - u) * (a - u) + (b - v) * (b - v) >= apart * apart)
            {
                kept.push([u, v]);
            }
        }
        let place = |shares: [f32; 2]| {
            [0, 1].map(|n| {
                region[n] * self.region_size + self.spacing / 2.0 + f64::from(shares[n]) * side
            })
        };
        kept.into_iter()
            .skip(self.layer)
            .step_by(self.layers)
            .map(place)
            .collect()
    }
}
