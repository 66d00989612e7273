//! What is wrong with a world file, shown as a compiler would show it.

use std::fmt;
use std::path::PathBuf;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use super::source::{Place, Source};

/// An excerpt keeps at most this many bytes on each side of the place.
const CONTEXT: usize = 200;

/// All that is wrong with a world file. Displays each problem with its place and an excerpt.
#[derive(Clone, Debug)]
pub struct WorldError {
    problems: Vec<Problem>,
    rendered: String,
    files: Vec<PathBuf>,
    read_failed: bool,
}

/// One thing that is wrong with a world file.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Problem {
    /// What is wrong.
    pub message: String,
    /// The file's path.
    pub file: String,
    /// Counts from 1; 0 if the file could not be read.
    pub line: usize,
    /// In characters, from 1; 0 if the file could not be read.
    pub column: usize,
    /// That line, cut short if it is long.
    pub excerpt: String,
    /// What to try.
    pub help: Option<String>,
}

/// A problem that has not been rendered yet.
#[derive(Clone, Debug)]
pub(super) struct Complaint {
    pub message: String,
    pub place: Place,
    pub help: Option<String>,
    pub notes: Vec<(String, Place)>,
}

impl WorldError {
    /// Each problem, in the order of the files.
    pub fn problems(&self) -> &[Problem] {
        &self.problems
    }

    /// The files that were read or looked for, which are the ones to watch for a fix.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// Whether the system failed to read a file that exists, as when it is out of file descriptors.
    /// Loading again can then succeed with no edit.
    pub fn is_read_failure(&self) -> bool {
        self.read_failed
    }

    pub(super) fn after_failed_read(self, read_failed: bool) -> Self {
        Self {
            read_failed,
            ..self
        }
    }

    pub(super) fn new(
        mut complaints: Vec<Complaint>,
        sources: &[&Source],
        files: Vec<PathBuf>,
    ) -> Self {
        complaints.sort_by_key(|complaint| (complaint.place.source, complaint.place.range.start));
        let rendered: Vec<_> = complaints
            .iter()
            .map(|complaint| render(complaint, sources))
            .collect();
        let problem = |Complaint {
                           message,
                           place,
                           help,
                           ..
                       }| {
            let source: &Source = sources[place.source];
            let excerpt = Excerpt::new(source, &place);
            Problem {
                message,
                file: source.name.clone(),
                line: excerpt.line,
                column: excerpt.before.chars().count() + 1,
                excerpt: excerpt.shortened(),
                help,
            }
        };
        Self {
            problems: complaints.into_iter().map(problem).collect(),
            rendered: rendered.join("\n\n"),
            files,
            read_failed: false,
        }
    }

    /// A file or folder that could not be read at all.
    pub(super) fn unreadable(path: PathBuf, message: String) -> Self {
        let title = Group::with_title(Level::ERROR.primary_title(&message));
        Self {
            rendered: Renderer::plain().render(&[title]),
            problems: vec![Problem {
                message,
                file: path.display().to_string(),
                line: 0,
                column: 0,
                excerpt: String::new(),
                help: None,
            }],
            files: vec![path],
            read_failed: false,
        }
    }
}

impl fmt::Display for WorldError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.rendered)
    }
}

impl std::error::Error for WorldError {}

/// The line on which a place starts.
struct Excerpt<'a> {
    line: usize,
    text: &'a str,
    /// The part of `text` before the place.
    before: &'a str,
    /// How many bytes of the place are on this line.
    len: usize,
}

impl<'a> Excerpt<'a> {
    fn new(source: &'a Source, place: &Place) -> Self {
        let all = &source.text;
        let start = all.floor_char_boundary(place.range.start);
        let line_start = all[..start].rfind('\n').map_or(0, |at| at + 1);
        let text = all[line_start..].lines().next().unwrap_or("");
        let before = &text[..(start - line_start).min(text.len())];
        Self {
            line: all[..start].matches('\n').count() + 1,
            len: text.ceil_char_boundary(before.len() + place.range.len()) - before.len(),
            text,
            before,
        }
    }

    fn shortened(&self) -> String {
        let start = self
            .text
            .floor_char_boundary(self.before.len().saturating_sub(CONTEXT));
        self.text[start..self.text.floor_char_boundary(self.before.len() + CONTEXT)].into()
    }
}

fn render(complaint: &Complaint, sources: &[&Source]) -> String {
    let snippet = |place: &Place, kind: AnnotationKind| {
        let source = sources[place.source];
        let Excerpt {
            line,
            text,
            before,
            len,
        } = Excerpt::new(source, place);
        let end = text.floor_char_boundary(before.len() + len.min(CONTEXT));
        let text = &text[..text.floor_char_boundary(end + CONTEXT)];
        let snippet = Snippet::source(text)
            .path(source.name.as_str())
            .line_start(line);
        snippet.annotation(kind.span(before.len()..end))
    };
    let title = Level::ERROR.primary_title(&complaint.message);
    let help = complaint
        .help
        .iter()
        .map(|help| Level::HELP.message(help.replace(char::is_control, " ")));
    let mut groups = vec![
        title
            .element(snippet(&complaint.place, AnnotationKind::Primary))
            .elements(help),
    ];
    for (note, place) in &complaint.notes {
        groups.push(
            Level::NOTE
                .secondary_title(note)
                .element(snippet(place, AnnotationKind::Primary)),
        );
    }
    Renderer::plain().render(&groups)
}
