//! A plan for people: as text, or as Markdown.

use std::collections::{BTreeMap, BTreeSet};

use corbel_api::{keys::APPROVE_ERASURE, naming::truncate};
use corbel_authoring::preview::{Class, Group, Preview, UNKNOWN};
use serde_json::Value;

use crate::{offline::counted, table::one_line};

const CLAIMS_NAMED: usize = 3;
const VALUE_LIMIT: usize = 120;
/// How much of their common start two long values keep.
const CONTEXT: usize = 30;
/// A comment on a pull request holds 65,536 characters.
const MARKDOWN_LIMIT: usize = 60_000;

/// One finding, and the claims that share it.
struct Row {
    class: &'static str,
    kind: String,
    claims: Vec<String>,
    resource: Option<String>,
    what: String,
}

impl Row {
    fn examples(&self) -> String {
        let named = self.claims[..self.claims.len().min(CLAIMS_NAMED)].join(", ");
        match self.claims.len().saturating_sub(CLAIMS_NAMED) {
            0 => format!("{} {named}", self.kind),
            more => format!("{} {named} and {more} more", self.kind),
        }
    }
}

pub(super) fn text(preview: &Preview) -> String {
    let mut out: String = preview.refusals.iter().map(|cause| format!("refused     {}\n", one_line(cause))).collect();
    for row in rows(preview) {
        let resource = row.resource.as_ref().map(|name| format!("`{name}` ")).unwrap_or_default();
        let finding = format!("{}: {resource}{}", counted(row.claims.len(), "claim"), row.what);
        out += &format!("{:<11} {}\n{:11} {}\n", row.class, one_line(&finding), "", one_line(&row.examples()));
    }
    let gap = if out.is_empty() { "" } else { "\n" };
    let approvals: String = approvals(preview).map(|line| format!("{}\n", one_line(&line))).collect();
    format!("{out}{gap}{}\n{approvals}", summary(preview))
}

pub(super) fn markdown(preview: &Preview) -> String {
    let mut out = format!("### Corbel plan\n\n{}\n", summary(preview));
    for cause in preview.refusals.iter().chain(&preview.warnings).cloned().chain(approvals(preview)) {
        out += &format!("\n> {}\n", code(&cause));
    }
    let rows = rows(preview);
    if !rows.is_empty() {
        out += "\n| Class | Claims | Resource | Change | Such as |\n|---|--:|---|---|---|\n";
    }
    for (shown, row) in rows.iter().enumerate() {
        if out.len() > MARKDOWN_LIMIT {
            return format!("{out}\n{} more; `-o json` has them all.\n", rows.len() - shown);
        }
        let (class, resource) = (row.class, row.resource.as_deref().map(code).unwrap_or_default());
        out += &format!(
            "| {class} | {} | {resource} | {} | {} |\n",
            row.claims.len(),
            code(&row.what),
            code(&row.examples())
        );
    }
    out
}

/// Users' text as code, in which no link, mention, markup or cell border counts.
fn code(text: &str) -> String {
    let escape = |character: char| match character {
        _ if character.is_ascii_punctuation() && !"-.,/=".contains(character) => format!("&#{};", character as u32),
        _ => character.to_string(),
    };
    format!("<code>{}</code>", one_line(truncate(text, 1000)).chars().map(escape).collect::<String>())
}

fn summary(preview: &Preview) -> String {
    let failing = preview.claims.iter().filter(|claim| !claim.problems.is_empty()).count();
    let changing = preview.claims.iter().filter(|claim| !claim.changes.is_empty()).count();
    let mut line =
        format!("Of {}, {changing} would change and {failing} would fail.", counted(preview.examined, "claim"));
    let mut classes: BTreeMap<Class, usize> = BTreeMap::new();
    for claim in &preview.claims {
        let own: BTreeSet<Class> = claim.changes.iter().map(|change| change.class).collect();
        own.into_iter().for_each(|class| *classes.entry(class).or_default() += 1);
    }
    if !classes.is_empty() {
        let counts: Vec<_> =
            classes.iter().rev().map(|(class, count)| format!("{count} {}", name_of(*class))).collect();
        line += &format!(" Claims by class: {}.", counts.join(", "));
    }
    if !preview.refusals.is_empty() {
        line += &format!(" Refused among the files: {}.", preview.refusals.len());
    }
    if preview.held_back > 0 {
        line += &format!(" Pinned or paused: {}.", preview.held_back);
    }
    line
}

/// How to approve what would wait for that.
fn approvals(preview: &Preview) -> impl Iterator<Item = String> {
    preview.approvals.iter().map(|(composition, erasures)| {
        let ids: BTreeSet<&str> = erasures.iter().map(|erasure| erasure.id.as_str()).collect();
        let ids = Vec::from_iter(ids).join(",");
        format!("Erasing waits for approval. To give it in Git, annotate Composition {composition} with {APPROVE_ERASURE}: \"{ids}\"")
    })
}

fn rows(preview: &Preview) -> Vec<Row> {
    let mut failing: BTreeMap<(&str, &str), Vec<String>> = BTreeMap::new();
    for claim in &preview.claims {
        for problem in &claim.problems {
            failing.entry((&claim.kind, problem)).or_default().push(claim.claim.clone());
        }
    }
    let failure = |((kind, what), claims): ((&str, &str), _)| Row {
        class: "fails",
        kind: kind.to_owned(),
        claims,
        resource: None,
        what: what.to_owned(),
    };
    let change = |group: &Group| Row {
        class: name_of(group.change.class),
        kind: group.claim_kind.clone(),
        claims: group.claims.iter().cloned().collect(),
        resource: Some(group.change.resource.clone()),
        what: describe(group),
    };
    failing.into_iter().map(failure).chain(preview.groups.iter().map(change)).collect()
}

fn name_of(class: Class) -> &'static str {
    match class {
        Class::InPlace => "in place",
        Class::Create => "create",
        Class::Adopt => "adopt",
        Class::Move => "move",
        Class::Deferred => "deferred",
        Class::Unknown => "unknown",
        Class::Release => "release",
        Class::Disruptive => "disruptive",
        Class::Delete => "delete",
        Class::Erase => "erase",
        Class::Held => "held",
        Class::Refused => "refused",
    }
}

fn describe(Group { change, values_differ, .. }: &Group) -> String {
    let example = if *values_differ { ", for example" } else { "" };
    let what = match &change.field {
        Some(field) => {
            let field = field.strip_prefix("spec.forProvider.").unwrap_or(field);
            let [from, to] = differing_parts([&change.from, &change.to].map(shown));
            format!("{field} {from} -> {to}{example}")
        }
        None => change.kind.clone(),
    };
    let lasting = change.lasting.then_some("a revert does not undo this");
    let notes: Vec<&str> = change.note.as_deref().into_iter().chain(lasting).collect();
    if notes.is_empty() { what } else { format!("{what} ({})", notes.join("; ")) }
}

fn shown(value: &Value) -> String {
    match value {
        Value::Null => "(none)".to_owned(),
        Value::String(text) if text == UNKNOWN || text == "(hidden)" => text.clone(),
        _ => value.to_string(),
    }
}

/// Shortens long texts to the place where they begin to differ.
fn differing_parts(texts: [String; 2]) -> [String; 2] {
    let common = texts[0].bytes().zip(texts[1].bytes()).take_while(|(old, new)| old == new).count();
    let is_long = texts.iter().any(|text| text.len() > VALUE_LIMIT);
    let start = if is_long { texts[0].floor_char_boundary(common.saturating_sub(CONTEXT)) } else { 0 };
    texts.map(|text| {
        let part = truncate(&text[start..], VALUE_LIMIT);
        let dots = |is_cut: bool| if is_cut { "…" } else { "" };
        format!("{}{part}{}", dots(start > 0), dots(start + part.len() < text.len()))
    })
}
