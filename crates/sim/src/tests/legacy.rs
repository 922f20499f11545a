//! The life of one of Crossplane's claims and its composite. What holds data is known here from the compositions.

use std::sync::{Arc, LazyLock};

use corbel_api::{Health, Object, ObjectKey, Reason, keys};
use corbel_crossplane::{Composition, Definition};
use corbel_plan::{
    Action, Address, Facts, KindFacts, Write,
    legacy::{self, Plan, Selected, Sent, Subject},
};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::{Fault, Kinds, try_lives};
use crate::{Cluster, Platform, merged};

static DEFINITION: LazyLock<Definition> = LazyLock::new(|| {
    let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": {"size": {}}}}});
    let spec = json!({
        "group": "example.org",
        "names": {"kind": "XBox", "plural": "xboxes"},
        "claimNames": {"kind": "Box", "plural": "boxes"},
        "versions": [{"name": "v1", "served": true, "referenceable": true, "schema": {"openAPIV3Schema": schema}}],
    });
    let xrd = json!({"apiVersion": "apiextensions.crossplane.io/v1", "metadata": {"name": "xboxes.example.org"}, "spec": spec});
    Definition::read(&xrd.into()).0.unwrap()
});
static CRDS: LazyLock<Vec<Value>> = LazyLock::new(|| DEFINITION.crds());

/// The resources of each version of one composition. `stuck` waits for a field that never comes.
const VERSIONS: [&[&str]; 6] =
    [&["database", "app"], &["app"], &["store", "app"], &["database", "named"], &["stuck"], &["database", "store"]];

fn holds_data(object: &Object) -> bool {
    matches!(object.annotation(keys::RESOURCE_NAME), Some("database" | "store"))
}

fn compile(version: usize, is_pipeline: bool) -> Selected {
    let resource = |name: &&str| {
        let patch = |from: &str, to: &str| json!({"type": "FromCompositeFieldPath", "fromFieldPath": from, "toFieldPath": to, "policy": {"fromFieldPath": "Required"}});
        let mut base = json!({"apiVersion": "example.org/v1", "kind": "Part", "metadata": {"namespace": "team"}});
        let mut patches = vec![patch("spec.size", "spec.size"), patch("spec.claimRef.namespace", "metadata.namespace")];
        match *name {
            "database" | "store" => base["metadata"]["annotations"] = json!({keys::STATEFUL: "true"}),
            "named" => patches.push(patch("spec.claimRef.name", "metadata.name")),
            "stuck" => patches.push(patch("spec.never", "spec.never")),
            _ => {}
        }
        json!({"name": name, "base": base, "patches": patches})
    };
    let resources: Vec<Value> = VERSIONS[version].iter().map(resource).collect();
    let input = json!({"apiVersion": "pt.fn.crossplane.io/v1beta1", "kind": "Resources", "resources": resources});
    let mut spec = match is_pipeline {
        true => json!({"pipeline": [{"step": "all", "functionRef": {"name": "patch-and-transform"}, "input": input}]}),
        false => json!({"resources": resources}),
    };
    spec["compositeTypeRef"] = json!(DEFINITION.composite_type);
    let composition = Arc::new(Composition::read(&json!({"spec": spec})).0.unwrap());
    Selected { composition_name: "box".to_owned(), revision_name: format!("box-{version}"), composition }
}

#[derive(Clone, Debug)]
enum Event {
    PassOfClaim(Fault),
    PassOfComposite(Fault),
    EditComposition(usize),
    Resize(u8),
    Approve(usize),
    DeleteClaim,
    DeleteCrds,
    /// Someone deletes a child that holds no data.
    DeleteChild(usize),
    PlantStranger,
    /// The garbage collector acts once.
    Collect,
    Settle,
}

fn events() -> impl Strategy<Value = Vec<Event>> {
    let event = prop_oneof![
        4 => Fault::any().prop_map(Event::PassOfClaim),
        10 => Fault::any().prop_map(Event::PassOfComposite),
        6 => (0..VERSIONS.len()).prop_map(Event::EditComposition),
        2 => (0..3u8).prop_map(Event::Resize),
        2 => (0..3usize).prop_map(Event::Approve),
        1 => prop_oneof![Just(Event::DeleteClaim), Just(Event::DeleteCrds)],
        1 => (0..3usize).prop_map(Event::DeleteChild),
        1 => Just(Event::PlantStranger),
        2 => Just(Event::Collect),
        4 => Just(Event::Settle),
    ];
    prop::collection::vec(event, 1..30)
}

struct Model {
    api: Cluster<'static>,
    /// The children as the controller last saw them.
    seen: Vec<Object>,
    version: usize,
    selected: Selected,
    /// Whether the claim was deleted for its own sake, so that its data is to go.
    is_given_up: bool,
    are_crds_deleted: bool,
    is_traced: bool,
}

impl Model {
    fn all(&self, kind: &str) -> Vec<Object> {
        self.api.objects().filter(|object| object.kind() == kind).cloned().collect()
    }

    fn children(&self) -> Vec<Object> {
        self.all("Part").into_iter().filter(|part| part.annotation(keys::RESOURCE_NAME).is_some()).collect()
    }

    fn edit_claim(&mut self, edit: impl FnOnce(&mut Value)) {
        if let Some(claim) = self.all("Box").pop() {
            self.api.edit(&Address::of(&claim), edit);
        }
    }

    fn delete_all(&mut self, kind: &str) {
        self.all(kind).iter().for_each(|object| self.api.delete(&Address::of(object)));
    }

    fn is_dropped(&self, child: &Object) -> bool {
        !VERSIONS[self.version].contains(&child.annotation(keys::RESOURCE_NAME).unwrap())
    }

    fn plan(&self, object: &Object, facts: &mut Facts, sent: &Sent) -> Plan {
        let crd = &CRDS[usize::from(object.kind() == "Box")];
        let mut stored = json!({"apiVersion": crd["apiVersion"], "kind": crd["kind"], "metadata": {"name": "crd"}});
        stored["metadata"]["deletionTimestamp"] = json!(self.are_crds_deleted.then_some("now"));
        facts.live.insert(Address::of(&stored.clone().into()), Some(stored.into()));
        let parts = corbel_api::TypeRef::new("example.org/v1", "Part");
        facts.profiles.insert(parts.clone(), Kinds.profile(&parts));
        facts
            .kinds
            .insert(parts, KindFacts::Served { namespaced: Some(true), is_claim: false, children: self.seen.clone() });
        let schema = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        let planner = |facts: &Facts| {
            let subject = Subject { object, definition: &DEFINITION, crd_name: "crd", schema, facts, sent };
            if object.kind() == "XBox" {
                return legacy::plan_composite(subject, Ok(&self.selected));
            }
            let recorded = object["spec"]["resourceRef"]["name"].as_str().map(str::to_owned);
            let composite = |name: &str| {
                self.api.get(&Address { type_ref: DEFINITION.composite_type.clone(), key: ObjectKey::new(None, name) })
            };
            let name = recorded
                .unwrap_or_else(|| legacy::new_composite_name(&DEFINITION, object, |name| composite(name).is_some()));
            legacy::plan_claim(subject, &name, composite(&name))
        };
        self.api.plan(object, facts, planner).unwrap()
    }

    fn pass(&mut self, kind: &str, fault: Fault) {
        match fault {
            Fault::LaggingWatch => {}
            Fault::LostCreations => self.seen.clear(),
            _ => self.seen = self.children(),
        }
        let (mut facts, mut sent, mut may_write, mut writes) = (Facts::default(), Sent::default(), fault.lifeline(), 0);
        for round in 0.. {
            assert!(round < 30, "a pass never ends");
            let Some(object) = self.all(kind).pop() else { return };
            let (plan, address) = (self.plan(&object, &mut facts, &sent), Address::of(&object));
            if self.is_traced {
                eprintln!("  {object:?}: {plan:?}");
            }
            if (plan.finished || plan.patch.is_some()) && !may_write() {
                return;
            }
            if plan.finished {
                return self.api.remove(&address);
            }
            plan.patch.iter().for_each(|patch| self.api.edit(&address, |it| *it = merged(it.take(), patch)));
            if plan.actions.is_empty() {
                let status =
                    plan.verdict.map(|verdict| verdict.status_of(&object, &Value::Null, false, Default::default()));
                return status
                    .into_iter()
                    .filter(|_| may_write())
                    .for_each(|it| self.api.edit(&address, |own| own["status"] = it));
            }
            for action in plan.actions {
                let at = action.address.clone();
                writes += 1;
                if fault == Fault::RefusalAfter(writes - 1) {
                    facts.refused.insert(at, Health::stalled(Reason::Forbidden, "no"));
                    continue;
                }
                if !may_write() || !self.api.meets_precondition(&action) {
                    return;
                }
                self.judge(&action);
                self.api.write(&action);
                self.seen.retain(|child| Address::of(child) != at);
                facts.live.insert(at.clone(), self.api.get(&at).cloned());
                sent.note(action, None);
            }
        }
    }

    /// Panics if this write, which is about to be made, breaks a promise.
    fn judge(&self, Action { address, write, .. }: &Action) {
        let (composite, children) = (self.all("XBox").pop(), self.children());
        let is_approved = |child: &Object| {
            composite.as_ref().and_then(|it| it.annotation(keys::APPROVE_DELETION)) == Some(child.uid())
        };
        match (write, self.api.get(address)) {
            (Write::Create(_), Some(_)) => {}
            (Write::Create(_), None) if address.type_ref.kind == "XBox" => {
                assert_eq!(composite, None, "exactly once: {address} is a second composite");
                assert_eq!(
                    self.all("Box")[0]["spec"]["resourceRef"]["name"],
                    address.key.name,
                    "exactly once: unrecorded"
                );
            }
            (Write::Create(body), None) => {
                let (new, composite) = (Object::from(body.clone()), composite.as_ref().unwrap());
                let is_recorded = legacy::references(&DEFINITION, composite).iter().any(|it| it["name"] == new.name());
                assert!(is_recorded, "exactly once: {address} is created before it is recorded");
                let own: Vec<&Object> =
                    children.iter().filter(|it| it.controller().is_none() || it.is_controlled_by(composite)).collect();
                let twin =
                    own.iter().find(|it| it.annotation(keys::RESOURCE_NAME) == new.annotation(keys::RESOURCE_NAME));
                assert!(twin.is_none(), "exactly once: {address} is created beside {twin:?}");
                let held = own.iter().find(|it| holds_data(it) && self.is_dropped(it) && !is_approved(it));
                assert!(
                    held.is_none() || !holds_data(&new),
                    "no data lost: {address} is created while {held:?} is held"
                );
            }
            (Write::Delete(..), Some(composite)) if composite.kind() == "XBox" => {
                assert!(!self.are_crds_deleted, "no data lost: {address} is deleted with its kind");
            }
            (_, Some(composite)) if composite.kind() == "XBox" => {}
            (write, child) => {
                let child = child.unwrap();
                assert!(children.contains(child), "only what is ours: {address} is written");
                let owner = composite.as_ref().filter(|it| it.is_deleting() && child.is_controlled_by(it));
                if matches!(write, Write::Delete(..)) && owner.is_some() {
                    assert!(!holds_data(child) || self.is_given_up, "no data lost: {address} goes with its composite");
                } else if matches!(write, Write::Delete(..)) {
                    assert!(self.is_dropped(child), "no data lost: {address} is deleted, but wanted");
                    assert!(!holds_data(child) || is_approved(child), "no data lost: {address} is deleted");
                    assert_ne!(
                        VERSIONS[self.version],
                        ["stuck"],
                        "no data lost: {address} is pruned by an incomplete pass"
                    );
                }
            }
        }
    }

    fn collect(&mut self) {
        let composite = self.all("XBox").pop();
        for child in self.children().iter().filter(|child| child.controller().is_some()) {
            if composite.as_ref().is_none_or(|composite| !child.is_controlled_by(composite)) {
                assert!(!holds_data(child) || self.is_given_up, "no data lost: the garbage collector takes {child:?}");
                self.api.delete(&Address::of(child));
            }
        }
    }

    fn settle(&mut self) {
        let is_quiet = (0..20).any(|_| {
            let before = self.api.written.clone();
            self.pass("Box", Fault::None);
            self.pass("XBox", Fault::None);
            self.collect();
            self.api.written == before
        });
        assert!(is_quiet, "quiet at rest: the writes never end");
    }

    fn delete_claim(&mut self) {
        self.is_given_up |= !self.are_crds_deleted;
        self.delete_all("Box");
    }
}

fn live_through((is_pipeline, events): (bool, Vec<Event>), is_traced: bool) {
    let (api, selected) = (Cluster::empty(), compile(0, is_pipeline));
    let mut model =
        Model { api, seen: Vec::new(), version: 0, selected, is_given_up: false, are_crds_deleted: false, is_traced };
    let metadata = json!({"name": "contested", "namespace": "team"});
    model.api.create(json!({"apiVersion": "example.org/v1", "kind": "Box", "metadata": metadata, "spec": {"size": 1}}));
    for event in events {
        if is_traced {
            eprintln!("{event:?}");
        }
        match event {
            Event::PassOfClaim(fault) => model.pass("Box", fault),
            Event::PassOfComposite(fault) => model.pass("XBox", fault),
            Event::EditComposition(version) => {
                (model.version, model.selected) = (version, compile(version, is_pipeline))
            }
            Event::Resize(size) => model.edit_claim(|claim| claim["spec"]["size"] = size.into()),
            Event::Approve(index) => {
                let uid = json!(model.children().get(index).map_or("", Object::uid));
                model.edit_claim(|claim| claim["metadata"]["annotations"][keys::APPROVE_DELETION] = uid);
            }
            Event::DeleteClaim => model.delete_claim(),
            Event::DeleteCrds => {
                model.are_crds_deleted = true;
                ["Box", "XBox"].into_iter().for_each(|kind| model.delete_all(kind));
            }
            Event::DeleteChild(index) => {
                let child = model.children().into_iter().nth(index).filter(|child| !holds_data(child));
                child.iter().for_each(|child| model.api.delete(&Address::of(child)));
            }
            Event::PlantStranger => {
                let owned =
                    merged(metadata.clone(), &json!({"ownerReferences": [{"uid": "other", "controller": true}]}));
                model.api.create(json!({"apiVersion": "example.org/v1", "kind": "Part", "metadata": owned}));
            }
            Event::Collect => model.collect(),
            Event::Settle => model.settle(),
        }
    }
    model.settle();
    let is_standing = !model.all("XBox").is_empty();
    let held: Vec<Object> =
        model.children().into_iter().filter(|it| is_standing && holds_data(it) && model.is_dropped(it)).collect();
    let is_unapproved = |child: &&Object| model.all("XBox")[0].annotation(keys::APPROVE_DELETION) != Some(child.uid());
    let held: Vec<Address> = held.iter().filter(is_unapproved).map(Address::of).collect();
    model.delete_claim();
    model.settle();
    assert!(model.all("Box").is_empty() && model.all("XBox").is_empty(), "deletion finishes");
    assert!(held.iter().all(|at| model.api.get(at).is_some()), "no data lost: one of {held:?} went with the claim");
    for child in model.children() {
        assert!(holds_data(&child) || model.are_crds_deleted, "nothing leaks: {child:?} is left");
    }
}

#[test]
fn no_data_lost_exactly_once_only_what_is_ours_and_deletion_finishes() {
    try_lives(1000, (any::<bool>(), events()), live_through);
}
