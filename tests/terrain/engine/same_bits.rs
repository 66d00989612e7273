//! The value at a position depends on nothing but the position.

use fastrand::Rng;
use terrain::grid::{Grid, TileKey};
use terrain::kernel::simd::InstructionSet;
use terrain::world::{Output, World, builtin};

use super::generator::Generator;
use super::{bits, on_grid, positions, world_of};

/// `TERRAIN_PROGRAMS` sets another count, for a longer search.
fn program_count() -> u64 {
    std::env::var("TERRAIN_PROGRAMS").map_or(2000, |count| count.parse().unwrap())
}

/// A small grid in any quadrant, across the axes, or at the edge of the world.
fn any_grid(random: &mut Rng) -> Grid {
    let spacing = [1.0, 1.0, 0.2, 0.25, 3.0][random.usize(..5)];
    let stride = [1, 1, 1, 2, 16, 1 << 12][random.usize(..6)];
    let (width, height) = (random.usize(1..70), random.usize(1..22));
    let [x0, y0] = [width, height].map(|samples| {
        let (span, edge) = (samples as i64 * stride, (1e9 / spacing) as i64);
        [
            -span / 2,
            random.i64(-5000..5000),
            random.i64(-5000..5000),
            -edge,
            edge - span,
        ][random.usize(..5)]
    });
    Grid {
        x0,
        y0,
        stride,
        spacing,
        width,
        height,
    }
}

/// Every output on a grid and then at the same points. NaN is as good as any value here.
fn both_ways(world: &World, fields: &[Output], grid: &Grid) -> [Vec<Vec<u32>>; 2] {
    let (sampler, [x, y]) = (world.sampler(fields).unwrap(), positions(grid));
    [true, false].map(|as_grid| {
        let mut values = vec![vec![0.0; grid.samples()]; fields.len()];
        let mut outputs: Vec<_> = values.iter_mut().map(Vec::as_mut_slice).collect();
        let result = if as_grid {
            sampler.grid(grid, &mut outputs)
        } else {
            sampler.points(&x, &y, &mut outputs)
        };
        assert_eq!(
            result.is_ok(),
            values.iter().flatten().all(|value| value.is_finite())
        );
        values.iter().map(|values| bits(values)).collect()
    })
}

#[test]
fn random_programs_match_the_reference_as_grids_and_points_on_every_instruction_set() {
    let poison = world_of(&format!(
        "max({})",
        (0..40)
            .map(|n| format!("sqrt(-1 - abs(x * y + {n}))"))
            .collect::<Vec<_>>()
            .join(", ")
    ));
    let (mut finite, mut compared) = (0, 0);
    let mut refused = 0;
    for seed in 0..program_count() {
        let (program, mut random) = (Generator::program(seed), Rng::with_seed(!seed));
        let (text, grid) = (program.text(), any_grid(&mut random));
        let world = match World::parse("test", &text) {
            Ok(world) => world,
            // Scaling a position again and again can leave a lattice too fine for it.
            Err(error) if error.to_string().contains("`wavelength` must be at least") => {
                refused += 1;
                continue;
            }
            Err(error) => panic!("{error}"),
        };
        let names = world.fields();
        let fields: Vec<_> = names.iter().map(|name| Output::Field(name)).collect();
        let context = || format!("program {seed} on {grid:?}:\n{text}");

        let [expected, _] = both_ways(&world, &fields, &grid);
        for set in InstructionSet::available() {
            // A branch that is skipped must not leave stale values in use.
            both_ways(&poison, &[Output::Height], &Grid { height: 1, ..grid });
            let [on_grid, at_points] = set.scope(|| both_ways(&world, &fields, &grid));
            assert!(on_grid == expected, "{set} differs, {}", context());
            assert!(
                at_points == expected,
                "points on {set} differ, {}",
                context()
            );
        }
        let ([x, y], report) = (positions(&grid), world.report());
        for (name, values) in names.iter().zip(&expected) {
            for n in [
                0,
                random.usize(..x.len()),
                random.usize(..x.len()),
                x.len() - 1,
            ] {
                let (ours, reference) = (
                    f32::from_bits(values[n]),
                    program.evaluate(name, [x[n], y[n]]),
                );
                assert_eq!(
                    values[n],
                    bits(&[reference])[0],
                    "`{name}` at ({}, {}) is {ours}, not {reference}, {}",
                    x[n],
                    y[n],
                    context()
                );
                (finite, compared) = (finite + usize::from(ours.is_finite()), compared + 1);
            }
            if let Some([low, high]) = report
                .fields
                .iter()
                .find(|field| field.name == *name)
                .unwrap()
                .bounds
            {
                let outside = values
                    .iter()
                    .map(|&value| f32::from_bits(value))
                    .find(|&value| value < low || value > high);
                assert_eq!(
                    outside,
                    None,
                    "`{name}` leaves {low}..{high}, {}",
                    context()
                );
            }
        }
    }
    assert!(refused * 50 <= program_count(), "{refused} were refused");
    assert!(
        finite * 10 > compared * 8,
        "only {finite} of {compared} values were numbers"
    );
}

fn tile(world: &World, x: i32, y: i32, lod: u32) -> Vec<Vec<u32>> {
    let grid = world.layout().tile(TileKey { x, y, lod }).unwrap();
    bits(&on_grid(world, &grid))
        .chunks(grid.width)
        .map(<[u32]>::to_vec)
        .collect()
}

/// A key in each quadrant, beside the axes, and near two corners of the world.
fn keys(world: &World) -> [[i32; 2]; 6] {
    let layout = world.layout();
    let far = (1e9 / layout.spacing / f64::from(layout.tile_cells) / 2.0) as i32 - 2;
    [[-1, -1], [3, -8], [-5, 2], [0, 0], [far, -far], [-far, far]]
}

#[test]
fn neighbours_share_their_edges_and_a_coarse_tile_is_every_second_sample_of_its_children() {
    for (name, _) in builtin::WORLDS {
        let world = World::builtin(name).unwrap();
        let cells = world.layout().tile_cells as usize;
        for [x, y] in keys(&world) {
            let parent = tile(&world, x, y, 1);
            let children = [0, 1].map(|j| [0, 1].map(|i| tile(&world, 2 * x + i, 2 * y + j, 0)));
            let (west, east, north) = (&children[0][0], &children[0][1], &children[1][0]);
            assert!(
                west.iter()
                    .zip(east)
                    .all(|(west, east)| west[cells] == east[0]),
                "{name} at {x}, {y}"
            );
            assert_eq!(west[cells], north[0], "{name} at {x}, {y}");
            let child = |n: usize| {
                if 2 * n <= cells {
                    (0, 2 * n)
                } else {
                    (1, 2 * n - cells)
                }
            };
            for (j, row) in parent.iter().enumerate() {
                let fine =
                    (0..=cells).map(|i| children[child(j).0][child(i).0][child(j).1][child(i).1]);
                assert!(fine.eq(row.iter().copied()), "{name} at {x}, {y}, row {j}");
            }
        }
    }
}

const MIXED: &str = "let w = 30 * simplex(x, y, 90, 2);
    if(w, perlin(x + w, y - w, 200, 6), voronoi(x, y, 37, 'edge')) + coarse(value(x, y, 50), 7) + voronoi(x + w, y, 70)";

#[test]
fn a_grid_of_any_size_is_a_crop_of_a_larger_one() {
    let world = world_of(MIXED);
    let whole = Grid {
        x0: -300,
        y0: -290,
        stride: 1,
        spacing: 1.0,
        width: 600,
        height: 580,
    };
    let (all, mut random) = (bits(&on_grid(&world, &whole)), Rng::with_seed(1));
    for side in [1, 2, 7, 16, 17, 33, 49, 257, 272, 273, 361, 513] {
        let [i, j] = [random.usize(..60), random.usize(..60)];
        let part = Grid {
            x0: whole.x0 + i as i64,
            y0: whole.y0 + j as i64,
            width: side,
            height: side,
            ..whole
        };
        for (row, values) in bits(&on_grid(&world, &part)).chunks(side).enumerate() {
            assert!(
                values == &all[(j + row) * whole.width + i..][..side],
                "side {side}, row {row}"
            );
        }
    }
}

#[test]
fn any_number_of_threads_gives_the_same_grid() {
    let world = world_of(&format!("{MIXED} + spots(x, y, 100, 20, 1, 2000, 15, w)"));
    let grid = Grid {
        x0: 999_999_000,
        y0: -700,
        stride: 1,
        spacing: 1.0,
        width: 130,
        height: 601,
    };
    let alone = bits(&on_grid(&world, &grid));
    for threads in [1, 2, 3, 7] {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap();
        let mut values = vec![0.0; grid.samples()];
        pool.install(|| world.height().par_grid(&grid, &mut [&mut values]))
            .unwrap();
        assert!(bits(&values) == alone, "{threads} threads");
    }
}

#[test]
fn shuffled_and_lone_points_are_the_grid_s_samples() {
    let world = world_of(MIXED);
    let grid = Grid {
        x0: -40,
        y0: 1 << 29,
        stride: 3,
        spacing: 0.5,
        width: 90,
        height: 70,
    };
    let (expected, [xs, ys]) = (bits(&on_grid(&world, &grid)), positions(&grid));
    let mut order: Vec<_> = (0..grid.samples()).collect();
    Rng::with_seed(1).shuffle(&mut order);
    for batch in [&order[..], &order[..1], &order[1..18]] {
        let [x, y] = [&xs, &ys].map(|all| batch.iter().map(|&n| all[n]).collect::<Vec<_>>());
        assert!(
            bits(&super::at_points(&world, &x, &y))
                .into_iter()
                .eq(batch.iter().map(|&n| expected[n]))
        );
    }
}

#[test]
fn spots_have_the_same_bits_however_far_apart_the_samples_are() {
    let world = world_of("spots(x, y, 100, 9, 3, 900, 4 + 8 * random(x, y), random(y, x))");
    for spacing in [0.7, 23.0, 90.0, 1234.5, 1e6] {
        let grid = super::square(-7e3, spacing, 48);
        let [x, y] = positions(&grid);
        let alone = |n: usize| super::at_points(&world, &x[n..=n], &y[n..=n]);
        let expected: Vec<_> = (0..x.len()).flat_map(alone).collect();
        assert!(expected.iter().any(|&height| height > 0.0));
        assert!(
            bits(&on_grid(&world, &grid)) == bits(&expected),
            "{spacing}"
        );
        assert!(
            bits(&super::at_points(&world, &x, &y)) == bits(&expected),
            "{spacing}"
        );
    }
}

#[test]
fn a_lone_noise_with_constants_around_it_has_the_bits_of_its_points() {
    let noises = [
        "perlin(x, y, 9)",
        "perlin(x + 3, y, 70, 5)",
        "value(x, 2 * y, 40, 4, fractal = 'ridged')",
        "simplex(x, y, 30, 3)",
        "voronoi(x, y, 50)",
        "voronoi(x, y, 3, 'f2')",
    ];
    let forms = [
        "N",
        "7 * (N + 0.15) - 3",
        "0.3 - N / 4",
        "N * 0 + 1",
        "N - 0.1",
        "abs(N) * 3",
    ];
    let mut random = Rng::with_seed(5);
    for (noise, form) in noises
        .iter()
        .flat_map(|noise| forms.map(|form| (noise, form)))
    {
        for settings in ["", "height_range = [-0.1, 0.2]\n"] {
            let text = settings.to_owned() + &super::file_of(&form.replace('N', noise));
            let (width, height) = (random.usize(1..300), random.usize(1..300));
            let grid = Grid {
                width,
                height,
                ..super::square(-90.0, 1.0, 1)
            };
            let (world, [x, y]) = (super::world(&text), positions(&grid));
            let expected = bits(&super::at_points(&world, &x, &y));
            for set in InstructionSet::available() {
                let found = set.scope(|| on_grid(&world, &grid));
                assert!(bits(&found) == expected, "{set} on {grid:?}: {text}");
            }
        }
    }
}
