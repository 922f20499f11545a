//! The console's addresses. Names come from the cluster, and stay within their part of one.

use std::collections::BTreeMap;

use axum::http::Uri;
use corbel_api::{GroupKind, ObjectKey, TypeRef};
use corbel_inspect::actions::Act;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
/// In the place of a namespace. No namespace has this name.
const CLUSTER_WIDE: &str = "-";

/// The parameters of an address or a form. One that is empty counts as absent.
#[derive(Clone, Default)]
pub(crate) struct Query(BTreeMap<String, String>);

impl Query {
    pub(crate) fn of(uri: &Uri) -> Self {
        Self::parse(uri.query().unwrap_or_default())
    }

    pub(crate) fn parse(text: &str) -> Self {
        Self(
            form_urlencoded::parse(text.as_bytes())
                .into_owned()
                .filter(|(_, value)| !value.trim().is_empty())
                .collect(),
        )
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// An address with these parameters, of which some are changed or removed.
    pub(crate) fn link(&self, path: &str, changes: &[(&str, Option<&str>)]) -> String {
        let kept = self.0.iter().filter(|(name, _)| changes.iter().all(|(changed, _)| changed != name));
        let kept = kept.map(|(name, value)| (name.as_str(), value.as_str()));
        let all = kept.chain(changes.iter().filter_map(|(name, value)| Some((*name, (*value)?))));
        match form_urlencoded::Serializer::new(String::new()).extend_pairs(all).finish() {
            none if none.is_empty() => path.to_owned(),
            query => format!("{path}?{query}"),
        }
    }

    /// Only the namespace, which goes along from page to page.
    pub(crate) fn scope(&self) -> Self {
        Self(self.0.get_key_value("namespace").map(|(name, value)| (name.clone(), value.clone())).into_iter().collect())
    }
}

/// The parts of an address that name an object: its kind, its namespace and its name.
pub(crate) fn target(kind: &str, namespace: &str, name: &str) -> (GroupKind, ObjectKey) {
    (group_kind(kind), ObjectKey::new(Some(namespace).filter(|it| *it != CLUSTER_WIDE), name))
}

pub(crate) fn group_kind(text: &str) -> GroupKind {
    let (kind, group) = text.split_once('.').unwrap_or((text, ""));
    GroupKind { group: group.to_owned(), kind: kind.to_owned() }
}

fn path(parts: &[&str]) -> String {
    parts.iter().map(|part| format!("/{}", utf8_percent_encode(part, RESERVED))).collect()
}

pub(crate) fn object(kind: &TypeRef, namespace: Option<&str>, name: &str) -> String {
    match kind.group_kind().to_string().as_str() {
        "Composition.corbel.dev" => composition(name),
        kind => path(&["objects", kind, namespace.unwrap_or(CLUSTER_WIDE), name]),
    }
}

pub(crate) fn composition(name: &str) -> String {
    path(&["compositions", name])
}

pub(crate) fn api(kind: &TypeRef) -> String {
    path(&["catalog", &kind.group_kind().to_string()])
}

pub(crate) fn confirmation(act: &Act, kind: &TypeRef, key: &ObjectKey) -> String {
    let namespace = key.namespace.as_deref().unwrap_or(CLUSTER_WIDE);
    path(&["confirm", &act.to_string(), &kind.group_kind().to_string(), namespace, &key.name])
}
