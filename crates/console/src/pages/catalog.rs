//! What can be claimed; and for one kind, its fields and a form that gives YAML to commit. Nothing here is applied.

use std::sync::Arc;

use axum::{
    extract::{Path, State},
    http::Uri,
    response::Response,
};
use corbel_authoring::{
    preview::{Class, Preview},
    to_yaml,
};
use corbel_inspect::{Result, catalog::ClaimApi, counted};
use maud::{Markup, html};
use serde_json::json;

use super::Shared;
use crate::{
    Console,
    address::{self, Query},
    form,
    layout::{Page, Section},
    widgets::{code, empty, prose, table},
};

fn namespace<'a>(console: &'a Console, query: &'a Query) -> &'a str {
    console.cluster.namespace(query.get("namespace").or(console.namespace.as_deref()))
}

pub(crate) async fn list(State(console): Shared, uri: Uri) -> Response {
    let query = Query::of(&uri);
    let page = async {
        let apis = console.cluster.claim_apis(Some(namespace(&console, &query))).await?;
        let body = html! {
            div.title { h1 { "Catalog" } p.muted { "What a claim in " (namespace(&console, &query)) " can ask for" } }
            div #apis data-live {
                @if apis.is_empty() { (empty(&html! { "This cluster defines no kind of claim. " code { "corbel init" } " writes a first one." })) }
                ul.cards {
                    @for api in &apis {
                        li.sheet.padded {
                            h2 { a href=(query.scope().link(&address::api(&api.type_ref), &[])) { (api.type_ref.kind) } }
                            small { (api.type_ref.api_version) }
                            p { (prose(&api.description)) }
                            (compositions(api))
                        }
                    }
                }
            }
        };
        Ok(Page::new("Catalog", body))
    };
    console.respond(Section::CATALOG, &query, page).await
}

fn compositions(api: &ClaimApi) -> Markup {
    html! {
        @match api.compositions.as_deref() {
            None => p.muted { "You may not read its compositions." },
            Some([]) => p.muted { "No composition is open to this namespace." },
            Some(all) => ul.chips aria-label="Compositions" { @for it in all { li { (it.name) @if it.default { " (default)" } } } },
        }
    }
}

pub(crate) async fn show(State(console): Shared, Path(kind): Path<String>, uri: Uri) -> Response {
    let query = Query::of(&uri);
    console.respond(Section::CATALOG, &query, page(&console, &kind, &query, false)).await
}

pub(crate) async fn preview(State(console): Shared, Path(kind): Path<String>, form: String) -> Response {
    let answers = Query::parse(&form);
    console.respond(Section::CATALOG, &answers, page(&console, &kind, &answers, true)).await
}

async fn page(console: &Arc<Console>, kind: &str, answers: &Query, is_sent: bool) -> Result<Page> {
    let namespace = namespace(console, answers);
    let api = console.cluster.claim_api(&address::group_kind(kind), Some(namespace)).await?;
    let result = match is_sent {
        true => outcome(console, &api, answers, namespace).await,
        false => {
            html! { h2 { "An example" } (code("Example", &to_yaml(&api.example))) p.muted { "Fill in the form to see your own claim, and what it would create." } }
        }
    };
    let fields = html! {
        @for field in &api.fields {
            tr {
                th scope="row" { code { (field.path) } }
                td.name { (field.of_type) @if field.required { small { "required" } } }
                td.message { (prose(&field.description)) }
            }
        }
    };
    let body = html! {
        nav.crumbs aria-label="Part of" { a href=(answers.scope().link("/catalog", &[])) { "Catalog" } }
        div.title { h1 { (api.type_ref.kind) } p.muted { (api.type_ref.api_version) } }
        p { (prose(&api.description)) " " a href="#fields" { "All its fields" } }
        (compositions(&api))
        div.split {
            form method="post" action={ (address::api(&api.type_ref)) "#result" } {
                h2 { "Write a claim" }
                div.sheet.padded { (form::controls(&api, answers, namespace)) }
                div.row.submit { p.muted { "Nothing is applied: Git stays the source." } button.primary { "Check and preview" } }
            }
            section #result tabindex="0" aria-label="Result" { (result) }
        }
        h2 #fields { "Fields" }
        (table("Fields", &["Field", "Type", "Description"], &fields))
        @if !api.connection_secret_keys.is_empty() { p.muted { "Its connection Secret has " (api.connection_secret_keys.join(", ")) "." } }
    };
    Ok(Page::still(&api.type_ref.kind, body))
}

async fn outcome(console: &Arc<Console>, api: &ClaimApi, answers: &Query, namespace: &str) -> Markup {
    let (claim, mut mistakes) = form::claim(api, answers, namespace);
    let (yaml, console) = (to_yaml(&claim), console.clone());
    let preview = match mistakes.is_empty() {
        true => tokio::task::spawn_blocking(move || (console.previewer)(claim.into()))
            .await
            .unwrap_or_else(|error| Err(error.to_string())),
        false => Err(String::new()),
    };
    let problems = preview.iter().flat_map(|it| &it.claims).flat_map(|claim| claim.problems.iter().cloned());
    mistakes.extend(problems);
    html! {
        @if !mistakes.is_empty() {
            h2 { "This claim would not work" }
            ul.callout.bad { @for mistake in &mistakes { li { (prose(mistake)) } } }
        } @else {
            div.row { h2 { "YAML to commit" } button type="button" data-copies="yaml" { "Copy" } }
            div #yaml { (code("YAML to commit", &yaml)) }
            h2 { "What it would do" }
            @match &preview {
                Ok(preview) => (changes(preview)),
                Err(error) => p.callout.warn { strong { "It could not be checked or previewed: " } (error) },
            }
        }
    }
}

fn changes(preview: &Preview) -> Markup {
    html! {
        @if preview.claims.is_empty() { (empty(&html! { "Nothing would be created or changed." })) }
        @for claim in &preview.claims {
            p.muted { (claim.kind) " " (claim.claim) ": " (counted(claim.changes.len(), "change")) }
            div.sheet {
                @for change in &claim.changes {
                    @let look = match change.class { Class::Create => "good", grave if grave >= Class::Disruptive => "bad", _ => "busy" };
                    details.change {
                        summary {
                            span class={ "badge " (look) } { (json!(change.class).as_str().unwrap_or_default()) }
                            " " strong { (change.resource) } " " span.muted { (change.kind) " " (change.field.as_deref().unwrap_or_default()) }
                        }
                        @if let Some(note) = &change.note { p { (note) } }
                        @if change.field.is_some() { p { code { (change.from) } " → " code { (change.to) } } }
                        @else if !change.to.is_null() { (code(&change.resource, &to_yaml(&change.to))) }
                    }
                }
            }
        }
        @for warning in &preview.warnings { p { small { (warning) } } }
    }
}
