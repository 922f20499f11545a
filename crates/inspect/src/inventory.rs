//! Which claims exist, with the nested ones under their parents.

use std::{collections::HashMap, str::FromStr};

use corbel_api::{GroupKind, Object, TypeRef, naming::ClaimRef};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use crate::{State, trace::owner_of};

/// Corbel nests eight deep, and Crossplane has a claim and a composite at a level.
const DEEPEST: usize = 20;

/// One claim.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Claim {
    /// Its API version and kind.
    #[serde(flatten)]
    pub type_ref: TypeRef,
    /// Its namespace.
    pub namespace: Option<String>,
    /// Its name.
    pub name: String,
    /// How it is doing.
    pub state: State,
    /// Why, in one word for programs.
    pub reason: Option<String>,
    /// Why it is not Ready.
    pub message: String,
    /// Its composition.
    pub composition: Option<String>,
    /// The revision that it is on.
    pub revision: Option<String>,
    /// When it was created.
    pub created: Option<Timestamp>,
    /// Its labels; null if it has none.
    pub labels: Value,
}

/// A claim, and those that it has composed.
#[derive(Serialize)]
pub struct Branch<'a> {
    /// The claim.
    #[serde(flatten)]
    pub claim: &'a Claim,
    /// Whether it passes the filter itself. Otherwise it is only the way to one that does.
    pub matches: bool,
    /// The claims below it that pass, or lead to one.
    pub children: Vec<Branch<'a>>,
}

/// Which claims to show. A field that is left out lets all pass.
#[derive(Default)]
pub struct Filter {
    /// Their kind.
    pub kind: Option<GroupKind>,
    /// Their namespace.
    pub namespace: Option<String>,
    /// The states that they may be in.
    pub states: Option<States>,
    /// Their composition.
    pub composition: Option<String>,
    /// Their revision.
    pub revision: Option<String>,
    /// Their labels.
    pub labels: Option<Selector>,
    /// A part of their name, namespace, kind or message, in lower case.
    pub text: Option<String>,
}

/// States, separated by commas. `NotReady` stands for all but one.
#[derive(Clone)]
pub struct States(Vec<State>);

impl FromStr for States {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let mut states = Vec::new();
        for word in typed.split(',').map(str::trim) {
            match word.eq_ignore_ascii_case("NotReady") {
                true => states.extend(State::OF_CLAIMS.into_iter().filter(|state| *state != State::Ready)),
                false => states.push(word.parse()?),
            }
        }
        Ok(Self(states))
    }
}

/// `KEY=VALUE`, `KEY!=VALUE`, `KEY` and `!KEY`, separated by commas. Each has its key, its value, and whether it must hold.
#[derive(Clone)]
pub struct Selector(Vec<(String, Option<String>, bool)>);

impl FromStr for Selector {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let term = |term: &str| {
            let (key, value, holds) = match term.split_once("!=").or(term.split_once("==")).or(term.split_once('=')) {
                Some((key, value)) => (key.trim(), Some(value.trim()), !term.contains("!=")),
                None => (term.trim_start_matches('!'), None, !term.starts_with('!')),
            };
            let is_plain = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
            match !key.is_empty() && is_plain(key) && value.is_none_or(is_plain) {
                true => Ok((key.to_owned(), value.map(str::to_owned), holds)),
                false => Err(format!("{term:?} is none of KEY=VALUE, KEY!=VALUE, KEY and !KEY")),
            }
        };
        typed.split(',').map(str::trim).map(term).collect::<Result<_, _>>().map(Self)
    }
}

impl Filter {
    fn passes(&self, claim: &Claim) -> bool {
        let is = |wanted: &Option<String>, own: &Option<String>| wanted.is_none() || wanted == own;
        let has = |(key, value, holds): &(String, Option<String>, bool)| {
            claim.labels[key].as_str().is_some_and(|own| value.as_deref().is_none_or(|value| value == own)) == *holds
        };
        let mentions = |text: &String| {
            let own = [&claim.name, &claim.type_ref.kind, &claim.message].into_iter().chain(&claim.namespace);
            own.into_iter().any(|field| field.to_lowercase().contains(text))
        };
        self.kind.as_ref().is_none_or(|it| it.kind == claim.type_ref.kind && it.group == claim.type_ref.group())
            && self.states.as_ref().is_none_or(|States(states)| states.contains(&claim.state))
            && is(&self.namespace, &claim.namespace)
            && is(&self.composition, &claim.composition)
            && is(&self.revision, &claim.revision)
            && self.labels.iter().flat_map(|Selector(terms)| terms).all(has)
            && self.text.as_ref().is_none_or(mentions)
    }
}

/// The composition and the revision of a claim, be it Corbel's or Crossplane's.
pub(crate) fn binding(claim: &Object) -> [Option<String>; 2] {
    [("composition", "compositionRef"), ("revision", "compositionRevisionRef")].map(|(own, reference)| {
        let named = [&claim["spec"], &claim["spec"]["crossplane"]].map(|spec| &spec[reference]["name"]);
        [&claim["status"][own]].into_iter().chain(named).find_map(Value::as_str).map(str::to_owned)
    })
}

/// Claims, by their namespaces, kinds and names.
pub struct Inventory {
    claims: Vec<Claim>,
    tops: Vec<usize>,
    below: HashMap<usize, Vec<usize>>,
}

impl Inventory {
    /// A claim whose parent is not among these stands by itself.
    pub fn of(objects: &[Object]) -> Self {
        let mut objects: Vec<(ClaimRef, &Object)> = objects.iter().map(|it| (ClaimRef::of(it), it)).collect();
        objects.sort_by(|(a, _), (b, _)| (&a.key.namespace, &a.kind.kind, a).cmp(&(&b.key.namespace, &b.kind.kind, b)));
        let positions: HashMap<&ClaimRef, usize> = objects.iter().enumerate().map(|(at, (id, _))| (id, at)).collect();
        let parent = |(own, object): &(ClaimRef, &Object)| {
            let mut owner = owner_of(object)?;
            if !positions.contains_key(&owner) {
                owner.key.namespace = None;
            }
            // Anyone can write the annotation, and must not hide a claim under another team's by it.
            let namespaces = own.key.namespace.as_ref().zip(owner.key.namespace.as_ref());
            positions.get(&owner).copied().filter(|_| namespaces.is_none_or(|(own, other)| own == other))
        };
        let parents: Vec<Option<usize>> = objects.iter().map(parent).collect();
        let (mut tops, mut below) = (Vec::new(), HashMap::<usize, Vec<usize>>::new());
        for (at, parent) in parents.iter().enumerate() {
            let is_in_a_circle = std::iter::successors(*parent, |above| parents[*above]).nth(DEEPEST).is_some();
            match parent.filter(|_| !is_in_a_circle) {
                Some(parent) => below.entry(parent).or_default().push(at),
                None => tops.push(at),
            }
        }
        Self { claims: objects.into_iter().map(|(_, object)| summary(object)).collect(), tops, below }
    }

    /// All of them.
    pub fn claims(&self) -> &[Claim] {
        &self.claims
    }

    /// Those that pass, under their parents.
    pub fn select(&self, filter: &Filter) -> Vec<Branch<'_>> {
        self.branches(&self.tops, filter)
    }

    fn branches(&self, positions: &[usize], filter: &Filter) -> Vec<Branch<'_>> {
        let branch = |at: &usize| {
            let children = self.below.get(at).map(|below| self.branches(below, filter)).unwrap_or_default();
            let (claim, matches) = (&self.claims[*at], filter.passes(&self.claims[*at]));
            (matches || !children.is_empty()).then_some(Branch { claim, matches, children })
        };
        positions.iter().filter_map(branch).collect()
    }
}

impl Branch<'_> {
    /// How many claims pass, here and below.
    pub fn count(&self) -> usize {
        usize::from(self.matches) + self.children.iter().map(Self::count).sum::<usize>()
    }
}

fn summary(object: &Object) -> Claim {
    let ((state, message), [composition, revision]) = (State::of_claim(object), binding(object));
    Claim {
        type_ref: object.type_ref(),
        namespace: object.namespace().map(str::to_owned),
        name: object.name().to_owned(),
        state,
        reason: object.reason("Ready").map(|reason| reason.to_string()),
        message,
        composition,
        revision,
        created: object.created(),
        labels: object["metadata"]["labels"].clone(),
    }
}

#[cfg(test)]
mod tests {
    use corbel_api::keys;
    use serde_json::json;

    use super::*;

    fn shown(inventory: &Inventory, labels: &str) -> String {
        fn text(branch: &Branch<'_>) -> String {
            format!("{}({})", branch.claim.name, branch.children.iter().map(text).collect::<String>())
        }
        inventory.select(&Filter { labels: labels.parse().ok(), ..Filter::default() }).iter().map(text).collect()
    }

    #[test]
    fn no_annotation_hides_a_claim_and_a_filter_keeps_the_way_to_its_matches() {
        let claim = |(namespace, name, parent): (&str, &str, &str)| {
            let annotations = json!({keys::CLAIM: format!("App.x.org/{parent}")});
            let metadata =
                json!({"namespace": namespace, "name": name, "annotations": annotations, "labels": {"is": name}});
            Object::from(json!({"apiVersion": "x.org/v1", "kind": "App", "metadata": metadata}))
        };
        let claims = [
            ("a", "top", "a/gone"),
            ("a", "db", "a/top"),
            ("a", "hen", "a/egg"),
            ("a", "egg", "a/hen"),
            ("b", "spy", "a/top"),
        ];
        let inventory = Inventory::of(&claims.map(claim));
        assert_eq!(shown(&inventory, "is"), "egg()hen()top(db())spy()");
        assert_eq!(shown(&inventory, "is==db, !other"), "top(db())");
        assert_eq!(shown(&inventory, "is!=db,is!=egg,is!=hen"), "top()spy()");
        assert!(["is in (a)", "", "=a", "a=b=c"].iter().all(|typed| typed.parse::<Selector>().is_err()));
    }
}
