//! `check`, `bench`, `new`, `completions`, and what every command shares.

use serde_json::Value;
use terrain::kernel::simd::InstructionSet;
use terrain::world::World;
use terrain::world::builtin::WORLDS;

use super::{Folder, PLANE, assert_mentions};

fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

#[test]
fn check_shows_the_fingerprint_bounds_operations_and_each_fields_cost() {
    let report = Folder::new().run("check plane.toml");
    let fingerprint = World::parse("plane", PLANE)
        .unwrap()
        .fingerprint()
        .to_string();
    for part in [
        &fingerprint,
        "-1000 to 3000 m",
        "before optimising",
        "secret_ore",
        "west, east",
    ] {
        assert_mentions(&report, part);
    }
}

#[test]
fn a_bad_world_stops_every_command_with_its_place_and_an_excerpt() {
    let folder = Folder::new();
    folder.write("bad.toml", "[fields]\nheight = \"1 + perlim(x, y)\"\n");
    for command in [
        "check",
        "bench",
        "render -o a.png",
        "export -o a.f32",
        "bake -o a --area 0,0,1,1",
    ] {
        let error = folder.fail(&format!("{command} bad.toml"));
        assert_mentions(&error, "bad.toml:2:15");
        assert_mentions(&error, "1 + perlim(x, y)");
        assert!(
            error.starts_with("error") && !error.contains("error: error"),
            "{error}"
        );
    }
    assert_eq!(folder.files("."), ["bad.toml", "plane.toml"]);
}

#[test]
fn an_unknown_world_lists_the_built_in_ones() {
    assert_mentions(&Folder::new().fail("check nowhere"), WORLDS[0].0);
}

#[test]
fn a_seed_or_a_param_on_the_command_line_means_what_it_does_in_the_file() {
    let folder = Folder::new();
    let fingerprint =
        |line: &str| json(&folder.run(&format!("check --json {line}")))["fingerprint"].clone();
    for (option, written, edited) in [
        ("--seed -5", "987654321", "-5"),
        ("--seed atoll", "987654321", "'atoll'"),
        ("--param lift=7", "default = 0", "default = 7"),
    ] {
        folder.write("edited.toml", &PLANE.replace(written, edited));
        assert_ne!(
            fingerprint(&format!("plane.toml {option}")),
            fingerprint("plane.toml")
        );
        let export = |world: &str| {
            folder.run(&format!("export {world} --size 9 -o h.f32"));
            folder.run(&format!(
                "export {world} --size 9 --field secret_ore -o o.f32"
            ));
            [folder.read("h.f32"), folder.read("o.f32")]
        };
        assert_eq!(
            export(&format!("plane.toml {option}")),
            export("edited.toml"),
            "{option}"
        );
    }
    assert_mentions(&folder.fail("check plane.toml --param lift=101"), "100");
    assert_mentions(&folder.fail("check plane.toml --param lfit=1"), "lfit");
}

#[test]
fn bench_reports_the_median_time_of_a_sample() {
    let report = json(&Folder::new().run("bench plane.toml --field biome --seconds 0.01 --json"));
    let [low, median, high] =
        ["_p10", "", "_p90"].map(|end| report[format!("ns_per_sample{end}")].as_f64().unwrap());
    assert!(0.0 < low && low <= median && median <= high);
    assert_eq!(
        (&report["tile_size"], &report["threads"]),
        (&17.into(), &1.into())
    );
}

#[test]
fn each_instruction_set_can_be_chosen_and_those_without_fma_warn() {
    let folder = Folder::new();
    let mut files = Vec::new();
    for set in InstructionSet::available() {
        let line = format!("export plane.toml --field secret_ore --size 40 -o a.f32 --simd {set}");
        let output = folder.command(&line).output().unwrap();
        assert!(output.status.success());
        assert_eq!(
            String::from_utf8_lossy(&output.stderr).contains("FMA"),
            !set.has_fma()
        );
        files.push(folder.read("a.f32"));
    }
    files.dedup();
    assert_eq!(files.len(), 1);
    assert_mentions(&folder.fail("check plane.toml --simd mmx"), "this CPU has");
}

#[test]
fn new_copies_a_built_in_world_with_a_long_random_seed() {
    let folder = Folder::new();
    let mut seeds = Vec::new();
    for (name, source) in WORLDS {
        folder.run(&format!("new my-{name}.toml --from {name}"));
        let text = String::from_utf8(folder.read(&format!("my-{name}.toml"))).unwrap();
        let [mut copy, mut original] =
            [&text, *source].map(|text| text.parse::<toml::Table>().unwrap());
        seeds.push(copy.remove("seed").unwrap().as_integer().unwrap());
        original.remove("seed");
        assert_eq!(copy, original);
        assert_eq!(
            text.matches('#').count(),
            source.matches('#').count(),
            "comments are kept"
        );
    }
    folder.run("new other.toml");
    let other = World::open(folder.path("other.toml")).unwrap().seed().0 as i64;
    assert!(seeds.iter().all(|&seed| seed > 1 << 60 && seed != other));
}

#[test]
fn new_never_overwrites() {
    let folder = Folder::new();
    assert_mentions(&folder.fail("new plane.toml"), "already exists");
    assert_eq!(folder.read("plane.toml"), PLANE.as_bytes());
}

#[test]
fn completions_know_the_commands_and_their_values() {
    for shell in ["bash", "zsh", "fish"] {
        let script = Folder::new().run(&format!("completions {shell}"));
        assert_mentions(&script, "preview");
        assert_mentions(&script, "png16");
    }
}

#[test]
fn every_command_has_examples_and_they_parse() {
    let folder = Folder::new();
    for name in ["check", "bench", "render", "export", "bake"] {
        let help = folder.run(&format!("{name} --help"));
        let examples: Vec<_> = help
            .lines()
            .filter_map(|line| line.strip_prefix("  terrain "))
            .collect();
        assert!(examples.len() >= 2, "{help}");
        for example in examples {
            // The only fault is that the examples' world does not exist here.
            let error = folder.fail(&example.replace("'slope(height) - 0.5'", "x"));
            assert_mentions(&error, "island.toml: no such file");
        }
    }
    for name in ["preview", "new", "completions"] {
        assert_mentions(&folder.run(&format!("{name} --help")), "Examples:");
    }
}

#[test]
fn a_misspelt_log_level_is_refused_instead_of_silencing_the_log() {
    let error = Folder::new().fail("serve plane.toml --listen 127.0.0.1:0 --log warning");
    assert_mentions(&error, "the levels are");
}
