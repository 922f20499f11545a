//! A value that remembers where in its file each part was written.

use std::{collections::HashMap, ops::Range, sync::Arc};

use corbel_api::Object;
use corbel_compose::{Diagnostic, FieldPath, Segment};
use serde_json::Value;

use crate::{report::Report, source::Source};

/// Of errors, and of warnings. Each quotes its line, which may be the whole document.
const MAX_REPORTS: usize = 100;

/// Where a node and its children are in a file.
pub(crate) struct Layout {
    pub range: Range<usize>,
    pub children: Children,
}

pub(crate) enum Children {
    None,
    Items(Vec<Arc<Layout>>),
    Entries(HashMap<String, Entry>),
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub key: Range<usize>,
    pub value: Arc<Layout>,
}

/// One object of a file.
#[derive(Clone)]
pub struct Document {
    /// The object, as kubectl would send it.
    pub object: Object,
    source: Arc<Source>,
    layout: Arc<Layout>,
}

/// The deepest node on a path that exists.
struct Place<'a> {
    value: &'a Value,
    layout: &'a Arc<Layout>,
    key: Option<(&'a str, &'a Range<usize>)>,
    is_exact: bool,
}

impl Document {
    pub(crate) fn new(value: Value, source: Arc<Source>, layout: Arc<Layout>) -> Self {
        Self { object: value.into(), source, layout }
    }

    /// An object that comes from no file, such as a cluster's.
    pub fn without_file(object: Object) -> Self {
        let source = Arc::new(Source::decode(format!("{} {}", object.kind(), object.key()), b""));
        Self { object, source, layout: Arc::new(Layout { range: 0..0, children: Children::None }) }
    }

    /// The file that holds it.
    pub fn source(&self) -> &Arc<Source> {
        &self.source
    }

    /// Gives a diagnostic about this object its line and column. A field that is missing is blamed on its parent.
    pub fn report(&self, diagnostic: &Diagnostic) -> Report {
        let place = self.place(&diagnostic.path);
        let is_scalar = matches!(place.layout.children, Children::None);
        let wants_key = diagnostic.in_key || !place.is_exact || !is_scalar || place.layout.range.is_empty();
        let (text, range) = match place.key {
            Some((key, range)) if wants_key => (Some(key), range.clone()),
            _ if is_scalar => (place.value.as_str(), place.layout.range.clone()),
            _ => (None, place.layout.range.start..self.source.line_end(place.layout.range.start)),
        };
        let range = match (text, &diagnostic.span) {
            (Some(text), Some(span)) if place.is_exact => self.inside(range, text, span),
            _ => range,
        };
        let mut report = Report::error(&self.source, range, &diagnostic.message);
        (report.severity, report.help) = (diagnostic.severity, diagnostic.help.clone());
        if self.object.kind() == "Secret" { report.without_excerpt() } else { report }
    }

    /// An error about the object as a whole, which points at its name.
    pub(crate) fn error(&self, message: impl Into<String>) -> Report {
        self.report(&Diagnostic::error(FieldPath::root().key("metadata").key("name"), message))
    }

    pub(crate) fn reports(&self, diagnostics: &[Diagnostic]) -> Vec<Report> {
        let (mut reports, mut counts) = (Vec::new(), [0, 0]);
        for diagnostic in diagnostics {
            let count = &mut counts[usize::from(diagnostic.is_error())];
            *count += 1;
            reports.extend((*count <= MAX_REPORTS).then(|| self.report(diagnostic)));
        }
        let rest = |count: usize, what: &str| {
            let message = || format!("{} more {what} in this document are not shown", count - MAX_REPORTS);
            (count > MAX_REPORTS).then(|| self.report(&Diagnostic::error(FieldPath::root(), message())))
        };
        reports
            .extend(rest(counts[0], "warnings").map(Report::into_warning).into_iter().chain(rest(counts[1], "errors")));
        reports
    }

    /// The value at `path` as a document of its own; null if there is none.
    pub(crate) fn part(&self, path: &FieldPath) -> Self {
        let place = self.place(path);
        let value = if place.is_exact { place.value.clone() } else { Value::Null };
        Self::new(value, self.source.clone(), place.layout.clone())
    }

    /// The same place, holding a changed object.
    pub(crate) fn with_object(&self, object: Object) -> Self {
        Self { object, ..self.clone() }
    }

    /// Where the value at `path` is written, and its key if it has one.
    pub(crate) fn ranges(&self, path: &FieldPath) -> Option<(Option<Range<usize>>, Range<usize>)> {
        let place = self.place(path);
        place.is_exact.then(|| (place.key.map(|(_, range)| range.clone()), place.layout.range.clone()))
    }

    pub(crate) fn contains(&self, report: &Report) -> bool {
        self.layout.range.contains(&report.offset())
    }

    fn place(&self, path: &FieldPath) -> Place<'_> {
        let mut place = Place { value: &self.object, layout: &self.layout, key: None, is_exact: true };
        for segment in path.segments() {
            let child = match (segment, &place.layout.children) {
                (Segment::Key(key), Children::Entries(entries)) => entries
                    .get_key_value(key)
                    .map(|(key, entry)| (&place.value[key], &entry.value, Some((key.as_str(), &entry.key)))),
                (Segment::Index(index), Children::Items(items)) => {
                    items.get(*index).map(|item| (&place.value[index], item, None))
                }
                _ => None,
            };
            let Some((value, layout, key)) = child else { return Place { is_exact: false, ..place } };
            place = Place { value, layout, key, is_exact: true };
        }
        place
    }

    /// Finds a span of a string in the scalar that spells it.
    ///
    /// Folding and indentation change only white space, so the other characters of both can be paired in order.
    fn inside(&self, scalar: Range<usize>, value: &str, span: &Range<usize>) -> Range<usize> {
        let visible_before = |offset: usize| {
            value.char_indices().filter(|(at, character)| *at < offset && !character.is_whitespace()).count()
        };
        let written = visible_characters(&self.source.text()[scalar.clone()], value);
        let (first, end) = (visible_before(span.start), visible_before(span.end));
        match (written.get(first), written.get(end.saturating_sub(1).max(first))) {
            (Some(first), Some(last)) => scalar.start + first.start..scalar.start + last.end,
            _ => scalar,
        }
    }
}

/// Where each character of `value` that is not white space is written in `raw`.
fn visible_characters(raw: &str, value: &str) -> Vec<Range<usize>> {
    let visible = |text: &str| text.chars().filter(|character| !character.is_whitespace()).count();
    // A block scalar may start with a quote too, but has no characters beyond those of its value.
    let quote = raw.chars().next().filter(|first| matches!(first, '"' | '\'') && visible(raw) > visible(value));
    let (mut written, mut offset) = (Vec::new(), usize::from(quote.is_some()));
    while let Some(character) = raw.get(offset..).and_then(|rest| rest.chars().next()) {
        let (length, is_visible) = match (quote, &raw.as_bytes()[offset..]) {
            (Some('"'), [b'\\', b'x', ..]) => (4, true),
            (Some('"'), [b'\\', b'u', ..]) => (6, true),
            (Some('"'), [b'\\', b'U', ..]) => (10, true),
            (Some('"'), [b'\\', escape, ..]) => (2, !b"nrtvfN_LP \t\n".contains(escape)),
            (Some('\''), [b'\'', b'\'', ..]) => (2, true),
            _ => (character.len_utf8(), !character.is_whitespace()),
        };
        written.extend(is_visible.then_some(offset..offset + length));
        offset += length;
    }
    written
}
