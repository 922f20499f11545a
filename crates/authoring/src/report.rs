//! Diagnostics that know their file, line and column.

use std::{fmt, ops::Range, sync::Arc};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use corbel_compose::Severity;
use serde_json::{Value, json};

use crate::source::{Position, Source};

/// An excerpt is cut to this many columns.
const EXCERPT_WIDTH: usize = 160;
/// Longer lines, such as those of minified JSON, get no excerpt.
const LONGEST_EXCERPTED_LINE: usize = 10_000;

/// A mistake or a doubt, at a place in a file.
#[derive(Clone, Debug)]
pub struct Report {
    /// Whether it fails the command.
    pub severity: Severity,
    /// What is wrong.
    pub message: String,
    /// How to mend it.
    pub help: Option<String>,
    source: Arc<Source>,
    range: Range<usize>,
    excerpt: bool,
}

impl Report {
    pub(crate) fn error(source: &Arc<Source>, range: Range<usize>, message: impl Into<String>) -> Self {
        let text = source.text();
        let start = text.floor_char_boundary(range.start);
        let range = start..text.ceil_char_boundary(range.end.min(text.len())).clamp(start, source.line_end(start));
        let (severity, message) = (Severity::Error, message.into());
        Self { severity, message, help: None, source: source.clone(), range, excerpt: true }
    }

    /// An error about a file as a whole.
    pub fn about_file(name: impl Into<String>, message: impl Into<String>) -> Self {
        Self::error(&Arc::new(Source::decode(name, b"")), 0..0, message).without_excerpt()
    }

    /// Says how to put it right.
    pub fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    pub(crate) fn into_warning(self) -> Self {
        Self { severity: Severity::Warning, ..self }
    }

    /// Keeps the line out of the output, since it may hold a secret value.
    pub(crate) fn without_excerpt(self) -> Self {
        Self { excerpt: false, ..self }
    }

    /// Whether this is an error rather than a warning.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// The file's path.
    pub fn file(&self) -> &str {
        self.source.name()
    }

    /// Where the mistake starts.
    pub fn position(&self) -> Position {
        self.source.position(self.range.start)
    }

    pub(crate) fn offset(&self) -> usize {
        self.range.start
    }

    /// Orders reports by file and place, and drops repeats, which aliases cause.
    pub fn sort(reports: &mut Vec<Self>) {
        fn order(report: &Report) -> (&str, usize, &str) {
            (report.file(), report.range.start, &report.message)
        }
        reports.sort_by(|a, b| order(a).cmp(&order(b)));
        reports.dedup_by(|a, b| order(a) == order(b));
    }

    /// The report for people, with an excerpt of the file.
    pub fn render(&self, color: bool) -> String {
        let level = if self.is_error() { Level::ERROR } else { Level::WARNING };
        let title = level.primary_title(self.message.as_str());
        let Position { line, column } = self.position();
        let text = self.source.text();
        let line_range = self.source.line_start(self.range.start)..self.source.line_end(self.range.start);
        let group = if self.excerpt && line_range.len() <= LONGEST_EXCERPTED_LINE {
            let marked = self.range.start - line_range.start..self.range.end - line_range.start;
            let snippet = Snippet::source(&text[line_range]).line_start(line).path(self.file());
            title.element(snippet.annotation(AnnotationKind::Primary.span(marked)))
        } else {
            title.element(annotate_snippets::Origin::path(self.file()).line(line).char_column(column))
        };
        let group = group.elements(self.help.as_deref().map(|help| Level::HELP.message(help)));
        let renderer = if color { Renderer::styled() } else { Renderer::plain() };
        renderer.term_width(EXCERPT_WIDTH).render(&[group])
    }

    /// The report for programs.
    pub fn to_json(&self) -> Value {
        let (start, end) = (self.position(), self.source.position(self.range.end));
        json!({
            "severity": if self.is_error() { "error" } else { "warning" },
            "file": self.file(),
            "line": start.line,
            "column": start.column,
            "endColumn": end.column,
            "message": self.message,
            "help": self.help,
        })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Position { line, column } = self.position();
        write!(f, "{}:{line}:{column}: {}", self.file(), self.message)?;
        self.help.iter().try_for_each(|help| write!(f, "; {help}"))
    }
}

impl std::error::Error for Report {}
