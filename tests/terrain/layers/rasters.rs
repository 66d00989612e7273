use fastrand::Rng;
use terrain::kernel::positions::Positions;
use terrain::kernel::raster::{Edge, Filter, Pixels, Placement, Raster};
use terrain::kernel::simd::InstructionSet;

use super::{bits, raster_on_grid, whole_lines};

const SIZE: [usize; 2] = [19, 5];
const PLACEMENT: Placement = Placement {
    origin: [-30.0, 8.0],
    spacing: [4.0, 0.5],
};

fn pixel(i: usize, j: usize) -> f32 {
    ((i * 37 + j * 101) % 23) as f32 / 7.0 - 1.0
}

fn every_raster() -> impl Iterator<Item = (Raster, Filter, Edge)> {
    let with = |filter| {
        [Edge::Clamp, Edge::Repeat, Edge::Fill(-3.0)].map(|edge| {
            let pixels = Pixels::new(SIZE, edge, pixel);
            (Raster::new(pixels, PLACEMENT, filter), filter, edge)
        })
    };
    [
        Filter::Nearest,
        Filter::Linear,
        Filter::Cubic,
        Filter::Smooth,
    ]
    .into_iter()
    .flat_map(with)
}

/// Coordinates from well before the raster to well past it.
fn coordinates(random: &mut Rng, axis: usize, count: usize) -> Vec<f64> {
    let mut pixels = || (3.0 * random.f64() - 1.0) * SIZE[axis] as f64;
    (0..count)
        .map(|_| PLACEMENT.origin[axis] + pixels() * PLACEMENT.spacing[axis])
        .collect()
}

fn sample(raster: &Raster, xs: &[f64], ys: &[f64]) -> Vec<f32> {
    let (x, y) = (&whole_lines(xs), &whole_lines(ys));
    let mut out = vec![f32::NAN; x.len()];
    raster.sample(Positions::Points { x, y }, &mut out);
    out.truncate(xs.len());
    out
}

/// A convolution with each filter's textbook kernel.
fn convolve(filter: Filter, edge: Edge, at: [f64; 2]) -> f64 {
    let kernel = |t: f64| match (filter, t.abs()) {
        (Filter::Nearest, _) => f64::from((-0.5..0.5).contains(&t)),
        (Filter::Linear, t) => (1.0 - t).max(0.0),
        (_, 2.0..) => 0.0,
        (Filter::Cubic, t @ ..1.0) => 1.5 * t.powi(3) - 2.5 * t * t + 1.0,
        (Filter::Cubic, t) => -0.5 * t.powi(3) + 2.5 * t * t - 4.0 * t + 2.0,
        (Filter::Smooth, t) => ((2.0 - t).powi(3) - 4.0 * (1.0 - t).max(0.0).powi(3)) / 6.0,
    };
    let [width, height] = SIZE.map(|side| side as i64);
    let value = |i: i64, j: i64| match edge {
        Edge::Repeat => pixel(i.rem_euclid(width) as usize, j.rem_euclid(height) as usize),
        Edge::Fill(fill) if !(0..width).contains(&i) || !(0..height).contains(&j) => fill,
        _ => pixel(
            i.clamp(0, width - 1) as usize,
            j.clamp(0, height - 1) as usize,
        ),
    };
    let [x, y] = [0, 1].map(|axis| (at[axis] - PLACEMENT.origin[axis]) / PLACEMENT.spacing[axis]);
    let taps = (0..49).map(|n| (x as i64 + n % 7 - 3, y as i64 + n / 7 - 3));
    taps.map(|(i, j)| kernel(x - i as f64) * kernel(y - j as f64) * f64::from(value(i, j)))
        .sum()
}

#[test]
fn samples_match_a_plain_convolution() {
    let mut random = Rng::with_seed(1);
    for (raster, filter, edge) in every_raster() {
        let [xs, ys] = [0, 1].map(|axis| coordinates(&mut random, axis, 1001));
        let [low, high] = raster.bounds().map(f64::from);
        for (n, found) in sample(&raster, &xs, &ys).into_iter().enumerate() {
            let expected = convolve(filter, edge, [xs[n], ys[n]]).clamp(low, high);
            assert!(
                (f64::from(found) - expected).abs() < 1e-5,
                "{filter:?}, {edge:?}"
            );
        }
    }
}

#[test]
fn grids_and_points_have_the_same_bits_on_every_instruction_set() {
    let mut random = Rng::with_seed(2);
    for (raster, filter, edge) in every_raster() {
        // Scattered columns fetch their own pixels, and close ones share a window.
        for (count, is_sorted) in [(83, false), (83, true), (900, true)] {
            let (mut xs, mut ys) = (
                coordinates(&mut random, 0, count),
                coordinates(&mut random, 1, 83),
            );
            let column = |&x: &f64| sample(&raster, &[x; 83], &ys);
            if is_sorted {
                xs.sort_by(f64::total_cmp);
            }
            let columns: Vec<_> = xs.iter().map(column).collect();
            let mut order: Vec<_> = (0..83).collect();
            order.sort_by(|&a, &b| ys[a].total_cmp(&ys[b]));
            ys.sort_by(f64::total_cmp);
            let row = |&j: &usize| columns.iter().map(move |column| column[j]);
            let expected = bits(&order.iter().flat_map(row).collect::<Vec<_>>());
            for set in InstructionSet::available() {
                let row = |&y: &f64| sample(&raster, &xs, &vec![y; count]);
                let points: Vec<_> = set.scope(|| ys.iter().flat_map(row).collect());
                let grid = set.scope(|| raster_on_grid(&raster, &xs, &ys));
                assert!(bits(&points) == expected, "{filter:?}, {edge:?}, {set}");
                assert!(bits(&grid) == expected, "{filter:?}, {edge:?}, {set}");
            }
        }
    }
}

#[test]
fn any_position_gives_a_value_within_the_bounds() {
    let wild = [
        f64::NAN,
        f64::INFINITY,
        f64::NEG_INFINITY,
        f64::MAX,
        -1e300,
        1e19,
        -1e-300,
    ];
    for (raster, ..) in every_raster() {
        let [low, high] = raster.bounds();
        for y in wild {
            assert!(
                sample(&raster, &wild, &[y; 7])
                    .iter()
                    .all(|value| (low..=high).contains(value))
            );
        }
    }
}
