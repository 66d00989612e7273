//! Files and pictures of a save.

use terrain::edit::{Edit, LevelMode, Operation};
use terrain::export::{
    Destination, Export, Format, MapLayer, MapTile, Picture, RowOrder, Scaling, Subject, tile_glb,
};
use terrain::grid::Grid;
use terrain::tile::{Fields, Heightmap, biomes};

use super::{crater, disc, heights, key, save_of, world};

fn edits() -> Vec<Edit> {
    let flat = Operation::Level {
        height: 100.0,
        mode: LevelMode::Both,
    };
    vec![
        crater([10.0, 20.0]),
        disc(flat, [80.0, 80.0], 30.0, 9.0),
        disc(
            Operation::Paint {
                biome: "road".into(),
            },
            [80.0, 80.0],
            30.0,
            0.0,
        ),
    ]
}

#[test]
fn exported_files_hold_the_tiles_bytes() {
    let (save, folder) = (save_of(&world(""), edits()), tempfile::tempdir().unwrap());
    let map = Heightmap::generate(&save, key(0, 0, 0)).unwrap();
    let painted: Vec<u16> = biomes(&save, key(0, 0, 0))
        .unwrap()
        .into_iter()
        .map(u16::from)
        .collect();
    let codes = map.to_u16(&save).unwrap();
    for (field, format, expected) in [
        ("height", Format::F32, map.bytes()),
        ("height", Format::R16, bytemuck::cast_slice(&codes)),
        ("biome", Format::R16, bytemuck::cast_slice(&painted)),
    ] {
        let path = folder.path().join("out");
        let file = Destination::create(&path).unwrap();
        let export = Export {
            world: &save,
            field,
            grid: *map.grid(),
            format,
            order: RowOrder::SouthFirst,
            scaling: Scaling::World,
        };
        assert_eq!(
            export.write(&file).unwrap().fingerprint,
            save.snapshot().fingerprint().to_string()
        );
        file.commit().unwrap();
        assert!(
            std::fs::read(path).unwrap() == expected,
            "{field} as {format}"
        );
    }
}

#[test]
fn a_grid_between_the_samples_sees_edits() {
    let save = save_of(&world(""), edits());
    let grid = Grid {
        x0: 200,
        y0: 200,
        stride: 1,
        spacing: 0.37,
        width: 30,
        height: 30,
    };
    let fields = Fields::generate(&save, &grid, &["height"], true).unwrap();
    assert_eq!(
        (&fields.values[0][..], fields.biomes),
        (&[100.0; 900][..], Some(vec![2; 900]))
    );
}

#[test]
fn pictures_maps_and_meshes_change_where_a_save_has_edits_and_nowhere_else() {
    let world = world("");
    let save = save_of(&world, edits());
    let picture = Picture::draw(
        &save,
        &world.layout().tile(key(0, 0, 1)).unwrap(),
        &Subject::Relief,
        true,
    )
    .unwrap();
    assert!(picture.values().flatten().eq(&heights(&save, key(0, 0, 1))));
    for (x, is_edited) in [(0, true), (1, false)] {
        // The first is just north-east of the origin, and 611 m wide.
        let tile = MapTile::new(16, 32_768 + x, 32_767).unwrap();
        for layer in MapLayer::ALL {
            assert_eq!(
                layer.png(&save, tile).unwrap() != layer.png(&world, tile).unwrap(),
                is_edited,
                "{layer:?}"
            );
        }
        let key = key(x as i32, 0, 0);
        assert_eq!(
            tile_glb(&save, key, 4).unwrap() != tile_glb(&world, key, 4).unwrap(),
            is_edited
        );
    }
}
