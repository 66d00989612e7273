//! Functions against independent truth: `f64` maths, plain geometry and the noise crate.

use std::f64::consts::PI;

use fastrand::Rng;
use noise::core::worley::ReturnType;
use noise::*;

use super::{at_points, on_grid, square, world_of};

/// An expression of `a` and `b`, their ranges, the truth, and the error allowed at a true value.
type Case = (
    &'static str,
    [[f64; 2]; 2],
    fn(f64, f64) -> f64,
    fn(f64) -> f64,
);

/// The errors are those that docs/functions.md states.
#[test]
fn maths_functions_are_within_their_documented_errors() {
    let cases: [Case; 12] = [
        ("exp(a)", [[-87.0, 88.0]; 2], |a, _| a.exp(), |v| 2e-7 * v),
        (
            "log2(a)",
            [[0.0, 3.0]; 2],
            |a, _| a.log2(),
            |v| 3e-7 * v.abs(),
        ),
        (
            "log2(a)",
            [[0.0, 1e38]; 2],
            |a, _| a.log2(),
            |v| 3e-7 * v.abs(),
        ),
        (
            "log2(a)",
            [[0.0, 1e-39]; 2],
            |a, _| a.log2(),
            |v| 3e-7 * v.abs(),
        ),
        ("pow(a, b)", [[0.0, 100.0], [-6.0, 6.0]], f64::powf, |v| {
            2e-7 * v * (1.0 + v.log2().abs())
        }),
        ("sin(a)", [[-10.0, 10.0]; 2], |a, _| a.sin(), |_| 2e-7),
        ("cos(a)", [[-10.0, 10.0]; 2], |a, _| a.cos(), |_| 2e-7),
        ("sin(a)", [[-1e9, 1e9]; 2], |a, _| a.sin(), |_| 2e-7),
        (
            "tan(a)",
            [[-10.0, 10.0]; 2],
            |a, _| a.tan(),
            |v| 4e-7 * v.abs(),
        ),
        ("atan2(a, b)", [[-5.0, 5.0]; 2], f64::atan2, |_| 4e-7),
        ("hypot(a, b)", [[-1e9, 1e9]; 2], f64::hypot, |v| 2e-7 * v),
        ("a % b", [[-1e3, 1e3], [0.5, 9.0]], f64::rem_euclid, |_| {
            1e-6
        }),
    ];
    let mut random = Rng::with_seed(1);
    for (expression, ranges, truth, allowed) in cases {
        let [a, b] = ranges.map(|[low, high]| {
            (0..50_000)
                .map(|_| f64::from((low + random.f64() * (high - low)) as f32))
                .collect::<Vec<_>>()
        });
        let values = at_points(
            &world_of(&format!(
                "let a = min(x, 1e38); let b = min(y, 1e38); {expression}"
            )),
            &a,
            &b,
        );
        for ((&value, a), b) in values.iter().zip(a).zip(b) {
            let truth = truth(a, b);
            assert!(
                (f64::from(value) - truth).abs() <= allowed(truth),
                "{expression} of {a}, {b} is {value}, not {truth}"
            );
        }
    }
}

/// Finds the sites through `site_x` and `site_y`, then measures to all of them.
#[test]
fn voronoi_outputs_match_plain_geometry() {
    for metric in ["euclidean", "manhattan", "chebyshev"] {
        let output = |output, grid| {
            on_grid(
                &world_of(&format!(
                    "voronoi(x, y, 16, '{output}', '{metric}', seed = 3)"
                )),
                grid,
            )
        };
        let (around, inner) = (square(-130.0, 0.5, 520), square(-60.0, 1.7, 70));
        let mut sites: Vec<_> = output("site_x", &around)
            .into_iter()
            .zip(output("site_y", &around))
            .map(|(x, y)| [f64::from(x), f64::from(y)])
            .collect();
        sites.sort_by(|a, b| a.partial_cmp(b).unwrap());
        sites.dedup();
        let distance = |a: [f64; 2], b: [f64; 2]| {
            let [dx, dy] = [0, 1].map(|axis| (a[axis] - b[axis]).abs() / 16.0);
            match metric {
                "euclidean" => dx.hypot(dy),
                "manhattan" => dx + dy,
                _ => dx.max(dy),
            }
        };
        let outputs = ["f1", "f2", "f2-f1", "edge"].map(|name| output(name, &inner));
        for n in 0..inner.samples() {
            let point = [inner.x(n % inner.width), inner.y(n / inner.width)];
            let mut near: Vec<_> = sites
                .iter()
                .map(|&site| (distance(site, point), site))
                .filter(|site| site.0 < 4.0)
                .collect();
            near.sort_by(|a, b| a.0.total_cmp(&b.0));
            let (f1, f2) = (near[0].0, near[1].0);
            let bisectors = near[1..]
                .iter()
                .map(|&(far, site)| (far * far - f1 * f1) / (2.0 * distance(site, near[0].1)));
            let edge = if metric == "euclidean" {
                bisectors.fold(f64::MAX, f64::min)
            } else {
                (f2 - f1) / 2.0
            };
            for (values, truth) in outputs.iter().zip([f1, f2, f2 - f1, edge]) {
                assert!(
                    (f64::from(values[n]) - truth).abs() < 1e-5,
                    "{metric} at {point:?}: {} is not {truth}",
                    values[n]
                );
            }
        }
    }
}

#[test]
fn a_spot_is_a_cone_whose_volume_is_its_quantity() {
    let heights = on_grid(
        &world_of("spots(x, y, 100, 100, 1e-9, quantity = 5000, radius = 20)"),
        &square(0.0, 1.0, 100),
    );
    for (n, &height) in heights.iter().enumerate() {
        let distance = ((n % 100) as f64 - 50.0).hypot((n / 100) as f64 - 50.0);
        let truth = 3.0 * 5000.0 / (PI * 400.0) * (1.0 - distance / 20.0).max(0.0);
        assert!((f64::from(height) - truth).abs() < 1e-5);
    }
}

#[test]
fn noise_rs_is_the_crate_s_value_and_within_its_bounds() {
    let cases: [(&str, Box<dyn NoiseFn<f64, 2>>); 16] = [
        ("'perlin'", Box::new(Perlin::new(7))),
        ("'perlin_surflet'", Box::new(PerlinSurflet::new(7))),
        ("'simplex'", Box::new(Simplex::new(7))),
        ("'open_simplex'", Box::new(OpenSimplex::new(7))),
        ("'super_simplex'", Box::new(SuperSimplex::new(7))),
        ("'value'", Box::new(Value::new(7))),
        (
            "'worley', frequency = 0.4",
            Box::new(Worley::new(7).set_frequency(0.4)),
        ),
        (
            "'worley_distance'",
            Box::new(Worley::new(7).set_return_type(ReturnType::Distance)),
        ),
        ("'checkerboard'", Box::new(Checkerboard::default())),
        (
            "'cylinders', frequency = 3",
            Box::new(Cylinders::new().set_frequency(3.0)),
        ),
        ("'fbm'", Box::new(Fbm::<Perlin>::new(7))),
        (
            "'fbm', octaves = 3, frequency = 0.1, lacunarity = 2.5, persistence = 0.7, source = 'open_simplex'",
            Box::new(
                Fbm::<OpenSimplex>::new(7)
                    .set_octaves(3)
                    .set_frequency(0.1)
                    .set_lacunarity(2.5)
                    .set_persistence(0.7),
            ),
        ),
        ("'billow'", Box::new(Billow::<Perlin>::new(7))),
        (
            "'ridged_multi', attenuation = 1.5",
            Box::new(RidgedMulti::<Perlin>::new(7).set_attenuation(1.5)),
        ),
        ("'basic_multi'", Box::new(BasicMulti::<Perlin>::new(7))),
        ("'hybrid_multi'", Box::new(HybridMulti::<Perlin>::new(7))),
    ];
    let grid = square(-9.0, 0.173, 100);
    for (arguments, truth) in cases {
        let world = world_of(&format!(
            "noise_rs(x = x, y = y, seed = 7, kind = {arguments})"
        ));
        let [low, high] = world.height_range().unwrap();
        for (n, value) in on_grid(&world, &grid).into_iter().enumerate() {
            assert_eq!(
                value,
                truth.get([grid.x(n % 100), grid.y(n / 100)]) as f32,
                "{arguments}"
            );
            assert!((low..=high).contains(&value), "{arguments}");
        }
    }
}

#[test]
fn noise_rs_gives_an_error_where_the_crate_would_panic() {
    for position in ["x * 1e300", "sqrt(-x)", "1 / (x - 1)"] {
        let world = world_of(&format!("noise_rs('fbm', {position}, y)"));
        assert!(
            world
                .height()
                .points(&[1.0], &[1.0], &mut [&mut [0.0]])
                .is_err(),
            "{position}"
        );
    }
}
