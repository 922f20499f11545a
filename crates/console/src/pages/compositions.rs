//! The compositions; and of one, its rollout, its revisions and how they differ.

use std::{cmp::Ordering, collections::HashMap};

use axum::{
    extract::{Path, State},
    http::Uri,
    response::Response,
};
use corbel_api::{Phase, RolloutStatus};
use corbel_inspect::{
    State as Health,
    actions::Act,
    composition::{Lineage, all, state_of},
    counted,
    status::Fleet,
};
use maud::{Markup, html};

use super::Shared;
use crate::{
    Console,
    address::{self, Query},
    layout::{Page, Section},
    widgets::{badge, date, empty, icon, prose, table, tone},
};

const MOST_IN_FLIGHT: usize = 10;

pub(crate) async fn list(State(console): Shared, uri: Uri) -> Response {
    let page = async {
        let compositions = all(&console.cluster).await?;
        let (fleet, mut users) = (Fleet::of_claims(&console.cluster, None, None).await?, HashMap::<&str, usize>::new());
        fleet
            .claims
            .iter()
            .filter_map(|claim| claim["status"]["composition"].as_str())
            .for_each(|it| *users.entry(it).or_default() += 1);
        let rows = html! {
            @for composition in &compositions {
                @let (state, message) = state_of(composition);
                tr {
                    td { (badge(state)) }
                    th scope="row" {
                        a href=(address::composition(composition.name())) { (composition.name()) }
                        small { (composition["spec"]["compositeTypeRef"]["kind"].as_str().unwrap_or_default()) }
                    }
                    td { (users.get(composition.name()).unwrap_or(&0)) }
                    td.name { code { (composition["status"]["revision"].as_str().unwrap_or_default()) } }
                    td.message { div.clamp { (message) } }
                }
            }
        };
        let body = html! {
            div.title { h1 { "Compositions" } }
            div #compositions data-live {
                @if compositions.is_empty() { (empty(&html! { "This cluster has none. " code { "corbel init" } " writes a first one." })) }
                @else { (table("Compositions", &["State", "Composition", "Claims", "Latest revision", "Message"], &rows)) }
            }
        };
        Ok(Page::new("Compositions", body))
    };
    console.respond(Section::COMPOSITIONS, &Query::of(&uri), page).await
}

pub(crate) async fn show(State(console): Shared, Path(name): Path<String>, uri: Uri) -> Response {
    let query = Query::of(&uri);
    let page = async {
        let lineage = Lineage::read(&console.cluster, &name).await?;
        let ((state, message), kind) = (lineage.state(), &lineage.composition.spec.composite_type_ref);
        let body = html! {
            div #about data-live {
                nav.crumbs aria-label="Part of" { a href="/compositions" { "Compositions" } }
                div.title { h1 { (name) } (badge(state)) }
                p.muted { "For " a href=(address::api(kind)) { (kind.kind) } ", with " (counted(lineage.claims.len(), "claim")) }
                @if !message.is_empty() { p class={ "callout " (tone(state)) } { (prose(&message)) } }
            }
            h2 { "Rollout" }
            div #rollout data-live { (rollout(&console, &lineage).await) }
            h2 { "Revisions" }
            div #revisions data-live { (revisions(&lineage, &query)) }
            h2 #differences { "Differences" }
            div #diff data-live { (differences(&lineage, &query)) }
        };
        Ok(Page::new(&name, body))
    };
    console.respond(Section::COMPOSITIONS, &query, page).await
}

async fn rollout(console: &Console, lineage: &Lineage) -> Markup {
    let Some(rollout) = lineage.rollout() else {
        return html! { p.muted { "There has been only one revision. The next will move in these waves:" } (waves(lineage)) };
    };
    let mut buttons = Vec::new();
    for act in Act::fitting(rollout) {
        let label = if let Act::Steer(command) = act { format!("{command:?}") } else { "Approve".to_owned() };
        buttons.extend(console.button(&act, &lineage.object.type_ref(), &lineage.object.key(), &label).await);
    }
    let RolloutStatus { from, to, phase, paused, total, updated, failed, in_flight, .. } = rollout;
    html! {
        div.sheet.padded {
            div.row {
                p { strong { (in_words(*phase)) @if *paused { ", paused" } } ": " code { (from) } " → " code { (to) } }
                div.buttons { @for button in buttons { (button) } }
            }
            @if *phase != Phase::Complete {
                label.progress {
                    (updated) " of " (counted(*total as usize, "claim")) " moved, " (failed) " failed"
                    progress max=((*total).max(1)) value=(updated) {}
                }
            }
            (waves(lineage))
            @if !in_flight.is_empty() {
                p.muted {
                    (in_flight.len()) " in flight: "
                    (Vec::from_iter(in_flight.iter().take(MOST_IN_FLIGHT).map(|it| it.claim.as_str())).join(", "))
                }
            }
        }
    }
}

fn in_words(phase: Phase) -> &'static str {
    match phase {
        Phase::Progressing => "Under way",
        Phase::Soaking => "Soaking",
        Phase::AwaitingPromotion => "Waiting to be promoted",
        Phase::AwaitingApproval => "Waiting for approval",
        Phase::Halted => "Halted",
        Phase::RollingBack => "Rolling back",
        Phase::RolledBack => "Rolled back",
        Phase::Complete => "Complete",
    }
}

fn waves(lineage: &Lineage) -> Markup {
    let current = match lineage.rollout().map(|it| (it.phase, it.paused)) {
        Some((Phase::Halted, _)) => (Health::Failed, "Halted"),
        Some((Phase::RollingBack | Phase::RolledBack, _)) => (Health::Failed, "Stopped"),
        Some((Phase::AwaitingApproval, _)) => (Health::Held, "Waits for approval"),
        Some((_, true)) => (Health::Paused, "Paused"),
        Some((Phase::AwaitingPromotion, _)) => (Health::Paused, "At its gate"),
        Some((Phase::Soaking, _)) => (Health::Waiting, "Soaking"),
        _ => (Health::Progressing, "Moving"),
    };
    html! {
        ol.waves {
            @for wave in lineage.waves() {
                @let (shape, word, look) = match wave.place {
                    Ordering::Less => (Health::Ready, "Passed", "good"),
                    Ordering::Equal => (current.0, current.1, tone(current.0)),
                    Ordering::Greater => (Health::Waiting, "To come", "plain"),
                };
                li class={ "node " (look) } aria-current=[wave.place.is_eq().then_some("step")] {
                    div.head { strong { (wave.name) } span class={ "badge " (look) } { (icon(shape)) (word) } }
                    small { (wave.terms) }
                }
            }
        }
    }
}

fn revisions(lineage: &Lineage, query: &Query) -> Markup {
    let here = address::composition(lineage.object.name());
    let latest = lineage.object["status"]["revision"].as_str();
    let rows = html! {
        @for (at, it) in lineage.revisions.iter().enumerate().rev() {
            tr {
                th scope="row" { (it.revision) " · " code { (it.name) } small { (it.role.split(',').next().unwrap_or_default()) } }
                td.name { @if let Some(created) = it.created { (date(created)) } }
                td.message { code { (it.commit.as_deref().unwrap_or_default()) } }
                td { a href=(Query::default().link("/", &[("revision", Some(&it.name))])) { (counted(it.claims, "claim")) } }
                td.name {
                    div.links {
                        @if at > 0 { a href={ (query.link(&here, &[("from", None), ("to", Some(&it.name))])) "#differences" } { "What it changed" } }
                        @if latest != Some(&it.name) { a href={ (query.link(&here, &[("from", Some(&it.name)), ("to", None)])) "#differences" } { "With the latest" } }
                    }
                }
            }
        }
    };
    table("Revisions", &["Revision", "Created", "Commit", "Claims", "Compare"], &rows)
}

fn differences(lineage: &Lineage, query: &Query) -> Markup {
    let comparison = match lineage.compare(query.get("from"), query.get("to")) {
        Ok(comparison) => comparison,
        Err(error) => return empty(&html! { (error) }),
    };
    html! {
        pre.sheet.diff tabindex="0" role="group" aria-label="Differences" {
            @if comparison.diff.is_empty() { "These are the same revision." }
            @for (at, line) in comparison.diff.lines().enumerate() {
                @match line.chars().next() {
                    Some('+') if at > 1 => ins { (line) "\n" },
                    Some('-') if at > 1 => del { (line) "\n" },
                    Some(' ') => span { (line) "\n" },
                    _ => span.muted { (line) "\n" },
                }
            }
        }
    }
}
