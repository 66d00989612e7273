//! World files on disk: includes, folders, images and fingerprints.

use std::collections::HashSet;
use std::path::Path;

use tempfile::TempDir;
use terrain::world::{Bundle, World};

use super::{at_points, bits, on_grid, square, world};

fn folder(files: &[(&str, &[u8])]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, bytes) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    }
    folder
}

fn open(files: &[(&str, &[u8])]) -> Result<World, terrain::world::WorldError> {
    World::open(folder(files).path().join(files[0].0))
}

/// A grey PNG, two pixels wide.
fn png(pixels: &[u8], compression: png::Compression) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, 2, pixels.len() as u32 / 2);
    encoder.set_compression(compression);
    encoder
        .write_header()
        .unwrap()
        .write_image_data(pixels)
        .unwrap();
    bytes
}

const SAMPLE: &str = "seed = 'forêt' # é
params.size = { default = 40, min = 1, max = 99 }
[fields]
'höhe' = \"\"\"
  let a = perlin(x, y, size, seed = 'été'); # naïve
  a * 2\"\"\"
height = 'höhe + 1'
";

#[test]
fn a_file_gives_the_same_terrain_however_it_is_saved_or_laid_out() {
    let terrain = |text: &str| {
        let world = open(&[("w.toml", text.as_bytes())]).unwrap();
        (
            world.fingerprint(),
            bits(&on_grid(&world, &square(0.0, 9.0, 9))),
        )
    };
    for variant in [
        format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n")),
        SAMPLE
            .replace(" = ", "\t=  ")
            .replace("# naïve", "")
            .replace("a * 2", "a*2.0 # twice\n"),
        SAMPLE
            .replace('ê', "e\u{302}")
            .replacen('ö', "o\u{308}", 1)
            .replace('é', "e\u{301}"),
        format!(
            "format = 1\ntile_cells = 256\n{}",
            SAMPLE
                .replace("height = 'höhe + 1'\n", "")
                .replace("[fields]", "[fields]\nheight = 'höhe + 1'")
        ),
    ] {
        assert!(terrain(&variant) == terrain(SAMPLE), "{variant}");
    }
}

#[test]
fn a_file_in_another_encoding_is_refused_by_name() {
    let wide: Vec<u8> = format!("\u{feff}{SAMPLE}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let latin: Vec<u8> = SAMPLE.chars().map(|c| c as u8).collect();
    for bytes in [wide, latin] {
        assert!(
            open(&[("w.toml", &bytes)])
                .unwrap_err()
                .to_string()
                .contains("w.toml:1: this is not UTF-8")
        );
    }
}

#[test]
fn everything_that_decides_terrain_changes_the_fingerprint() {
    let base = "seed = 1\ntile_cells = 8\nspacing = 2\nsurface = 'bilinear'\nheight_range = [0, 3]\nheight_step = 4
        params.p = 5\nfunctions.f = { params = ['a', 'b'], body = 'a - b' }\nfields.height = 'f(p, 6)'\ntemplate.regions = 70
        biome = [{ name = 'n', color = '#000000', weight = '9' }, { name = 'm', climate = { height = [0, 10] } }]
        object = [{ kind = 'k', min_distance = 11, max_lod = 12, probability = '13', amount = '14', scale = [0, 15] }]";
    let edits = [
        ("seed = 1", "seed = 2"),
        ("= 8", "= 9"),
        ("= 2", "= 3"),
        ("bilinear", "anti_diagonal"),
        (", 3]", ", 4]"),
        ("= 4", "= 5"),
        ("= 5", "= 6"),
        ("'a', 'b'", "'b', 'a'"),
        ("a - b", "a + b"),
        ("6)", "7)"),
        ("70", "71"),
        ("'n'", "'o'"),
        ("#0", "#1"),
        ("'9'", "'8'"),
        ("10]", "11]"),
        ("'k'", "'l'"),
        ("= 11", "= 1"),
        ("12", "2"),
        ("13", "3"),
        ("14", "4"),
        ("15", "5"),
        ("", ""),
    ];
    let fingerprints: HashSet<_> = edits
        .iter()
        .map(|(from, to)| world(&base.replacen(from, to, 1)).fingerprint())
        .collect();
    assert_eq!(fingerprints.len(), edits.len());
}

#[test]
fn includes_are_relative_to_their_file_and_read_once() {
    let world = open(&[
        (
            "w.toml",
            b"include = ['lib\\a.toml', 'lib/b.toml']\nfields.height = 'twice(base)'",
        ),
        (
            "lib/a.toml",
            b"include = ['b.toml']\nfunctions.twice = { params = ['v'], body = '2 * v' }",
        ),
        ("lib/b.toml", b"params.k = 4\nfields.base = 'x + k'"),
    ]);
    let world = world.unwrap();
    assert_eq!(
        (
            at_points(&world, &[1.0], &[0.0])[0],
            world.files().len(),
            world.name()
        ),
        (10.0, 3, "w")
    );
}

#[test]
fn a_bad_include_is_an_error_in_the_file_that_is_at_fault() {
    let cases: [(&[u8], &str, &str); 5] = [
        (b"include = ['gone.toml']", "lib.toml", "cannot read"),
        (b"include = ['w.toml']", "lib.toml", "in a cycle"),
        (b"fields.a = 'oops'", "lib.toml", "unknown name"),
        (b"seed = 1", "lib.toml", "unknown key"),
        (b"fields.height = '2'", "w.toml", "defined twice"),
    ];
    for (library, file, cause) in cases {
        let error = open(&[
            ("w.toml", b"include = ['lib.toml']\nfields.height = '1'"),
            ("lib.toml", library),
        ])
        .unwrap_err();
        let problem = &error.problems()[0];
        assert!(
            problem.file.ends_with(file) && problem.message.contains(cause) && problem.line > 0,
            "{error}"
        );
    }
}

#[test]
fn a_folder_loads_in_name_order_without_includes_or_hidden_files() {
    let folder = folder(&[
        (
            "b.toml",
            b"include = ['a-shapes.toml']\nfields.height = 'cone'",
        ),
        ("a-shapes.toml", b"fields.cone = 'x'"),
        ("a.toml", b"fields.height = 1"),
        ("._a.toml", b"\0\x05"),
        ("notes.txt", b"?"),
    ]);
    let names: Vec<_> = World::open_dir(folder.path())
        .unwrap()
        .into_iter()
        .map(|world| world.unwrap().name().to_owned())
        .collect();
    assert_eq!(names, ["a", "b"]);
    assert!(
        World::open(folder.path())
            .unwrap_err()
            .to_string()
            .contains("not a plain file")
    );
    assert!(World::open_dir(Path::new("no such folder")).is_err());
}

#[test]
fn an_image_shapes_the_world_and_its_pixels_are_in_the_fingerprint() {
    let text = b"fields.height = \"image('map.png', x, y, spacing = 10, filter = 'linear')\"";
    let with = |pixels: &[u8], compression| {
        open(&[("w.toml", text), ("map.png", &png(pixels, compression))]).unwrap()
    };
    let world = with(&[255, 0, 0, 51], png::Compression::Fast);
    assert_eq!(
        at_points(&world, &[-5.0, 5.0, 0.0], &[5.0, -5.0, 5.0]),
        [1.0, 0.2, 0.5]
    );
    assert_eq!(
        world.fingerprint(),
        with(&[255, 0, 0, 51], png::Compression::NoCompression).fingerprint()
    );
    assert_ne!(
        world.fingerprint(),
        with(&[255, 0, 0, 52], png::Compression::Fast).fingerprint()
    );
    assert!(world.expression("image('map.png', y, x)").is_ok());
    assert!(
        world
            .expression("image('w.toml', x, y)")
            .unwrap_err()
            .to_string()
            .contains("not one of the images")
    );
}

#[test]
fn a_missing_or_corrupt_image_is_an_error_at_its_line() {
    let whole = png(&[0; 64], png::Compression::Fast);
    for (name, bytes) in [
        ("other.png", &whole[..]),
        ("map.png", &whole[..40]),
        ("map.png", b"text"),
    ] {
        let error = open(&[
            ("w.toml", b"[fields]\nheight = \"image('map.png', x, y)\""),
            (name, bytes),
        ])
        .unwrap_err();
        let problem = &error.problems()[0];
        assert!(
            (problem.line, problem.column) == (2, 17) && problem.message.contains("map.png"),
            "{error}"
        );
        assert!(error.files().iter().any(|file| file.ends_with("map.png")));
    }
}

#[test]
fn the_fingerprint_knows_which_definition_reads_which_image() {
    let [dark, light] = [0, 255].map(|grey| png(&[grey; 2], png::Compression::Fast));
    let [first, second] = [["a", "b"], ["b", "a"]].map(|[own, included]| {
        let field = |name| format!("[fields]\n{name} = \"image('m.png', x, y)\"\n");
        let main = format!("include = ['sub/i.toml']\n{}height = 'a - b'", field(own));
        let included = field(included);
        open(&[
            ("main.toml", main.as_bytes()),
            ("sub/i.toml", included.as_bytes()),
            ("m.png", &dark),
            ("sub/m.png", &light),
        ])
        .unwrap()
    });
    assert_ne!(first.height_range(), second.height_range());
    assert_ne!(first.fingerprint(), second.fingerprint());
}

#[test]
fn a_files_name_may_have_its_accents_composed_or_apart() {
    let image = png(&[9; 2], png::Compression::Fast);
    for name in ["caf\u{e9}.png", "cafe\u{301}.png"] {
        let text = format!("fields.height = \"image('{name}', x, y)\"");
        open(&[("main.toml", text.as_bytes()), (name, &image)]).unwrap();
    }
}

#[test]
fn each_way_of_reading_an_image_counts_as_a_copy() {
    let image = png(&[9; 2], png::Compression::Fast);
    let with = |height: &str| {
        let text =
            format!("params.k = {{ default = 0, min = 0, max = 9 }}\nfields.height = \"{height}\"");
        open(&[("main.toml", text.as_bytes()), ("m.png", &image)])
    };
    let terms: Vec<_> = (0..4200)
        .map(|k| format!("image('m.png', x, y, edge = {k})"))
        .collect();
    assert!(
        with(&terms.join("+"))
            .unwrap_err()
            .to_string()
            .contains("once for each")
    );

    let world = with("image('m.png', x, y, edge = k)").unwrap();
    let params = [("k".into(), 5.0)].into();
    let other = world
        .with(&terrain::world::Overrides { seed: None, params })
        .unwrap();
    assert!(other.memory() > world.memory());
}

#[test]
fn a_bundle_gives_the_same_world_as_a_folder_with_no_disk() {
    let image = png(&[9, 200, 30, 90], png::Compression::Fast);
    let files: [(&str, &[u8]); 4] = [
        ("game/main.toml", b"include = ['parts\\land.toml', './parts/../../common.toml']\nfields.height = 'land + lift'"),
        ("game/parts/land.toml", "include = ['../../common.toml']\nfields.land = \"image('caf\u{e9}.png', x, y)\"".as_bytes()),
        ("game/parts/cafe\u{301}.png", &image),
        ("common.toml", b"fields.lift = 'perlin(x, y, 9)'"),
    ];
    // The folder is deleted once this has loaded.
    let from_disk = open(&files).unwrap();
    let mut by_hand = Bundle::new(files[0].0, files[0].1);
    files
        .iter()
        .for_each(|(name, bytes)| by_hand.insert(name, *bytes));
    let terrain = |world: &World| {
        (
            world.name().to_owned(),
            world.fingerprint(),
            bits(&on_grid(world, &square(-1.0, 0.3, 9))),
        )
    };
    for bundle in [from_disk.bundle(), by_hand] {
        let world = World::from_bundle(&bundle).unwrap();
        assert_eq!(terrain(&world), terrain(&from_disk));
        assert_eq!((bundle.files().count(), world.files().len()), (4, 0));
    }
}

#[test]
fn a_bundle_never_reads_the_disk() {
    let folder = folder(&[("part.toml", b"fields.height = '1'")]);
    let text = format!("include = [{:?}]", folder.path().join("part.toml"));
    let error = World::from_bundle(&Bundle::new("main.toml", text.as_bytes())).unwrap_err();
    assert!(
        error.to_string().contains("not in the world's bundle"),
        "{error}"
    );
}

#[cfg(unix)]
#[test]
fn a_file_that_is_included_under_two_names_is_in_the_bundle_once() {
    let folder = folder(&[
        ("main.toml", b"include = ['a.toml', 'b.toml']"),
        ("a.toml", b"fields.height = 'x'"),
    ]);
    std::os::unix::fs::symlink("a.toml", folder.path().join("b.toml")).unwrap();
    let world = World::open(folder.path().join("main.toml")).unwrap();
    assert_eq!(
        World::from_bundle(&world.bundle()).unwrap().fingerprint(),
        world.fingerprint()
    );
}
