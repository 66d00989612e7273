//! Reads typed values out of parsed TOML. It notes each that is wrong and carries on, so that one
//! run reports them all.

use std::cell::RefCell;
use std::ops::{Range, RangeInclusive};

use toml::Spanned;
use toml::de::DeValue;

use super::error::Complaint;
use super::source::Place;
use crate::expr::{Diagnostic, suggest};

pub type Complaints = RefCell<Vec<Complaint>>;

/// A TOML value, with the key that it has.
#[derive(Clone)]
pub struct Entry<'a> {
    pub key: &'a str,
    pub key_place: Place,
    pub value: &'a Spanned<DeValue<'a>>,
    complaints: &'a Complaints,
}

/// A table whose keys have been checked.
pub struct Table<'a> {
    whole: Entry<'a>,
    entries: Vec<Entry<'a>>,
}

impl<'a> Entry<'a> {
    /// The table that is a whole file.
    pub fn document(
        source: usize,
        value: &'a Spanned<DeValue<'a>>,
        complaints: &'a Complaints,
    ) -> Self {
        let key_place = Place {
            source,
            range: 0..0,
        };
        Self {
            key: "the file",
            key_place,
            value,
            complaints,
        }
    }

    pub fn place(&self) -> Place {
        self.at(self.value.span())
    }

    pub fn at(&self, range: Range<usize>) -> Place {
        Place {
            source: self.key_place.source,
            range,
        }
    }

    /// Notes a problem. Gives `None`, for the caller to return.
    pub fn complain<T>(&self, place: Place, message: String, help: Option<String>) -> Option<T> {
        let mut complaints = self.complaints.borrow_mut();
        if complaints.len() < Diagnostic::MOST {
            complaints.push(Complaint {
                message,
                place,
                help,
                notes: Vec::new(),
            });
        }
        None
    }

    /// "did you mean", unless so much is wrong that it would not be shown.
    pub fn suggest<'b>(
        &self,
        name: &str,
        known: impl IntoIterator<Item = &'b str>,
    ) -> Option<String> {
        (self.complaints.borrow().len() < Diagnostic::MOST).then(|| suggest(name, known))?
    }

    /// Notes that the value "must be" something else.
    pub fn must_be<T>(&self, wanted: &str) -> Option<T> {
        self.complain(
            self.place(),
            format!("`{}` must be {wanted}", self.key.escape_debug()),
            None,
        )
    }

    pub fn is_table(&self) -> bool {
        self.value.get_ref().is_table()
    }

    pub fn is_list(&self) -> bool {
        self.value.get_ref().is_array()
    }

    pub fn as_text(&self) -> Option<&'a str> {
        self.value.get_ref().as_str()
    }

    pub fn as_integer(&self) -> Option<i128> {
        let integer = self.value.get_ref().as_integer()?;
        i128::from_str_radix(integer.as_str(), integer.radix()).ok()
    }

    pub fn as_number(&self) -> Option<f64> {
        match self.value.get_ref().as_float() {
            Some(float) => float.as_str().parse().ok(),
            None => self.as_integer().map(|integer| integer as f64),
        }
    }

    pub fn text(&self) -> Option<&'a str> {
        self.as_text().or_else(|| self.must_be("text in quotes"))
    }

    pub fn number(&self, range: RangeInclusive<f64>) -> Option<f64> {
        let number = self.as_number().filter(|number| range.contains(number));
        let wanted = || {
            format!("a number from {:?} to {:?}", range.start(), range.end()).replace(".0 ", " ")
        };
        // Adding 0 turns -0 into 0.
        number
            .map(|number| number + 0.0)
            .or_else(|| self.must_be(wanted().trim_end_matches(".0")))
    }

    pub fn whole(&self, range: RangeInclusive<u32>) -> Option<u32> {
        let whole = self
            .as_number()
            .filter(|&number| f64::from(number as u32) == number);
        let whole = whole
            .map(|whole| whole as u32)
            .filter(|whole| range.contains(whole));
        whole.or_else(|| {
            self.must_be(&format!(
                "a whole number from {} to {}",
                range.start(),
                range.end()
            ))
        })
    }

    /// `[low, high]`, in order and within `range`.
    pub fn span(&self, range: RangeInclusive<f64>) -> Option<[f64; 2]> {
        let items = if self.is_list() {
            self.list()
        } else {
            Vec::new()
        };
        let [low, high] = &items[..] else {
            return self.must_be("two numbers, as in [0, 1]");
        };
        let ends = [low.number(range.clone())?, high.number(range)?];
        if ends[0] <= ends[1] {
            Some(ends)
        } else {
            self.must_be("in order, with the lower number first")
        }
    }

    /// A list's items, which have the list's key.
    pub fn list(&self) -> Vec<Self> {
        let items = self
            .value
            .get_ref()
            .as_array()
            .or_else(|| self.must_be("a list in square brackets"));
        let item = |value: &'a Spanned<DeValue<'a>>| Self {
            value,
            key_place: self.at(value.span()),
            ..self.clone()
        };
        items.into_iter().flatten().map(item).collect()
    }

    /// A table's entries, in the order that they are written.
    pub fn entries(&self) -> Vec<Self> {
        let table = self
            .value
            .get_ref()
            .as_table()
            .or_else(|| self.must_be("a table"));
        let entry = |(key, value): (&'a Spanned<toml::de::DeString<'a>>, _)| Self {
            key: key.get_ref(),
            key_place: self.at(key.span()),
            value,
            complaints: self.complaints,
        };
        let mut entries: Vec<_> = table.into_iter().flatten().map(entry).collect();
        entries.sort_by_key(|entry| entry.key_place.range.start);
        entries
    }

    /// A table that may have only the `known` keys.
    pub fn table(&self, known: &[&str]) -> Table<'a> {
        let (entries, unknown): (Vec<_>, Vec<_>) = self
            .entries()
            .into_iter()
            .partition(|entry| known.contains(&entry.key));
        for entry in unknown {
            let help = self.suggest(entry.key, known.iter().copied());
            let help =
                help.unwrap_or_else(|| format!("the keys here are `{}`", known.join("`, `")));
            self.complain::<()>(
                entry.key_place,
                format!("unknown key `{}`", entry.key.escape_debug()),
                Some(help),
            );
        }
        Table {
            whole: self.clone(),
            entries,
        }
    }
}

impl<'a> Table<'a> {
    pub fn get(&self, key: &str) -> Option<&Entry<'a>> {
        self.entries.iter().find(|entry| entry.key == key)
    }

    pub fn require(&self, key: &str) -> Option<&Entry<'a>> {
        let Entry {
            key: name,
            key_place,
            ..
        } = &self.whole;
        let missing = || {
            self.whole.complain(
                key_place.clone(),
                format!("`{}` needs the key `{key}`", name.escape_debug()),
                None,
            )
        };
        // Something that is no table has been complained of already.
        self.get(key)
            .or_else(|| self.whole.is_table().then(missing)?)
    }

    /// A key's value as `read` gives it, or `default` if it is absent or wrong.
    pub fn or<T>(&self, key: &str, default: T, read: impl FnOnce(&Entry<'a>) -> Option<T>) -> T {
        self.get(key).and_then(read).unwrap_or(default)
    }

    pub fn list(&self, key: &str) -> Vec<Entry<'a>> {
        self.get(key).map(Entry::list).unwrap_or_default()
    }

    pub fn entries(&self, key: &str) -> Vec<Entry<'a>> {
        self.get(key).map(Entry::entries).unwrap_or_default()
    }
}
