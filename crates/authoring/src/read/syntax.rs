//! Turns the parser's complaint into its likely cause.

use std::sync::Arc;

use serde_saphyr::granit_parser::{ErrorKind, ScanError};

use crate::{report::Report, source::Source};

/// Explains an error at `at`. Its cause lies after `read_up_to`, and often before the place that the parser names.
pub(super) fn explain(source: &Arc<Source>, error: &ScanError, read_up_to: usize, at: usize) -> Report {
    let text = source.text();
    let mut at = text.floor_char_boundary(at);
    if matches!(error.kind(), ErrorKind::TabInPlainScalar) {
        at += text[at..].find('\t').unwrap_or_default();
    }
    let start = source.line_start(read_up_to.min(at));
    let unread = &text[start..source.line_end(at)];
    if let Some(braces) = unquoted_braces(unread) {
        return unquoted_expression(source, start + braces);
    }
    let a_line_starts = |prefix| unread.lines().any(|line| line.trim_start_matches(' ').starts_with(prefix));
    // After a no-break space the parser takes the whole line for a value, and stumbles only on the next.
    let with_line_above =
        &text[source.line_start(text.floor_char_boundary(start.saturating_sub(1)))..source.line_end(at)];
    let help = match error.kind() {
        _ if a_line_starts("\t") => "indent with spaces, not tabs",
        _ if a_line_starts("```") => "remove the Markdown fences around the YAML",
        _ if a_line_starts("<<<<<<<") || a_line_starts("=======") => "resolve the merge conflict",
        _ if with_line_above.contains('\u{a0}') => "replace the no-break spaces here or just above with plain ones",
        _ if with_line_above.contains('\u{ff1a}') => "replace the full-width colon here or just above with `: `",
        ErrorKind::UnknownAnchor => "define the anchor earlier in this document, or quote the value",
        ErrorKind::MappingValueNotAllowed => "check the indentation, and quote a value that contains `: `",
        _ => "check the indentation, quotes and brackets on this line and the one before it",
    };
    Report::error(source, at..at + 1, format!("invalid YAML: {}", error.info())).with_help(help)
}

pub(super) fn unquoted_expression(source: &Arc<Source>, start: usize) -> Report {
    let line = &source.text()[start..source.line_end(start)];
    let expression = line.find("}}").map_or(line, |end| &line[..end + 2]);
    let quote = if expression.contains('"') { '\'' } else { '"' };
    let message = "an expression must be in quotes, or YAML takes its braces for a map";
    let help = format!("quote the whole value, as in {quote}{expression}{quote}");
    Report::error(source, start..start + expression.len(), message).with_help(help)
}

/// The offset of the first `{{` outside quotes and comments that YAML takes for a map.
fn unquoted_braces(text: &str) -> Option<usize> {
    let (mut quote, mut in_flow, mut previous) = (None, false, '\n');
    for (offset, character) in text.char_indices() {
        let starts_value = matches!(previous, '\n' | ':' | '-' | ',' | '[' | '{');
        match (quote, character) {
            (_, '\n') => quote = None,
            (Some(closer), _) if closer == character => quote = None,
            (Some(_), _) | (None, ' ') => continue,
            (None, '"' | '\'') if starts_value => quote = Some(character),
            (None, '#') => quote = Some('\n'),
            (None, '{') if text[offset..].starts_with("{{") && (in_flow || starts_value) => return Some(offset),
            (None, '{' | '[') if starts_value => in_flow = true,
            _ => {}
        }
        previous = character;
    }
    None
}
