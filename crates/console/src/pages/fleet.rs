//! The fleet: its health, what needs a person, and its claims.

use std::{cmp::Reverse, collections::BTreeSet};

use axum::{extract::State, http::Uri, response::Response};
use corbel_api::TypeRef;
use corbel_inspect::{
    State as Health, counted,
    inventory::{Branch, Claim, Filter},
    status::{Finding, Problem},
};
use maud::{Markup, html};

use super::Shared;
use crate::{
    address::{self, Query},
    layout::{Page, Section},
    overview::Overview,
    widgets::{badge, distance, empty, gaps, icon, object_link, paged, table, tone},
};

const FINDINGS_AT_A_GLANCE: usize = 5;
const MOST_SUGGESTIONS: usize = 200;
/// Each with the state whose shape it has, and the states that it counts.
const TILES: [(&str, Health, &str); 4] = [
    ("Failing", Health::Failed, "Failed,Retrying"),
    ("Held or paused", Health::Held, "Held,Paused"),
    ("Under way", Health::Progressing, "Progressing,Waiting,Deleting"),
    ("Ready", Health::Ready, "Ready"),
];

pub(crate) async fn show(State(console): Shared, uri: Uri) -> Response {
    let query = Query::of(&uri);
    let page = async {
        let Some(overview) = console.overview(&query).await? else { return Ok(Page::loading()) };
        let namespace = query.get("namespace").or(overview.fleet.namespace.as_deref());
        let in_scope = |claim: &&Claim| namespace.is_none() || claim.namespace.as_deref() == namespace;
        let claims: Vec<&Claim> = overview.inventory.claims().iter().filter(in_scope).collect();
        let findings = findings_in(&overview, namespace);
        let body = html! {
            div.title #summary data-live {
                h1 { "Fleet" }
                p.muted { (counted(claims.len(), "claim")) " in " (namespace.unwrap_or("all namespaces")) }
            }
            div #health data-live {
                (tiles(&claims, &query))
                h2 { "Needs a person" }
                (finding_table(&findings[..findings.len().min(FINDINGS_AT_A_GLANCE)]))
                @if findings.len() > FINDINGS_AT_A_GLANCE {
                    p.more { a href=(query.scope().link("/findings", &[])) { "All " (findings.len()) " findings" } }
                }
            }
            h2 { "Claims" }
            (filters(&overview, namespace, &query))
            div #claims data-live { (claim_table(&overview, claims.is_empty(), &query)) (gaps(&overview.fleet)) }
        };
        Ok(Page::new("Fleet", body))
    };
    console.respond(Section::FLEET, &query, page).await
}

pub(crate) async fn findings(State(console): Shared, uri: Uri) -> Response {
    let query = Query::of(&uri);
    let page = async {
        let Some(overview) = console.overview(&query).await? else { return Ok(Page::loading()) };
        let findings = findings_in(&overview, query.get("namespace"));
        let (shown, pages) = paged(&findings, "/findings", &query);
        let body = html! {
            div.title { h1 { "Needs a person" } }
            div #findings data-live { (finding_table(shown)) (pages) (gaps(&overview.fleet)) }
        };
        Ok(Page::new("Needs a person", body))
    };
    console.respond(Section::FLEET, &query, page).await
}

fn findings_in<'a>(overview: &'a Overview, namespace: Option<&str>) -> Vec<&'a Finding> {
    overview.findings.iter().filter(|it| namespace.is_none() || it.namespace.as_deref() == namespace).collect()
}

fn tiles(claims: &[&Claim], query: &Query) -> Markup {
    html! {
        ul.tiles {
            @for (label, shape, states) in TILES {
                @let counted: Vec<Health> = states.split(',').filter_map(|state| state.parse().ok()).collect();
                @let count = claims.iter().filter(|claim| counted.contains(&claim.state)).count();
                li {
                    a class=(if count == 0 { "plain" } else { tone(shape) })
                        href=(query.scope().link("/", &[("state", Some(states))]))
                        aria-current=[(query.get("state") == Some(states)).then_some("true")] {
                        span { (icon(shape)) (label) } " " strong { (count) }
                    }
                }
            }
        }
    }
}

fn finding_table(findings: &[&Finding]) -> Markup {
    if findings.is_empty() {
        return empty(&html! { "Nothing needs a person." });
    }
    let rows = html! {
        @for Finding { problem, kind, namespace, name, api_version, since, message } in findings {
            @let shape = match problem {
                Problem::Stalled => Health::Failed,
                Problem::Failing => Health::Retrying,
                Problem::Leaked | Problem::Unserved => Health::Missing,
                Problem::Held => Health::Held,
                Problem::Paused | Problem::Rollout => Health::Paused,
                Problem::Deleting => Health::Deleting,
                Problem::Waiting | Problem::Pending | Problem::Released => Health::Waiting,
            };
            tr {
                td { span class={ "badge " (tone(shape)) } { (icon(shape)) (format!("{problem:?}")) } }
                th scope="row" {
                    // What a claim has left may have no object any longer.
                    @if *problem == Problem::Released { a href="/data" { (name) } }
                    @else { (object_link(&TypeRef::new(api_version, kind), namespace.as_deref(), name)) }
                    small { (kind) }
                }
                td.name { (namespace.as_deref().unwrap_or_default()) }
                td { (distance(*since)) }
                td.message { div.clamp { (message) } }
            }
        }
    };
    table("Findings", &["Problem", "Object", "Namespace", "For", "Detail"], &rows)
}

fn filters(overview: &Overview, namespace: Option<&str>, query: &Query) -> Markup {
    let claims = overview.inventory.claims();
    let kinds: BTreeSet<&TypeRef> = claims.iter().map(|claim| &claim.type_ref).collect();
    let kinds = kinds.iter().map(|kind| (kind.group_kind().to_string(), kind.kind.clone()));
    let states =
        [("NotReady", "Not Ready")].into_iter().chain(TILES[..3].iter().map(|(label, _, states)| (*states, *label)));
    let states = states.map(|(value, label)| (value.to_owned(), label.to_owned()));
    let states = states.chain(Health::OF_CLAIMS.map(|state| (state.to_string(), state.to_string())));
    let suggested = |name: &str, label: &str, value: Option<&str>, of: fn(&Claim) -> Option<&String>| {
        let known: BTreeSet<&String> = claims.iter().filter_map(of).collect();
        html! {
            label { (label) input name=(name) value=[value] list={ (name) "s" } placeholder="Any"; }
            datalist id={ (name) "s" } { @for it in known.iter().take(MOST_SUGGESTIONS) { option value=(it) {} } }
        }
    };
    html! {
        form.filters action="/" role="search" {
            label.wide { "Search" input #search type="search" name="q" value=[query.get("q")] placeholder="Name or message ( / )"; }
            (suggested("namespace", "Namespace", namespace, |claim| claim.namespace.as_ref()))
            (choice("kind", "Kind", kinds.collect(), query))
            (choice("state", "State", states.collect(), query))
            (suggested("revision", "Revision", query.get("revision"), |claim| claim.revision.as_ref()))
            label { "Labels" input name="labels" value=[query.get("labels")] placeholder="tier=gold"; }
            button { "Filter" }
        }
    }
}

/// A value that only the address has is offered too, so that the form shows what is in force.
fn choice(name: &str, label: &str, mut options: Vec<(String, String)>, query: &Query) -> Markup {
    let chosen = query.get(name);
    options.extend(
        chosen.filter(|it| options.iter().all(|(value, _)| value != it)).map(|it| (it.to_owned(), it.to_owned())),
    );
    html! {
        label {
            (label)
            select name=(name) {
                option value="" { "Any" }
                @for (value, text) in &options { option value=(value) selected[chosen == Some(value)] { (text) } }
            }
        }
    }
}

fn filter_of(query: &Query) -> Result<Filter, String> {
    let text = |name: &str| query.get(name).map(|value| value.trim().to_owned());
    Ok(Filter {
        kind: query.get("kind").map(address::group_kind),
        namespace: text("namespace"),
        states: query.get("state").map(str::parse).transpose()?,
        composition: None,
        revision: text("revision"),
        labels: query.get("labels").map(str::parse).transpose()?,
        text: text("q").map(|text| text.to_lowercase()),
    })
}

fn claim_table(overview: &Overview, has_none: bool, query: &Query) -> Markup {
    let mut branches = match filter_of(query) {
        Ok(filter) => overview.inventory.select(&filter),
        Err(mistake) => return html! { p.callout.bad { strong { "The filter cannot be read: " } (mistake) } },
    };
    if has_none {
        return empty(
            &html! { "There are no claims here yet. The " a href=(query.scope().link("/catalog", &[])) { "catalog" } " shows what can be claimed." },
        );
    }
    if branches.is_empty() {
        return empty(
            &html! { "No claim passes these filters. " a href=(query.scope().link("/", &[])) { "Clear them" } },
        );
    }
    branches.sort_by_key(|branch| Reverse(branch.claim.state));
    let (shown, pages) = paged(&branches, "/", query);
    let rows = html! { @for branch in shown { (rows(branch, 0)) } };
    html! {
        (table("Claims", &["State", "Claim", "Namespace", "Revision", "Age", "Message"], &rows))
        div.footer { p.muted { (counted(branches.iter().map(Branch::count).sum(), "claim")) ", the worst first" } (pages) }
    }
}

fn rows(Branch { claim, children, .. }: &Branch<'_>, depth: usize) -> Markup {
    html! {
        tr {
            td { (badge(claim.state)) }
            th scope="row" class=[(depth > 0).then(|| format!("nested depth-{}", depth.min(3)))] {
                (object_link(&claim.type_ref, claim.namespace.as_deref(), &claim.name))
                small { (claim.type_ref.kind) @if depth > 0 { span.unseen { ", nested" } } }
            }
            td.name { (claim.namespace.as_deref().unwrap_or_default()) }
            td.name { code { (claim.revision.as_deref().or(claim.composition.as_deref()).unwrap_or_default()) } }
            td { (distance(claim.created)) }
            td.message { div.clamp { (claim.message) } }
        }
        @for child in children { (rows(child, depth + 1)) }
    }
}
