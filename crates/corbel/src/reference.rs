//! The field reference: Markdown from CRDs.

use std::collections::BTreeMap;

use corbel_api::Reason;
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

struct Field<'a> {
    path: String,
    schema: &'a Value,
    is_required: bool,
}

/// The fields under `schema`, at every depth.
fn fields<'a>(schema: &'a Value, path: &str) -> Vec<Field<'a>> {
    let mut found = Vec::new();
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let path = if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
        let is_required = schema["required"].as_array().is_some_and(|names| names.iter().any(|one| one == name));
        found.push(Field { path: path.clone(), schema: field, is_required });
        found.extend(fields(field, &path));
        found.extend(fields(&field["items"], &format!("{path}[]")));
        found.extend(fields(&field["additionalProperties"], &format!("{path}.*")));
    }
    found
}

fn table(heading: &str, fields: &[Field<'_>], effects: Option<&BTreeMap<String, Effect>>) -> String {
    let (column, rule) = if effects.is_some() { (" A change is |", "---|") } else { ("", "") };
    let mut table = format!("\n| {heading} | Type |{column} Description |\n|---|---|{rule}---|\n");
    for Field { path, schema, is_required } in fields {
        let required = if *is_required { ", required" } else { "" };
        let effect = effects.map(|effects| match effects.get(path) {
            Some(Effect::InPlace) => " in place |",
            Some(Effect::Deferred) => " deferred |",
            Some(Effect::Disruptive) => " disruptive |",
            Some(Effect::Refused) => " refused |",
            None => " |",
        });
        let (kind, effect) = (type_of(schema), effect.unwrap_or_default());
        table += &format!("| `{}` | {kind}{required} |{effect} {} |\n", cell(path), cell(&describe(schema, path)));
    }
    table
}

fn type_of(schema: &Value) -> String {
    match text(&schema["type"]) {
        "array" => format!("list of {}", type_of(&schema["items"])),
        "object" if schema["additionalProperties"].is_object() => {
            format!("map of {}", type_of(&schema["additionalProperties"]))
        }
        "" => "any".to_owned(),
        other => other.to_owned(),
    }
}

fn describe(schema: &Value, path: &str) -> String {
    let mut sentences = vec![text(&schema["description"]).to_owned()];
    let choices = schema["enum"].as_array().or(schema["items"]["enum"].as_array()).into_iter().flatten();
    let choices: Vec<String> = choices.filter(|choice| !choice.is_null()).map(code).collect();
    sentences.extend((!choices.is_empty()).then(|| format!("Values: {}.", choices.join(", "))));
    sentences.extend(match (schema["minimum"].as_f64(), schema["maximum"].as_f64()) {
        (Some(least), Some(most)) => Some(format!("From {least} to {most}.")),
        (Some(least), None) => Some(format!("At least {least}.")),
        (None, Some(most)) => Some(format!("At most {most}.")),
        (None, None) => None,
    });
    let default = &schema["default"];
    let is_telling = !default.is_null() && !default.is_object() && default != "" && !path.starts_with("status.");
    sentences.extend(is_telling.then(|| format!("Default: {}.", code(default))));
    sentences.extend(rules(schema).chain(rules(&schema["items"])));
    sentences.join(" ")
}

/// The messages of a schema's CEL rules.
fn rules(schema: &Value) -> impl Iterator<Item = String> {
    let rules = schema["x-kubernetes-validations"].as_array().into_iter().flatten();
    rules
        .map(|rule| format!("Rule: {}.", rule["message"].as_str().unwrap_or(text(&rule["rule"])).trim_end_matches('.')))
}

fn code(value: &Value) -> String {
    format!("`{}`", value.as_str().map_or_else(|| value.to_string(), str::to_owned))
}

fn cell(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ").replace('|', r"\|")
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
