//! The keys of a world file: from its text to a [`Blueprint`].

use std::collections::HashSet;

use serde::Deserialize;
use toml::de::ValueDeserializer;

use super::blueprint::{Biome, Blueprint, ObjectKind};
use super::definitions::{Gathered, SHARED_KEYS, parse};
use super::error::{Complaint, WorldError};
use super::loader::Loader;
use super::reader::{Complaints, Entry, Table};
use super::source::Source;
use crate::expr::{self, ClimateBox, Diagnostic, Kind, Module, Score};
use crate::grid::{Layout, MAX_LOD, MAX_TILE_CELLS, Surface};
use crate::kernel::boxes::BoxIndex;
use crate::kernel::hash::Seed;
use crate::template::Settings;

/// The keys that only the world file itself can have.
const OWN_KEYS: [&str; 10] = [
    "seed",
    "tile_cells",
    "spacing",
    "surface",
    "height_range",
    "height_step",
    "publish",
    "biome",
    "object",
    "template",
];
const SURFACES: [(&str, Surface); 3] = [
    ("main_diagonal", Surface::MainDiagonal),
    ("anti_diagonal", Surface::AntiDiagonal),
    ("bilinear", Surface::Bilinear),
];
const MAX_BIOMES: usize = 256;
const MAX_CLIMATE_AXES: usize = 16;
// A box takes more than four bytes to write, so no file can hold too many.
const _: () = assert!(Source::MAX_BYTES as usize / 4 <= BoxIndex::MAX_BOXES);
const MAX_OBJECT_KINDS: usize = 256;
const MAX_LABEL_BYTES: usize = 128;

/// A blueprint, with what is wrong with it so far. Compiling it can find more.
pub struct Draft {
    pub blueprint: Blueprint,
    pub complaints: Vec<Complaint>,
    pub diagnostics: Vec<Diagnostic>,
}

/// Fails only where so much is missing that further errors would mislead.
pub fn read(name: &str, loader: &Loader, source: Source) -> Result<Draft, WorldError> {
    let complaints = Complaints::default();
    let mut gathered = Gathered::default();
    gathered
        .files
        .extend(loader.is_on_disk().then(|| source.path.clone()));
    let mut diagnostics = Vec::new();
    let blueprint = parse(&source, 0, &complaints).and_then(|document| {
        let document = Entry::document(0, &document, &complaints);
        let table = document.table(&[&SHARED_KEYS[..], &OWN_KEYS].concat());
        gathered.file(loader, &source, &table, &complaints);
        (!gathered.incomplete)
            .then(|| world(name, &document, &table, &mut gathered, &mut diagnostics))
    });
    let sources: Vec<_> = std::iter::once(source).chain(gathered.includes).collect();
    let (complaints, files) = (complaints.into_inner(), gathered.files);
    match blueprint {
        Some(blueprint) => Ok(Draft {
            blueprint: Blueprint {
                sources,
                files,
                ..blueprint
            },
            complaints,
            diagnostics,
        }),
        None => Err(WorldError::new(
            complaints,
            &sources.iter().collect::<Vec<_>>(),
            files,
        )),
    }
}

fn world(
    name: &str,
    document: &Entry,
    table: &Table,
    gathered: &mut Gathered,
    diagnostics: &mut Vec<Diagnostic>,
) -> Blueprint {
    let height_range = table
        .get("height_range")
        .and_then(|range| range.span(-1e30..=1e30));
    let height_range = height_range.map(|range| range.map(|end| end as f32));
    match gathered.fields.get("height") {
        Some(&height) => gathered.definitions[height].kind = Kind::Field(height_range),
        None => {
            let place = table.get("fields").unwrap_or(document).key_place.clone();
            let help = "add `height = \"40 * perlin(x, y, wavelength = 300)\"` under `[fields]`";
            document.complain::<()>(
                place,
                "a world needs the field `height`".into(),
                Some(help.into()),
            );
        }
    }
    let mut seen = HashSet::from(["height"]);
    let published = table.list("publish").into_iter().filter_map(|entry| {
        let name = entry.text()?;
        field(&entry, name, entry.place(), gathered)?;
        seen.insert(name).then(|| name.to_owned())
    });
    let published = published.collect();
    let (biomes, rules): (Vec<_>, Vec<_>) = biomes(table, gathered).into_iter().unzip();
    let (objects, object_rules) = objects(table, gathered).into_iter().unzip();
    let params = std::mem::take(&mut gathered.params);
    let names = params.iter().map(|param| param.name.as_str());
    let blueprint = Blueprint {
        name: name.into(),
        sources: Vec::new(),
        files: Vec::new(),
        seed: table.or("seed", Seed(0), seed),
        layout: Layout {
            tile_cells: table.or("tile_cells", 256, |cells| cells.whole(1..=MAX_TILE_CELLS)),
            spacing: table.or("spacing", 1.0, |spacing| spacing.number(0.001..=100_000.0)),
            surface: table.or("surface", Surface::MainDiagonal, surface),
        },
        height_step: table.or("height_step", 0.015625, |step| step.number(1e-6..=10_000.0)),
        template: table
            .get("template")
            .map(|entry| template(entry).unwrap_or_default()),
        module: Module::new(
            std::mem::take(&mut gathered.definitions),
            names,
            &rules,
            diagnostics,
        ),
        scores: rules.into_iter().map(|rule| rule.score).collect(),
        literals: std::mem::take(&mut gathered.literals),
        height_range,
        published,
        params,
        biomes,
        objects,
        object_rules,
    };
    check_misplaced(table, &blueprint);
    blueprint
}

/// TOML puts a setting that is written below a table's header into that table, where it would
/// silently be a field or a param.
fn check_misplaced(table: &Table, blueprint: &Blueprint) {
    // A key that is added later must stay out of this list, or a world that has a field of that
    // name would stop loading.
    const SETTINGS: [&str; 9] = [
        "format",
        "seed",
        "tile_cells",
        "spacing",
        "surface",
        "height_range",
        "height_step",
        "publish",
        "include",
    ];
    let tables = ["fields", "params"]
        .into_iter()
        .filter_map(|key| table.get(key));
    for entry in tables
        .filter(|table| table.is_table())
        .flat_map(Entry::entries)
    {
        if SETTINGS.contains(&entry.key)
            && !blueprint.module.reads(entry.key)
            && !blueprint.published.iter().any(|name| name == entry.key)
        {
            let message = format!(
                "`{}` is not a setting here, and nothing reads it",
                entry.key
            );
            let help = "move it to the top of the file, above the first `[table]`";
            entry.complain::<()>(entry.key_place.clone(), message, Some(help.into()));
        }
    }
}

fn seed(entry: &Entry) -> Option<Seed> {
    let integer = entry
        .as_integer()
        .filter(|seed| (i64::MIN.into()..=u64::MAX.into()).contains(seed));
    let seed = integer
        .map(|seed| Seed(seed as u64))
        .or(entry.as_text().map(Seed::from_text));
    seed.or_else(|| entry.must_be("a 64-bit whole number, or text in quotes"))
}

fn surface(entry: &Entry) -> Option<Surface> {
    let name = entry.text()?;
    let found = SURFACES.into_iter().find(|surface| surface.0 == name);
    found.map(|surface| surface.1).or_else(|| {
        let message = "`surface` must be \"main_diagonal\", \"anti_diagonal\" or \"bilinear\"";
        entry.complain(
            entry.place(),
            message.into(),
            entry.suggest(name, SURFACES.map(|surface| surface.0)),
        )
    })
}

/// The index of the field that `name`, written at `place`, refers to.
fn field(
    entry: &Entry,
    name: &str,
    place: super::source::Place,
    gathered: &Gathered,
) -> Option<usize> {
    gathered.fields.get(name).copied().or_else(|| {
        let help = entry.suggest(name, gathered.fields.keys().map(String::as_str));
        entry.complain(
            place,
            format!("unknown field `{}`", name.escape_debug()),
            help,
        )
    })
}

/// The tables of a `[[key]]`, each with its unique label, which is its first key's value.
fn labelled<'a>(
    table: &Table<'a>,
    key: &str,
    keys: &[&str],
    most: usize,
) -> Vec<(String, Entry<'a>, Table<'a>)> {
    if let Some(entry) = table.get(key).filter(|entry| !entry.is_list()) {
        entry.must_be::<()>(&format!("a list of tables, each headed `[[{key}]]`"));
        return Vec::new();
    }
    let (mut entries, mut seen) = (table.list(key), HashSet::new());
    if let Some(extra) = entries.get(most) {
        extra.complain::<()>(
            extra.place(),
            format!("a world has at most {most} of `[[{key}]]`"),
            None,
        );
        entries.truncate(most);
    }
    let one = |entry: Entry<'a>| {
        let table = entry.table(keys);
        let label = table.require(keys[0])?;
        let text = label.text()?;
        if text.is_empty() || text.len() > MAX_LABEL_BYTES || text.contains(char::is_control) {
            return label.must_be(&format!("1 to {MAX_LABEL_BYTES} bytes of text on one line"));
        }
        if !seen.insert(text) {
            return label.complain(
                label.place(),
                format!("the {key} `{text}` is defined twice"),
                None,
            );
        }
        Some((text.to_owned(), entry, table))
    };
    entries.into_iter().filter_map(one).collect()
}

fn biomes(table: &Table, gathered: &mut Gathered) -> Vec<(Biome, expr::Biome)> {
    let mut climate = Climate::default();
    let biome = |(name, entry, table): (String, Entry, Table)| {
        let (weight, boxes) = (table.get("weight"), table.get("climate"));
        if weight.is_some() == boxes.is_some() {
            let message =
                format!("the biome `{name}` needs either `weight` or `climate`, and not both");
            entry.complain::<()>(entry.place(), message, None);
        }
        let boxes = boxes.and_then(|boxes| climate.boxes(boxes, gathered));
        let weighted = || {
            Score::Weight(gathered.define(
                format!("weight of {name}"),
                Kind::Anonymous,
                weight,
                &entry,
            ))
        };
        let score = boxes.map_or_else(weighted, Score::Climate);
        let color = table.or("color", [128; 3], color);
        (
            Biome {
                name: name.clone(),
                color,
            },
            expr::Biome { name, score },
        )
    };
    labelled(
        table,
        "biome",
        &["name", "color", "weight", "climate"],
        MAX_BIOMES,
    )
    .into_iter()
    .map(biome)
    .collect()
}

fn color(entry: &Entry) -> Option<[u8; 3]> {
    let digits = entry.as_text().and_then(|text| text.strip_prefix('#'));
    let digits =
        digits.filter(|digits| digits.len() == 6 && digits.chars().all(|c| c.is_ascii_hexdigit()));
    let bytes = digits
        .and_then(|digits| u32::from_str_radix(digits, 16).ok())
        .map(u32::to_be_bytes);
    bytes
        .map(|[_, red, green, blue]| [red, green, blue])
        .or_else(|| entry.must_be("six hex digits, as in \"#2b5d8a\""))
}

/// Counts the axes of all biomes against their limit.
#[derive(Default)]
struct Climate {
    axes: HashSet<usize>,
}

impl Climate {
    fn boxes(&mut self, entry: &Entry, gathered: &Gathered) -> Option<Vec<ClimateBox>> {
        let boxes = if entry.is_list() {
            entry.list()
        } else {
            vec![entry.clone()]
        };
        let is_box = |entry: &Entry| {
            entry
                .value
                .get_ref()
                .as_table()
                .is_some_and(|table| !table.is_empty())
        };
        if boxes.is_empty() || !boxes.iter().all(is_box) {
            return entry.must_be("a box such as { moisture = [-1, 0] }, or a list of boxes");
        }
        let mut spans = |one: &Entry| {
            one.entries()
                .iter()
                .filter_map(|axis| self.span(axis, gathered))
                .collect::<Vec<_>>()
        };
        let boxes: Vec<_> = boxes.iter().map(&mut spans).collect();
        boxes.iter().all(|spans| !spans.is_empty()).then_some(boxes)
    }

    fn span(&mut self, axis: &Entry, gathered: &Gathered) -> Option<(usize, [f32; 2])> {
        let field = field(axis, axis.key, axis.key_place.clone(), gathered)?;
        let ends = match axis.as_number() {
            Some(_) => [axis.number(-1e15..=1e15)?; 2],
            None => axis.span(f64::NEG_INFINITY..=f64::INFINITY)?,
        };
        if ends[0] > 1e15 || ends[1] < -1e15 {
            return axis.must_be("a span that reaches within 1e15 of 0");
        }
        if self.axes.len() == MAX_CLIMATE_AXES && !self.axes.contains(&field) {
            let message = format!("climate boxes can use at most {MAX_CLIMATE_AXES} fields");
            return axis.complain(axis.key_place.clone(), message, None);
        }
        self.axes.insert(field);
        Some((field, ends.map(|end| end as f32)))
    }
}

fn objects(table: &Table, gathered: &mut Gathered) -> Vec<(ObjectKind, [usize; 2])> {
    let object = |(kind, entry, table): (String, Entry, Table)| {
        let rules = ["probability", "amount"].map(|key| {
            gathered.define(
                format!("{key} of {kind}"),
                Kind::Anonymous,
                table.get(key),
                &entry,
            )
        });
        let object = ObjectKind {
            min_distance: table
                .require("min_distance")
                .and_then(|distance| distance.number(0.01..=1e6))
                .unwrap_or(1.0),
            max_lod: table.or("max_lod", 0, |lod| lod.whole(0..=MAX_LOD)),
            scale: table.or("scale", [0.75, 1.25], |scale| scale.span(0.0..=1e6)),
            kind,
        };
        (object, rules)
    };
    let keys = [
        "kind",
        "min_distance",
        "max_lod",
        "probability",
        "amount",
        "scale",
    ];
    labelled(table, "object", &keys, MAX_OBJECT_KINDS)
        .into_iter()
        .map(object)
        .collect()
}

fn template(entry: &Entry) -> Option<Settings> {
    let defaults = toml::Table::try_from(Settings::default()).expect("settings are a table");
    let known: Vec<_> = defaults.keys().map(String::as_str).collect();
    let table = entry.table(&known);
    if !entry.is_table()
        || entry
            .entries()
            .iter()
            .any(|entry| !known.contains(&entry.key))
    {
        return None;
    }
    let (place, message) = match Settings::deserialize(ValueDeserializer::from(entry.value.clone()))
    {
        Err(error) => (
            error.span().map(|range| entry.at(range)),
            error.message().to_owned(),
        ),
        Ok(settings) => match settings.check() {
            Ok(()) => return Some(settings),
            Err(bad) => (table.get(bad.key).map(Entry::place), bad.to_string()),
        },
    };
    entry.complain(place.unwrap_or(entry.key_place.clone()), message, None)
}
