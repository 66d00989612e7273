//! A bad batch is refused whole, and the error names the edit.

use terrain::edit::{Edit, Operation, Shape};
use terrain::save::{MAX_EDITS, MAX_PATCH_SAMPLES, MAX_PATH_POINTS, Save, Settings};
use terrain::world::World;

use super::{crater, disc, heights, key, save_of, world};

fn dig(shape: Shape) -> Edit {
    Edit {
        shape: Some(shape),
        ..crater([0.0; 2])
    }
}

fn path(points: Vec<[f64; 3]>, width: f64) -> Edit {
    dig(Shape::Path { points, width })
}

fn patch(column: i64, width: usize, heights: Vec<f32>) -> Edit {
    Edit {
        operation: Operation::Patch {
            column,
            row: 0,
            width,
            heights,
        },
        shape: None,
        falloff: 0.0,
    }
}

#[test]
fn a_bad_edit_is_named_and_nothing_of_its_batch_is_kept() {
    let (nan, near) = (f64::NAN, |operation| disc(operation, [0.0; 2], 1.0, 1.0));
    let cases = [
        (crater([nan, 0.0]), ".circle.x", "NaN"),
        (crater([0.0, 2e9]), ".circle.y", "1e9"),
        (
            dig(Shape::Circle {
                x: 0.0,
                y: 0.0,
                radius: -1.0,
            }),
            ".circle.radius",
            "from 0",
        ),
        (
            dig(Shape::Circle {
                x: 0.0,
                y: 0.0,
                radius: 1e7,
            }),
            ".circle.radius",
            "4096 m",
        ),
        (
            dig(Shape::Box {
                x: 0.0,
                y: 0.0,
                half_x: 1.0,
                half_y: 1.0,
                angle: f64::INFINITY,
            }),
            ".box.angle",
            "radians",
        ),
        (
            Edit {
                falloff: nan,
                ..crater([0.0; 2])
            },
            ".falloff",
            "NaN",
        ),
        (
            Edit {
                shape: None,
                ..crater([0.0; 2])
            },
            ".shape",
            "`circle`",
        ),
        (path(vec![], 1.0), ".path.points", "not 0"),
        (
            path(vec![[0.0; 3]; MAX_PATH_POINTS + 1], 1.0),
            ".path.points",
            "4096",
        ),
        (
            path(vec![[0.0; 3], [0.0, 0.0, nan]], 1.0),
            ".path.points[1].z",
            "NaN",
        ),
        (
            path(vec![[0.0; 3], [1e8, 0.0, 0.0]], 1.0),
            ".path.points",
            "span",
        ),
        (
            path(vec![[0.0; 3], [1e6, 0.0, 0.0]], 4000.0),
            "",
            "for a batch",
        ),
        (
            near(Operation::Add {
                height: f64::INFINITY,
            }),
            ".add.height",
            "inf",
        ),
        (
            near(Operation::Paint {
                biome: "raod".into(),
            }),
            ".paint.biome",
            "`road`",
        ),
        (
            near(Operation::ClearObjects {
                kinds: vec!["ore".into()],
            }),
            ".clear_objects.kinds",
            "\"ore\"",
        ),
        (
            near(Operation::RemoveObject {
                id: 1,
                x: 0.0,
                y: 0.0,
            }),
            ".shape",
            "takes none",
        ),
        (
            disc(Operation::Smooth, [0.0; 2], 4000.0, 0.0),
            ".smooth",
            "in parts",
        ),
        (patch(0, 0, vec![1.0]), ".patch.heights", "whole rows"),
        (patch(0, 2, vec![1.0; 3]), ".patch.heights", "whole rows"),
        (patch(0, 1, vec![1.0, f32::NAN]), ".patch.heights[1]", "NaN"),
        (
            patch(0, 1, vec![1.0; MAX_PATCH_SAMPLES + 1]),
            ".patch.heights",
            "limit",
        ),
        (patch(i64::MAX, 1, vec![1.0]), ".patch.column", "origin"),
    ];
    let mut save = save_of(&world(""), vec![crater([5.0; 2]); 100]);
    let before = heights(&save, key(0, 0, 0));
    for (edit, field, problem) in cases {
        // A smoothing reads the ground that the batch has made so far.
        let error = save
            .apply(vec![
                crater([9.0; 2]),
                disc(Operation::Smooth, [9.0; 2], 3.0, 1.0),
                edit,
            ])
            .unwrap_err();
        assert!(
            error.field == format!("edits[2]{field}") && error.problem.contains(problem),
            "{error}"
        );
    }
    assert_eq!(
        save.apply(vec![crater([9.0; 2]); MAX_EDITS + 1])
            .unwrap_err()
            .field,
        "edits"
    );
    assert_eq!(
        save.replay(&[near(Operation::Smooth)]).unwrap_err().field,
        "edits[0].smooth"
    );
    assert_eq!(save.revision(), 1);
    save.apply(vec![crater([-50.0; 2])]).unwrap();
    assert!(heights(&save, key(0, 0, 0)) == before);
}

#[test]
fn a_saves_range_must_hold_its_worlds() {
    let refusal = |world: World, min_height, max_height| {
        let settings = Settings {
            min_height,
            max_height,
            ..Settings::default()
        };
        Save::new(world, settings).unwrap_err().to_string()
    };
    assert!(
        refusal(world(""), Some(0.0), None)
            .starts_with("min_height: 0.0 is not between the world's own -40.0")
    );
    assert!(refusal(world(""), None, Some(f32::NAN)).starts_with("max_height: NaN"));
}

#[test]
fn a_batch_that_is_refused_late_leaves_no_trace() {
    let world = world("tile_cells = 16");
    let pile = |x: f64| vec![crater([x, 8.0]); 4000];
    let smooth = disc(Operation::Smooth, [8.0; 2], 3.0, 1.0);
    let settings = Settings {
        scratch_folder: Some(std::env::temp_dir()),
        ..Settings::default()
    };
    let mut save = Save::new(world.clone(), settings).unwrap();
    save.apply(pile(0.0)).unwrap();
    // Each of these takes over 4 MiB to store.
    let large = vec![patch(100, 512, vec![1.0; MAX_PATCH_SAMPLES]); 32];
    let error = save
        .apply([pile(6.0), vec![smooth.clone()], large].concat())
        .unwrap_err();
    assert!(error.problem.contains("128 MiB"), "{error}");
    save.apply([pile(14.0), vec![smooth.clone()]].concat())
        .unwrap();
    let expected = save_of(&world, [pile(0.0), pile(14.0), vec![smooth]].concat());
    assert!(heights(&save, key(0, 0, 0)) == heights(&expected, key(0, 0, 0)));
}
