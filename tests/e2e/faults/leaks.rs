//! Looking for passwords where none may be.

use std::collections::{BTreeSet, HashSet};

use base64::prelude::{BASE64_STANDARD, Engine};

#[derive(Default)]
pub(super) struct Leaks {
    /// Each password as it is, and as a Secret holds it.
    forms: HashSet<Vec<u8>>,
    lengths: BTreeSet<usize>,
    /// With the place where each was seen.
    texts: Vec<(String, String)>,
}

impl Leaks {
    pub(super) fn add_password(&mut self, password: &str) {
        for form in [password.to_owned(), BASE64_STANDARD.encode(password)] {
            self.lengths.insert(form.len());
            self.forms.insert(form.into_bytes());
        }
    }

    pub(super) fn add_text(&mut self, place: &str, text: String) {
        self.texts.push((place.to_owned(), text));
    }

    /// The places of the texts since the last call that hold a password.
    pub(super) fn find(&mut self) -> Vec<String> {
        let texts = std::mem::take(&mut self.texts);
        texts.into_iter().filter(|(_, text)| self.is_in(text)).map(|(place, _)| place).collect()
    }

    /// Generated passwords are letters and digits, so only long words can hold one.
    fn is_in(&self, text: &str) -> bool {
        let words = text.as_bytes().split(|byte| !(byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'=')));
        let shortest = self.lengths.first().copied().unwrap_or(usize::MAX);
        let parts = |word| self.lengths.iter().flat_map(move |length| <[u8]>::windows(word, *length));
        words.filter(|word| word.len() >= shortest).flat_map(parts).any(|part| self.forms.contains(part))
    }
}

#[test]
fn a_password_is_found_inside_other_text_and_in_base64() {
    let mut leaks = Leaks::default();
    leaks.add_password("hunter22hunter");
    leaks.add_text("uri", "postgresql://app:hunter22hunter@db/app".to_owned());
    leaks.add_text("glued", r#"{"message":"line\nhunter22hunter2"}"#.to_owned());
    leaks.add_text("data", r#"{"password":"aHVudGVyMjJodW50ZXI="}"#.to_owned());
    leaks.add_text("harmless", "hunter22 hunter".to_owned());
    assert_eq!(leaks.find(), ["uri", "glued", "data"]);
}
