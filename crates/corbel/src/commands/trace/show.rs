//! Prints a tree.

use std::fmt::Write;

use corbel_inspect::{
    State,
    trace::{Node, Trace},
};

use crate::table::{one_line, sparse_table, walk};

pub(super) fn text(Trace { root, owners }: &Trace) -> String {
    let mut rows = Vec::new();
    walk(root, |node| &node.children, &mut |branch, node| {
        // A parent repeats its worst child's message.
        let message = if node.path_to_cause().len() > 1 { "" } else { &node.message };
        let [resource, outside] = [&node.resource, &node.external_name].map(|it| it.clone().unwrap_or_default());
        rows.push([format!("{branch}{}", node.title()), resource, node.state.to_string(), outside, message.to_owned()]);
    });
    let mut text = sparse_table(["OBJECT", "RESOURCE", "STATE", "EXTERNAL NAME", "MESSAGE"], rows);
    let mut notes = Vec::from_iter(root.arn.iter().map(|arn| format!("ARN: {arn}")));
    if !owners.is_empty() {
        let chain: Vec<String> = owners.iter().map(|owner| format!("{} ({})", owner.title(), owner.state)).collect();
        let namespace = owners.iter().chain([root]).find_map(|node| node.namespace.as_ref());
        let place = namespace.map(|namespace| format!(", in the namespace {namespace}")).unwrap_or_default();
        notes.push(format!("Part of: {}{place}", chain.join(" > ")));
    }
    for change in &root.pending {
        let place = change.resource.as_ref().map(|resource| format!("{resource}: ")).unwrap_or_default();
        notes.push(format!("Pending: {place}{} becomes {}; it waits for {}", change.field, change.value, change.until));
    }
    if let Some(cause) = root.path_to_cause().last() {
        notes.push(format!("Root cause: {}: {}", cause.title(), cause.message));
    }
    if !notes.is_empty() {
        text.push('\n');
    }
    text.extend(notes.iter().map(|note| one_line(note) + "\n"));
    text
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
    let mut label = format!("{}<br/>{:?}", escaped(&node.title()), node.state);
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
