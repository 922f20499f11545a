//! The field reference: Markdown from CRDs.

use std::collections::BTreeMap;

use corbel_api::Reason;
use corbel_inspect::fields::{Field, fields, rules};
use corbel_provider::{EFFECTS_ANNOTATION, Effect};
use serde_json::Value;

const NOTICE: &str = "<!-- Written by `corbel export docs`. Do not edit. -->";

/// One page for each API group, by its file name.
pub(crate) fn pages(crds: &[Value]) -> Vec<(String, String)> {
    let mut groups: BTreeMap<&str, BTreeMap<&str, &Value>> = BTreeMap::new();
    for crd in crds {
        groups.entry(text(&crd["spec"]["group"])).or_default().insert(text(&crd["spec"]["names"]["kind"]), crd);
    }
    groups.into_iter().map(|(group, kinds)| (format!("{group}.md"), page(group, &kinds))).collect()
}

/// The page of the reasons in conditions, by its file name.
pub(crate) fn reasons() -> (String, String) {
    let mut page = format!(
        "{NOTICE}\n\n# Reasons\n\nEach condition has a reason, and a message with the details. A claim repeats the \
         reason of its worst child.\nA reason that is not listed here is a cloud's error code, or another controller's.\n"
    );
    for (topic, reasons) in Reason::REFERENCE {
        page += &format!("\n## {topic}\n\n");
        page.extend(reasons.iter().map(|(word, meaning)| format!("- `{word}`: {meaning}\n")));
    }
    ("reasons.md".to_owned(), page)
}

fn page(group: &str, kinds: &BTreeMap<&str, &Value>) -> String {
    let links: Vec<String> = kinds.keys().map(|kind| format!("[{kind}](#{})", kind.to_lowercase())).collect();
    let mut page = format!("{NOTICE}\n\n# {group}\n\n{}\n", links.join(" · "));
    let mut common = Vec::new();
    for (kind, crd) in kinds {
        let versions = crd["spec"]["versions"].as_array().into_iter().flatten();
        let Some(version) = versions.max_by_key(|version| version["storage"] == true) else { continue };
        let schema = &version["schema"]["openAPIV3Schema"];
        let scope = if crd["spec"]["scope"] == "Cluster" { "cluster-wide" } else { "namespaced" };
        let summary = format!("`{group}/{}`, {scope}. {}", text(&version["name"]), cell(text(&schema["description"])));
        page += &format!("\n## {kind}\n\n{}\n", summary.trim_end());

        let effects = text(&crd["metadata"]["annotations"][EFFECTS_ANNOTATION]);
        let Ok(effects) = serde_json::from_str::<BTreeMap<String, Effect>>(effects) else {
            page += &table("Field", &fields(schema, ""), None);
            continue;
        };
        let (spec, status) = (&schema["properties"]["spec"], &schema["properties"]["status"]);
        let parameters = &spec["properties"]["forProvider"];
        page += &table("`spec.forProvider`", &fields(parameters, ""), Some(&effects));
        page += &rules(parameters).map(|rule| format!("\n- {rule}")).collect::<String>();
        page += if rules(parameters).next().is_some() { "\n" } else { "" };
        page += &table("`status.atProvider`", &fields(&status["properties"]["atProvider"], ""), None);
        common = fields(schema, "");
        common.retain(|field| !["spec.forProvider", "status.atProvider"].iter().any(|own| field.path.starts_with(own)));
    }
    if !common.is_empty() {
        page += &format!("\n## Fields of every managed resource\n{}", table("Field", &common, None));
    }
    page
}

fn table(heading: &str, fields: &[Field], effects: Option<&BTreeMap<String, Effect>>) -> String {
    let (column, rule) = if effects.is_some() { (" A change is |", "---|") } else { ("", "") };
    let mut table = format!("\n| {heading} | Type |{column} Description |\n|---|---|{rule}---|\n");
    for Field { path, of_type, required, description } in fields {
        let required = if *required { ", required" } else { "" };
        let effect = effects.map(|effects| match effects.get(path) {
            Some(Effect::InPlace) => " in place |",
            Some(Effect::Deferred) => " deferred |",
            Some(Effect::Disruptive) => " disruptive |",
            Some(Effect::Refused) => " refused |",
            None => " |",
        });
        let effect = effect.unwrap_or_default();
        table += &format!("| `{}` | {of_type}{required} |{effect} {} |\n", cell(path), cell(description));
    }
    table
}

fn cell(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ").replace('|', r"\|")
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
