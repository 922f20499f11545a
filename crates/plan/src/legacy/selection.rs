//! The composition and revision of a composite.

use std::{fmt::Display, sync::Arc};

use corbel_api::{LabelSelector, Object};
use corbel_crossplane::{Composition, Definition, Scope};
use serde::Deserialize;
use serde_json::{Value, json};

use super::own::machinery;

/// What a composite is composed with.
pub struct Selected {
    /// The Composition's name.
    pub composition_name: String,
    /// The revision's name.
    pub revision_name: String,
    /// Its content.
    pub composition: Arc<Composition>,
}

impl Selected {
    /// The composite with all that it gets before it is composed.
    pub fn configure(&self, mut composite: Value, scope: Scope) -> Value {
        let own = machinery(scope, &mut composite);
        own["compositionRef"] = json!({"name": self.composition_name});
        own["compositionRevisionRef"] = json!({"name": self.revision_name});
        self.composition.configure(&mut composite, scope);
        composite
    }
}

/// Which composition a composite asks for.
pub enum Wish<'a> {
    /// The one of this name.
    Named(&'a str),
    /// Any that has these labels. The choice is recorded in `compositionRef`, so it is made once.
    Labelled(Option<LabelSelector>),
}

impl<'a> Wish<'a> {
    /// Enforcement beats a reference, which beats a selector, which beats the default.
    pub fn of(definition: &'a Definition, composite: &'a Object) -> Self {
        let own = definition.scope.machinery(composite);
        let selector = LabelSelector::deserialize(&own["compositionSelector"]).ok();
        let default = definition.default_composition.as_deref().filter(|_| selector.is_none());
        let named = definition.enforced_composition.as_deref().or(own["compositionRef"]["name"].as_str()).or(default);
        named.map_or(Self::Labelled(selector), Self::Named)
    }

    /// Those of a kind's compositions that will do. Crossplane picks one at random, so the default may as well win.
    pub fn among<T>(&self, definition: &Definition, mut all: Vec<T>, object: impl Fn(&T) -> &Object) -> Vec<T> {
        all.retain(|it| match self {
            Self::Named(name) => object(it).name() == *name,
            Self::Labelled(selector) => selector.as_ref().is_none_or(|labels| labels.matches(object(it))),
        });
        let default = all.iter().position(|it| Some(object(it).name()) == definition.default_composition.as_deref());
        default.map(|at| vec![all.swap_remove(at)]).unwrap_or(all)
    }

    /// Says that none will do.
    pub fn unmet(&self, kind: impl Display) -> String {
        match self {
            Self::Named(name) => format!("there is no Composition {name:?} for {kind}"),
            Self::Labelled(Some(labels)) => format!("there is no Composition with labels {labels} for {kind}"),
            Self::Labelled(None) => format!("there is no Composition for {kind}"),
        }
    }
}

/// The revision that a composite stays on, if it has one.
pub fn pinned_revision<'a>(definition: &Definition, composite: &'a Object) -> Option<&'a str> {
    let named = definition.scope.machinery(composite)["compositionRevisionRef"]["name"].as_str();
    named.filter(|_| is_manual(definition, composite))
}

/// The labels of the revisions that a composite follows.
pub fn revision_selector(definition: &Definition, composite: &Object) -> Option<LabelSelector> {
    let own = &definition.scope.machinery(composite)["compositionRevisionSelector"];
    let given = [own, &definition.object["spec"]["defaultCompositionRevisionSelector"]];
    given.into_iter().find_map(|it| LabelSelector::deserialize(it).ok()).filter(|_| !is_manual(definition, composite))
}

fn is_manual(definition: &Definition, composite: &Object) -> bool {
    let own = definition.scope.machinery(composite)["compositionUpdatePolicy"].as_str();
    own.or(definition.object["spec"]["defaultCompositionUpdatePolicy"].as_str()) == Some("Manual")
}
