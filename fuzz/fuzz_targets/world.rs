//! Loads any text as a world file and as an expression. What compiles must give the same bits on a
//! grid and at points, within its proven bounds.
//!
//! `cargo +nightly fuzz run world fuzz/corpus/world worlds -- -max_total_time=600`

#![no_main]

use terrain::grid::Grid;
use terrain::world::World;

libfuzzer_sys::fuzz_target!(|text: &str| {
    // Building a template would take all the time.
    if !text.contains("template(") && !text.contains("template ") {
        check(text);
        check(&format!("fields.height = '''\n{text}\n'''"));
    }
});

fn check(text: &str) {
    let world = match World::parse("fuzz", text) {
        Ok(world) if world.height().cost() < 20_000.0 => world,
        Ok(_) => return,
        Err(error) => return assert!(!error.problems().is_empty()),
    };
    world.report();
    let grid = Grid {
        x0: -8,
        y0: -1,
        stride: 1,
        spacing: 7.5,
        width: 16,
        height: 4,
    };
    let (x, y): (Vec<_>, Vec<_>) = (0..64).map(|n| (grid.x(n % 16), grid.y(n / 16))).unzip();
    let (mut on_grid, mut at_points) = ([0.0; 64], [0.0; 64]);
    let finite = world.height().grid(&grid, &mut [&mut on_grid]).is_ok();
    assert_eq!(
        finite,
        world.height().points(&x, &y, &mut [&mut at_points]).is_ok()
    );
    let [low, high] = world
        .height_range()
        .unwrap_or([f32::NEG_INFINITY, f32::INFINITY]);
    for (a, b) in on_grid.into_iter().zip(at_points) {
        assert!(
            a.is_nan() && b.is_nan() || a.to_bits() == b.to_bits() && (low..=high).contains(&a)
        );
    }
}
