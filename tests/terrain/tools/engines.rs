//! Each engine's own formula, fed a preset's file and printed settings, gives the world back.

use super::{Folder, Image, assert_mentions, numbers, plane};

struct Preset {
    file: Vec<u8>,
    printed: String,
}

impl Preset {
    fn export(options: &str, name: &str) -> Self {
        let folder = Folder::new();
        let printed = folder.run(&format!(
            "export plane.toml --origin -100,-60 --spacing 2 {options} -o {name}"
        ));
        Self {
            file: folder.read(name),
            printed,
        }
    }

    fn setting<const N: usize>(&self, name: &str) -> [f64; N] {
        let value = self
            .printed
            .lines()
            .find_map(|line| line.trim().strip_prefix(name));
        let parts = value
            .expect(name)
            .split(',')
            .map(|part| part.trim().parse().unwrap());
        Vec::from_iter(parts).try_into().unwrap()
    }
}

/// `place` takes a sample's column, row and stored number to its x, y and height in the world.
fn assert_on_plane<T: Into<f64>>(
    stored: Vec<T>,
    width: usize,
    place: impl Fn(f64, f64, f64) -> [f64; 3],
) {
    assert!(stored.len() >= width * width);
    for (n, value) in stored.into_iter().enumerate() {
        let [x, y, height] = place((n % width) as f64, (n / width) as f64, value.into());
        assert!(x >= -100.0 && y >= -60.0);
        // Half of a 16-bit step.
        assert!(
            (height - plane(x, y)).abs() < 0.0306,
            "{height} at {x}, {y}"
        );
    }
}

#[test]
fn unity_divides_by_65536_and_starts_from_the_south() {
    let preset = Preset::export("--engine unity --size 65", "a.raw");
    let ([x, y, z], [width, tall, length]) = (
        preset.setting("Transform Position"),
        preset.setting("Terrain Size"),
    );
    assert_on_plane(numbers::<u16>(&preset.file), 65, |column, row, code| {
        [
            x + column / 64.0 * width,
            z + row / 64.0 * length,
            y + code / 65536.0 * tall,
        ]
    });
}

#[test]
fn unreal_counts_centimetres_from_the_middle_code_with_y_to_the_south() {
    for name in ["a.png", "a.r16"] {
        let preset = Preset::export("--engine unreal --size 127", name);
        let codes = if name == "a.png" {
            Image::decode(&preset.file).grey16()
        } else {
            numbers(&preset.file)
        };
        let ([x, y, z], [sx, sy, sz]) = (
            preset.setting("Actor Location, once made"),
            preset.setting("Scale"),
        );
        assert_on_plane(codes, 127, |column, row, code| {
            [
                x + column * sx,
                -(y + row * sy),
                z + (code - 32768.0) / 128.0 * sz,
            ]
            .map(|cm| cm / 100.0)
        });
        assert_mentions(&preset.printed, "63 x 63 Quads");
    }
}

#[test]
fn terrain3d_divides_by_65535_with_z_to_the_south() {
    let preset = Preset::export("--engine godot --size 64", "a.r16");
    let ([x, z], [low, high]) = (
        preset.setting("Import Position"),
        preset.setting("R16 Range"),
    );
    let [spacing] = preset.setting("Vertex Spacing");
    assert_on_plane(numbers::<u16>(&preset.file), 64, |column, row, code| {
        [
            x + column * spacing,
            -(z + row * spacing),
            low + code / 65535.0 * (high - low),
        ]
    });
}

#[test]
fn godots_shape_is_centred_on_its_node() {
    let preset = Preset::export("--engine godot --size 20,31 --normalize", "a.f32");
    let ([x, y, z], [sx, sy, sz]) = (
        preset.setting("Node Position"),
        preset.setting("Node Scale"),
    );
    assert_on_plane(numbers::<f32>(&preset.file), 20, |column, row, value| {
        [
            x + (column - 9.5) * sx,
            -(z + (row - 15.0) * sz),
            y + value * sy,
        ]
    });
}

#[test]
fn each_engine_has_a_size_and_a_format_of_its_own_and_refuses_what_it_cannot_import() {
    let folder = Folder::new();
    for (engine, expected) in [
        ("unity", "r16, 1025 x"),
        ("unreal", "png16, 1009 x"),
        ("godot", "exr, 1024 x"),
    ] {
        assert_mentions(
            &folder.run(&format!("export plane.toml --engine {engine} -o a")),
            expected,
        );
    }
    for (options, advice) in [
        ("unity --size 1024", "1025"),
        ("unity --size 513,1025", "squares"),
        ("unity --format exr", "r16"),
        ("unreal --size 1025", "1009"),
        ("godot --format png16", "exr"),
    ] {
        assert_mentions(
            &folder.fail(&format!("export plane.toml -o a --engine {options}")),
            advice,
        );
    }
}
