//! What the manual says of each operation, in a game's terms.

use std::f64::consts::FRAC_PI_2;

use sha2::{Digest, Sha256};
use terrain::edit::{Edit, LevelMode, Operation, Shape};
use terrain::query::{Ground, Ray};
use terrain::save::{Save, Settings};
use terrain::tile::{Heightmap, decode_u16};

use super::{crater, disc, heights, key, save_of, world};

fn level(height: f64) -> Operation {
    Operation::Level {
        height,
        mode: LevelMode::Both,
    }
}

#[test]
fn a_player_in_a_crater_sees_the_sky() {
    let world = world("");
    let save = save_of(&world, vec![crater([10.0, 20.0])]);
    let floor = Ground::new(&save).height(10.0, 20.0).unwrap();
    assert_eq!(floor, Ground::new(&world).height(10.0, 20.0).unwrap() - 4.0);
    let up = Ray {
        origin: [10.0, 20.0, f64::from(floor) + 1.0],
        direction: [0.0, 0.0, 1.0],
        max_distance: f64::INFINITY,
    };
    assert!(Ground::new(&world).cast_ray(&up).unwrap().is_some());
    assert_eq!(Ground::new(&save).cast_ray(&up).unwrap(), None);
}

#[test]
fn a_wall_above_the_worlds_range_stops_rays_and_fits_in_16_bits() {
    let world = world("");
    let shape = Some(Shape::Box {
        x: 100.0,
        y: 50.0,
        half_x: 30.0,
        half_y: 0.0,
        angle: FRAC_PI_2,
    });
    let save = save_of(
        &world,
        vec![Edit {
            operation: level(1000.0),
            shape,
            falloff: 0.0,
        }],
    );
    let sight = Ray::between([0.0, 60.0, 200.0], [500.0, 60.0, 200.0]);
    let hit = Ground::new(&save).cast_ray(&sight).unwrap().unwrap();
    assert!((99.0..100.0).contains(&hit.distance));

    let (map, range) = (
        Heightmap::generate(&save, key(0, 0, 0)).unwrap(),
        [-296.0, 296.0],
    );
    assert_eq!(
        (save.snapshot().height_range(), map.max()),
        (Some(range), 296.0)
    );
    assert_eq!(
        map.heights()
            .iter()
            .filter(|&&height| height == 296.0)
            .count(),
        61
    );
    for (&code, &height) in map.to_u16(&save).unwrap().iter().zip(map.heights()) {
        assert!((decode_u16(code, range) - f64::from(height)).abs() < 0.005);
    }
}

#[test]
fn a_road_climbs_evenly_between_its_points() {
    let shape = Some(Shape::Path {
        points: vec![[-1000.0, 7.0, 0.0], [1000.0, 7.0, 20.0]],
        width: 4.0,
    });
    let save = save_of(
        &world(""),
        vec![Edit {
            operation: level(0.0),
            shape,
            falloff: 5.0,
        }],
    );
    for (x, height) in [
        (-1000.0, 0.0),
        (-500.0, 5.0),
        (0.0, 10.0),
        (750.0, 17.5),
        (1000.0, 20.0),
    ] {
        assert_eq!(Ground::new(&save).height(x, 7.0).unwrap(), height);
    }
}

#[test]
fn restoring_gives_back_the_worlds_own_bits_even_at_its_edge() {
    let world = world("");
    for centre in [[100.0, 100.0], [999_999_000.0, -999_999_000.0]] {
        let [x, y] = centre.map(|at: f64| (at / 256.0).floor() as i32);
        let own = Heightmap::generate(&world, key(x, y, 0)).unwrap();
        let mut save = save_of(
            &world,
            vec![crater(centre), disc(Operation::Smooth, centre, 6.0, 2.0)],
        );
        assert!(heights(&save, key(x, y, 0)) != own.heights());
        save.apply(vec![disc(Operation::Restore, centre, 8.0, 4.0)])
            .unwrap();
        assert!(heights(&save, key(x, y, 0)) == own.heights());
    }
}

#[test]
fn a_saves_fingerprint_follows_its_world_its_id_and_its_range() {
    let of = |layout, id, max_height| {
        let settings = Settings {
            id,
            max_height,
            ..Settings::default()
        };
        Save::new(world(layout), settings)
            .unwrap()
            .snapshot()
            .fingerprint()
    };
    let others = [
        world("").fingerprint(),
        of("seed = 9", 0, None),
        of("", 1, None),
        of("", 0, Some(99.0)),
    ];
    assert!(!others.contains(&of("", 0, None)));
    assert_eq!(
        save_of(&world(""), vec![crater([0.0; 2])])
            .snapshot()
            .fingerprint(),
        of("", 0, None)
    );
}

/// Logs of edits outlive releases, so this hash must never change.
#[test]
fn a_fixed_history_keeps_its_hash() {
    let turned = Shape::Box {
        x: 40.5,
        y: 30.25,
        half_x: 20.0,
        half_y: 7.5,
        angle: 0.7,
    };
    let bent = Shape::Path {
        points: vec![[3.0, 90.0, 5.0], [60.0, 20.5, -3.0], [200.0, 70.0, 12.0]],
        width: 3.5,
    };
    let edits = vec![
        crater([30.3, 31.7]),
        Edit {
            operation: Operation::Add { height: 2.5 },
            shape: Some(turned),
            falloff: 9.0,
        },
        Edit {
            operation: level(0.0),
            shape: Some(bent),
            falloff: 6.0,
        },
        disc(Operation::Smooth, [50.0, 30.0], 9.0, 4.0),
        disc(Operation::Restore, [120.0, 40.0], 3.0, 11.0),
    ];
    let map = Heightmap::generate(&save_of(&world(""), edits), key(0, 0, 0)).unwrap();
    let hash = u64::from_be_bytes(*Sha256::digest(map.bytes()).first_chunk().unwrap());
    assert_eq!(hash, 0x93e6_b0fa_6894_d65d);
}
