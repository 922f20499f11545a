//! Case, quoting and base64, as Go's standard library has them.

use base64::{
    Engine, alphabet,
    engine::{GeneralPurpose, general_purpose::PAD},
};

/// Go maps one character to one, so `ß` stays.
pub fn upper(c: char) -> char {
    let mut capitals = c.to_uppercase();
    if capitals.len() == 1 { capitals.next().unwrap_or(c) } else { c }
}

/// The lower case of `c`, as one character.
pub fn lower(c: char) -> char {
    c.to_lowercase().next().unwrap_or(c)
}

/// The bytes, or those before the first bad group and the position that Go complains about.
pub fn decode_base64(text: &[u8]) -> Result<Vec<u8>, (Vec<u8>, usize)> {
    // Go minds neither line breaks, nor what the spare bits of the last character are.
    const BASE64: GeneralPurpose = GeneralPurpose::new(&alphabet::STANDARD, PAD.with_decode_allow_trailing_bits(true));
    let (positions, signs): (Vec<usize>, Vec<u8>) =
        text.iter().enumerate().filter(|(_, sign)| !b"\r\n".contains(sign)).map(|(at, sign)| (at, *sign)).unzip();
    BASE64.decode(&signs).map_err(|_| {
        let digits = signs.iter().take_while(|sign| sign.is_ascii_alphanumeric() || b"+/".contains(sign)).count();
        let at = |sign: usize| positions.get(sign).copied().unwrap_or(text.len());
        let (bad, good) = match (digits % 4, &signs[digits..]) {
            (rest, []) => (text.len() - rest, digits - rest),
            (2, [b'=', b'=', ..]) => (at(digits + 2), digits + 2),
            (2, [b'=']) => (text.len(), digits - 2),
            (3, [b'=', ..]) => (at(digits + 1), digits + 1),
            (rest, _) => (at(digits), digits - rest),
        };
        (BASE64.decode(&signs[..good]).unwrap_or_default(), bad)
    })
}

/// `%q` of a string that may not be UTF-8.
pub(crate) fn quote_bytes(text: &[u8]) -> String {
    let chunks = text.utf8_chunks().flat_map(|chunk| {
        let invalid = chunk.invalid().iter().map(|byte| format!("\\x{byte:02x}"));
        chunk.valid().chars().map(|c| escape(c, '"', false)).chain(invalid)
    });
    format!("\"{}\"", chunks.collect::<String>())
}

pub(super) fn quote(text: &str, mark: char, ascii_only: bool) -> String {
    format!("{mark}{}{mark}", text.chars().map(|c| escape(c, mark, ascii_only)).collect::<String>())
}

fn escape(c: char, mark: char, ascii_only: bool) -> String {
    let is_invisible = c.is_control()
        || c.is_whitespace()
        || matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}')
        || matches!(c, '\u{e000}'..='\u{f8ff}' | '\u{feff}');
    match (c, "\x07\x08\t\n\x0b\x0c\r".find(c)) {
        (_, Some(at)) => format!("\\{}", &"abtnvfr"[at..=at]),
        _ if c == mark || c == '\\' => format!("\\{c}"),
        _ if c.is_ascii_control() => format!("\\x{:02x}", u32::from(c)),
        _ if c.is_ascii() || !(ascii_only || is_invisible) => c.to_string(),
        ('\0'..='\u{ffff}', _) => format!("\\u{:04x}", u32::from(c)),
        _ => format!("\\U{:08x}", u32::from(c)),
    }
}
