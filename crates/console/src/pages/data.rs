//! Data that waits for an approval, and data that deleted claims have left.

use axum::{extract::State, http::Uri, response::Response};
use corbel_api::Object;
use corbel_inspect::{
    Error, Result,
    retained::{Record, Term},
};
use maud::{Markup, html};

use super::{Shared, object::waiting};
use crate::{
    Console,
    address::Query,
    layout::{Page, Section},
    overview::Overview,
    widgets::{PAGE_SIZE, date, distance, empty, gaps, object_link, paged, prose, table},
};

pub(crate) async fn show(State(console): Shared, uri: Uri) -> Response {
    let query = Query::of(&uri);
    let page = async {
        let Some(overview) = console.overview(&query).await? else { return Ok(Page::loading()) };
        let namespace = query.get("namespace").or(overview.fleet.namespace.as_deref());
        let body = html! {
            div.title { h1 { "Held and retained data" } p.muted { "in " (namespace.unwrap_or("all namespaces")) } }
            h2 { "Held" }
            p.muted { "A change would destroy these. They stay until someone approves it, or takes it back." }
            div #held data-live { (held(&console, &overview, namespace).await) }
            h2 { "Retained" }
            p.muted { "Deleted claims have left these. A claim of the same name gets them back while time is left." }
            div #retained data-live { (retained(console.cluster.records(namespace).await, &query)?) (gaps(&overview.fleet)) }
        };
        Ok(Page::new("Held and retained data", body))
    };
    console.respond(Section::DATA, &query, page).await
}

async fn held(console: &Console, overview: &Overview, namespace: Option<&str>) -> Markup {
    let is_candidate =
        |it: &&Object| it.condition("Stalled").is_some() && (namespace.is_none() || it.namespace() == namespace);
    let stalled = overview.fleet.claims.iter().chain(&overview.fleet.managed).filter(is_candidate);
    let all: Vec<_> = stalled.flat_map(|object| waiting(object).into_iter().map(move |it| (object, it))).collect();
    let mut rows = Vec::new();
    for (object, (act, text, label)) in all.iter().take(PAGE_SIZE) {
        let button = console.button(act, &object.type_ref(), &object.key(), label).await;
        rows.push(html! {
            tr {
                th scope="row" { (object_link(&object.type_ref(), object.namespace(), object.name())) small { (object.kind()) } }
                td.name { (object.namespace().unwrap_or_default()) }
                td { (distance(object.changed("Stalled"))) }
                td.message { (prose(text)) }
                td.name { (button.unwrap_or(html! { span.muted { "You may not approve this" } })) }
            }
        });
    }
    html! {
        @if rows.is_empty() { (empty(&html! { "Nothing is held." })) }
        @else { (table("Held", &["Object", "Namespace", "For", "What", "Action"], &html! { @for row in &rows { (row) } })) }
        @if all.len() > rows.len() { p.muted { "These are " (rows.len()) " of " (all.len()) ". " code { "corbel approve" } " lists them all." } }
    }
}

fn retained(records: Result<Vec<Record>>, query: &Query) -> Result<Markup> {
    let mut records = match records {
        Err(Error::Forbidden(_)) => {
            return Ok(empty(
                &html! { "You may not read these records, since they cover all teams. Your platform team can." },
            ));
        }
        records => records?,
    };
    if records.is_empty() {
        return Ok(empty(&html! { "No deleted claim has left anything." }));
    }
    let ends = |record: &Record| record.telling().iter().any(|item| matches!(record.term(item), Term::Until(_)));
    records.sort_by_cached_key(|record| (!ends(record), record.spec.until));
    let (shown, pages) = paged(&records, "/data", query);
    let rows = html! {
        @for record in shown {
            @for item in record.telling() {
                tr {
                    th scope="row" { (record.spec.claim.name) small { (record.spec.claim.type_ref.kind) } }
                    td.name { (record.spec.claim.namespace.as_deref().unwrap_or_default()) }
                    td.name { (distance(Some(record.spec.since))) " ago" }
                    td.message { (item) @if !item.message.is_empty() { small { (item.message) } } }
                    td.name {
                        @match record.term(item) {
                            Term::Until(until) => { strong { (distance(Some(until))) " left" } small { "until " (date(until)) } },
                            Term::Purged => "Until it is purged",
                            Term::DeletedByHand => "Until it is deleted by hand",
                            Term::Deleting => "Its claim is being deleted",
                            Term::Returning => "A claim is getting it back",
                            Term::Expiring => "It is being deleted",
                        }
                    }
                }
            }
        }
    };
    Ok(
        html! { (table("Retained, the soonest to end first", &["Claim", "Namespace", "Deleted", "What is left", "Time"], &rows)) (pages) },
    )
}
