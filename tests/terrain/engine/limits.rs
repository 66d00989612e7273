//! Large worlds are accepted, and no input overflows the stack or grows without bound.

use terrain::world::World;

use super::{at_points, file_of, on_grid, square, world};

/// On a stack far smaller than any thread's usual one.
fn on_small_stack<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| {
        std::thread::Builder::new()
            .stack_size(256 << 10)
            .spawn_scoped(scope, work)
            .unwrap()
            .join()
            .unwrap()
    })
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (1..=count).map(|n| line(n) + "\n").collect()
}

#[test]
fn worlds_at_the_stated_limits_compile_and_evaluate() {
    let chain = lines(25_000, |n| format!("f{n} = 'abs(f{} + 1)'", n - 1));
    let cases = [
        (
            file_of(&format!("{}x{}", "abs(-(".repeat(100), "))".repeat(100))),
            2.0,
        ),
        (
            file_of(
                &(lines(400, |n| format!("if(x > {n} + 1, perlin(x, y, {n}, 4),"))
                    + "x"
                    + &")".repeat(400)),
            ),
            2.0,
        ),
        (
            file_of(&(lines(10_000, |n| format!("(x < {n}) +")) + "0")),
            9998.0,
        ),
        (
            file_of(
                &(lines(10_000, |n| format!("let v{n} = abs(v{} + 1);", n - 1))
                    .replace("v0 ", "x ")
                    + "v10000"),
            ),
            10_002.0,
        ),
        (
            format!("[fields]\nheight = 'f25000'\nf0 = 'x'\n{chain}"),
            25_002.0,
        ),
        (
            file_of(&format!("{}x", "# a long comment\n".repeat(250_000))),
            2.0,
        ),
        (file_of("x + 0 * perlin(x, y, 1e6, octaves = 32)"), 2.0),
    ];
    for (text, expected) in cases {
        let values = on_small_stack(|| {
            let world = world(&text);
            [
                at_points(&world, &[2.0], &[2.0])[0],
                on_grid(&world, &square(2.0, 1.0, 2))[0],
            ]
        });
        assert_eq!(values, [expected; 2], "{}", &text[..60.min(text.len())]);
    }
}

#[test]
fn worlds_past_a_limit_are_refused_with_its_name() {
    let doubling = |body: &str| {
        let function = |n: usize| {
            format!(
                "f{n} = {{ params = ['v'], body = '{}' }}",
                body.replace('g', &format!("f{}", n - 1))
            )
        };
        format!(
            "fields.height = 'f40(x)'\n[functions]\nf0 = {{ params = ['v'], body = 'sin(v)' }}\n{}",
            lines(40, function)
        )
    };
    let nested = |outer: &str, close: &str, count| {
        file_of(&format!(
            "{}perlin(x, y, 9){}",
            outer.repeat(count),
            close.repeat(count)
        ))
    };
    for (text, cause) in [
        (file_of(&"(".repeat(100_000)), "nested deeper"),
        (file_of(&"-".repeat(100_000)), "nested deeper"),
        (file_of(&"2^".repeat(100_000)), "nested deeper"),
        (file_of(&"[".repeat(100_000)), "nested deeper"),
        (file_of(&"let a = ".repeat(100_000)), "nested deeper"),
        (format!("seed = {}", "[".repeat(100_000)), "recurs"),
        (doubling("g(v + 1) + g(v * 2)"), "limit of"),
        (doubling("g(v) + g(v)"), "limit of"),
        (file_of(&("x + ".repeat(300_000) + "x")), "limit of"),
        (nested("coarse(", ", 9)", 12), "ms a sample"),
        (nested("spots(x, y, 9, 9, 1, 1, 1, ", ")", 3), "only 2 deep"),
        (" ".repeat(9 << 20), "8 MiB"),
    ] {
        let error = on_small_stack(|| World::parse("test", &text).unwrap_err());
        assert!(error.problems()[0].message.contains(cause), "{error}");
        assert!(error.to_string().len() < 20_000);
    }
}

#[test]
fn endless_mistakes_give_a_bounded_report() {
    let error = World::parse(
        "test",
        &format!("[fields]\n{}", lines(20_000, |n| format!("f{n} = 'g{n}'"))),
    )
    .unwrap_err();
    assert!((2..=60).contains(&error.problems().len()));
}

#[test]
fn work_that_a_short_file_could_hide_is_refused() {
    let long_seed = format!("let s = '{}';\n", "a".repeat(100_000));
    for (height, fault) in [
        (
            long_seed + &lines(1000, |_| "random(x, y, s) +".into()) + "0",
            "terms",
        ),
        (
            "spots(x, y, 16, 1, spots(x, y, 0.16, 0.01, 1, 0.001, 0.16), 1, 16)".into(),
            "far from any other",
        ),
        (
            "perlin(x, y, 1e-6)".into(),
            "`wavelength` must be at least 7.2e-4",
        ),
        (
            "voronoi(x * 1e9, y, 10)".into(),
            "`wavelength` must be at least",
        ),
    ] {
        let error = World::parse("test", &file_of(&height))
            .unwrap_err()
            .to_string();
        assert!(error.contains(fault), "{error}");
    }
}

#[test]
fn the_estimated_cost_of_spots_and_coarse_rises_once_samples_share_nothing() {
    for height in [
        "spots(x, y, 500, 40, 1, 900, 20)",
        "coarse(simplex(x, y, 90, 8), 32)",
    ] {
        let world = world(&file_of(height));
        let cost = |step| world.height().grid_cost(step);
        assert!(
            cost(1e4) > 20.0 * cost(1.0) && cost(1e9) == cost(1e4),
            "{height}"
        );
    }
}
