//! One claim, or one of its resources.

use axum::{
    extract::{Path, State},
    http::Uri,
    response::Response,
};
use corbel_api::{ClaimStatus, Object, TypeRef};
use corbel_authoring::to_yaml;
use corbel_inspect::{
    actions::{Act, held_replacement},
    history::Story,
    retained::{describe, held_resources},
    trace::{Node, Trace},
};
use maud::{Markup, html};
use serde_json::{Map, Value, json};

use super::{Shared, graph::graph};
use crate::{
    Console,
    address::{self, Query},
    layout::{Page, Section},
    widgets::{badge, code, date, distance, empty, object_link, prose, table, tone},
};

const TABS: [(&str, Option<&str>); 3] = [("Resources", None), ("History", Some("history")), ("YAML", Some("yaml"))];

pub(crate) async fn show(
    State(console): Shared,
    Path((kind, namespace, name)): Path<(String, String, String)>,
    uri: Uri,
) -> Response {
    let query = Query::of(&uri);
    let page = async {
        let ((kind, key), cluster) = (address::target(&kind, &namespace, &name), &console.cluster);
        let object = without_secret_values(cluster.find(&cluster.api_of(&kind).await?, &key).await?);
        let trace = Trace::read(cluster, &object).await;
        let tab = match query.get("tab") {
            Some("history") => history(&Story::of(cluster, &trace.root).await),
            Some("yaml") => code("YAML", &yaml(&object)),
            _ if object.type_ref() == TypeRef::secret() => keys(&object),
            _ => graph(&trace.root),
        };
        let body = html! {
            div #about data-live { (about(&trace, &object)) (attention(&console, &trace.root).await) }
            nav.tabs aria-label="Views" {
                @for (label, value) in TABS {
                    a href=(query.link(uri.path(), &[("tab", value)])) aria-current=[(query.get("tab") == value).then_some("page")] { (label) }
                }
            }
            div #tab data-live { (tab) }
        };
        Ok(Page::new(&name, body))
    };
    console.respond(Section::FLEET, &query, page).await
}

/// A Secret's annotations can hold its values too, or digests of them.
fn without_secret_values(object: Object) -> Object {
    if object.type_ref() != TypeRef::secret() {
        return object;
    }
    let mut secret = object.into_value();
    let keys = secret["data"].as_object().into_iter().flat_map(Map::keys);
    secret["data"] = keys.map(|key| (key.clone(), json!("(hidden)"))).collect();
    secret["metadata"].as_object_mut().map(|metadata| metadata.remove("annotations"));
    secret.into()
}

fn keys(secret: &Object) -> Markup {
    let keys = secret["data"].as_object().into_iter().flat_map(Map::keys);
    html! {
        (table("Keys", &["Key", "Value"], &html! { @for key in keys { tr { th scope="row" { code { (key) } } td.muted { "hidden" } } } }))
        p.muted { "The console never shows a Secret's values." }
    }
}

fn yaml(object: &Object) -> String {
    let mut shown = Value::clone(object);
    shown["metadata"].as_object_mut().map(|metadata| metadata.remove("managedFields"));
    to_yaml(&shown)
}

fn about(Trace { root, owners }: &Trace, object: &Object) -> Markup {
    let fleet = Query::default().link("/", &[("namespace", object.namespace())]);
    html! {
        nav.crumbs aria-label="Part of" {
            a href=(fleet) { (object.namespace().unwrap_or("Fleet")) }
            @for owner in owners {
                (object_link(&owner.type_ref, owner.namespace.as_deref(), owner.name.as_deref().unwrap_or_default()))
            }
        }
        div.title { h1 { (object.name()) } (badge(root.listed_state())) }
        dl.facts {
            div { dt { "Kind" } dd { (object.kind()) } }
            @if let Some(composition) = &root.composition {
                div {
                    dt { "Composition" }
                    // Crossplane's have no page.
                    dd { @if object["status"]["composition"].is_string() { a href=(address::composition(composition)) { (composition) } } @else { (composition) } }
                }
            }
            @for (label, value) in [("Revision", &root.revision), ("External name", &root.external_name), ("ARN", &root.arn)] {
                @if let Some(value) = value { div { dt { (label) } dd { code { (value) } } } }
            }
            div { dt { "Age" } dd { (distance(object.created())) } }
        }
    }
}

/// The root cause, what is pending, and what waits for an approval anywhere in the tree.
async fn attention(console: &Console, root: &Node) -> Markup {
    let mut approvals = Vec::new();
    for object in root.all().into_iter().filter_map(|node| node.object.as_ref()) {
        for (act, text, label) in waiting(object) {
            let button = console.button(&act, &object.type_ref(), &object.key(), label).await;
            approvals.push((format!("{}: {text}", object.name()), button));
        }
    }
    html! {
        @if let Some(cause) = root.path_to_cause().last() {
            section class={ "callout " (tone(cause.listed_state())) } {
                h2 { "Root cause: " (cause.title()) }
                p { (cause.message) }
            }
        }
        @if !approvals.is_empty() {
            section.callout.warn {
                h2 { "Waits for approval" }
                @for (text, button) in approvals {
                    div.row { p { (prose(&text)) } (button.unwrap_or(html! { span.muted { "You may not approve this" } })) }
                }
            }
        }
        @if !root.pending.is_empty() {
            section.callout.busy {
                h2 { "Pending changes" }
                @for change in &root.pending {
                    p {
                        @if let Some(resource) = &change.resource { (resource) ": " }
                        code { (change.field) } " becomes " code { (change.value) } "; it waits for " (change.until)
                    }
                }
            }
        }
    }
}

/// What an object holds back: the action that lets it go on, what that is about, and the label of its button.
pub(super) fn waiting(object: &Object) -> Vec<(Act, String, &'static str)> {
    let deletions = held_resources(object).into_iter().filter_map(|entry| {
        let text = format!("the {} `{}` holds data, and has left the composition", entry.type_ref.kind, entry.id());
        Some((Act::Delete(entry.uid?), text, "Approve the deletion"))
    });
    let erasures: Vec<String> = ClaimStatus::of(object).held_erasures.iter().map(describe).collect();
    let erasures = (!erasures.is_empty())
        .then(|| (Act::Erase, format!("{} would erase data", erasures.join(", ")), "Approve the change"));
    let replacement = held_replacement(object)
        .map(|_| (Act::Replace, "a change needs it deleted and created anew".to_owned(), "Approve the replacement"));
    deletions.chain(erasures).chain(replacement).collect()
}

fn history(Story { history, notes }: &Story) -> Markup {
    let rows = html! {
        @for entry in history.iter().rev() {
            tr {
                td.name { (date(entry.time)) }
                th scope="row" { (entry.event) @if entry.times > 1 { " ×" (entry.times) } small { (entry.object) } }
                td.message { (entry.what) }
                td.message { (entry.cause) }
            }
        }
    };
    html! {
        @if history.is_empty() { (empty(&html! { "Nothing is noted." })) }
        @else { (table("History, the latest first", &["Time", "Event", "What", "Cause"], &rows)) }
        @for note in notes { p.muted { (note) } }
    }
}
