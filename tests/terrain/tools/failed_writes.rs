//! A command that cannot finish says why in one line, and leaves existing files as they were.

use super::{Folder, assert_mentions};

const FORMATS: [&str; 5] = ["f32", "r16", "png16", "exr", "glb"];

#[track_caller]
fn assert_one_line(error: &str, cause: &str) {
    assert_eq!(error.lines().count(), 1, "{error}");
    assert_mentions(error, cause);
}

#[test]
fn an_unwritable_path_is_named() {
    let folder = Folder::new();
    for command in ["export plane.toml --format f32 -o", "render plane.toml -o"] {
        for path in ["missing/a", "plane.toml/a", "."] {
            assert_one_line(
                &folder.fail(&format!("{command} {path}")),
                &format!("cannot write {path}: "),
            );
        }
    }
    assert_one_line(
        &folder.fail("new missing/a.toml"),
        "cannot write missing/a.toml",
    );
    assert_one_line(
        &folder.fail("bake plane.toml --area 0,0,1,1 -o plane.toml"),
        "cannot write plane.toml",
    );
}

#[test]
fn a_height_that_is_not_finite_part_way_through_keeps_the_old_file() {
    let folder = Folder::new();
    folder.write(
        "plane.toml",
        "height_range = [0, 9]\nfields.height = '1 / (y - 600)'",
    );
    folder.write("old", "old");
    for format in FORMATS {
        let error = folder.fail(&format!(
            "export plane.toml --format {format} --size 9,1200 -o old"
        ));
        assert_one_line(&error, ", 600)");
        assert_eq!(folder.read("old"), b"old");
    }
    assert_eq!(folder.files("."), ["old", "plane.toml"]);
}

#[cfg(unix)]
mod unix {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::{PermissionsExt, symlink};
    use std::process::Command;

    use super::super::{fails, succeeds};
    use super::*;

    /// A limit on a file's size fails writes as a full disk does, and needs no privileges.
    #[test]
    fn running_out_of_room_keeps_the_old_file() {
        let folder = Folder::new();
        folder.write("old", "old");
        let exports = FORMATS.map(|format| format!("export --format {format} --size 300"));
        for command in exports
            .iter()
            .map(String::as_str)
            .chain(["render --size 300"])
        {
            let script =
                format!("ulimit -f 8; exec \"$0\" {command} plane.toml --field secret_ore -o old");
            let mut shell = Command::new("sh");
            shell
                .args(["-c", &script, env!("CARGO_BIN_EXE_terrain")])
                .current_dir(folder.path("."));
            assert_one_line(&fails(&mut shell), "cannot write old: File too large");
            assert_eq!(folder.read("old"), b"old");
        }
        assert_eq!(folder.files("."), ["old", "plane.toml"]);
    }

    #[test]
    fn an_interrupted_export_leaves_nothing_behind() {
        let folder = Folder::new();
        let line = "export plane.toml --field secret_ore --size 131072 --threads 1 -o a.png";
        let begun = |name: &String| {
            folder
                .path(name)
                .metadata()
                .is_ok_and(|file| file.len() > 10_000)
        };
        let mut export = folder.start(line, || folder.files(".").iter().any(begun));
        succeeds(Command::new("sh").args(["-c", &format!("kill {}", export.id())]));
        assert_eq!(export.wait().unwrap().code(), Some(143));
        assert_eq!(folder.files("."), ["plane.toml"]);
    }

    #[test]
    fn a_replaced_file_keeps_its_links_and_permissions() {
        let folder = Folder::new();
        folder.write("real", "old");
        fs::set_permissions(folder.path("real"), Permissions::from_mode(0o640)).unwrap();
        symlink("real", folder.path("link.f32")).unwrap();
        folder.run("export plane.toml --size 2 -o link.f32");
        let real = folder.path("real").metadata().unwrap();
        assert_eq!((real.len(), real.permissions().mode() & 0o777), (16, 0o640));
        assert!(folder.path("link.f32").is_symlink());
    }

    #[test]
    fn standard_output_may_be_appended_to_a_file() {
        let folder = Folder::new();
        folder.write("all", "what was there");
        let file = std::fs::File::options()
            .append(true)
            .open(folder.path("all"));
        let mut command = folder.command("export plane.toml --format f32 --size 1 -o /dev/stdout");
        assert!(
            command
                .stdout(file.unwrap())
                .output()
                .unwrap()
                .status
                .success()
        );
        assert_eq!(folder.read("all"), b"what was there\0\0\0\0");
    }

    #[test]
    fn standard_output_gets_the_data_and_nothing_else() {
        let folder = Folder::new();
        let line = "export plane.toml --format f32 --size 2 -o /dev/stdout";
        let piped = folder.command(line).output().unwrap().stdout;
        assert_eq!(super::super::numbers::<f32>(&piped), [0.0, 0.25, 0.5, 0.75]);
        succeeds(
            folder
                .command(line)
                .stdout(fs::File::create(folder.path("redirected")).unwrap()),
        );
        assert_eq!(folder.read("redirected"), piped);
        assert_eq!(folder.files("."), ["plane.toml", "redirected"]);
    }
}

#[test]
fn no_output_replaces_a_file_that_the_world_is_made_from() {
    let folder = Folder::new();
    folder.run("render plane.toml -o mask.png --size 8");
    folder.write("masked.toml", "fields.height = \"image('mask.png', x, y)\"");
    let before = folder.read("mask.png");
    for command in ["render", "export"] {
        let error = folder.fail(&format!("{command} masked.toml -o ./mask.png"));
        assert_mentions(&error, "the world is made from this file");
    }
    assert_eq!(folder.read("mask.png"), before);
}
