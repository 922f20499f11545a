//! Cuts a file's text into documents, and tells which of them are objects.

use std::{ops::Range, sync::Arc};

use corbel_api::Object;
use corbel_compose::{Diagnostic, FieldPath};
use serde::de::IgnoredAny;
use serde_json::Value;

use super::tree::{Builder, Size};
use crate::{document::Document, report::Report, source::Source};

/// What was read, and what was wrong with it.
#[derive(Default)]
pub struct Reading {
    /// The documents that could be read.
    pub documents: Vec<Document>,
    /// Errors and warnings.
    pub reports: Vec<Report>,
    /// The files that were named, and hold tests rather than objects.
    pub named_tests: Vec<String>,
}

impl Reading {
    /// Adds what another file held.
    pub fn extend(&mut self, other: Self) {
        self.documents.extend(other.documents);
        self.reports.extend(other.reports);
    }

    /// The objects without their places, or the first error.
    pub fn into_objects(self) -> Result<Vec<Object>, Report> {
        match self.reports.into_iter().find(Report::is_error) {
            Some(error) => Err(error),
            None => Ok(self.documents.into_iter().map(|document| document.object).collect()),
        }
    }
}

/// Reads the Kubernetes objects in one file's content. Lists are unpacked, and `name` labels the reports.
pub fn read_documents(name: &str, content: impl AsRef<[u8]>) -> Reading {
    objects(&Arc::new(Source::decode(name, content.as_ref())), false)
}

/// The objects in a file. With `skip_unrelated`, documents that are not meant for Kubernetes are no error.
pub(crate) fn objects(source: &Arc<Source>, skip_unrelated: bool) -> Reading {
    let Reading { documents, mut reports, .. } = values(source);
    let mut objects = Vec::new();
    for document in documents.into_iter().flat_map(unpack) {
        let is_kustomize = document.object.type_ref().group() == "kustomize.config.k8s.io";
        if is_kustomize || skip_unrelated && !is_meant_for_kubernetes(&document.object) {
            reports.retain(|report| !document.contains(report));
            continue;
        }
        match identify(&document.object) {
            Ok(()) => objects.push(document),
            Err(mistake) => reports.push(document.report(&mistake)),
        }
    }
    Reading { documents: objects, reports, named_tests: Vec::new() }
}

/// Whether a file whose name is a test's is meant for Kubernetes, as `db.test.yaml` is beside `db.prod.yaml`.
pub(crate) fn are_objects(documents: &[Document]) -> bool {
    let is_test = |document: &Document| ["claim", "expect"].iter().any(|key| document.object.get(key).is_some());
    documents.iter().any(|document| is_meant_for_kubernetes(&document.object)) && !documents.iter().any(is_test)
}

/// Every document of a file that is not empty, whatever it holds.
pub(crate) fn values(source: &Arc<Source>) -> Reading {
    let (mut reading, mut size) = (Reading::default(), Size::default());
    for stretch in stretches(source.text()) {
        match Builder::new(source, stretch, &mut size, &mut reading.reports).documents() {
            Ok(nodes) => {
                let documents = nodes.into_iter().map(|node| Document::new(node.value, source.clone(), node.layout));
                reading.documents.extend(documents);
            }
            Err(error) => reading.reports.push(error),
        }
        if size.is_over_limit() {
            break;
        }
    }
    reading
}

/// Cuts a file into its documents before parsing, so that a syntax error in one does not hide the others.
fn stretches(text: &str) -> Vec<Range<usize>> {
    let mut starts = json_ends(text).unwrap_or_else(|| yaml_starts(text));
    starts.insert(0, 0);
    starts.push(text.len());
    starts.windows(2).map(|pair| pair[0]..pair[1]).collect()
}

/// Where each value ends, if the text is a run of JSON objects such as `jq` prints.
fn json_ends(text: &str) -> Option<Vec<usize>> {
    if !text.trim_start().starts_with('{') {
        return None;
    }
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    std::iter::from_fn(|| Some(stream.next()?.ok().map(|_| stream.byte_offset()))).collect()
}

fn yaml_starts(text: &str) -> Vec<usize> {
    let (mut starts, mut offset, mut directive) = (Vec::new(), 0, None);
    for line in text.split_inclusive('\n') {
        if line.starts_with("%YAML") || line.starts_with("%TAG") {
            directive.get_or_insert(offset);
        } else if line.strip_prefix("---").is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', '\t', '\n'])) {
            starts.push(directive.take().unwrap_or(offset));
        }
        offset += line.len();
    }
    starts
}

/// The items of a `List`, or else the document itself.
fn unpack(document: Document) -> Vec<Document> {
    let list = &document.object;
    let Some(item_kind) = list.kind().strip_suffix("List") else { return vec![document] };
    let count = match list.get("items") {
        Some(Value::Array(items)) => items.len(),
        Some(Value::Null) => 0,
        _ => return vec![document],
    };
    let item = |index| {
        let item = document.part(&FieldPath::root().key("items").index(index));
        // The API server leaves the kind out of the items of a typed list.
        match item.object.as_object() {
            Some(fields) if !item_kind.is_empty() && !fields.contains_key("kind") => {
                let mut typed = fields.clone();
                typed.insert("apiVersion".into(), list["apiVersion"].clone());
                typed.insert("kind".into(), item_kind.into());
                item.with_object(Value::from(typed).into())
            }
            _ => item,
        }
    };
    (0..count).map(item).flat_map(unpack).collect()
}

/// Tells an object with a mistake in its head from a `Chart.yaml` or a tool's settings.
fn is_meant_for_kubernetes(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(is_meant_for_kubernetes),
        _ => {
            let has = |field: &&&str| value.get(**field).is_some();
            ["apiVersion", "kind", "metadata", "spec"].iter().filter(has).count() >= 2
        }
    }
}

pub(crate) fn identify(value: &Value) -> Result<(), Diagnostic> {
    let Some(fields) = value.as_object() else {
        let mistake = Diagnostic::error(FieldPath::root(), "this document is not a Kubernetes object");
        return Err(mistake.with_help(match value {
            Value::Array(_) => "put `---` between objects, or put them in the `items` of a `kind: List`",
            _ => "an object is a map with `apiVersion`, `kind` and `metadata`",
        }));
    };
    for field in ["apiVersion", "kind"] {
        if value[field].as_str().is_some_and(|text| !text.is_empty()) {
            continue;
        }
        return Err(match fields.keys().find(|key| key.eq_ignore_ascii_case(field)) {
            Some(key) if key == field => {
                Diagnostic::error(FieldPath::root().key(field), format!("`{field}` must be text"))
            }
            Some(key) => Diagnostic::error(FieldPath::root().key(key), format!("this object has no `{field}`"))
                .at_key()
                .with_help(format!("did you mean `{field}`?")),
            None => Diagnostic::error(FieldPath::root(), format!("this object has no `{field}`"))
                .with_help("every object needs `apiVersion` and `kind`"),
        });
    }
    Ok(())
}
