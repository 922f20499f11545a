//! Parts that several pages have.

use corbel_api::{ObjectKey, TypeRef};
use corbel_inspect::{State, actions::Act, age, status::Fleet};
use jiff::Timestamp;
use maud::{Markup, html};

use crate::{Console, address, address::Query};

pub(crate) const PAGE_SIZE: usize = 50;

/// A state's shape and its word. Colour only repeats them.
pub(crate) fn badge(state: State) -> Markup {
    html! { span class={ "badge " (tone(state)) } { (icon(state)) (state) } }
}

pub(crate) fn tone(state: State) -> &'static str {
    match state {
        State::Ready => "good",
        State::Progressing | State::Waiting | State::Deleting => "busy",
        State::Retrying | State::Held | State::Paused => "warn",
        State::Failed | State::Missing => "bad",
        State::Unknown => "plain",
    }
}

pub(crate) fn icon(state: State) -> Markup {
    let shape = match state {
        State::Ready => "M3 8.5l3.2 3.2L13 4.5",
        State::Progressing => "M2.5 8h11M9 3.5L13.5 8 9 12.5",
        State::Waiting => "M8 2a6 6 0 100 12A6 6 0 008 2M8 5v3.3l2 1.2",
        State::Deleting => "M3 4.5h10M6 2.5h4M4.5 4.5l.7 9h5.6l.7-9",
        State::Retrying => "M13 8a5 5 0 11-1.7-3.7M12 1.5v3.2H8.8",
        State::Held => "M3.5 7.5h9v6h-9zM5.5 7.5V5a2.5 2.5 0 015 0v2.5",
        State::Paused => "M5.5 3.5v9M10.5 3.5v9",
        State::Failed => "M4 4l8 8M12 4l-8 8",
        State::Missing => "M8 2a6 6 0 100 12A6 6 0 008 2M4 12l8-8",
        State::Unknown => "M5.5 5.5a2.5 2.5 0 113.5 2.3c-.7.3-1 .8-1 1.7M8 12.5v.1",
    };
    html! { svg.icon viewBox="0 0 16 16" aria-hidden="true" { path d=(shape) {} } }
}

/// How long ago something was, or how long until it is.
pub(crate) fn distance(time: Option<Timestamp>) -> Markup {
    html! {
        @if let Some(time) = time {
            @let exact = format!("{time:.0}");
            time datetime=(exact) title=(exact) { (age(Timestamp::now().duration_since(time).abs())) }
        }
    }
}

pub(crate) fn date(time: Timestamp) -> Markup {
    html! { time datetime=(format!("{time:.0}")) { (time.strftime("%Y-%m-%d %H:%M:%S UTC")) } }
}

pub(crate) fn object_link(kind: &TypeRef, namespace: Option<&str>, name: &str) -> Markup {
    html! { a href=(address::object(kind, namespace, name)) { (name) } }
}

/// Text in which backquotes mark code, as in descriptions.
pub(crate) fn prose(text: &str) -> Markup {
    let is_balanced = text.matches('`').count().is_multiple_of(2);
    html! {
        @if is_balanced {
            @for (at, part) in text.split('`').enumerate() { @if at % 2 == 1 { code { (part) } } @else { (part) } }
        } @else { (text) }
    }
}

pub(crate) fn table(name: &str, headings: &[&str], rows: &Markup) -> Markup {
    html! {
        div.sheet tabindex="0" role="group" aria-label=(name) {
            table {
                thead { tr { @for heading in headings { th scope="col" { (heading) } } } }
                tbody { (rows) }
            }
        }
    }
}

pub(crate) fn empty(text: &Markup) -> Markup {
    html! { p.empty { (text) } }
}

pub(crate) fn code(name: &str, text: &str) -> Markup {
    html! { pre.sheet tabindex="0" role="group" aria-label=(name) { (text) } }
}

/// The items on the page that `query` asks for, and the links to its neighbours.
pub(crate) fn paged<'a, T>(items: &'a [T], path: &str, query: &Query) -> (&'a [T], Markup) {
    let last = items.len().div_ceil(PAGE_SIZE).max(1);
    let page = query.get("page").and_then(|page| page.parse().ok()).unwrap_or(1).clamp(1, last);
    let link = |page: usize| query.link(path, &[("page", Some(&page.to_string()))]);
    let links = html! {
        @if last > 1 {
            nav.pages aria-label="Pages" {
                @if page > 1 { a.button href=(link(page - 1)) rel="prev" { "Previous" } }
                span { "Page " (page) " of " (last) }
                @if page < last { a.button href=(link(page + 1)) rel="next" { "Next" } }
            }
        }
    };
    (items.chunks(PAGE_SIZE).nth(page - 1).unwrap_or_default(), links)
}

/// What is missing from a fleet.
pub(crate) fn gaps(fleet: &Fleet) -> Markup {
    html! {
        @for what in &fleet.unread { p.callout.bad { strong { "This may be incomplete. " } "Cannot read " (what) } }
        @if !fleet.forbidden.is_empty() { p.muted { "Left out, since you may not list them: " (fleet.forbidden.join(", ")) } }
    }
}

impl Console {
    /// A button that leads to the confirmation, if the user has the right.
    pub(crate) async fn button(&self, act: &Act, kind: &TypeRef, key: &ObjectKey, label: &str) -> Option<Markup> {
        let api = self.cluster.api(kind).await.ok()?;
        self.cluster
            .may(&api, key, act)
            .await
            .then(|| html! { a.button href=(address::confirmation(act, kind, key)) { (label) "…" } })
    }
}
