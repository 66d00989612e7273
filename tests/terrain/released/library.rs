//! The library examples in the documentation of 0.1.0, as they were released. Never edit them to
//! follow the code: programs were written from them.

type Outcome = Result<(), Box<dyn std::error::Error>>;

#[test]
fn the_library_page_finds_a_spawn_and_looks_around() -> Outcome {
    use terrain::query::{Goal, Ground, Ray, Search};
    use terrain::world::World;

    let world = World::builtin("hills")?; // or World::open("island.toml")
    let ground = Ground::new(&world);

    let flat_dry_land = Search {
        radius: 2000.0,
        goal: Goal::Nearest,
        min_height: Some(1.0),
        max_slope: Some(0.2),
        ..Search::default()
    };
    let [x, y, z] = ground.find(&flat_dry_land)?.ok_or("no land")?.position;
    let target = f64::from(ground.height(x + 300.0, y)?);
    let sight = Ray::between([x, y, z + 1.8], [x + 300.0, y, target + 1.8]);
    println!("in sight: {}", ground.cast_ray(&sight)?.is_none());
    Ok(())
}

#[test]
fn a_parsed_world_is_sampled_at_points() -> Outcome {
    use terrain::world::World;

    let world = World::parse("ramp", "fields.height = 'x / 4 + 1'")?;
    let mut heights = [0.0; 2];
    world
        .height()
        .points(&[0.0, 10.0], &[0.0, 0.0], &mut [&mut heights])?;
    assert_eq!(heights, [1.0, 3.5]);
    Ok(())
}

#[test]
fn viewers_plan_tiles() -> Outcome {
    use std::collections::HashMap;
    use terrain::query::{Step, View, Viewers};
    use terrain::tile::Heightmap;
    let world = terrain::world::World::builtin("hills")?;

    let mut planner = Viewers::new(world.layout());
    let mut tiles = HashMap::new();
    for tick in 0..3 {
        let player = [f64::from(tick) * 100.0, 0.0];
        let (radius, detail_radius) = (600.0, 150.0);
        planner.update(&View {
            viewers: &[player],
            radius,
            detail_radius,
            ..View::default()
        })?;
        while let Some(step) = planner.next_step() {
            match step {
                Step::Load(key) => drop(tiles.insert(key, Heightmap::generate(&world, key)?)),
                Step::Unload(key) => drop(tiles.remove(&key)),
                Step::CaughtUp(_) => assert!(!tiles.is_empty()),
            }
        }
    }
    Ok(())
}

#[test]
fn a_line_of_sight_is_cast() -> Outcome {
    use terrain::query::{Ground, Ray};
    let world = terrain::world::World::builtin("hills")?;

    let ground = Ground::new(&world);
    let eye = |x, y| {
        ground
            .height(x, y)
            .map(|feet| [x, y, f64::from(feet) + 1.8])
    };
    let (guard, player) = (eye(0.0, 0.0)?, eye(1.0, 0.5)?);
    let in_sight = ground.cast_ray(&Ray::between(guard, player))?.is_none();
    assert!(in_sight);
    Ok(())
}

#[test]
fn an_area_lists_its_tiles() -> Outcome {
    use terrain::grid::TileKey;
    use terrain::query::{Area, tiles_in_area};
    let world = terrain::world::World::builtin("hills")?;

    let area = Area {
        x: 10.0,
        y: -10.0,
        radius: 600.0,
        lod: 0,
    };
    let keys = tiles_in_area(&world.layout(), &area)?;
    assert_eq!(
        keys[0],
        TileKey {
            x: 0,
            y: -1,
            lod: 0
        }
    );
    Ok(())
}

#[test]
fn heights_come_with_normals() -> Outcome {
    use terrain::query::{Ground, HeightMode};
    let world = terrain::world::World::builtin("hills")?;

    let (x, y) = ([0.5, 800.0], [0.5, -31.25]);
    let found = Ground::new(&world).heights(&x, &y, HeightMode::Surface, true)?;
    assert_eq!(found.heights.len(), 2);
    assert!(found.normals.iter().all(|[_, _, up]| *up > 0.0));
    Ok(())
}

#[test]
fn a_ray_hits_the_ground() -> Outcome {
    use terrain::query::{Ground, Ray};
    use terrain::world::World;

    let world = World::builtin("hills")?;
    let ground = Ground::new(&world);
    let feet = ground.height(12.5, -40.0)?;

    let down = Ray {
        origin: [12.5, -40.0, f64::from(feet) + 2.0],
        direction: [0.0, 0.0, -1.0],
        max_distance: 10.0,
    };
    let hit = ground.cast_ray(&down)?.expect("the ground is 2 m below");
    assert!((hit.distance - 2.0).abs() < 1e-4);
    Ok(())
}

#[test]
fn queries_read_the_callers_tiles() -> Outcome {
    use std::collections::HashMap;
    use std::sync::Arc;
    use terrain::grid::TileKey;
    use terrain::query::Ground;
    use terrain::tile::Heightmap;
    use terrain::world::World;

    let world = World::builtin("hills")?;
    let key = TileKey { x: 0, y: 0, lod: 0 };
    let tiles = HashMap::from([(key, Arc::new(Heightmap::generate(&world, key)?))]);

    let lookup = |key| tiles.get(&key).cloned();
    let warm = Ground::new(&world).with_tiles(&lookup);
    assert_eq!(
        warm.height(3.25, 7.5)?,
        Ground::new(&world).height(3.25, 7.5)?
    );
    Ok(())
}

#[test]
fn a_search_finds_a_spawn() -> Outcome {
    use terrain::query::{Goal, Ground, Search};
    let world = terrain::world::World::builtin("hills")?;

    let flat_dry_land = Search {
        radius: 2000.0,
        goal: Goal::Nearest,
        min_height: Some(1.0),
        max_slope: Some(0.2),
        ..Search::default()
    };
    let spawn = Ground::new(&world)
        .find(&flat_dry_land)?
        .expect("there is some");
    assert!(spawn.position[2] >= 1.0);
    Ok(())
}

#[test]
fn heights_are_packed_and_unpacked() -> Outcome {
    use terrain::tile::packed;

    let bytes = packed::encode(&[1.0, 1.26, 0.9, 1.5], 2, 0.25)?;
    assert_eq!(packed::decode(&bytes)?.heights, [1.0, 1.25, 1.0, 1.5]);
    Ok(())
}

/// The items that the pages name without an example, called as their signatures then allowed.
#[test]
fn the_named_items_take_a_world_or_a_pointer_to_one() -> Outcome {
    use std::sync::Arc;
    use std::time::Duration;
    use terrain::export::{self, MapLayer, MapTile, Picture, Subject};
    use terrain::grid::TileKey;
    use terrain::query::{Ground, QueryError};
    use terrain::tile::{self, Fields, Heightmap, Mesh, MeshOptions};
    use terrain::world::World;

    let (world, key) = (
        Arc::new(World::builtin("volcanic")?),
        TileKey { x: 0, y: 0, lod: 0 },
    );
    let map = Heightmap::generate(&world, key)?;
    assert_eq!(Heightmap::par_generate(&world, *map.grid())?, map);
    assert_eq!(map.to_u16(&world)?.len(), 257 * 257);
    assert_eq!(tile::normals(&world, &map)?.len(), 257 * 257);
    let fields = Fields::generate(&world, map.grid(), &["height"], true)?;
    assert_eq!(fields.biomes, Some(tile::biomes(&world, key)?));
    let mesh = Mesh::generate(&world, &map, MeshOptions::default())?;
    assert_eq!(mesh.positions.len(), 257 * 257);
    let objects = tile::objects(&world, key, Some(&map))?;
    assert!(objects.len() <= tile::most_objects(&world, key)?);
    assert_eq!(tile::objects_in(&world, &[0..256, 0..256])?, objects);

    let frugal = Ground::new(&world)
        .with_cancel(&|| false)
        .with_budget(Duration::ZERO);
    assert_eq!(frugal.height(0.0, 0.0), Err(QueryError::OverBudget));

    assert!(export::tile_glb(&world, key, 4)?.starts_with(b"glTF"));
    assert!(
        MapLayer::Relief
            .png(&world, MapTile::new(17, 65_536, 65_536)?)?
            .starts_with(b"\x89PNG")
    );
    let picture = Picture::draw(&world, map.grid(), &Subject::Relief, true)?;
    assert_eq!(picture.pixels.len(), 257 * 257);
    let folder = tempfile::tempdir()?;
    let file = export::Destination::create(&folder.path().join("height.f32"))?;
    let job = export::Export {
        world: &world,
        field: "height",
        grid: *map.grid(),
        format: export::Format::F32,
        order: export::RowOrder::SouthFirst,
        scaling: export::Scaling::World,
    };
    assert_eq!(job.write(&file)?.size, [257, 257]);
    Ok(())
}
