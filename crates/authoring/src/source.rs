//! The text of a file, however it was saved.

/// A file's text, with `\n` for every line ending and no byte-order mark.
#[derive(Debug)]
pub struct Source {
    name: String,
    text: String,
    /// The offset of each `\n`.
    newlines: Vec<usize>,
    /// Whether bytes that could not be decoded were replaced by U+FFFD.
    pub(crate) is_lossy: bool,
}

/// A place in a file, as editors count it: from 1, in characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    /// The line.
    pub line: usize,
    /// The column.
    pub column: usize,
}

impl Source {
    /// Decodes UTF-8, or UTF-16 that has a byte-order mark.
    pub fn decode(name: impl Into<String>, bytes: &[u8]) -> Self {
        let (text, _, is_lossy) = encoding_rs::UTF_8.decode(bytes);
        // Joining files leaves their marks at the start of inner lines.
        let text = text.replace("\r\n", "\n").replace('\r', "\n").replace("\n\u{feff}", "\n");
        let newlines = text.match_indices('\n').map(|(offset, _)| offset).collect();
        Self { name: name.into(), text, newlines, is_lossy }
    }

    /// The path as the user gave it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The decoded text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The line and column of a byte offset.
    pub fn position(&self, offset: usize) -> Position {
        let offset = self.text.floor_char_boundary(offset);
        let column = self.text[self.line_start(offset)..offset].chars().count() + 1;
        Position { line: self.lines_before(offset) + 1, column }
    }

    pub(crate) fn line_start(&self, offset: usize) -> usize {
        self.lines_before(offset).checked_sub(1).map_or(0, |line| self.newlines[line] + 1)
    }

    pub(crate) fn line_end(&self, offset: usize) -> usize {
        self.newlines.get(self.lines_before(offset)).copied().unwrap_or(self.text.len())
    }

    fn lines_before(&self, offset: usize) -> usize {
        self.newlines.partition_point(|newline| *newline < offset)
    }
}
