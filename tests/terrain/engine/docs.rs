//! The manual's examples compile, and its tables of functions are the compiler's.

use std::path::Path;

use terrain::world::{World, function_reference};

use super::{file_of, on_grid, square};

const DOCS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs");

#[test]
fn every_example_of_a_world_or_an_expression_compiles_and_evaluates() {
    let pages = std::fs::read_dir(DOCS)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let pages = pages.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    let mut examples = 0;
    for page in pages.chain([Path::new(DOCS).join("../README.md")]) {
        let text = std::fs::read_to_string(&page).unwrap();
        for block in text.split("```").skip(1).step_by(2) {
            let file = match block.split_once(char::is_whitespace) {
                Some(("terrain", expression)) => file_of(expression),
                Some(("toml", file)) if file.contains("[fields]") && !file.contains("image(") => {
                    file.into()
                }
                _ => continue,
            };
            let world = World::parse("example", &file)
                .unwrap_or_else(|error| panic!("{}:\n{error}", page.display()));
            on_grid(&world, &square(-2000.0, 100.0, 40));
            examples += 1;
        }
    }
    assert!(examples >= 9, "only {examples} examples were found");
}

#[test]
fn the_function_tables_are_the_compiler_s() {
    let path = Path::new(DOCS).join("functions.md");
    let page = std::fs::read_to_string(&path)
        .unwrap()
        .replace("\r\n", "\n");
    let (start, end) = (
        page.find("-->\n").unwrap() + 4,
        page.find("<!-- end").unwrap(),
    );
    let tables = function_reference() + "\n";
    if std::env::var_os("TERRAIN_UPDATE").is_some() {
        return std::fs::write(path, [&page[..start], &tables, &page[end..]].concat()).unwrap();
    }
    assert_eq!(page[start..end], tables);
}
