//! The planner against a model of a cluster, under random user actions, composition edits and faults.

mod legacy;
mod namespaces;
mod native;
mod steps;

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Debug,
    sync::{Arc, LazyLock, Mutex},
};

use corbel_api::{ClaimDefinitionSpec, Object, Profile, Profiles, Scope, TypeRef, keys};
use corbel_crossplane::{pipeline::Call, step::Response};
use corbel_plan::{Action, Address, Write};
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed, TestError, TestRunner},
};
use serde_json::{Value, json};

use crate::{Cluster, Platform, World, writes::deleted};

const HOUR: std::time::Duration = std::time::Duration::from_secs(3600);

/// Runs the same cases each time, unless `PROPTEST_RNG_SEED` asks for others.
fn seeded(cases: u32) -> TestRunner {
    let given = Config::default();
    let rng_seed = if given.rng_seed == RngSeed::Random { RngSeed::Fixed(4) } else { given.rng_seed };
    TestRunner::new(Config { cases, rng_seed, failure_persistence: None, ..given })
}

/// `live_through` panics on the write that breaks a promise. The shortest such life is then lived again, with a trace.
fn try_lives<T: Clone + Debug>(cases: u32, lives: impl Strategy<Value = T>, live_through: fn(T, bool)) {
    let cases = std::env::var("CORBEL_MODEL_CASES").map_or(cases, |cases| cases.parse().unwrap());
    let result = seeded(cases).run(&lives, |life| {
        live_through(life, false);
        Ok(())
    });
    if let Err(TestError::Fail(_, shortest)) = &result {
        eprintln!("the shortest sequence that fails: {shortest:?}");
        live_through(shortest.clone(), true);
    }
    result.unwrap();
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    None,
    /// The pass ends after this many writes, as by a kill or a lost reply.
    CrashAfter(usize),
    /// The caches do not show the objects that were created last, as if the replies had been lost.
    LostCreations,
    /// The caches do not show what others have done since the last pass.
    LaggingWatch,
    /// The API server refuses the write to a child that comes after this many.
    RefusalAfter(usize),
}

impl Fault {
    fn any() -> impl Strategy<Value = Self> + Clone {
        prop_oneof![
            4 => Just(Self::None),
            3 => (0..5usize).prop_map(Self::CrashAfter),
            1 => Just(Self::LostCreations),
            1 => Just(Self::LaggingWatch),
            1 => (0..4usize).prop_map(Self::RefusalAfter),
        ]
    }

    /// Says for each write in turn whether the process lives to make it.
    fn lifeline(self) -> impl FnMut() -> bool {
        let mut allowance = if let Self::CrashAfter(writes) = self { writes } else { usize::MAX };
        move || allowance.checked_sub(1).inspect(|left| allowance = *left).is_some()
    }
}

/// Every kind is namespaced. A `DBInstance` leaves a snapshot, and a `Database` is closed and kept.
struct Kinds;

impl Platform for Kinds {
    fn scope(&self, _: &TypeRef) -> Option<Scope> {
        Some(Scope::Namespaced)
    }

    fn schema(&self, _: &TypeRef) -> Option<Arc<Value>> {
        None
    }

    fn profile(&self, kind: &TypeRef) -> Arc<Profile> {
        static KNOWN: Mutex<BTreeMap<TypeRef, Arc<Profile>>> = Mutex::new(BTreeMap::new());
        KNOWN.lock().unwrap().entry(kind.clone()).or_insert_with(|| Arc::new(describe(kind))).clone()
    }

    fn definition(&self, _: &TypeRef) -> Option<&ClaimDefinitionSpec> {
        None
    }

    fn is_claim(&self, _: &TypeRef) -> bool {
        false
    }

    fn functions(&self) -> BTreeSet<String> {
        BTreeSet::from(["hourly".to_owned()])
    }

    fn call(&self, call: &Call) -> Result<Response, Box<dyn std::error::Error>> {
        Ok(Response { ttl: Some(HOUR), ..Response::to(&call.request) })
    }
}

fn describe(kind: &TypeRef) -> Profile {
    let annotations = match kind.kind.as_str() {
        "DBInstance" => json!({keys::STATEFUL: "true", keys::ON_CLAIM_DELETION: "Snapshot"}),
        "Database" => json!({keys::STATEFUL: "true", keys::ON_CLAIM_DELETION: "Keep"}),
        "DBSubnetGroup" => {
            json!({keys::STATEFUL: "false", keys::ON_CLAIM_DELETION: "Keep", keys::PROFILE: r#"{"replaceable":true}"#})
        }
        _ => json!({}),
    };
    Profiles::default().of(&kind.group_kind(), Some(&json!({"metadata": {"annotations": annotations}})))
}

/// What users and other controllers do.
impl Cluster<'static> {
    fn empty() -> Self {
        static NOTHING: LazyLock<World> = LazyLock::new(World::default);
        Self::new(&Kinds, &*NOTHING)
    }

    fn objects(&self) -> impl Iterator<Item = &Object> {
        self.written.values().flatten()
    }

    fn create(&mut self, mut body: Value) {
        if self.get(&Address::of(&body.clone().into())).is_none() {
            self.created += 1;
            body["metadata"]["uid"] = format!("uid-{}", self.created).into();
            self.put(body.into());
        }
    }

    fn edit(&mut self, address: &Address, edit: impl FnOnce(&mut Value)) {
        if let Some(mut object) = self.get(address).map(|object| Value::clone(object)) {
            edit(&mut object);
            self.put(object.into());
        }
    }

    fn delete(&mut self, address: &Address) {
        self.edit(address, |object| *object = deleted(object.take()));
    }

    /// A merge patch names the version that was seen, and an apply or a deletion only the UID.
    fn meets_precondition(&self, Action { address, write, manner, .. }: &Action) -> bool {
        let current = self.get(address);
        match write {
            // Only this controller and the providers write records, and its cache shows both at once here.
            Write::Create(_) | Write::Aside(_) => true,
            Write::Adopt(seen, _) | Write::Release(seen, _) | Write::Delete(seen, Some(_)) => current == Some(seen),
            Write::Delete(seen, None) if manner.if_unchanged => current == Some(seen),
            Write::Update(seen, _) | Write::Repair(seen, _) if manner.merges => current == Some(seen),
            Write::Update(seen, _) | Write::Repair(seen, _) | Write::Delete(seen, None) => {
                current.is_some_and(|current| current.uid() == seen.uid())
            }
        }
    }
}
