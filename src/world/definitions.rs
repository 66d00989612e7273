//! Gathers the params, functions and fields of a world file and of the files that it includes.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::blueprint::Param;
use super::error::Complaint;
use super::loader::Loader;
use super::reader::{Complaints, Entry, Table};
use super::source::{Place, Source};
use crate::expr::{Definition, Kind, RESERVED, is_name};

/// The one version of the world file that there is.
pub const FORMAT: u32 = 1;
/// The keys of an included file.
pub const SHARED_KEYS: [&str; 5] = ["format", "include", "params", "functions", "fields"];

const MAX_FILES: usize = 256;
const MAX_INCLUDE_DEPTH: usize = 32;
const MAX_PARAMETERS: usize = 64;
const MAX_NAME_BYTES: usize = 128;

#[derive(Default)]
pub struct Gathered {
    /// The world file comes first, and is added when its includes have been.
    pub includes: Vec<Source>,
    pub files: Vec<PathBuf>,
    pub params: Vec<Param>,
    pub definitions: Vec<Definition>,
    pub literals: Vec<Place>,
    /// Each field's index in `definitions`.
    pub fields: HashMap<String, usize>,
    /// Whether a file could not be read, so that names may be missing.
    pub incomplete: bool,
    /// Where each value (`false`) and function (`true`) got its name.
    names: HashMap<(bool, String), Place>,
    seen: HashSet<PathBuf>,
    /// The files being read, outermost first.
    open: Vec<PathBuf>,
    bytes: u64,
}

/// A source as TOML, or `None` after a complaint.
pub fn parse<'a>(
    source: &'a Source,
    index: usize,
    complaints: &Complaints,
) -> Option<Spanned<DeValue<'a>>> {
    let complain = |error: toml::de::Error| {
        let range = error.span().unwrap_or(0..0);
        let rest = source.text.get(range.start..).unwrap_or("");
        complaints.borrow_mut().push(Complaint {
            message: error.message().into(),
            help: rest
                .chars()
                .next()
                .and_then(lookalike)
                .or_else(|| usual_cause(error.message())),
            place: Place {
                source: index,
                range,
            },
            notes: Vec::new(),
        });
    };
    let table = DeTable::parse(&source.text).map_err(complain).ok()?;
    Some(Spanned::new(
        table.span(),
        DeValue::Table(table.into_inner()),
    ))
}

/// Advice for a character that a word processor or a web page put in.
fn lookalike(character: char) -> Option<String> {
    match character {
        '“' | '”' | '‘' | '’' => Some("write a straight quote, `\"`".into()),
        _ if character.is_whitespace() && !character.is_ascii() => Some(format!(
            "this is the special space {}: write a plain one",
            character.escape_unicode()
        )),
        _ => None,
    }
}

/// What TOML's own words mostly mean in a world file.
fn usual_cause(message: &str) -> Option<String> {
    let quoting = "an expression goes in \"quotes\", or in \"\"\"three\"\"\" if it has several lines, with 'single quotes' for text inside it";
    let causes = [
        ("escape", "write a path with `/`"),
        (
            "mantissa",
            "outside an expression, write `0.5` and not `.5`",
        ),
        ("key or value", quoting),
        ("key with no value", quoting),
        ("must be quoted", quoting),
        ("basic string", quoting),
    ];
    let found = causes.into_iter().find(|cause| message.contains(cause.0));
    found.map(|cause| cause.1.into())
}

impl Gathered {
    /// Takes in a file's definitions, after those of the files that it includes.
    pub fn file(
        &mut self,
        loader: &Loader,
        source: &Source,
        table: &Table,
        complaints: &Complaints,
    ) {
        if let Some(format) = table
            .get("format")
            .filter(|format| format.as_integer() != Some(FORMAT.into()))
        {
            format.must_be::<()>(&format!(
                "the number {FORMAT}, the only format that this version of terrain reads"
            ));
        }
        self.bytes += source.text.len() as u64;
        self.open.push(loader.identity(&source.path));
        for include in table.list("include") {
            let included = include
                .text()
                .map(|written| self.include(loader, source, written, complaints));
            if let Some(Err(message)) = included {
                include.complain::<()>(include.place(), message, None);
                self.incomplete = true;
            }
        }
        self.open.pop();
        for entry in table.entries("params") {
            self.param(&entry, complaints);
        }
        for entry in table.entries("functions") {
            self.function(&entry, complaints);
        }
        for entry in table.entries("fields") {
            if self.claim(&entry, false, complaints).is_some() {
                let index = self.define(entry.key.into(), Kind::Field(None), Some(&entry), &entry);
                self.fields.insert(entry.key.into(), index);
            }
        }
    }

    /// Adds an expression, and returns its index. One that is missing or wrong stands as 1.
    pub fn define(
        &mut self,
        name: String,
        kind: Kind,
        expression: Option<&Entry>,
        owner: &Entry,
    ) -> usize {
        let text = expression.and_then(|entry| match (entry.as_text(), entry.as_number()) {
            (Some(text), _) => Some(text.into()),
            (_, Some(number)) if number.is_finite() => Some(format!("{number:?}")),
            _ => entry.must_be("an expression in quotes, or a number"),
        });
        self.literals
            .push(expression.map_or(owner.at(0..0), Entry::place));
        self.definitions.push(Definition {
            name,
            kind,
            text: text.unwrap_or_else(|| "1".into()),
        });
        self.definitions.len() - 1
    }

    fn include(
        &mut self,
        loader: &Loader,
        from: &Source,
        written: &str,
        complaints: &Complaints,
    ) -> Result<(), String> {
        let path = loader.resolve(&from.path, written);
        let identity = loader.identity(&path);
        if self.open.contains(&identity) {
            return Err(format!("{} includes itself, in a cycle", path.display()));
        }
        if !self.seen.insert(identity) {
            loader.skip(&path);
            return Ok(());
        }
        if self.seen.len() > MAX_FILES || self.open.len() > MAX_INCLUDE_DEPTH {
            return Err(format!(
                "a world can include at most {MAX_FILES} files, {MAX_INCLUDE_DEPTH} deep"
            ));
        }
        self.files.extend(loader.is_on_disk().then(|| path.clone()));
        let source = Source::read(loader, &path)?;
        if self.bytes + source.text.len() as u64 > Source::MAX_BYTES {
            return Err(format!(
                "a world and its includes are limited to {} MiB",
                Source::MAX_BYTES >> 20
            ));
        }
        let slot = self.includes.len();
        self.includes.push(Source::new("", ""));
        match parse(&source, slot + 1, complaints) {
            Some(document) => self.file(
                loader,
                &source,
                &Entry::document(slot + 1, &document, complaints).table(&SHARED_KEYS),
                complaints,
            ),
            None => self.incomplete = true,
        }
        self.includes[slot] = source;
        Ok(())
    }

    fn param(&mut self, entry: &Entry, complaints: &Complaints) -> Option<()> {
        const ANY: std::ops::RangeInclusive<f64> = -1e18..=1e18;
        self.claim(entry, false, complaints)?;
        let [default, min, max] = if entry.is_table() {
            let table = entry.table(&["default", "min", "max"]);
            let default = table
                .require("default")
                .and_then(|default| default.number(ANY))
                .unwrap_or(0.0);
            let [min, max] =
                ["min", "max"].map(|key| table.or(key, default, |end| end.number(ANY)));
            if table.get("default").is_some() && !(min..=max).contains(&default) {
                entry.must_be::<()>("in order, with `min` <= `default` <= `max`");
            }
            [default, min, max]
        } else {
            let fixed = entry
                .as_number()
                .or_else(|| entry.must_be("a number, or as in { default = 1, min = 0, max = 2 }"));
            [fixed.and_then(|_| entry.number(ANY)).unwrap_or(1.0); 3]
        };
        self.params.push(Param {
            name: entry.key.into(),
            value: default,
            default,
            min,
            max,
        });
        Some(())
    }

    fn function(&mut self, entry: &Entry, complaints: &Complaints) -> Option<()> {
        self.claim(entry, true, complaints)?;
        let table = entry.table(&["params", "body"]);
        let mut parameters: Vec<String> = Vec::new();
        for item in table.list("params") {
            match item.text() {
                _ if parameters.len() == MAX_PARAMETERS => {
                    return item.must_be(&format!("at most {MAX_PARAMETERS} names"));
                }
                Some(name)
                    if is_name(name)
                        && name != "let"
                        && !parameters.iter().any(|known| known == name) =>
                {
                    parameters.push(name.into())
                }
                Some(_) => item
                    .must_be("distinct names of letters, digits and `_`")
                    .unwrap_or(()),
                None => {}
            }
        }
        self.define(
            entry.key.into(),
            Kind::Function(parameters),
            table.require("body"),
            entry,
        );
        Some(())
    }

    /// Checks that an entry's key is a name that expressions can use, and that it is new.
    fn claim(&mut self, entry: &Entry, is_function: bool, complaints: &Complaints) -> Option<()> {
        let (name, place) = (entry.key, entry.key_place.clone());
        if !is_name(name) || name.len() > MAX_NAME_BYTES {
            let help = format!(
                "a name has up to {MAX_NAME_BYTES} letters, digits and `_`, and does not start with a digit"
            );
            return entry.complain(
                place,
                "this is not a name that an expression can use".into(),
                Some(help),
            );
        }
        if RESERVED.contains(&name) {
            return entry.complain(
                place,
                format!("`{name}` is reserved, so nothing else can have that name"),
                None,
            );
        }
        let Some(first) = self.names.insert((is_function, name.into()), place.clone()) else {
            return Some(());
        };
        entry.complain::<()>(place.clone(), format!("`{name}` is defined twice"), None);
        if let Some(complaint) = complaints
            .borrow_mut()
            .last_mut()
            .filter(|last| last.place == place)
        {
            complaint
                .notes
                .push(("it is also defined here".into(), first));
        }
        None
    }
}
