//! `terrain export` writes the right numbers in the right order.

use serde_json::json;
use terrain::grid::TileKey;
use terrain::tile::Heightmap;
use terrain::world::World;

use super::{Folder, Image, assert_mentions, numbers, plane};

/// Tall enough for several bands, the last one short.
const AREA: &str = "--origin -20,-600 --size 7,1100 --spacing 2";

/// The plane over `AREA`, from the south.
fn heights() -> Vec<f64> {
    (0..7700)
        .map(|n| plane(f64::from(n % 7 * 2 - 20), f64::from(n / 7 * 2 - 600)))
        .collect()
}

fn flipped<T: Copy>(values: &[T]) -> Vec<T> {
    values.rchunks(7).flatten().copied().collect()
}

#[test]
fn every_raster_format_holds_the_heights_on_any_number_of_threads() {
    let folder = Folder::new();
    let floats: Vec<_> = heights().iter().map(|&height| height as f32).collect();
    let nearest = |(&code, height): (&u16, f64)| {
        (f64::from(code) - (height + 1000.0) / 4000.0 * 65535.0).abs() < 0.500001
    };
    let near = |codes: Vec<u16>| codes.len() == 7700 && codes.iter().zip(heights()).all(nearest);
    for threads in [1, 3] {
        let export = |name: &str| {
            folder.run(&format!(
                "export plane.toml {AREA} -o {name} --threads {threads}"
            ));
            folder.read(name)
        };
        assert_eq!(numbers::<f32>(&export("a.f32")), floats);
        assert!(near(numbers(&export("a.r16"))));
        assert!(near(flipped(&Image::decode(&export("a.png")).grey16())));
        export("a.exr");
        let image = exr::prelude::read_first_flat_layer_from_file(folder.path("a.exr")).unwrap();
        let stored: Vec<_> = image.layer_data.channel_data.list[0]
            .sample_data
            .values_as_f32()
            .collect();
        assert_eq!(flipped(&stored), floats);
    }
}

#[test]
fn a_mesh_has_y_up_and_north_towards_negative_z() {
    let folder = Folder::new();
    folder.run("export plane.toml --origin 8,16 --size 3,2 --spacing 4 -o a.glb");
    let file = folder.read("a.glb");
    let words: Vec<u32> = numbers(&file[..20]);
    assert_eq!(words[2] as usize, file.len());
    let data = &file[28 + words[3] as usize..];
    let positions: Vec<[f32; 3]> = numbers(&data[..72]);
    assert_eq!(
        [positions[0], positions[5]],
        [[0.0, 10.0, 0.0], [8.0, 14.0, -4.0]]
    );
    let [x, up, z] = numbers::<[f32; 3]>(&data[72..84])[0];
    assert_eq!([x / up, z / up], [-0.25, 0.5]);
}

#[test]
fn the_sidecar_gives_size_range_and_the_snapped_origin_but_no_seed() {
    let folder = Folder::new();
    folder.run("export plane.toml --origin -11,5.1 --size 5,3 --spacing 4 -o a.r16");
    let mut sidecar = folder.json("a.r16.json");
    assert_eq!(sidecar["fingerprint"].take().as_str().unwrap().len(), 32);
    let expected = json!({
        "world": "plane", "fingerprint": null, "field": "height", "format": "r16", "size": [5, 3],
        "origin": [-12.0, 4.0], "spacing": 4.0, "row_order": "south_first",
        "range": [-1000.0, 3000.0], "offset": -1000.0, "scale": sidecar["scale"],
    });
    assert_eq!(sidecar, expected);
    assert!((sidecar["scale"].as_f64().unwrap() * 65535.0 - 4000.0).abs() < 1e-9);
}

#[test]
fn an_export_has_the_bits_of_the_tiles_even_where_the_spacing_is_not_binary() {
    let folder = Folder::new();
    let source = "spacing = 0.2\ntile_cells = 30\nfields.height = 'perlin(x, y, wavelength = 3)'";
    folder.write("fine.toml", source);
    let world = World::parse("fine", source).unwrap();
    let tile = Heightmap::generate(
        &world,
        TileKey {
            x: -100_000_000,
            y: 7,
            lod: 0,
        },
    )
    .unwrap();
    folder.run("export fine.toml --origin -600000000,42 --size 11 --spacing 0.6 -o a.f32");
    let thirds: Vec<_> = (0..121).map(|n| tile.row(n / 11 * 3)[n % 11 * 3]).collect();
    assert_eq!(numbers::<f32>(&folder.read("a.f32")), thirds);
}

#[test]
fn normalizing_uses_the_whole_scale_and_the_sidecar_undoes_it() {
    let folder = Folder::new();
    folder.run(&format!("export plane.toml {AREA} --normalize -o a.f32"));
    folder.run(&format!("export plane.toml {AREA} --normalize -o a.r16"));
    let (floats, codes) = (
        numbers::<f32>(&folder.read("a.f32")),
        numbers::<u16>(&folder.read("a.r16")),
    );
    assert_eq!(
        ([floats[0], floats[7699]], [codes[0], codes[7699]]),
        ([0.0, 1.0], [0, 65535])
    );
    let [offset, scale] =
        ["offset", "scale"].map(|key| folder.json("a.f32.json")[key].as_f64().unwrap());
    assert!(
        floats
            .iter()
            .zip(heights())
            .all(|(&v, h)| (offset + scale * f64::from(v) - h).abs() < 1e-4)
    );

    folder.run("export plane.toml --size 1 --normalize -o flat.f32");
    assert_eq!(folder.read("flat.f32"), [0; 4]);
}

#[test]
fn fields_and_biomes_can_be_exported() {
    let folder = Folder::new();
    let codes = |options: &str| {
        folder.run(&format!(
            "export plane.toml --origin -2,0 --size 5,1 -o a.r16 {options}"
        ));
        numbers::<u16>(&folder.read("a.r16"))
    };
    assert_eq!(
        codes("--field east --range -1,2"),
        [0, 0, 21845, 43690, 65535]
    );
    assert_eq!(codes("--field biome"), [0, 0, 0, 1, 1]);
    assert_eq!(folder.json("a.r16.json")["biomes"], json!(["west", "east"]));
    codes("--field secret_ore");
    assert_eq!(folder.json("a.r16.json")["range"], json!([-1.0, 1.0]));
}

#[test]
fn impossible_exports_are_refused_with_their_cause() {
    let folder = Folder::new();
    folder.write("wild.toml", "fields.height = '1 / (x + 0.5)'");
    for (options, cause) in [
        ("plane.toml -o a.f32 --size 0,5", "1 or more"),
        ("plane.toml -o a.f32 --size -4,5", "1 or more"),
        ("plane.toml -o a.f32 --size 4000000000,2", "131072"),
        ("plane.toml -o a.f32 --origin 999999999,0", "1e9"),
        ("plane.toml -o a.f32 --origin nan,0", "finite"),
        ("plane.toml -o a.f32 --spacing 0", "above 0"),
        ("plane.toml -o a.f32 --field nope", "nope"),
        ("plane.toml -o a.glb --size 1,9", "2 or more"),
        ("plane.toml -o a.glb --size 16385", "50000000"),
        ("plane.toml -o a.tif", "--format"),
        ("wild.toml -o a.r16", "height_range"),
    ] {
        assert_mentions(&folder.fail(&format!("export {options}")), cause);
    }
    assert_eq!(folder.files("."), ["plane.toml", "wild.toml"]);
}

#[test]
fn a_cheap_field_among_hundreds_has_its_bounds() {
    let folder = Folder::new();
    let noises: String = (1..=200)
        .map(|n| format!("n{n} = 'perlin(x, y, {n})'\n"))
        .collect();
    folder.write(
        "many.toml",
        &format!("[fields]\n{noises}height = '0'\nm = 'clamp(x, 0, 5)'"),
    );
    folder.run("export many.toml --field m --size 2 -o m.r16");
    assert_eq!(
        folder.json("m.r16.json")["range"],
        serde_json::json!([0.0, 5.0])
    );
}
