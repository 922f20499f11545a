//! Rewrites the `expect` of tests, and leaves the rest of their file as it is.

use std::{fs, ops::Range, path::Path, sync::Arc};

use corbel_compose::FieldPath;
use serde_json::{Value, json};

use crate::{document::Document, read::objects, report::Report, source::Source, yaml::to_yaml};

type Edit = (Range<usize>, String);

/// Gives the tests at these positions new expectations. The file is written whole or not at all.
pub(super) fn write(path: &Path, source: &Arc<Source>, updates: &[(usize, Value)]) -> Result<(), Report> {
    if updates.is_empty() {
        return Ok(());
    }
    let failed = |cause: String| Report::about_file(source.name(), format!("cannot update this file: {cause}"));
    if source.is_lossy {
        return Err(failed("it is not valid UTF-8".to_owned()));
    }
    let mut updated = source.clone();
    for (index, expectation) in updates {
        updated = rewrite(&updated, *index, expectation).ok_or_else(|| {
            failed(format!("test {} is written in braces, or shares its expectation through an anchor", index + 1))
        })?;
    }
    replace(path, updated.text()).map_err(|error| failed(error.to_string()))
}

/// Tries the smallest edit first, and takes one only if the file then reads as it should.
fn rewrite(source: &Arc<Source>, index: usize, expectation: &Value) -> Option<Arc<Source>> {
    let values = |documents: &[Document]| documents.iter().map(|test| Value::clone(&test.object)).collect::<Vec<_>>();
    let tests = objects::values(source).documents;
    let (test, mut wanted) = (tests.get(index)?, values(&tests));
    wanted[index]["expect"] = expectation.clone();

    let mut scalars = Vec::new();
    scalar_edits(test, &test.object["expect"], expectation, &FieldPath::root().key("expect"), &mut scalars);
    [scalars, block_edit(test, expectation).into_iter().collect()].into_iter().find_map(|mut edits| {
        let (mut text, mut untouched) = (source.text().to_owned(), source.text().len());
        edits.sort_by_key(|(range, _)| range.start);
        for (range, replacement) in edits.into_iter().rev() {
            (range.end <= untouched).then(|| text.replace_range(range.clone(), &replacement))?;
            untouched = range.start;
        }
        let edited = Arc::new(Source::decode(source.name(), text.as_bytes()));
        (values(&objects::values(&edited).documents) == wanted).then_some(edited)
    })
}

fn scalar_edits(test: &Document, old: &Value, new: &Value, path: &FieldPath, edits: &mut Vec<Edit>) {
    match old {
        _ if old == new => {}
        Value::Object(fields) => {
            fields.iter().for_each(|(key, old)| scalar_edits(test, old, &new[key], &path.key(key), edits))
        }
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(at, old)| scalar_edits(test, old, &new[at], &path.index(at), edits));
        }
        _ => edits.extend(test.ranges(path).map(|(_, range)| (range, new.to_string()))),
    }
}

/// Replaces the lines of `expect`, or adds them after the test's last key.
fn block_edit(test: &Document, expectation: &Value) -> Option<Edit> {
    let (source, block) = (test.source(), to_yaml(&json!({"expect": expectation})));
    let key_start = |key: &str| Some(test.ranges(&FieldPath::root().key(key))?.0?.start);
    let entry_end = |start: usize| {
        let (mut offset, mut end) = (source.line_end(start), source.line_end(start));
        for line in source.text()[offset..].split('\n').skip(1) {
            offset += line.len() + 1;
            match line.chars().next() {
                _ if line.trim().is_empty() || line.starts_with('#') => {}
                Some(' ') => end = offset,
                _ if line.starts_with("- ") => end = offset,
                _ => break,
            }
        }
        end
    };
    let block = block.strip_suffix('\n')?;
    Some(match key_start("expect") {
        Some(start) => (start..entry_end(start), block.to_owned()),
        None => {
            let end = entry_end(test.object.as_object()?.keys().filter_map(|key| key_start(key)).max()?);
            (end..end, format!("\n{block}"))
        }
    })
}

/// Writes UTF-8 with the file's own line endings, by way of a copy, so that a full disk cannot cut it short.
fn replace(path: &Path, text: &str) -> std::io::Result<()> {
    let path = path.canonicalize()?;
    let text = if fs::read(&path)?.contains(&b'\r') { text.replace('\n', "\r\n") } else { text.to_owned() };
    let copy = path.with_extension(format!("{}.tmp", std::process::id()));
    let written = fs::copy(&path, &copy).and_then(|_| fs::write(&copy, text)).and_then(|()| fs::rename(&copy, &path));
    written.inspect_err(|_| drop(fs::remove_file(&copy)))
}
