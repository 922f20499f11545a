//! Positions in a Handlebars string. The crate's syntax tree has them for tags only, and its parser has no limits.

use std::{ops::Range, sync::Arc};

use super::Site;

/// A string, and how far into it the syntax tree has been followed.
pub(super) struct Source {
    text: Arc<str>,
    site: Site,
    line_starts: Vec<usize>,
    /// The line, column and offset of the latest seek. Counting on from there keeps a long line linear.
    sought: (usize, usize, usize),
    pub(super) cursor: usize,
}

impl Source {
    pub(super) fn new(text: &str, site: Site) -> Self {
        let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        Self { text: text.into(), site, line_starts, sought: (1, 1, 0), cursor: 0 }
    }

    pub(super) fn site(&self, span: Range<usize>) -> Site {
        Site { excerpt: Some((self.text.clone(), span)), ..self.site.clone() }
    }

    /// The site from `start` up to the cursor.
    pub(super) fn since(&self, start: usize) -> Site {
        self.site(start.min(self.cursor)..self.cursor)
    }

    pub(super) fn rest(&self) -> &str {
        &self.text[self.cursor..]
    }

    /// Moves to a line and a column of characters, both counted from 1.
    pub(super) fn seek(&mut self, line: usize, column: usize) {
        let column = column.max(1);
        let (from, start) = match self.sought {
            (same, from, start) if same == line && from <= column => (from, start),
            _ => (1, self.line_starts.get(line.saturating_sub(1)).copied().unwrap_or(self.text.len())),
        };
        let offset = self.text[start..].char_indices().nth(column - from);
        self.cursor = offset.map_or(self.text.len(), |(at, _)| start + at);
        self.sought = (line, column, self.cursor);
    }

    /// Moves past the next `token`, and returns where it starts.
    pub(super) fn take(&mut self, token: &str) -> usize {
        let Some(at) = self.rest().find(token) else { return self.cursor };
        self.cursor += at + token.len();
        self.cursor - token.len()
    }

    /// Moves past the next literal, and returns where it starts.
    pub(super) fn take_literal(&mut self) -> usize {
        self.cursor = self.text.len() - self.rest().trim_start_matches([' ', '\t', '\r', '\n', '=']).len();
        let start = self.cursor;
        let mut depth = 0;
        while let Some(c) = self.rest().chars().next() {
            match c {
                '"' | '\'' => self.cursor += quoted_length(self.rest()) - 1,
                '[' | '{' => depth += 1,
                ']' | '}' if depth > 0 => depth -= 1,
                _ if depth == 0 && (c.is_whitespace() || ")}~".contains(c)) => break,
                _ => {}
            }
            self.cursor += c.len_utf8();
        }
        start
    }
}

/// The bytes of the quoted string that `text` starts with, or 1 if it is never closed.
fn quoted_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let mut at = 1;
    while at < bytes.len() && bytes[at] != bytes[0] {
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    if at < bytes.len() { at + 1 } else { 1 }
}

/// How deeply the blocks, calls and literals of `text` nest. Each `else if` is one level more.
pub(super) fn nesting(text: &str) -> usize {
    let mut blocks: Vec<usize> = Vec::new();
    let mut deepest = 0;
    let mut rest = text;
    while let Some((before, tag)) = rest.split_once("{{") {
        rest = tag;
        let head = tag.trim_start_matches(|c: char| c.is_whitespace() || c == '~');
        if before.ends_with('\\') && !before.ends_with("\\\\") {
            continue;
        } else if let Some(comment) = tag.strip_prefix('!') {
            let long = comment.strip_prefix("--").and_then(|comment| comment.split_once("--}}"));
            rest = long.or_else(|| comment.split_once("}}")).map_or("", |(_, after)| after);
            continue;
        }
        let outer = blocks.last().copied().unwrap_or_default();
        let chained = head.strip_prefix("else").or_else(|| head.strip_prefix('^'));
        if head.starts_with('#') {
            blocks.push(outer + 1);
        } else if head.starts_with('/') {
            blocks.pop();
        } else if chained.is_some_and(|after| !after.trim_start().starts_with(['}', '~'])) {
            blocks.pop();
            blocks.push(outer + 1);
        }
        let (length, depth) = tag_extent(tag);
        deepest = deepest.max(blocks.last().copied().unwrap_or_default() + depth);
        rest = &tag[length..];
    }
    deepest
}

/// The bytes up to the end of a tag, and how deeply the brackets within it nest.
fn tag_extent(tag: &str) -> (usize, usize) {
    let (mut at, mut depth, mut deepest) = (0, 0_usize, 0);
    while let Some(c) = tag[at..].chars().next() {
        let rest = &tag[at..];
        match c {
            // A key in brackets may hold anything, a lone quote included.
            '[' if let Some(end) = rest.find(']')
                && !rest[1..end].contains(['[', '{'])
                && (tag[..at].ends_with('.') || rest[..end].matches(['"', '\'']).count() == 1) =>
            {
                at += end;
            }
            '"' | '\'' => at += quoted_length(rest) - 1,
            '(' | '[' | '{' => depth += 1,
            '}' if depth == 0 => break,
            ')' | ']' | '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
        at += c.len_utf8();
    }
    (at, deepest)
}
