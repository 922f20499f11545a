//! An object's JSON, as caches keep it.
//!
//! Objects of one kind are mostly alike, so each is compressed against a sample of its kind.

use std::sync::Arc;

use lz4_flex::block::{compress_with_dict, decompress_with_dict};
use parking_lot::Mutex;

/// A longer sample would make each compression slower, for the sake of a few objects.
const SAMPLE_LIMIT: usize = 16 * 1024;

#[derive(Clone)]
pub(crate) struct Text {
    sample: Arc<[u8]>,
    packed: Arc<[u8]>,
    length: usize,
}

impl Text {
    pub(crate) fn unpack(&self) -> String {
        // Neither can fail on what `pack` has made.
        let bytes = decompress_with_dict(&self.packed, self.length, &self.sample).unwrap_or_default();
        String::from_utf8(bytes).unwrap_or_default()
    }
}

#[derive(Default)]
pub(crate) struct Packer {
    sample: Mutex<Arc<[u8]>>,
}

impl Packer {
    pub(crate) fn pack(&self, json: &str) -> Text {
        let sample = self.sample_for(json.as_bytes());
        Text { packed: compress_with_dict(json.as_bytes(), &sample).into(), sample, length: json.len() }
    }

    /// An object grows as it gains a status, so a longer one is the better sample. The margin keeps samples few.
    fn sample_for(&self, json: &[u8]) -> Arc<[u8]> {
        let (mut sample, head) = (self.sample.lock(), &json[..json.len().min(SAMPLE_LIMIT)]);
        if head.len() > sample.len() + sample.len() / 16 {
            *sample = head.into();
        }
        sample.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texts_come_back_whole_whatever_the_sample_was_or_has_become() {
        let numbers = |count: usize| (0..count).map(|number| format!("{number}ü")).collect::<String>();
        let originals = [0, 1, 2, 3, 50, 1, 51, 5_000, 200_000, 0, 1, 50, 199_999].map(numbers);
        let packer = Packer::default();
        let texts = originals.each_ref().map(|json| packer.pack(json));
        assert!(texts.each_ref().map(Text::unpack) == originals);
        assert!(texts[6].packed.len() < originals[6].len() / 4);
    }
}
