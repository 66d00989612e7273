//! The noise is random where it should be, and smooth where it should be.

use std::collections::HashSet;
use std::f64::consts::{PI, TAU};

use super::{bits, file_of, on_grid, square, world, world_of};

const BASES: [&str; 3] = ["perlin", "simplex", "value"];
const CORNERS: [f64; 3] = [-128.0, 1e7, 999_000_000.0];

fn correlation(a: &[f32], b: &[f32]) -> f64 {
    let mean = |values: &[f32]| {
        values.iter().map(|&value| f64::from(value)).sum::<f64>() / values.len() as f64
    };
    let (mean_a, mean_b) = (mean(a), mean(b));
    let (mut ab, mut aa, mut bb) = (0.0, 0.0, 0.0);
    for (&a, &b) in a.iter().zip(b) {
        let (a, b) = (f64::from(a) - mean_a, f64::from(b) - mean_b);
        (ab, aa, bb) = (ab + a * b, aa + a * a, bb + b * b);
    }
    ab / (aa * bb).sqrt()
}

/// Five standard deviations of the correlation of 256 x 256 independent samples.
const CHANCE: f64 = 5.0 / 256.0;

/// Expressions whose samples at even metres are independent, if the hash is good.
fn white(seed: &str) -> impl Iterator<Item = String> {
    let calls = [
        "perlin(x, y, 1",
        "simplex(x, y, 0.7",
        "value(x, y, 1",
        "voronoi(x, y, 0.5",
        "voronoi(x, y, 0.5, 'id'",
        "random(x, y",
    ];
    calls
        .map(|call| format!("{call}, seed = {seed})"))
        .into_iter()
}

#[test]
fn nearby_seeds_give_unrelated_terrain() {
    let grid = square(0.0, 2.0, 256);
    let terrain = |world_seed: u64, expression: &str| {
        on_grid(
            &world(&format!("seed = {world_seed}\n{}", file_of(expression))),
            &grid,
        )
    };
    for step in [1_u64, 8, 1 << 32] {
        for (first, second) in white("5").zip(white(&(5 + step).to_string())) {
            let base = terrain(5, &first);
            for other in [terrain(5 + step, &first), terrain(5, &second)] {
                assert!(
                    correlation(&base, &other).abs() < CHANCE,
                    "{first}, {step} on"
                );
            }
            assert!(correlation(&terrain(5 + step, &first), &terrain(5, &second)).abs() < CHANCE);
        }
    }
}

#[test]
fn octaves_are_unrelated_even_at_one_frequency() {
    for basis in BASES {
        let octaves = |count| {
            format!("{count} * {basis}(x, y, 0.7, {count}, persistence = 1, lacunarity = 1)")
        };
        let [first, second] = [octaves(1), format!("{} - {}", octaves(2), octaves(1))]
            .map(|text| on_grid(&world_of(&text), &square(0.0, 2.0, 256)));
        assert!(correlation(&first, &second).abs() < CHANCE, "{basis}");
    }
}

#[test]
fn noise_does_not_repeat_at_small_shifts_or_powers_of_two_up_to_millions_of_cells() {
    let near = (-3..=3).flat_map(|i| (1..=3).map(move |j| [i, j]));
    let shifts: Vec<[i64; 2]> = near
        .chain((0..23).flat_map(|bit| [[-1 << bit, 0], [0, -1 << bit], [-1 << bit; 2]]))
        .collect();
    for (expression, corner) in white("0")
        .flat_map(|expression| [CORNERS[0], CORNERS[2]].map(|corner| (expression.clone(), corner)))
    {
        let (world, grid) = (world_of(&expression), square(corner, 2.0, 128));
        let base = on_grid(&world, &grid);
        for [i, j] in &shifts {
            let shifted = on_grid(
                &world,
                &terrain::grid::Grid {
                    x0: grid.x0 + i,
                    y0: grid.y0 + j,
                    ..grid
                },
            );
            assert!(
                correlation(&base, &shifted).abs() < 2.0 * CHANCE,
                "{expression} at {corner}, shifted by {i}, {j}"
            );
        }
    }
}

/// A weak hash makes some rows or columns periodic, which shows as a spike in their spectra.
#[test]
fn no_row_or_column_has_a_streak() {
    const SIDE: usize = 128;
    let waves: Vec<_> = (0..SIDE)
        .map(|n| (TAU * n as f64 / SIDE as f64).sin_cos())
        .collect();
    for corner in CORNERS {
        let values = on_grid(&world_of("value(x, y, 1)"), &square(corner, 1.0, SIDE));
        let variance = values
            .iter()
            .map(|&value| f64::from(value * value))
            .sum::<f64>()
            / values.len() as f64;
        for (line, frequency) in
            (0..2 * SIDE).flat_map(|line| (0..SIDE / 2).map(move |frequency| (line, frequency)))
        {
            let sample = |n: usize| {
                f64::from(
                    values[if line < SIDE {
                        line * SIDE + n
                    } else {
                        n * SIDE + line - SIDE
                    }],
                )
            };
            let term = |(a, b): (f64, f64), n: usize| {
                (
                    a + sample(n) * waves[n * frequency % SIDE].0,
                    b + sample(n) * waves[n * frequency % SIDE].1,
                )
            };
            let (a, b) = (0..SIDE).fold((0.0, 0.0), term);
            assert!(
                (a * a + b * b) / (SIDE as f64 * variance) < 32.0,
                "line {line} at {corner}"
            );
        }
    }
}

#[test]
fn slopes_are_as_steep_in_every_direction() {
    for basis in BASES {
        let steepness = |turn: u32| {
            let (dy, dx) = (PI * f64::from(turn) / 12.0).sin_cos();
            let rise = format!("({basis}(x + {dx:.9}, y + {dy:.9}, 50) - {basis}(x, y, 50))^2");
            on_grid(&world_of(&rise), &square(0.0, 37.0, 256))
                .iter()
                .map(|&value| f64::from(value))
                .sum::<f64>()
        };
        let all: Vec<_> = (0..12).map(steepness).collect();
        assert!(
            all.iter()
                .all(|steepness| (steepness / all[0] - 1.0).abs() < 0.04),
            "{basis}: {all:?}"
        );
    }
}

#[test]
fn slopes_are_continuous_across_cells_and_axes_and_as_smooth_far_out() {
    let positions = [
        "x, y",
        "0.8 * x - 0.6 * y + 3, 0.6 * x + 0.8 * y",
        "x + 2 * perlin(x, y, 90), y - 2 * simplex(x, y, 90)",
    ];
    for (basis, position) in BASES
        .into_iter()
        .flat_map(|basis| positions.map(|position| (basis, position)))
    {
        for corner in CORNERS {
            let values = on_grid(
                &world_of(&format!("{basis}({position}, 50)")),
                &square(corner, 0.25, 600),
            );
            // A crease would bend by about the slope, 0.01 a step.
            let bend = |n: usize, step: usize| {
                (values[n - step] - 2.0 * values[n] + values[n + step]).abs()
            };
            let inner = (600..599 * 600).filter(|n| (1..599).contains(&(n % 600)));
            let worst = inner
                .map(|n| bend(n, 1).max(bend(n, 600)))
                .fold(0.0, f32::max);
            let distinct = bits(&values[..256])
                .into_iter()
                .collect::<HashSet<_>>()
                .len();
            assert!(
                worst < 0.002 && distinct > 250,
                "{basis}({position}) at {corner}: {worst}, {distinct}"
            );
        }
    }
}

#[test]
fn a_wavelength_of_one_varies_at_whole_positions() {
    for basis in BASES {
        let values = on_grid(
            &world_of(&format!("{basis}(x, y, 1)")),
            &square(0.0, 1.0, 64),
        );
        assert!(
            bits(&values).into_iter().collect::<HashSet<_>>().len() > 1000,
            "{basis}"
        );
    }
}

#[test]
fn ten_million_samples_stay_in_range_and_use_most_of_it() {
    for basis in BASES {
        let values = on_grid(
            &world_of(&format!("{basis}(x, y, 7.77)")),
            &square(-1e3, 1.0, 3163),
        );
        let (low, high) = values
            .iter()
            .fold((0.0_f32, 0.0_f32), |(low, high), &value| {
                (low.min(value), high.max(value))
            });
        assert!(
            (-1.0..-0.95).contains(&low) && (0.95..=1.0).contains(&high),
            "{basis}: {low} to {high}"
        );
    }
}
