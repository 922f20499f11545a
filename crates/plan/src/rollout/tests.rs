use corbel_api::{Health, Object, Phase, RolloutSpec, RolloutStatus};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::*;

const START: i64 = 1000;

/// Claims `c0`, `c1`… in the namespaces `ns0` and `ns1`, and a rollout of `new` over `old`.
struct Fleet {
    claims: Vec<Value>,
    spec: Option<RolloutSpec>,
    rollout: RolloutStatus,
    now: i64,
    watching_since: i64,
    reading: Option<Reading>,
}

fn time(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn report(claim: &mut Value, state: &str, second: i64) {
    let (ready, before) = (if state == "Ready" { "True" } else { "False" }, &claim["status"]["conditions"][0]);
    let since = if before["status"] == ready { before["lastTransitionTime"].clone() } else { json!(time(second)) };
    claim["status"]["conditions"] = json!([
        {"type": "Ready", "status": ready, "lastTransitionTime": since},
        {"type": state, "status": "True", "reason": "It", "message": "the cloud says no"},
    ]);
}

impl Fleet {
    fn new(size: usize, spec: Value) -> Self {
        let claim = |index: usize| {
            let metadata = json!({"name": format!("c{index}"), "namespace": format!("ns{}", index % 2), "labels": {"third": (index % 3).to_string()}});
            let mut claim = json!({"metadata": metadata, "status": {"composition": "db", "revision": "old"}});
            report(&mut claim, "Ready", 0);
            claim
        };
        let (claims, spec) = ((0..size).map(claim).collect(), serde_json::from_value(spec).unwrap());
        Self {
            claims,
            spec,
            rollout: aim(None, "old", "new", time(START)),
            now: START,
            watching_since: 0,
            reading: None,
        }
    }

    fn members(&self) -> Vec<Member> {
        let member = |claim: &Value| {
            let namespace = json!({"metadata": {"labels": {"name": claim["metadata"]["namespace"]}}});
            Member::of(claim.clone().into(), "db", Some(namespace.into()))
        };
        self.claims.iter().filter_map(member).collect()
    }

    /// Lets the rollout and the claims take turns for a while. A claim that moves ends up in `state`.
    fn run(&mut self, state: &str) -> (Phase, usize) {
        for _ in 0..30 {
            let (now, watching_since, reading) = (time(self.now), time(self.watching_since), self.reading.clone());
            let moment = Moment { members: &self.members(), now, watching_since, reading };
            advance(&mut self.rollout, self.spec.as_ref(), &moment);
            self.rollout = serde_json::from_value(json!(self.rollout)).unwrap();
            for claim in self.claims.iter_mut().filter(|claim| claim["spec"].is_null()) {
                let in_force = claim["status"]["revision"].as_str().unwrap().to_owned();
                let name = Object::from(claim.clone()).key().to_string();
                let (Route::To(revision) | Route::BackTo(revision)) = route(&self.rollout, &name, Some(&in_force));
                if revision != in_force {
                    claim["status"]["revision"] = json!(revision);
                    report(claim, if revision == "old" { "Ready" } else { state }, self.now);
                }
            }
        }
        (self.rollout.phase, self.moved().len())
    }

    fn moved(&self) -> Vec<usize> {
        (0..self.claims.len()).filter(|index| self.claims[*index]["status"]["revision"] == self.rollout.to).collect()
    }

    fn command(&mut self, command: Command) -> Result<(), Misfit> {
        let members = self.members();
        command.apply(&mut self.rollout, &self.spec.clone().unwrap_or_default(), &members)
    }
}

#[test]
fn waves_take_claims_by_labels_count_and_share_and_gates_wait_for_a_person() {
    let waves = json!([
        {"claimSelector": {"matchLabels": {"third": "0"}}, "namespaceSelector": {"matchLabels": {"name": "ns1"}}, "manualGate": true},
        {"count": 2, "manualGate": true},
        {"percent": 21, "manualGate": true},
    ]);
    let mut fleet = Fleet::new(20, json!({"waves": waves}));
    fleet.run("Ready");
    assert_eq!(fleet.moved(), [3, 9, 15]);
    for wanted in [(Phase::AwaitingPromotion, 5), (Phase::AwaitingPromotion, 10), (Phase::Complete, 20)] {
        fleet.command(Command::Promote).unwrap();
        assert_eq!(fleet.run("Ready"), wanted);
    }
    assert!(fleet.command(Command::Promote).is_err());
}

#[test]
fn a_soak_starts_over_when_a_claim_flaps_or_nobody_watched() {
    let mut fleet = Fleet::new(5, json!({"waves": [{"count": 1, "soak": "1m"}]}));
    assert_eq!(fleet.run("Ready"), (Phase::Soaking, 1));
    assert!(fleet.command(Command::Promote).is_err());
    let canary = fleet.moved()[0];
    report(&mut fleet.claims[canary], "Reconciling", START + 29);
    report(&mut fleet.claims[canary], "Ready", START + 30);
    fleet.now = START + 89;
    assert_eq!(fleet.run("Ready"), (Phase::Soaking, 1));
    (fleet.now, fleet.watching_since) = (START + 500, START + 441);
    assert_eq!(fleet.run("Ready"), (Phase::Soaking, 1));
    fleet.now += 1;
    assert_eq!(fleet.run("Ready"), (Phase::Complete, 5));
}

#[test]
fn claims_in_flight_are_limited_and_have_a_deadline() {
    let mut fleet = Fleet::new(10, json!({"maxInFlight": 3, "deadline": "10m", "failureBudget": 3}));
    assert_eq!(fleet.run("Reconciling"), (Phase::Progressing, 3));
    fleet.now += 601;
    assert_eq!(fleet.run("Reconciling"), (Phase::Progressing, 6));
    fleet.now += 601;
    assert_eq!(fleet.run("Reconciling"), (Phase::Halted, 6));
    assert!(fleet.rollout.message.contains("6 failed with a budget of 3"), "{}", fleet.rollout.message);
    fleet.command(Command::Promote).unwrap();
    assert_eq!(fleet.run("Ready"), (Phase::Complete, 10));
}

#[test]
fn a_failure_halts_or_rolls_back_and_a_revert_ends_it() {
    let mut fleet = Fleet::new(10, json!({"waves": [{"count": 2}]}));
    assert_eq!(fleet.run("Stalled"), (Phase::Halted, 2));
    assert!(matches!(health(&fleet.rollout), Health::Stalled { message, .. } if message.contains("the cloud says no")));
    fleet.rollout = aim(Some(fleet.rollout.clone()), "new", "old", time(START));
    assert_eq!(fleet.run("Ready"), (Phase::Complete, 10));
    assert!(fleet.command(Command::Undo).is_err(), "that would send every claim to the bad revision");

    let mut fleet = Fleet::new(10, json!({"waves": [{"count": 2}], "onFailure": "RollBack"}));
    assert_eq!(fleet.run("Stalled"), (Phase::RolledBack, 0));
    fleet.command(Command::Promote).unwrap();
    assert_eq!(fleet.run("Ready"), (Phase::Complete, 10));
    assert!(fleet.command(Command::Abort).is_err());
    fleet.command(Command::Undo).unwrap();
    assert_eq!(fleet.run("Ready"), (Phase::RolledBack, 0));
}

#[test]
fn a_second_bad_revision_hurts_only_the_claims_that_the_first_did() {
    let mut fleet = Fleet::new(10, json!({"waves": [{"count": 2}]}));
    fleet.run("Stalled");
    let hurt = fleet.moved();
    fleet.now += 100;
    fleet.rollout = aim(Some(fleet.rollout.clone()), "new", "newer", time(fleet.now));
    assert_eq!(fleet.run("Stalled").0, Phase::Halted);
    assert_eq!((fleet.moved(), fleet.rollout.from.as_str()), (hurt, "old"));
}

#[test]
fn claims_that_were_broken_neither_count_against_a_wave_nor_fill_it() {
    let mut fleet = Fleet::new(10, json!({"waves": [{"count": 1, "manualGate": true}]}));
    for (index, claim) in fleet.claims.iter_mut().enumerate().skip(1) {
        report(claim, "Stalled", if index % 2 == 0 { START - 1 } else { START });
    }
    assert_eq!(fleet.run("Stalled").0, Phase::Halted);
    assert_eq!(fleet.rollout.failed, 1);
    assert!(fleet.rollout.message.contains("ns0/c0"), "{}", fleet.rollout.message);
}

#[test]
fn a_wave_without_a_ready_claim_neither_grows_nor_passes() {
    let mut fleet = Fleet::new(10, json!({"waves": [{"count": 2}]}));
    fleet.claims.iter_mut().for_each(|claim| report(claim, "Stalled", START - 1));
    assert_eq!(fleet.run("Stalled"), (Phase::AwaitingPromotion, 2));
    fleet.command(Command::Promote).unwrap();
    assert_eq!(fleet.run("Stalled"), (Phase::Complete, 10));

    let mut fleet = Fleet::new(10, json!({"waves": [{"claimSelector": {"matchLabels": {"typo": "x"}}}]}));
    assert_eq!(fleet.run("Ready"), (Phase::AwaitingPromotion, 0));
}

#[test]
fn a_busy_claim_is_waited_for_and_one_without_a_composition_is_not() {
    let mut fleet = Fleet::new(3, json!({}));
    report(&mut fleet.claims[0], "Reconciling", START);
    report(&mut fleet.claims[1], "Stalled", START);
    fleet.claims[1]["status"]["conditions"][1]["reason"] = json!("CompositionNotFound");
    assert_eq!(fleet.run("Ready"), (Phase::Progressing, 1));
    report(&mut fleet.claims[0], "Ready", START);
    assert_eq!(fleet.run("Stalled"), (Phase::Halted, 2));
}

#[test]
fn a_claim_that_keeps_flapping_fails_the_soak_and_removing_a_wave_skips_no_gate() {
    let mut fleet = Fleet::new(3, json!({"waves": [{"count": 1, "soak": "1m"}], "deadline": "1m"}));
    fleet.run("Ready");
    let canary = fleet.moved()[0];
    for wanted in [Phase::Soaking, Phase::Soaking, Phase::Halted] {
        fleet.now += 50;
        report(&mut fleet.claims[canary], "Reconciling", fleet.now);
        report(&mut fleet.claims[canary], "Ready", fleet.now);
        assert_eq!(fleet.run("Ready").0, wanted);
    }

    let mut fleet = Fleet::new(9, json!({"waves": [{"count": 1}, {"count": 2, "manualGate": true}, {"count": 3}]}));
    assert_eq!(fleet.run("Ready"), (Phase::AwaitingPromotion, 3));
    fleet.spec.as_mut().unwrap().waves.remove(0);
    assert_eq!(fleet.run("Ready"), (Phase::AwaitingPromotion, 3));
}

#[test]
fn a_pause_admits_nobody_and_pinned_or_new_claims_stay_on_the_old_revision() {
    let mut fleet = Fleet::new(4, json!({}));
    fleet.claims[0]["spec"] = json!({"compositionUpdatePolicy": "Manual"});
    fleet.command(Command::Pause).unwrap();
    assert_eq!(fleet.run("Ready"), (Phase::Progressing, 0));
    assert_eq!(route(&fleet.rollout, "ns0/new", None), Route::To("old"));
    fleet.command(Command::Promote).unwrap();
    assert_eq!(fleet.run("Ready"), (Phase::Complete, 3));
}

#[test]
fn only_a_good_analysis_lets_a_wave_pass() {
    let spec =
        json!({"waves": [{"count": 1}], "deadline": "1m", "analysis": {"url": "http://p", "query": "q", "max": 1}});
    let silent = Some(Reading::Inconclusive("no samples".to_owned()));
    for (reading, later, wanted) in [
        (None, 61, (Phase::Soaking, 1)),
        (silent.clone(), 60, (Phase::Soaking, 1)),
        (silent, 61, (Phase::Halted, 1)),
        (Some(Reading::Bad("2".to_owned())), 0, (Phase::Halted, 1)),
        (Some(Reading::Good), 0, (Phase::Complete, 3)),
    ] {
        let mut fleet = Fleet { reading, ..Fleet::new(3, spec.clone()) };
        fleet.run("Ready");
        fleet.now += later;
        assert_eq!(fleet.run("Ready"), wanted, "{:?}", fleet.reading);
    }
}

#[test]
fn without_a_spec_one_claim_goes_first_then_a_tenth_and_nothing_waits_for_a_person() {
    let mut fleet = Fleet::new(200, Value::Null);
    assert_eq!(fleet.run("Stalled"), (Phase::Halted, 1));
    for wanted in [(Phase::Halted, 21), (Phase::Halted, 71)] {
        fleet.moved().into_iter().for_each(|healed| report(&mut fleet.claims[healed], "Ready", START));
        assert_eq!(fleet.run("Stalled"), wanted);
    }

    for state in ["Stalled", "Reconciling"] {
        let mut fleet = Fleet::new(20, Value::Null);
        fleet.claims.iter_mut().for_each(|claim| report(claim, state, START));
        assert_eq!(fleet.run(state), (Phase::Complete, 20), "claims that are all {state} may need the revision");
    }
    assert_eq!(Fleet::new(20, json!({"allAtOnce": true})).run("Stalled"), (Phase::Complete, 20));
}

#[test]
fn the_wait_for_an_approval_is_no_failure_however_long_it_takes() {
    let mut fleet = Fleet::new(5, json!({"waves": [{"count": 1}], "onFailure": "RollBack", "deadline": "1m"}));
    fleet.run("Reconciling");
    let canary = fleet.moved()[0];
    report(&mut fleet.claims[canary], "Stalled", START);
    fleet.claims[canary]["status"]["conditions"][1]["reason"] = json!("ErasureHeld");
    assert_eq!(fleet.run("Ready"), (Phase::AwaitingApproval, 1));
    assert!(fleet.command(Command::Promote).is_err());
    fleet.now += 600;
    report(&mut fleet.claims[canary], "Reconciling", fleet.now);
    assert_eq!(fleet.run("Ready"), (Phase::Progressing, 1));
    report(&mut fleet.claims[canary], "Ready", fleet.now);
    assert_eq!(fleet.run("Ready"), (Phase::Complete, 5));
}

#[test]
fn a_restored_rollout_waits_even_while_its_claims_are_missing() {
    for (state, phase) in [("Stalled", Phase::Halted), ("Reconciling", Phase::Progressing)] {
        let mut fleet = Fleet::new(5, Value::Null);
        fleet.run(state);
        let memo = memo("db", &fleet.rollout).unwrap();
        assert!(recall("a-copy", &memo).is_none());
        let mut restored = Fleet { rollout: recall("db", &memo).unwrap(), ..Fleet::new(0, Value::Null) };
        assert_eq!(restored.run("Ready").0, phase);
    }
}
