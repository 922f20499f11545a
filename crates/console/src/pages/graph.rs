//! A claim's resources as a graph. It is nested lists, which a screen reader and the keyboard follow as they are.

use std::collections::HashSet;

use corbel_inspect::trace::Node;
use maud::{Markup, html};

use crate::{
    address,
    widgets::{badge, tone},
};

pub(super) fn graph(root: &Node) -> Markup {
    html! {
        div.sheet.graph tabindex="0" role="group" aria-label="Resources" {
            ul { (branch(root, &HashSet::new(), root.path_to_cause().last().copied())) }
        }
    }
}

/// A template also names resources that this claim does without, so only those among `siblings` count as needed.
fn branch(node: &Node, siblings: &HashSet<&str>, cause: Option<&Node>) -> Markup {
    let is_cause = cause.is_some_and(|cause| std::ptr::eq(cause, node));
    let label = node.resource.as_deref().or(node.name.as_deref()).unwrap_or_default();
    let needs = Vec::from_iter(node.depends_on.iter().map(String::as_str).filter(|name| siblings.contains(name)));
    let below = node.children.iter().filter_map(|child| child.resource.as_deref()?.split('[').next()).collect();
    // A parent repeats its worst child's message.
    let speaks = !node.message.is_empty() && node.path_to_cause().len() <= 1;
    html! {
        li {
            div class={ "node " (tone(node.listed_state())) @if is_cause { " cause" } } data-resource=[&node.resource] {
                div.head {
                    @match &node.name {
                        Some(name) => a href=(address::object(&node.type_ref, node.namespace.as_deref(), name)) title=(name) { (label) },
                        None => strong { (label) },
                    }
                    (badge(node.listed_state()))
                }
                small {
                    (node.type_ref.kind)
                    @if !needs.is_empty() { " · needs " (needs.join(", ")) }
                }
                @if let Some(outside) = &node.external_name { code { (outside) } }
                @if speaks { p.clamp { @if is_cause { strong { "Root cause: " } } (node.message) } }
            }
            @if !node.children.is_empty() {
                ul { @for child in &node.children { (branch(child, &below, cause)) } }
            }
        }
    }
}
