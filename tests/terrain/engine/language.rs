//! What expressions mean, against values worked out by hand.

use std::collections::HashSet;

use terrain::world::{Output, Overrides, World};

use super::{at_points, bits, on_grid, square, value_at, world, world_of};

/// Checks each expression at (3, 4), written with constants and then with values that vary.
fn check(cases: &[(&str, f32)]) {
    for &(expression, expected) in cases {
        let folded = format!("at({expression}, 3, 4)");
        let rounded = format!("at({expression}, abs(x), abs(y))");
        for text in [expression, &folded, &rounded] {
            assert_eq!(value_at(text, 3.0, 4.0), expected, "{text}");
        }
    }
}

#[test]
fn operators_bind_in_the_documented_order() {
    check(&[
        ("-2^2", -4.0),
        ("2^3^2", 512.0),
        ("2^-1", 0.5),
        ("-x^2", -9.0),
        ("1 + x * y", 13.0),
        ("x - y - 1", -2.0),
        ("24 / x / y", 2.0),
        ("-7 % x", 2.0),
        ("7 % -x", -2.0),
        ("x + 1 < y + 1", 1.0),
        ("x < y == 1", 1.0),
        ("1 || 0 && 0", 1.0),
        ("!x + 1", 1.0),
        ("!-x", 1.0),
        ("x >= 3 && y != 3", 1.0),
        ("+x", 3.0),
        ("-1 || -x", 0.0),
    ]);
}

#[test]
fn numbers_comments_and_lets_are_read() {
    check(&[
        (".5 + 1e-3 * 1000 + 0x1f + 1_000", 1032.5),
        ("x # a comment, with é and a 'quote\n + y", 7.0),
        ("let a = x; let a = a + 1; a * y", 16.0),
        ("(let a = 2; a) + max(let b = y; b, 1,)", 6.0),
        ("let höhe = y; höhe", 4.0),
        ("round(pi * 100)", 314.0),
    ]);
}

#[test]
fn functions_of_numbers_give_their_documented_values() {
    check(&[
        ("abs(-x) + sign(-y) + sign(0)", 2.0),
        ("floor(-x / 2)", -2.0),
        ("ceil(-x / 2)", -1.0),
        ("round(-x / 2)", -2.0),
        ("round(x - 0.5)", 3.0),
        ("sqrt(y) + hypot(x, y)", 7.0),
        ("exp(x - 3) + log2(y) + pow(2, y)", 19.0),
        ("pow(-2, x)", -8.0),
        ("cos(x - 3) + sin(x - 3) + atan2(0, x)", 1.0),
        ("min(x, y, 2) + max(x, 1, y)", 6.0),
        ("clamp(x, 0, 2) + clamp(-x, -1, 1)", 1.0),
        ("if(x - 3, 1, 2) + if(x, 10, 20)", 12.0),
        ("lerp(x, 0 / 0, y - 4) + lerp(1 / 0, y, x - 2)", 7.0),
        ("lerp(0, y, x / 2)", 6.0),
        ("in_range(x, 0, 4)", 1.0),
        ("in_range(x, 5, 9)", -2.0),
        ("smoothstep(2, 4, x)", 0.5),
        ("smoothstep(4, 0, x)", 0.15625),
        ("smoothstep(3, 3, x) + smoothstep(4, 4, x)", 1.0),
        ("remap(x, 1, 2, 10, 20)", 30.0),
        ("smooth_min(x, x, 2)", 2.5),
        ("smooth_max(x, x, 2)", 3.5),
        ("smooth_min(x, y, 1) + smooth_min(x, y, 0)", 6.0),
        ("ridge(x, 0, 2) + ridge(-x, 0, 2) + ridge(x, 0, 5)", 5.0),
        ("terrace(x, 2, 0)", 2.0),
        ("terrace(x, 2, 1)", 3.0),
        ("spline(x, [[0, 1], [3, 7], [9, 8]])", 7.0),
        (
            "spline(-x, [[0, 1], [3, 7]]) + spline(y, [[0, 1], [3, 7]])",
            8.0,
        ),
        ("spline(x, [[0, 0], [6, y]])", 2.0),
        ("distance_to_points(x, y, [[0, 0], [3, 14]])", 5.0),
        ("distance_to_path(x, y, [[-9, 0], [9, 0], [9, 9]])", 4.0),
        ("slope(3 * x - 4 * y, step = 2)", 5.0),
    ]);
}

#[test]
fn a_spline_never_overshoots_and_has_no_corners_inside() {
    let world = world_of("spline(x, [[0, 0], [1, 0.1], [1.5, 9], [4, 10], [5, 10], [7, -3]])");
    let x: Vec<_> = (0..=7000).map(|n| f64::from(n) / 1000.0).collect();
    let values = at_points(&world, &x, &x);
    assert!(
        values[..=4000].is_sorted_by(|a, b| a - 2e-6 <= *b)
            && values[5000..].is_sorted_by(|a, b| a + 2e-6 >= *b)
    );
    assert!(values[4000..=5000].iter().all(|&value| value == 10.0));
    assert!(
        values
            .windows(3)
            .all(|v| (v[0] - 2.0 * v[1] + v[2]).abs() < 3e-4)
    );
}

#[test]
fn at_reaches_through_fields_lets_and_arguments() {
    let world = world(
        "functions.shifted = { params = ['e', 'by'], body = 'at(e, x + by, y)' }
        fields.ramp = '10 * x + y'
        fields.height = 'let twice = 2 * ramp; shifted(by = 1, e = at(twice, y, x))'",
    );
    assert_eq!(
        at_points(&world, &[3.0], &[5.0]),
        [2.0 * (10.0 * 5.0 + 4.0)]
    );
    let noise = "simplex(x, y, 70, 3) + voronoi(x, y, 40)";
    assert_eq!(
        value_at(&format!("at({noise}, x + 100, y - 8)"), 1.5, 2.0),
        value_at(noise, 101.5, -6.0)
    );
}

#[test]
fn a_world_s_function_hides_a_built_in_one_and_a_field_hides_none() {
    let text = "functions.ridge = { params = ['v'], body = 'v + 1' }\nfields = { slope = '2', height = 'ridge(slope) + slope(x)' }";
    assert_eq!(at_points(&world(text), &[0.0], &[0.0]), [4.0]);
}

#[test]
fn coarse_keeps_a_ramp_and_follows_a_slow_field() {
    let grid = square(-100.0, 1.0, 200);
    for (field, tolerance) in [("x / 8 - y / 4", 1e-5), ("perlin(x, y, 2000)", 1e-3)] {
        let errors = on_grid(
            &world_of(&format!("coarse({field}, 16) - ({field})")),
            &grid,
        );
        assert!(
            errors.iter().all(|error| error.abs() < tolerance),
            "{field}"
        );
    }
}

#[test]
fn positions_are_read_in_double_precision() {
    let x = 999_999_999.25;
    for (expression, expected) in [
        ("x % 1", 0.25),
        ("floor(x) % 2", 1.0),
        ("x - floor(x)", 0.25),
        ("x > 999999999.2 && x < 999999999.3", 1.0),
        ("hypot(x - 999999999, 0)", 0.25),
        ("distance_to_points(x, 0, [[1e9, 0]])", 0.75),
        ("round(1000 * sin(pi * x))", -707.0),
    ] {
        assert_eq!(value_at(expression, x, 0.0), expected, "{expression}");
    }
    assert_eq!(value_at("floor(x / 49)", 49.0, 0.0), 1.0);
    assert_eq!(value_at("x % 1", -1e-30, 0.0), 0.0);
}

#[test]
fn calls_that_differ_in_any_argument_are_not_merged() {
    let families: [(&str, &[[&str; 2]]); 5] = [
        (
            "perlin",
            &[
                ["x", "x + 9"],
                ["y", "y * 2"],
                ["50", "51"],
                ["3", "4"],
                ["0.5", "0.6"],
                ["2", "2.1"],
                ["'ridged'", "'billow'"],
                ["9007199254740993", "9007199254740992"],
            ],
        ),
        (
            "voronoi",
            &[
                ["x", "y"],
                ["y", "x"],
                ["50", "51"],
                ["'f1'", "'f2'"],
                ["'euclidean'", "'chebyshev'"],
                ["1", "0.9"],
                ["'a'", "'b'"],
            ],
        ),
        (
            "spots",
            &[
                ["x", "-x"],
                ["y", "-y"],
                ["100", "110"],
                ["20", "21"],
                ["1", "3"],
                ["3000", "3100"],
                ["20", "22"],
                ["x", "y"],
                ["0", "1"],
                ["0", "1"],
                ["2", "3"],
            ],
        ),
        ("coarse", &[["random(x, y)", "random(x, y, 1)"], ["8", "9"]]),
        (
            "noise_rs",
            &[
                ["'fbm'", "'billow'"],
                ["x", "-x"],
                ["y", "-y"],
                ["1", "2"],
                ["0.01", "0.02"],
                ["3", "4"],
                ["2", "3"],
                ["0.5", "0.6"],
            ],
        ),
    ];
    for (function, args) in families {
        let call = |changed| {
            let args: Vec<_> = args
                .iter()
                .enumerate()
                .map(|(n, options)| options[usize::from(n == changed)])
                .collect();
            format!("{function}({})", args.join(", "))
        };
        for changed in 0..args.len() {
            let difference = format!("{} - {}", call(usize::MAX), call(changed));
            assert!(
                on_grid(&world_of(&difference), &square(0.0, 7.3, 40))
                    .iter()
                    .any(|&value| value != 0.0),
                "{difference}"
            );
        }
    }
}

#[test]
fn shared_constant_and_unused_work_is_dropped() {
    let operations = |text: &str| world(text).report().operations;
    let one = operations("fields.height = 'perlin(x, y, 50)'");
    assert_eq!(
        operations(
            "fields = { height = 'perlin(x, y, 50) + again', again = 'perlin(x, y, wavelength = 25 * 2)' }"
        ),
        one + 1
    );
    assert_eq!(
        operations(
            "fields = { height = 'if(2 > 1, perlin(x, y, 50) * 1, unused)', unused = 'simplex(x, y, 9)' }"
        ),
        one
    );
    let report = world("fields = { height = 'cheap + dear', cheap = 'value(x, y, 9)', dear = 'simplex(x, y, 9, 8)' }").report();
    assert_eq!(report.fields[0].name, "dear");
}

#[test]
fn a_value_that_is_not_finite_is_an_error_with_its_field_and_position() {
    for text in [
        "fields.height = '1 / (x - 7)'",
        "height_range = [0, 1]\nfields.height = '1 / (x - 7)'",
        "fields.height = 'max(0, 0 / (x - 7))'",
    ] {
        let error = world(text)
            .height()
            .grid(&square(0.0, 1.0, 20), &mut [&mut [0.0; 400]])
            .unwrap_err();
        assert_eq!(
            error.to_string(),
            "`height` is not a finite number at (7, 0)",
            "{text}"
        );
    }
}

#[test]
fn height_range_clamps_the_height_for_every_reader_and_bounds_are_proven_without_it() {
    let clamped = world("height_range = [-2, 5]\nfields = { height = 'x', above = 'height + 1' }");
    let mut above = [0.0; 2];
    clamped
        .sampler(&[Output::Field("above")])
        .unwrap()
        .points(&[-9.0, 9.0], &[0.0; 2], &mut [&mut above])
        .unwrap();
    assert_eq!(
        (above, clamped.height_range()),
        ([-1.0, 6.0], Some([-2.0, 5.0]))
    );
    for (expression, range) in [
        ("100 * perlin(x, y, 50)^2 + 5", Some([5.0, 105.0])),
        ("max(0, 1 - hypot(x, y) / 9)", Some([0.0, 1.0])),
        ("lerp(-3, 8, smoothstep(0, 1, x))", Some([-3.0, 8.0])),
        ("7", Some([7.0, 7.0])),
        ("1 / x", None),
        ("1 - hypot(x, y) / 1400", None),
        ("y / 1e7", None),
    ] {
        assert_eq!(world_of(expression).height_range(), range, "{expression}");
    }
}

#[test]
fn overrides_equal_the_same_values_in_the_file() {
    let file = |seed, size| {
        format!(
            "seed = {seed}\nparams.size = {{ default = {size}, min = 1, max = 99 }}\nfields.height = 'perlin(x, y, size)'"
        )
    };
    let base = world(&file(1, 10));
    let overrides = |size| Overrides {
        seed: Some(-5),
        params: [("size".to_owned(), size)].into(),
    };
    let (changed, written) = (base.with(&overrides(30.0)).unwrap(), world(&file(-5, 30)));
    let terrain = |world: &World| {
        (
            world.fingerprint(),
            bits(&on_grid(world, &square(0.0, 1.0, 9))),
        )
    };
    assert_eq!(terrain(&changed), terrain(&written));
    assert_ne!(terrain(&changed).1, terrain(&base).1);
    assert_eq!(
        base.fingerprint_with(&overrides(30.0)).unwrap(),
        changed.fingerprint()
    );
    for bad in [0.0, 100.0, f64::NAN] {
        assert!(
            base.with(&overrides(bad))
                .unwrap_err()
                .to_string()
                .contains("`size` must be from 1 to 99")
        );
    }
}

#[test]
fn the_highest_score_wins_and_ties_go_to_the_first_biome() {
    let world = world(
        "fields = { height = 'in_biome(\"dry\")', wet = 'x' }
        biome = [
            { name = 'broken', weight = 'sqrt(-1 - abs(x))' },
            { name = 'sea', weight = 'if(y > 0, 0, -4)' },
            { name = 'dry', climate = [{ wet = [-inf, 0] }, { wet = 20 }] },
            { name = 'damp', climate = { wet = [0, 5] } },
        ]",
    );
    let (x, y) = (
        [-9.0, 0.0, 3.0, 6.5, 7.0, 19.0, 3.0],
        [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0],
    );
    let mut biomes = [0.0; 7];
    world
        .sampler(&[Output::Biome])
        .unwrap()
        .points(&x, &y, &mut [&mut biomes])
        .unwrap();
    assert_eq!(biomes, [2.0, 2.0, 3.0, 3.0, 1.0, 2.0, 1.0]);
    assert_eq!(
        at_points(&world, &x, &y),
        biomes.map(|biome| f32::from(biome == 2.0))
    );
}

#[test]
fn a_site_has_the_same_bits_all_over_its_cell_even_far_out() {
    let site = |axis| format!("voronoi(x + 9 * perlin(x, y, 30), y, 37, '{axis}', seed = 1)");
    let by_site = world_of(&format!("random({}, {})", site("site_x"), site("site_y")));
    for corner in [0.0, 999_999_000.0] {
        let [ids, draws] = [&world_of(&site("id")), &by_site]
            .map(|world| bits(&on_grid(world, &square(corner, 1.0, 200))));
        let distinct = |values: &[u32]| values.iter().collect::<HashSet<_>>().len();
        let pairs = ids.iter().zip(&draws).collect::<HashSet<_>>().len();
        assert!(
            pairs > 20 && (distinct(&ids), distinct(&draws)) == (pairs, pairs),
            "at {corner}"
        );
    }
}

#[test]
fn spots_meet_their_density_and_layers_do_not_overlap() {
    let layer = |n| {
        format!(
            "spots(x, y, 200, 24, density = 0.5, quantity = 2000, radius = 12, layer = {n}, layers = 2)"
        )
    };
    let grid = square(-200.0, 1.0, 400);
    let [first, second] = [0, 1].map(|n| on_grid(&world_of(&layer(n)), &grid));
    let mean = first.iter().map(|&height| f64::from(height)).sum::<f64>() / 160_000.0;
    assert!((mean - 0.5).abs() < 0.002, "{mean}");
    assert!(first.iter().zip(&second).all(|(a, b)| a * b == 0.0));

    for (eastern, bare_columns) in [
        ("spots(x, y, 200, 24, 0.3 * (x > 150), 2000, 12)", 138),
        ("spots(x, y, 200, 24, 0.1, 2000, 12, favorability = x)", 120),
    ] {
        let heights = on_grid(&world_of(eastern), &square(0.0, 1.0, 200));
        assert!(heights.iter().any(|&height| height > 0.0), "{eastern}");
        let mut west = heights.chunks(200).flat_map(|row| &row[..bare_columns]);
        assert!(west.all(|&height| height == 0.0), "{eastern}");
    }
}

#[test]
fn noise_of_a_stepped_position_keeps_its_bounds_and_distance_has_none() {
    let range = |height| super::world_of(height).height_range();
    assert_eq!(
        range("100 * perlin(floor(x / 8), voronoi(x, y, 9, 'site_y'), 30)"),
        Some([-100.0, 100.0])
    );
    assert_eq!(range("perlin(x, y, 30) + x / 40000"), None);
}

#[test]
fn picking_among_constants_keeps_them_whole() {
    for picked in [
        "max(500000001, 0)",
        "clamp(500000001, 0, 1e9)",
        "if(1, abs(-500000001), 0)",
    ] {
        assert_eq!(super::value_at(&format!("x - {picked}"), 5e8, 0.0), -1.0);
    }
}
