//! `terrain render` draws the right thing in the right place.

use super::{Folder, Image, assert_mentions};

fn render(folder: &Folder, options: &str) -> (Image, String) {
    let text = folder.run(&format!("render plane.toml -o a.png {options}"));
    (Image::decode(&folder.read("a.png")), text)
}

fn is_blue([red, green, blue]: [u8; 3]) -> bool {
    blue > red && blue > green
}

#[test]
fn relief_has_north_at_the_top_and_sea_below_zero() {
    let (image, _) = render(&Folder::new(), "--area -100,-50,100,50 --spacing 2");
    assert_eq!(image.size, [100, 50]);
    for (column, row) in (0..100).flat_map(|column| (0..50).map(move |row| (column, row))) {
        let height = super::plane(-100.0 + 2.0 * column as f64, 48.0 - 2.0 * row as f64);
        assert_eq!(
            is_blue(image.rgb(column, row)),
            height < 0.0,
            "at {column}, {row}"
        );
    }
}

#[test]
fn a_field_or_an_expression_changes_from_blue_exactly_at_zero() {
    let folder = Folder::new();
    for (subject, zero) in [("--field east", 10), ("--expression east-50", 60)] {
        let (image, _) = render(&folder, &format!("{subject} --origin -10,0 --size 100,2"));
        let blues: Vec<_> = (0..100)
            .filter(|&column| is_blue(image.rgb(column, 0)))
            .collect();
        assert_eq!(blues, Vec::from_iter(0..zero));
        assert_ne!(image.rgb(zero, 0), image.rgb(99, 0));
    }
}

#[test]
fn biomes_have_their_own_colours_and_their_shares_are_printed() {
    let (image, text) = render(
        &Folder::new(),
        "--biomes --shade=false --origin -24,0 --size 100,4",
    );
    assert_eq!(
        [image.rgb(24, 0), image.rgb(25, 0)],
        [[0x10, 0x20, 0x30], [0xc0, 0xd0, 0xe0]]
    );
    assert_mentions(&text, "25.0%  #102030  west");
}

#[test]
fn slopes_that_face_the_north_west_are_lit() {
    let folder = Folder::new();
    let brightness = |height: &str| {
        folder.write("plane.toml", &super::PLANE.replace("x / 4 + y / 2", height));
        render(&folder, "--biomes --origin 1,0 --size 1")
            .0
            .rgb(0, 0)[0]
    };
    let [facing, level, away] = ["9 + x - y", "9", "9 - x + y"].map(brightness);
    assert!(facing > level && level == 0xc0 && away < level);
}

#[test]
fn objects_are_dots_only_where_they_stand() {
    let folder = Folder::new();
    let [(bare, _), (dotted, _)] = ["", " --objects"]
        .map(|option| render(&folder, &format!("--size 300 --spacing 1{option}")));
    let differs = |rows: std::ops::Range<usize>| {
        let bytes = rows.start * 900..rows.end * 900;
        bare.bytes[bytes.clone()] != dotted.bytes[bytes]
    };
    assert!(differs(0..20) && differs(120..140) && !differs(156..300));
    assert_mentions(
        &render(&folder, "--objects --size 9 --spacing 50").1,
        "too dense",
    );
}

#[test]
fn what_cannot_be_drawn_is_named_and_leaves_no_file() {
    let folder = Folder::new();
    for (options, cause) in [
        ("--field nope", "nope"),
        ("--expression 1+", "1+"),
        ("--expression sqrt(x) --size 8", "not a finite number"),
        ("--size 100000,100000", "limit"),
        ("--area 0,0,1e9,1e9 --spacing 1e-300", "limit"),
        ("--area 5,0,5,9", "X0 below X1"),
    ] {
        assert_mentions(
            &folder.fail(&format!("render plane.toml -o a.png {options}")),
            cause,
        );
    }
    assert_eq!(folder.files("."), ["plane.toml"]);
}
