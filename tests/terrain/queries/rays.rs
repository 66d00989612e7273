//! Rays, against parry's heightfield and against cases worked out by hand.

use parry3d_f64::math::Vector;
use parry3d_f64::query::RayCast;
use parry3d_f64::shape::{HeightField, HeightFieldCellStatus};
use parry3d_f64::utils::Array2;
use terrain::grid::{Grid, Surface};
use terrain::query::{Ground, HeightMode, MAX_RAYS, QueryError, Ray};
use terrain::tile::Heightmap;
use terrain::world::World;

use super::{ROUGH, SURFACES, between, chequered, refused, tiles, world};

const FAR: f64 = f64::INFINITY;

fn ray(origin: [f64; 3], direction: [f64; 3], max_distance: f64) -> Ray {
    Ray {
        origin,
        direction,
        max_distance,
    }
}

/// Rays within 100 m of `(centre, centre)` that start above the ground: steep, level, along grid
/// lines and diagonals, and grazing, which pass a millimetre above or below a sample.
fn assorted(world: &World, centre: f64, count: usize) -> Vec<Ray> {
    let mut random = fastrand::Rng::with_seed(6);
    let (ground, spacing) = (Ground::new(world), world.layout().spacing);
    let next = |n: usize| {
        let mut number = |low, high| between(&mut random, low, high);
        let (x, y, lift) = (number(-40.0, 40.0), number(-40.0, 40.0), number(0.01, 25.0));
        let above = |x: f64, y: f64, lift| [x, y, f64::from(ground.height(x, y).unwrap()) + lift];
        let snap = |at: f64| ((centre + at) / spacing).round() * spacing;
        let origin = above(centre + x, centre + y, lift);
        let [east, north, up] = [(); 3].map(|()| number(-1.0, 1.0));
        match n % 4 {
            0 => ray(origin, [east, north, up], 60.0),
            1 => ray(origin, [east, north, 0.05 * up], 60.0),
            2 => ray(
                above(snap(x), snap(y), lift),
                [east.round(), north.round(), -0.2],
                60.0,
            ),
            _ => Ray {
                max_distance: 60.0,
                ..Ray::between(
                    origin,
                    above(snap(x + 30.0 * east), snap(y + 30.0 * north), 1e-3 * up),
                )
            },
        }
    };
    (0..count).map(next).collect()
}

/// The world's middle 256 cells each way. Parry's y is up and its z is north.
fn heightfield(world: &World) -> HeightField {
    let layout = world.layout();
    let grid = Grid {
        x0: -128,
        y0: -128,
        stride: 1,
        spacing: layout.spacing,
        width: 257,
        height: 257,
    };
    let map = Heightmap::par_generate(world, grid).unwrap();
    let heights = Array2::from_fn(257, 257, |j, i| f64::from(map.row(j)[i]));
    let side = 256.0 * layout.spacing;
    let mut field = HeightField::new(heights, Vector::new(side, 1.0, side));
    if layout.surface == Surface::MainDiagonal {
        let statuses = field.cells_statuses_mut().data_mut();
        statuses.fill(HeightFieldCellStatus::ZIGZAG_SUBDIVISION);
    }
    field
}

#[test]
fn rays_agree_with_parry() {
    for settings in [
        "tile_cells = 40",
        "surface = 'anti_diagonal'\nspacing = 0.8",
    ] {
        let world = world(settings, ROUGH);
        let field = heightfield(&world);
        let rays = assorted(&world, 0.0, 8000);
        let hits = Ground::new(&world).cast_rays(&rays).unwrap();
        assert!((2000..6000).contains(&hits.iter().flatten().count()));
        for (n, (ray, hit)) in rays.iter().zip(hits).enumerate() {
            let vector = |[x, y, z]: [f64; 3]| Vector::new(x, z, y);
            // Parry lets a ray that runs exactly along an edge slip between its triangles.
            let origin = vector(ray.origin) + Vector::new(1e-11, 0.0, 3e-11);
            let theirs = parry3d_f64::query::Ray::new(origin, vector(ray.direction).normalize());
            match (
                hit,
                field.cast_local_ray_and_get_normal(&theirs, 60.0, true),
            ) {
                (None, None) => {}
                (Some(ours), Some(theirs)) => {
                    assert!(
                        (ours.distance - theirs.time_of_impact).abs() < 1e-6,
                        "{ray:?}"
                    );
                    let on_an_edge = n % 4 == 2;
                    let alike = vector(ours.normal).dot(theirs.normal).abs() > 1.0 - 1e-9;
                    assert!(on_an_edge || alike, "{ray:?}");
                }
                differ => panic!("{ray:?}: {differ:?}"),
            }
        }
    }
}

#[test]
fn a_bilinear_hit_is_on_the_surface_and_nothing_before_it_is_under() {
    let world = world("surface = 'bilinear'\nspacing = 8", ROUGH);
    let ground = Ground::new(&world);
    for ray in assorted(&world, 0.0, 600) {
        let hit = ground.cast_ray(&ray).unwrap();
        let length = Ray::between([0.0; 3], ray.direction).max_distance;
        let step = hit.map_or(ray.max_distance, |hit| hit.distance) / length / 500.0;
        let along = |axis: usize| {
            (0..=500).map(move |n| ray.origin[axis] + ray.direction[axis] * step * f64::from(n))
        };
        let (x, y) = (Vec::from_iter(along(0)), Vec::from_iter(along(1)));
        let heights = ground
            .heights(&x, &y, HeightMode::Surface, false)
            .unwrap()
            .heights;
        let clearance = Vec::from_iter(along(2).zip(heights).map(|(z, h)| z - f64::from(h)));
        assert!(clearance.iter().all(|&gap| gap > -1e-5), "{ray:?}");
        assert!(hit.is_none() || clearance[500] < 1e-5, "{ray:?}");
    }
}

#[test]
fn hits_have_the_same_bits_whatever_is_cached_and_however_they_are_batched() {
    let layouts = [(64, 0.25, 0.0), (5, 1.0, -1e7), (40, 0.7, 999_999_000.0)];
    for (surface, (cells, spacing, centre)) in SURFACES.into_iter().zip(layouts) {
        let settings = format!("surface = '{surface}'\ntile_cells = {cells}\nspacing = {spacing}");
        let world = world(&settings, ROUGH);
        let (ground, rays) = (Ground::new(&world), assorted(&world, centre, 2000));
        let alone = Vec::from_iter(rays.iter().map(|ray| ground.cast_ray(ray).unwrap()));
        for has in [|_| false, chequered, |_| true] {
            let lookup = tiles(&world, has);
            assert!(ground.with_tiles(&lookup).cast_rays(&rays).unwrap() == alone);
        }
    }
}

#[test]
fn a_ridge_one_sample_wide_stops_a_ray_from_ten_kilometres() {
    let world = world("tile_cells = 64", "if(x == 10048, 50, 0)");
    let lookup = tiles(&world, |_| true);
    for ground in [Ground::new(&world), Ground::new(&world).with_tiles(&lookup)] {
        let cast = |z| {
            ground
                .cast_ray(&ray([0.0, 0.3, z], [1.0, 0.01, 0.0], 2e4))
                .unwrap()
        };
        assert!((cast(49.999).unwrap().position[0] - 10_047.999_98).abs() < 1e-6);
        assert_eq!(cast(50.001), None);
    }
}

#[test]
fn vertical_and_buried_rays_and_those_that_leave_the_world_are_defined() {
    for settings in ["height_range = [0, 20]", ""] {
        let world = world(settings, "10");
        let cast = |origin, direction, reach| {
            let hit = Ground::new(&world).cast_ray(&ray(origin, direction, reach));
            hit.unwrap().map(|hit| (hit.distance, hit.position))
        };
        let (up, down) = ([0.0, 0.0, 1e300], [0.0, -0.0, -1e-300]);
        assert_eq!(
            cast([-1e-30, 2.0, 510.0], down, FAR),
            Some((500.0, [-1e-30, 2.0, 10.0]))
        );
        assert_eq!(
            cast([1.0, 2.0, 12.0], down, 2.0),
            Some((2.0, [1.0, 2.0, 10.0]))
        );
        assert_eq!(cast([1.0, 2.0, 12.0], down, 1.999), None);
        assert_eq!(cast([1.0, 2.0, 10.5], up, FAR), None);
        for (z, direction) in [(10.0, up), (9.0, up), (-1e6, down), (-1e6, [1.0, 0.0, 0.0])] {
            assert_eq!(
                cast([1.0, 2.0, z], direction, 5.0),
                Some((0.0, [1.0, 2.0, z]))
            );
        }
        assert_eq!(cast([1e9 - 5.0, 0.0, 11.0], [1.0, 0.0, -0.1], FAR), None);
        assert!(cast([1e9 - 15.0, 0.0, 11.0], [1.0, 0.0, -0.1], FAR).is_some());
    }
}

#[test]
fn ground_that_is_not_finite_fails_only_the_rays_that_reach_it() {
    let world = world("", "sqrt(8 - x) * 0.001");
    let cast = |dip| Ground::new(&world).cast_ray(&ray([0.5, 0.5, 0.5], [1.0, 0.0, dip], 50.0));
    assert!(cast(-0.1).unwrap().is_some());
    assert!(matches!(cast(0.0), Err(QueryError::NotFinite(_))));
    let together = [-0.1, -0.2].map(|dip| ray([0.5, 0.5, 0.5], [1.0, 0.0, dip], 50.0));
    let alone = [-0.1, -0.2].map(|dip| cast(dip).unwrap());
    assert_eq!(Ground::new(&world).cast_rays(&together).unwrap(), alone);
}

#[test]
fn a_long_ray_stops_when_cancelled() {
    let world = world("height_range = [0, 9]", "0");
    let ground = Ground::new(&world).with_cancel(&|| true);
    let hit = ground.cast_ray(&ray([0.0, 0.0, 1.0], [1.0, 0.0, 0.0], 1e7));
    assert_eq!(hit, Err(QueryError::Cancelled));
}

#[test]
fn bad_rays_are_refused_by_name() {
    let world = world("height_range = [0, 9]", "0");
    let (ground, origin, east) = (Ground::new(&world), [0.0, 0.0, 1.0], [1.0, 0.0, 0.0]);
    let good = ray(origin, east, 1.0);
    for (bad, field) in [
        (ray(origin, [0.0; 3], 1.0), "rays[1].direction"),
        (ray(origin, [1.0, f64::NAN, 0.0], 1.0), "rays[1].direction"),
        (ray([0.0, 0.0, FAR], east, 1.0), "rays[1].origin.z"),
        (ray(origin, east, 0.0), "rays[1].max_distance"),
        (ray(origin, east, f64::NAN), "rays[1].max_distance"),
        (ray(origin, east, FAR), "rays[1].max_distance"),
    ] {
        assert_eq!(refused(ground.cast_rays(&[good, bad])), field);
    }
    assert_eq!(refused(ground.cast_rays(&vec![good; MAX_RAYS + 1])), "rays");
}

#[test]
fn a_point_is_in_sight_of_itself_unless_it_is_buried() {
    let world = world("", "5");
    let hit = |z| Ground::new(&world).cast_ray(&Ray::between([1.0, 2.0, z], [1.0, 2.0, z]));
    assert!(hit(6.0).unwrap().is_none() && hit(4.0).unwrap().is_some());
}

#[test]
fn only_the_cells_up_to_a_hit_count_towards_the_limit() {
    let world = world("height_range = [0, 9]", "if(x > 100, 9, 0)");
    let endless = vec![ray([0.0, 0.0, 1.0], [1.0, 0.0, 0.0], f64::INFINITY); 1000];
    let hits = Ground::new(&world).cast_rays(&endless).unwrap();
    assert!(
        hits.iter()
            .all(|hit| (100.0..101.0).contains(&hit.unwrap().distance))
    );
}
