//! Prints a tree.

use std::fmt::Write;

use serde_json::{Value, json};

use super::tree::{Node, State};
use crate::table::{one_line, table};

pub(super) fn text(root: &Node) -> String {
    let mut rows = Vec::new();
    add_rows(root, "", "", &mut rows);
    let mut text = table(["OBJECT", "RESOURCE", "STATE", "MESSAGE"], rows);
    let mut notes: Vec<String> = Vec::new();
    for change in &root.pending {
        let place = change.resource.as_ref().map(|resource| format!("{resource}: ")).unwrap_or_default();
        notes.push(format!("Pending: {place}{} becomes {}; it waits for {}", change.field, change.value, change.until));
    }
    if let Some(cause) = root.path_to_cause().last() {
        notes.push(format!("Root cause: {}: {}", title(cause), cause.message));
    }
    if !notes.is_empty() {
        text.push('\n');
    }
    text.extend(notes.iter().map(|note| one_line(note) + "\n"));
    text
}

fn add_rows(node: &Node, branch: &str, indent: &str, rows: &mut Vec<[String; 4]>) {
    // A parent repeats its worst child's message.
    let message = if node.path_to_cause().len() > 1 { "" } else { &node.message };
    let resource = node.resource.clone().unwrap_or_default();
    rows.push([format!("{branch}{}", title(node)), resource, format!("{:?}", node.state), message.to_owned()]);
    for (position, child) in node.children.iter().enumerate() {
        let (fork, trunk) = if position + 1 == node.children.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
        add_rows(child, &format!("{indent}{fork}"), &format!("{indent}{trunk}"), rows);
    }
}

pub(super) fn json(root: &Node) -> Value {
    let path = root.path_to_cause();
    let mut tree = json!(root);
    tree["rootCause"] = json!(path.last().map(|cause| json!({
        "path": path[1..].iter().map(|node| node.resource.clone().unwrap_or_else(|| title(node))).collect::<Vec<_>>(),
        "apiVersion": cause.type_ref.api_version,
        "kind": cause.type_ref.kind,
        "namespace": cause.namespace,
        "name": cause.name,
        "state": cause.state,
        "message": cause.message,
    })));
    tree
}

pub(super) fn mermaid(root: &Node) -> String {
    let mut chart = "flowchart LR\n".to_owned();
    add_shapes(root, "n", root.path_to_cause().last().copied(), &mut chart);
    chart + "  classDef ready stroke:#2a2\n  classDef unready stroke:#d90\n  classDef failed stroke:#d22\n"
}

/// Solid arrows lead to children, and dotted ones to what a child depends on.
fn add_shapes(node: &Node, id: &str, cause: Option<&Node>, chart: &mut String) {
    let class = match node.state {
        State::Ready => "ready",
        State::Failed | State::Held => "failed",
        _ => "unready",
    };
    let mut label = format!("{}<br/>{:?}", escaped(&title(node)), node.state);
    if cause.is_some_and(|cause| std::ptr::eq(cause, node)) {
        label += &format!(": {}", escaped(&node.message));
    }
    // Writing to a string cannot fail.
    let _ = writeln!(chart, "  {id}[\"{label}\"]:::{class}");
    for (position, child) in node.children.iter().enumerate() {
        add_shapes(child, &format!("{id}_{position}"), cause, chart);
        let name = child.resource.as_ref().map(|resource| format!("|\"{}\"|", escaped(resource))).unwrap_or_default();
        let _ = writeln!(chart, "  {id} -->{name} {id}_{position}");
    }
    for (position, child) in node.children.iter().enumerate() {
        for (other, sibling) in node.children.iter().enumerate() {
            let name = sibling.resource.as_deref().and_then(|resource| resource.split('[').next());
            if child.depends_on.iter().any(|dependency| Some(dependency.as_str()) == name) {
                let _ = writeln!(chart, "  {id}_{position} -.-> {id}_{other}");
            }
        }
    }
}

/// Text in a label stays text.
fn escaped(text: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || " -_./,".contains(c);
    text.chars().map(|c| if is_plain(c) { c.to_string() } else { format!("#{};", u32::from(c)) }).collect()
}

fn title(node: &Node) -> String {
    node.name.as_ref().map_or_else(|| node.type_ref.kind.clone(), |name| format!("{}/{name}", node.type_ref.kind))
}
