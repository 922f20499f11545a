//! Exactly once: a kill before and after each call to the provider, its lost replies, and those of AWS.

use std::collections::BTreeMap;

use corbel_sandbox::{Process, ProcessGroup};
use futures::future::join_all;
use serde_json::{Value, json};

use super::cases::{Case, Cases, is_call, parameters};
use super::wiretap::{self, Fault, Wiretap};
use super::{AWS, EXTERNAL_NAME};
use crate::support::{self, BARE, Call, Options, Sandbox, Scope, TOFU_PROVIDER, condition, is_ready};

const PENDING: &str = "corbel.dev/create-pending";
const APPLY: &str = "ApplyResourceChange";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    Create,
    Update,
    Delete,
}

struct Rig {
    controller: Option<Process>,
    group: ProcessGroup,
    tap: Wiretap,
    sandbox: Sandbox,
    rounds: u32,
    /// How often each thing has happened.
    tally: BTreeMap<String, usize>,
}

impl Rig {
    async fn start() -> Self {
        let sandbox = Sandbox::private(Options { aws: true, providers: vec!["aws".into()], ..BARE }).await;
        sandbox.patch(TOFU_PROVIDER, "aws", json!({"spec": {"from": {"folder": wiretap::package().await}}})).await;
        let (tap, group) = (Wiretap::start(sandbox.info.dir.path()), ProcessGroup::new(None).unwrap());
        let mut rig = Self { controller: None, group, tap, sandbox, rounds: 0, tally: BTreeMap::new() };
        rig.restart();
        Self { sandbox: rig.sandbox.with_providers_configured().await, ..rig }
    }

    /// Kills the controller, if it runs.
    fn restart(&mut self) {
        self.controller.take().iter_mut().for_each(Process::kill);
        let (mut command, dir) = (self.sandbox.run_command("tofu"), &self.sandbox.info.dir);
        command.arg("--poll-interval=1h").current_dir(dir.path());
        self.controller = Some(self.group.spawn("corbel", &mut command, &dir.log("corbel")).unwrap());
    }

    fn count(&mut self, what: String, times: usize) {
        *self.tally.entry(what).or_default() += times;
    }

    async fn writes(&self) -> Vec<Call> {
        self.sandbox.aws().writes(Scope::All).await.unwrap()
    }

    async fn begin(&self, phase: Phase, case: &Case, name: &str) {
        match phase {
            Phase::Create => self.sandbox.manage(case.kind(), name, parameters(&case.config)).await,
            Phase::Update => self.sandbox.manage(case.kind(), name, parameters(&case.updated().config)).await,
            Phase::Delete => self.sandbox.delete(case.kind(), name).await,
        }
    }

    /// Takes all cases through their life at once. In each phase `trap` is set for every case, and the replies to that
    /// phase's calls in `lost` are lost. Returns AWS's writes by phase, and how many traps have struck.
    async fn round(
        &mut self,
        cases: &Cases,
        trap: Option<(Fault, &'static str, usize)>,
        lost: &[Vec<Call>],
    ) -> (Vec<Vec<Call>>, usize) {
        self.rounds += 1;
        let name = format!("round-{}", self.rounds);
        let (mut cases, mut writes, mut strikes) = (cases.named(&name), Vec::new(), 0);
        for (at, phase) in [Phase::Create, Phase::Update, Phase::Delete].into_iter().enumerate() {
            let earlier = self.writes().await.len();
            for call in lost.get(at).into_iter().flatten() {
                self.sandbox.aws().inject(Scope::All, &call.action, support::Fault::LoseReply, 1).await.unwrap();
            }
            if let Some((fault, method, to_let_pass)) = trap {
                cases.iter().for_each(|case| self.tap.set(&case.type_name, &case.searches, fault, method, to_let_pass));
            }
            join_all(cases.iter().map(|case| self.begin(phase, case, &name))).await;
            if let Some((fault, ..)) = trap {
                let is_over =
                    |case: &Case, object: &Value| self.tap.has_struck(&case.type_name) || is_done(phase, object);
                join_all(cases.iter().map(|case| {
                    self.sandbox.until(case.kind(), &name, "is held or done", move |it| is_over(case, it))
                }))
                .await;
                for method in self.tap.clear() {
                    self.count(format!("{fault:?} at {method}"), 1);
                    strikes += 1;
                }
                if fault != Fault::LoseReply {
                    self.restart();
                }
            }
            let go_on = join_all(cases.iter().map(|case| self.settle(phase, case, &name, earlier))).await;
            self.sandbox.aws().clear_faults(Scope::All).await.unwrap();
            writes.push(self.writes().await.split_off(earlier));
            for (case, goes_on) in cases.iter().zip(&go_on) {
                let count = |described: &str| writes[at].iter().filter(|call| is_call(call, described)).count();
                match phase {
                    Phase::Create => assert_eq!(count(&case.creates), 1, "{} with {trap:?}", case.type_name),
                    Phase::Update => {}
                    Phase::Delete => assert_ne!(count(&case.deletes), 0, "{} with {trap:?}", case.type_name),
                }
                self.count(format!("left to a person: {}", case.type_name), usize::from(!goes_on));
            }
            cases = cases.into_iter().zip(go_on).filter(|(_, goes_on)| *goes_on).map(|(case, _)| case).collect();
        }
        (writes, strikes)
    }

    /// Plays the person whom Corbel asks. False if a resource exists that Corbel has reported and cannot find.
    async fn settle(&self, phase: Phase, case: &Case, name: &str, earlier: usize) -> bool {
        let (sandbox, kind) = (&self.sandbox, case.kind());
        let asks = |object: &Value| condition(object, "Stalled")["reason"] == "CreateInterrupted";
        let object = sandbox.until(kind, name, "is done or asks", |it| is_done(phase, it) || asks(it)).await;
        if !asks(&object) {
            return true;
        }
        assert!(["Search", "Person"].contains(&&*case.guarantee), "{object:#}");
        if self.writes().await[earlier..].iter().any(|call| is_call(call, &case.creates)) {
            sandbox.patch(kind, name, json!({"spec": {"deletionPolicy": "Orphan"}})).await;
            sandbox.delete_and_wait(kind, name).await;
            self.remove_access_keys(case).await;
            return false;
        }
        sandbox.patch(kind, name, json!({"metadata": {"annotations": {PENDING: null}}})).await;
        sandbox.ready(kind, name).await;
        true
    }

    /// A user can have only two.
    async fn remove_access_keys(&self, case: &Case) {
        let (aws, Some(user)) = (self.sandbox.aws(), case.config["user"].as_str()) else { return };
        let listed = aws.iam("ListAccessKeys", &[("UserName", user)]).await.unwrap();
        let id = listed["AccessKeyMetadata"][0]["AccessKeyId"].as_str().unwrap_or_else(|| panic!("{listed}"));
        aws.iam("DeleteAccessKey", &[("UserName", user), ("AccessKeyId", id)]).await.unwrap();
    }

    fn report(&self) {
        self.tally.iter().filter(|(_, count)| **count > 0).for_each(|(what, count)| eprintln!("{count:5}  {what}"));
    }
}

fn is_done(phase: Phase, object: &Value) -> bool {
    if phase == Phase::Delete { object.is_null() } else { is_ready(object) }
}

fn is_aws(type_name: &str) -> bool {
    let only = std::env::var("CORBEL_FAULTS_ONLY").unwrap_or_default();
    only.split(',').any(|start| type_name.starts_with(if start.is_empty() { "aws_" } else { start }))
}

async fn at_every_call(fault: Fault) {
    let mut rig = Rig::start().await;
    let cases = Cases::prepare(&rig.sandbox, is_aws).await;
    for to_let_pass in 0.. {
        let (_, strikes) = rig.round(&cases, Some((fault, "", to_let_pass)), &[]).await;
        eprintln!("{fault:?} has struck {strikes} times at call {}", to_let_pass + 1);
        if strikes == 0 {
            break;
        }
    }
    rig.report();
    assert!(rig.tally[&format!("{fault:?} at {APPLY}")] >= 2 * cases.named("").len());
}

#[tokio::test]
#[ignore = "a long suite"]
async fn exactly_once_with_a_kill_before_every_call() {
    at_every_call(Fault::KillBefore).await;
}

#[tokio::test]
#[ignore = "a long suite"]
async fn exactly_once_with_a_kill_after_every_call() {
    at_every_call(Fault::KillAfter).await;
}

#[tokio::test]
#[ignore = "a long suite"]
async fn exactly_once_with_every_reply_of_the_provider_lost() {
    at_every_call(Fault::LoseReply).await;
}

#[tokio::test]
#[ignore = "a long suite"]
async fn exactly_once_with_every_reply_of_aws_to_a_write_lost() {
    let mut rig = Rig::start().await;
    let cases = Cases::prepare(&rig.sandbox, is_aws).await;
    let (clean, _) = rig.round(&cases, None, &[]).await;
    rig.round(&cases, None, &clean).await;
    rig.count("replies of AWS to lose".to_owned(), clean.concat().len());
    rig.report();
}

#[tokio::test]
async fn exactly_once_a_sample_of_faults_and_a_shutdown_in_the_middle_of_a_create() {
    let mut rig = Rig::start().await;
    let sample = ["aws_iam_role_policy_attachment", "aws_sns_topic", "aws_subnet", "aws_iam_access_key"];
    let cases = Cases::prepare(&rig.sandbox, |name| sample.contains(&name)).await;
    let (writes, strikes) = rig.round(&cases, Some((Fault::KillAfter, APPLY, 0)), &[]).await;
    // The access key is left to a person, and the attachment has no update.
    assert_eq!((strikes, rig.tally["left to a person: aws_iam_access_key"]), (4 + 2 + 3, 1));
    rig.round(&cases, None, &writes[..1]).await;

    // The provider waits for a new key's tags to show, which they do not.
    let (sandbox, aws, key) = (&rig.sandbox, rig.sandbox.aws(), (AWS, "KmsKey"));
    let count =
        async |action: &str| aws.calls(Scope::All).await.unwrap().iter().filter(|it| it.action == action).count();
    aws.inject(Scope::All, "ListResourceTags", support::Fault::error("NotFoundException", "not yet"), 1000)
        .await
        .unwrap();
    sandbox.manage(key, "slow", json!({})).await;
    sandbox.eventually("the provider waits", async || count("ListResourceTags").await, |count| *count > 0).await;
    let mut controller = rig.controller.take().unwrap();
    let providers = wiretap::children_of(controller.id());
    controller.terminate();
    assert!(controller.wait().await.success());
    let stopped = sandbox.get(key, "slow").await;
    assert!(!is_ready(&stopped) && stopped["metadata"]["annotations"][PENDING].is_null(), "{stopped:#}");
    assert_eq!(sandbox.state(key, "slow").await["attributes"]["id"], stopped["metadata"]["annotations"][EXTERNAL_NAME]);
    let is_running = |pid: &String| std::fs::read_link(format!("/proc/{pid}/exe")).is_ok();
    assert_eq!(providers.len(), 1);
    sandbox.eventually("the provider has ended", async || providers.iter().any(is_running), |is_left| !is_left).await;

    aws.clear_faults(Scope::All).await.unwrap();
    rig.restart();
    rig.sandbox.ready(key, "slow").await;
    assert_eq!(count("CreateKey").await, 1);
}

#[tokio::test]
async fn exactly_once_a_create_that_fails_before_its_tags_is_finished() {
    let (sandbox, zone) = (Sandbox::shared_with_providers().await, (AWS, "Route53Zone"));
    let (aws, scope) = (sandbox.aws(), Scope::key(&sandbox.namespace));
    let config = json!({"process": {"env": {"AWS_ACCESS_KEY_ID": sandbox.namespace}}});
    let config = sandbox.own_config(super::AWS_CONFIG, config).await;
    aws.inject(scope.clone(), "ChangeTagsForResource", support::Fault::Throttle, 1).await.unwrap();
    sandbox
        .apply_spec(zone, "it", json!({"providerConfigRef": config, "forProvider": {"name": "late.example.org"}}))
        .await;
    assert!(sandbox.ready(zone, "it").await["status"]["atProvider"]["tags"]["corbel.dev/owner"].is_string());
    let writes: Vec<String> = aws.writes(scope).await.unwrap().into_iter().map(|call| call.action).collect();
    assert_eq!(writes, ["CreateHostedZone", "ChangeTagsForResource", "ChangeTagsForResource"]);
}
