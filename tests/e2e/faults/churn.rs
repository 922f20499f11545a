//! A fleet that keeps changing while faults strike at random.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::fault::Fault;
use super::rig::{REGION_OF_MASTER_USERS as REGION, Rig};
use super::setting;
use super::state::{self, DATABASES};
use crate::support::postgres::{login_of, query};
use crate::support::stores::Store;
use crate::support::*;

const CLAIMS: usize = 500;
const FLEET: Kind = ("bench.example.org/v1alpha1", "Fleet");
const WIDGET: Kind = ("bench.example.org/v1alpha1", "Widget");
const WORKLOAD: &str = include_str!("../../fleet/corbel.yaml");
const BETWEEN_ACTIONS: Duration = Duration::from_millis(400);
const BETWEEN_FAULTS: Duration = Duration::from_secs(5);
/// Each part ends with an edit of the composition. Corbel is killed in the first two only, so that one process lives
/// through the rest.
const PARTS: u32 = 6;
const MOST_GROWTH: f64 = 1.1;

/// One of every ten claims is on RDS, one is on the shared server, and the others have five children.
struct Member {
    number: usize,
    /// Each successor has a new name, so that whatever Corbel keeps by name would pile up.
    incarnation: u32,
    edits: u32,
}

impl Member {
    fn name(&self) -> String {
        format!("c{}x{}x", self.number, self.incarnation)
    }

    fn store(&self) -> Option<Store> {
        [Store::RDS, Store::SHARED].get(self.number % 10).copied()
    }

    fn kind(&self) -> Kind<'static> {
        self.store().map_or(FLEET, |_| POSTGRESQL_INSTANCE)
    }

    fn manifest(&self) -> Value {
        let Some(store) = self.store() else {
            let (metadata, spec) = (json!({"name": self.name()}), json!({"region": "eu", "size": self.edits}));
            return json!({"apiVersion": FLEET.0, "kind": FLEET.1, "metadata": metadata, "spec": spec});
        };
        let mut claim = store.claim(&self.name(), REGION);
        // Half of the deleted claims are retained for a while, and must be gone by the end too.
        claim["spec"]["retainFor"] = json!(["0s", "20s"][self.incarnation as usize % 2]);
        claim["spec"]["parameters"]["size"] = json!(["small", "medium"][self.edits as usize % 2]);
        claim["spec"]["parameters"]["rotation"] = json!({"request": (self.edits / 2).to_string()});
        claim
    }

    async fn act(&mut self, sandbox: &Sandbox, random: &mut StdRng) {
        match random.random_range(0..4) {
            0 => {
                let policies = [PropagationPolicy::Background, PropagationPolicy::Foreground];
                sandbox.delete_with(self.kind(), &self.name(), policies.choose(random).unwrap().clone()).await;
                self.incarnation += 1;
            }
            1 if self.kind() == FLEET => {
                let children = sandbox.select(WIDGET, &format!("corbel.dev/claim-name={}", self.name())).await;
                if let Some(child) = children.choose(random) {
                    sandbox.delete(WIDGET, name_of(child)).await;
                }
            }
            _ => self.edits += 1,
        }
        sandbox.apply_value(self.manifest()).await;
    }
}

fn choose_fault(random: &mut StdRng, may_kill: bool) -> Fault {
    loop {
        match *[&Fault::EVERYWHERE[..], &Fault::SOMEWHERE].concat().choose(random).unwrap() {
            Fault::KillBefore | Fault::KillAfter if !may_kill => {}
            Fault::FrozenLeader => {}
            Fault::ApiServerRestart if random.random_ratio(4, 5) => {}
            fault => return fault,
        }
    }
}

#[tokio::test]
#[ignore = "takes half an hour"]
async fn churn() {
    let mut random = StdRng::seed_from_u64(setting("SEED", 1));
    let part_length = Duration::from_mins(setting("MINUTES", 30)) / PARTS;
    let mut rig = Rig::with_databases(false).await;
    let sandbox = rig.sandbox.neighbour().await;
    sandbox.apply(include_str!("../../fleet/widget.yaml")).await;
    sandbox.established("widgets.bench.example.org").await;
    sandbox.apply(WORKLOAD).await;
    let mut members: Vec<Member> = (0..CLAIMS).map(|number| Member { number, incarnation: 0, edits: 0 }).collect();
    for member in &members {
        sandbox.apply_value(member.manifest()).await;
    }

    let (mut actions, mut faults, mut memory) = (0, Vec::new(), Vec::new());
    for part in 1..=PARTS {
        let (end, mut samples) = (Instant::now() + part_length, Vec::new());
        while Instant::now() < end {
            let (fault, next_fault) = (choose_fault(&mut random, part <= 2), Instant::now() + BETWEEN_FAULTS);
            let mut trap = Some(rig.wire.trap(move |write| fault.suits(write)));
            while Instant::now() < next_fault {
                members[random.random_range(0..CLAIMS)].act(&sandbox, &mut random).await;
                actions += 1;
                tokio::time::sleep(BETWEEN_ACTIONS).await;
                if let Some(held) = trap.as_mut().and_then(|trap| trap.try_recv().ok()) {
                    fault.strike(held, &mut rig, REGION).await;
                    faults.push(fault);
                    trap = None;
                }
            }
            samples.push(rig.corbel().memory());
        }
        sandbox.apply(&WORKLOAD.replace("-w4\"", &format!("-w4-{part}\""))).await;
        rig.check_secrecy().await;
        samples.sort_unstable();
        memory.push(samples[samples.len() / 2]);
        eprintln!("part {part}: {actions} actions and {} faults so far; median KiB {memory:?}", faults.len());
    }
    for same in Fault::EVERYWHERE.iter().chain(&Fault::SOMEWHERE) {
        eprintln!("{:5}  {same:?}", faults.iter().filter(|fault| *fault == same).count());
    }

    let claims = until_converged(&sandbox, &members).await;
    rig.until_idle(&[]).await;
    check_databases(&sandbox, &members, &claims).await;
    let mut repeated = rig.wire.tally();
    repeated.retain(|what, count| *count > 1 && !["widgets", "retained"].iter().any(|many| what.contains(many)));
    assert!(repeated.is_empty(), "{repeated:#?}");
    rig.check_secrecy().await;
    rig.check_rest(&[sandbox.list(FLEET).await, state::objects(&sandbox, Store::RDS).await].concat()).await;
    // The third part is the last process's first.
    assert!(memory[5] as f64 <= MOST_GROWTH * memory[3] as f64, "memory grows: {memory:?}");
}

/// Returns the database claims.
async fn until_converged(sandbox: &Sandbox, members: &[Member]) -> Vec<Value> {
    let names: BTreeSet<String> = members.iter().map(Member::name).collect();
    let fleets = members.iter().filter(|member| member.kind() == FLEET);
    let ends = ["w0", "w1", "w2", "w3", &format!("w4-{PARTS}")].map(str::to_owned);
    let widget = |member: &Member, end| json!({"region": "eu", "size": member.edits, "label": format!("{}-{end}", member.name())});
    let wanted: BTreeSet<String> =
        fleets.flat_map(|member| ends.iter().map(|end| widget(member, end).to_string())).collect();
    let amiss = async || {
        let objects = [sandbox.list(FLEET).await, state::objects(sandbox, Store::RDS).await].concat();
        let is_right = |object: &&Value| {
            let is_needed = name_of(object).split('-').any(|word| names.contains(word));
            is_needed && (object["kind"] == "Secret" || is_ready(object))
        };
        let mut amiss: Vec<String> = objects
            .iter()
            .filter(|object| !is_right(object))
            .map(|object| format!("{}: {}", name_of(object), object["status"]))
            .collect();
        let mut missing = wanted.clone();
        let widgets = sandbox.list(WIDGET).await.into_iter().map(|widget| widget["spec"].to_string());
        amiss.extend(widgets.filter(|spec| !missing.remove(spec)));
        amiss.extend(missing);
        let records = sandbox.records().await.into_iter().filter(|record| record["spec"]["phase"] != "Ended");
        amiss.extend(records.map(|record| record["spec"].to_string()));
        amiss
    };
    sandbox.eventually("nothing is amiss", amiss, Vec::is_empty).await;
    sandbox.list(POSTGRESQL_INSTANCE).await
}

async fn check_databases(sandbox: &Sandbox, members: &[Member], claims: &[Value]) {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let instances = state::in_rds(&sandbox.aws().in_region(REGION), "DBInstances").await;
    let on_server = sandbox.as_superuser("postgres", DATABASES).await;
    let on_server = on_server.lines().map(|row| row.split('|').next().unwrap().to_owned());
    let found: BTreeSet<_> = instances.iter().map(|one| text(&one["DBInstanceIdentifier"])).chain(on_server).collect();
    assert_eq!(found, claims.iter().map(|claim| text(&claim["status"]["identifier"])).collect());
    assert_eq!(found.len(), members.iter().filter_map(Member::store).count());
    for member in members.iter().filter(|member| member.store() == Some(Store::SHARED)) {
        let login = login_of(&sandbox.secret(&member.name()).await);
        assert_eq!(query(&login, "SELECT 1").await.as_deref(), Ok("1"), "{}", member.name());
    }
}
