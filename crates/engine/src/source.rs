//! The text of a file, however it was saved.

/// A file's text, with `\n` for every line ending and no byte-order mark.
#[derive(Debug)]
pub struct Source {
    name: String,
    text: String,
    /// The offset of each `\n`.
    newlines: Vec<usize>,
    lossy: bool,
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
    /// Decodes UTF-8, UTF-16 or UTF-32, with or without a byte-order mark.
    pub fn decode(name: impl Into<String>, bytes: &[u8]) -> Self {
        let (text, lossy) = match bytes {
            [0xff, 0xfe, 0, 0, ..] | [_, 0, 0, 0, ..] => utf32(bytes, u32::from_le_bytes),
            [0, 0, ..] => utf32(bytes, u32::from_be_bytes),
            [0xff, 0xfe, ..] | [_, 0, ..] => utf16(bytes, u16::from_le_bytes),
            [0xfe, 0xff, ..] | [0, ..] => utf16(bytes, u16::from_be_bytes),
            _ => (String::from_utf8_lossy(bytes).into_owned(), str::from_utf8(bytes).is_err()),
        };
        // Joining files leaves their marks at the start of inner lines. Old Windows tools end a file with Ctrl-Z.
        let text = text.trim_start_matches('\u{feff}').trim_end_matches(['\u{1a}', '\0']);
        let text = text.replace("\r\n", "\n").replace('\r', "\n").replace("\n\u{feff}", "\n");
        let newlines = text.match_indices('\n').map(|(offset, _)| offset).collect();
        Self { name: name.into(), text, newlines, lossy }
    }

    /// The path as the user gave it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The decoded text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether bytes that could not be decoded were replaced by U+FFFD.
    pub(crate) fn is_lossy(&self) -> bool {
        self.lossy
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

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> (String, bool) {
    let (units, rest) = bytes.as_chunks();
    collect(char::decode_utf16(units.iter().copied().map(unit)).map(Result::ok), rest)
}

fn utf32(bytes: &[u8], unit: fn([u8; 4]) -> u32) -> (String, bool) {
    let (units, rest) = bytes.as_chunks();
    collect(units.iter().copied().map(unit).map(char::from_u32), rest)
}

fn collect(characters: impl Iterator<Item = Option<char>>, rest: &[u8]) -> (String, bool) {
    let mut lossy = false;
    let truncated = (!rest.is_empty()).then_some(None);
    let characters = characters.chain(truncated).inspect(|character| lossy |= character.is_none());
    let text = characters.map(|character| character.unwrap_or(char::REPLACEMENT_CHARACTER)).collect();
    (text, lossy)
}
