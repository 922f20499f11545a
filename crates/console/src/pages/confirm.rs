//! The step between a button and its action, which says what will be destroyed or moved.

use axum::{
    extract::{Path, State},
    response::{IntoResponse, Redirect, Response},
};
use corbel_inspect::{
    Api, Result,
    actions::{Act, Proposal},
};
use maud::html;

use super::Shared;
use crate::{
    Console,
    address::{self, Query},
    layout::{Page, Section},
    widgets::prose,
};

/// The action, and its object's kind, namespace and name.
type Parts = (String, String, String, String);

/// With the address of the object's page.
async fn propose(console: &Console, (act, kind, namespace, name): &Parts) -> Result<(Act, Api, Proposal, String)> {
    let (act, (kind, key)) = (act.parse()?, address::target(kind, namespace, name));
    let api = console.cluster.api_of(&kind).await?;
    let proposal = Proposal::new(&console.cluster, &api, &key, &act).await?;
    let back = address::object(api.type_ref(), key.namespace.as_deref(), name);
    Ok((act, api, proposal, back))
}

pub(crate) async fn ask(State(console): Shared, Path(parts): Path<Parts>) -> Response {
    let page = async {
        let (_, api, Proposal { title, effects, destroys, seen, .. }, back) = propose(&console, &parts).await?;
        let body = html! {
            form.notice method="post" {
                h1 { (title) "?" }
                p.muted { (api.type_ref().kind) " " (parts.3) @if api.is_namespaced() { " in " (parts.2) } ", on " (console.title) }
                ul.callout.bad[destroys].busy[!destroys] { @for effect in &effects { li { (prose(effect)) } } }
                @if destroys { label.check { input type="checkbox" required; "I understand that this cannot be undone" } }
                input type="hidden" name="seen" value=(seen);
                div.buttons { a.button href=(back) { "Cancel" } button.danger[destroys].primary[!destroys] { (title) } }
            }
        };
        Ok(Page::still(&title, body))
    };
    console.respond(Section::FLEET, &Query::default(), page).await
}

pub(crate) async fn act(State(console): Shared, Path(parts): Path<Parts>, form: String) -> Response {
    let done = async {
        let (act, api, proposal, back) = propose(&console, &parts).await?;
        let form = Query::parse(&form);
        proposal.carry_out(&console.cluster, &api, &act, form.get("seen").unwrap_or_default()).await.map(|()| back)
    };
    match done.await {
        Ok(back) => Redirect::to(&back).into_response(),
        Err(error) => console.refuse(&error),
    }
}
