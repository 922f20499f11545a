//! What surrounds every page, and the pages that stand in for one that cannot be shown.

use axum::{
    http::StatusCode,
    response::{Html, IntoResponse, Response},
};
use corbel_inspect::{Error, Result};
use maud::{DOCTYPE, Markup, html};

use crate::{Console, address::Query};

/// The path and the name of each part of the console.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Section(&'static str, &'static str);

impl Section {
    pub(crate) const FLEET: Self = Self("/", "Fleet");
    pub(crate) const COMPOSITIONS: Self = Self("/compositions", "Compositions");
    pub(crate) const CATALOG: Self = Self("/catalog", "Catalog");
    pub(crate) const DATA: Self = Self("/data", "Held and retained");
}

pub(crate) struct Page {
    title: String,
    body: Markup,
    /// What the script reads: it replaces the whole page when this changes.
    state: &'static str,
    status: StatusCode,
}

impl Page {
    /// The script keeps its parts with `data-live` current.
    pub(crate) fn new(title: &str, body: Markup) -> Self {
        Self { title: title.to_owned(), body, state: "ready", status: StatusCode::OK }
    }

    /// A page that must not change while someone reads it or fills it in.
    pub(crate) fn still(title: &str, body: Markup) -> Self {
        Self { state: "still", ..Self::new(title, body) }
    }

    pub(crate) fn loading() -> Self {
        let text = html! { p { "A large fleet takes a few seconds the first time. This page follows by itself." } };
        Self::notice("loading", StatusCode::OK, "Reading the cluster…", &text)
    }

    fn notice(state: &'static str, status: StatusCode, title: &str, text: &Markup) -> Self {
        let body = html! { section.notice #notice data-live { h1 { (title) } (text) } };
        Self { title: title.to_owned(), body, state, status }
    }

    fn of_error(error: &Error, query: &Query) -> Self {
        let said = html! { p.quote { (error) } };
        let (state, status, title, advice) = match error {
            Error::Forbidden(_) => (
                "forbidden",
                StatusCode::FORBIDDEN,
                "You may not see this",
                html! {
                    p { "The console has only the rights of your kubeconfig. The " a href="/catalog" { "catalog" } " shows what you can claim." }
                p { "If your rights are in one namespace, name it:" }
                    form.inline action="/" {
                        label { "Namespace" input name="namespace" value=[query.get("namespace")] required; }
                        button { "Show its claims" }
                    }
                },
            ),
            Error::Unavailable(_) => (
                "disconnected",
                StatusCode::SERVICE_UNAVAILABLE,
                "The cluster does not answer",
                html! {
                    p { "Check your network, and that your login has not expired. This page tries again by itself." }
                },
            ),
            Error::NotFound(_) | Error::NotServed(_) => (
                "absent",
                StatusCode::NOT_FOUND,
                "Not found",
                html! {
                    p { a href="/" { "Back to the fleet" } }
                },
            ),
            Error::Conflict(_) | Error::Invalid(_) => (
                "still",
                StatusCode::CONFLICT,
                "That cannot be done",
                html! {
                    p { a href="/" { "Back to the fleet" } }
                },
            ),
        };
        Self::notice(state, status, title, &html! { (said) (advice) })
    }
}

impl Console {
    /// A watch keeps what it has last seen, so only an answer from the cluster shows that a page is current.
    pub(crate) async fn respond(
        &self,
        section: Section,
        query: &Query,
        page: impl Future<Output = Result<Page>>,
    ) -> Response {
        let page = async { self.cluster.ping().await.map(|()| page)?.await }.await;
        self.framed(section, query, &page.unwrap_or_else(|error| Page::of_error(&error, query)))
    }

    /// The answer to a form that has failed. It stays, since asking again would show the form and not the failure.
    pub(crate) fn refuse(&self, error: &Error) -> Response {
        let page = Page::of_error(error, &Query::default());
        let text = html! { p.quote { (error) } p { a href="/" { "Back to the fleet" } } };
        self.framed(
            Section::FLEET,
            &Query::default(),
            &Page::notice("still", page.status, "That has not worked", &text),
        )
    }

    fn framed(&self, section: Section, query: &Query, page: &Page) -> Response {
        let sections = [Section::FLEET, Section::COMPOSITIONS, Section::CATALOG, Section::DATA];
        let bar = html! {
            nav aria-label="Sections" {
                @for it in sections {
                    a href=(query.scope().link(it.0, &[])) aria-current=[(it == section).then_some("true")] { (it.1) }
                }
            }
            p.who { span { (self.user) } " on " span { (self.title) } }
        };
        document(page, &bar)
    }
}

/// For a browser that has shown no token.
pub(crate) fn locked() -> Response {
    let text = html! {
        p { "Each address that " code { "corbel ui" } " prints lets one browser in, once." }
        p { "For a new one, press Enter in its terminal, or start it again." }
    };
    document(&Page::notice("still", StatusCode::UNAUTHORIZED, "This address does not let you in", &text), &html! {})
}

fn document(page: &Page, bar: &Markup) -> Response {
    let document = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (page.title) " · Corbel" }
                link rel="icon" href="/assets/icon.svg";
                link rel="stylesheet" href="/assets/console.css";
                script src="/assets/console.js" {}
            }
            body {
                header {
                    a.skip href="#main" { "Skip to the content" }
                    a.brand href="/" { img src="/assets/icon.svg" alt="" width="22" height="22"; "Corbel" }
                    (bar)
                    button #theme type="button" { "Light or dark" }
                    p #connection role="status" {}
                }
                main #main tabindex="-1" data-state=(page.state) { (page.body) }
            }
        }
    };
    (page.status, Html(document.into_string())).into_response()
}
