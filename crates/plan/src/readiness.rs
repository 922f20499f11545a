//! Whether a child has accepted its spec and is usable, by the rules of kstatus.

use corbel_api::{Health, Object, Profile, Reason, Test, keys};
use corbel_compose::ratio;
use serde_json::Value;

/// What an object's own status says about it. One that has nothing to say is Ready once it exists.
pub fn readiness(object: &Object) -> Health {
    readiness_by(&Profile::default(), object)
}

/// As [`readiness`], with what is known about the object's kind.
pub fn readiness_by(profile: &Profile, object: &Object) -> Health {
    if object.is_deleting() {
        return deletion_health(object);
    }
    if is_judged_by_old_news(profile, object) {
        return not_yet("its controller has not seen this spec yet");
    }
    if let Some(test) = profile.traits.failed_when.iter().find(|test| passes(test, object)) {
        return Health::stalled(Reason::Failed, finding(test, object));
    }
    if let Some(health) = reported_trouble(object) {
        return health;
    }
    if !profile.traits.ready_when.is_empty() {
        let unmet = profile.traits.ready_when.iter().find(|test| !passes(test, object));
        return unmet.map_or(Health::Ready, |test| not_yet(&finding(test, object)));
    }
    match (object.type_ref().group(), object.kind()) {
        ("apps", "Deployment") => deployment(object),
        ("apps", "StatefulSet") => stateful_set(object),
        ("apps", "DaemonSet") => daemon_set(object),
        ("apps", "ReplicaSet") => replicas_reach(object, &["readyReplicas", "availableReplicas"]),
        ("batch", "Job") => job(object),
        ("batch", "CronJob") => failed_run(object, false).unwrap_or(Health::Ready),
        ("", "Pod") => pod(object),
        ("", "PersistentVolumeClaim") => volume_claim(object),
        ("", "Service") => {
            let has_address = object["spec"]["clusterIP"].as_str().is_some_and(|address| !address.is_empty());
            ready_if(object["spec"]["type"] != "LoadBalancer" || has_address, "it has no cluster IP yet")
        }
        ("apiextensions.k8s.io", "CustomResourceDefinition") => custom_resource_definition(object),
        _ => ready_condition(profile, object),
    }
}

/// `readyWhen` replaces the kind's test, but not the checks that the spec was seen and that nothing has failed.
pub(crate) fn with_ready_when(profile: &Profile, object: &Object, ready_when: Option<bool>) -> Health {
    match (readiness_by(profile, object), ready_when) {
        (health, None) | (health @ (Health::Stalled { .. } | Health::Retrying { .. }), _) => health,
        (health, Some(_)) if is_judged_by_old_news(profile, object) => health,
        (_, Some(true)) => Health::Ready,
        (Health::Ready, Some(false)) => not_yet("readyWhen is not true yet"),
        (health, Some(false)) => health,
    }
}

/// Why an object that is being deleted is still there.
pub(crate) fn deletion_health(object: &Object) -> Health {
    match reported_trouble(object).filter(|_| !is_behind(object)) {
        Some(Health::Progressing { message, .. }) => Health::progressing(Reason::Deleting, message),
        Some(trouble) => trouble,
        None => Health::progressing(Reason::Deleting, "being deleted"),
    }
}

pub(crate) fn is_behind(object: &Object) -> bool {
    speaks_of_another_spec(object, &object["status"])
        || ["Ready", "Synced"]
            .iter()
            .filter_map(|name| object.condition(name))
            .any(|it| speaks_of_another_spec(object, it))
}

/// Many controllers keep the generation inside their conditions, and some as text.
fn speaks_of_another_spec(object: &Object, report: &Value) -> bool {
    let seen = &report["observedGeneration"];
    seen.as_i64().or_else(|| seen.as_str()?.parse().ok()).is_some_and(|seen| seen != object.generation())
}

/// Whether a condition that the profile judges by is left over from an earlier spec.
fn is_judged_by_old_news(profile: &Profile, object: &Object) -> bool {
    let mut conditions = profile.traits.ready_when.iter().filter_map(|test| object.condition(test.condition.as_ref()?));
    is_behind(object) || conditions.any(|condition| speaks_of_another_spec(object, condition))
}

fn reported_trouble(object: &Object) -> Option<Health> {
    if let Some((reason, message)) = condition_is(object, "Stalled", "True") {
        return Some(Health::stalled(reason, message));
    }
    if let Some((reason, message)) = condition_is(object, "Synced", "False") {
        return Some(Health::retrying(reason, message));
    }
    condition_is(object, "Reconciling", "True").map(|(reason, message)| Health::progressing(reason, message))
}

/// The value that a profile's test looks at, as text.
fn tested(test: &Test, object: &Object) -> Option<String> {
    let value = match (&test.condition, &test.field) {
        (Some(name), _) => &object.condition(name)?["status"],
        (_, field) => field.as_ref()?.of(object),
    };
    (!value.is_null()).then(|| value.as_str().map_or_else(|| value.to_string(), str::to_owned))
}

fn passes(test: &Test, object: &Object) -> bool {
    let is_wanted = |value: String| match test.values.is_empty() {
        true => value.eq_ignore_ascii_case("true"),
        false => test.values.contains(&value),
    };
    tested(test, object).is_some_and(is_wanted) != test.not
}

/// What a test has found, in the controller's own words if it has any.
fn finding(test: &Test, object: &Object) -> String {
    let condition = test.condition.as_ref().and_then(|name| object.condition(name));
    let said = condition.and_then(|it| it["message"].as_str()).filter(|message| !message.is_empty());
    let subject = test.condition.clone().or(test.field.as_ref().map(ToString::to_string)).unwrap_or_default();
    match (said, tested(test, object)) {
        (Some(message), _) => message.to_owned(),
        (None, Some(value)) => format!("{subject} is {value}"),
        (None, None) => format!("its controller has not reported {subject} yet"),
    }
}

fn ready_condition(profile: &Profile, object: &Object) -> Health {
    match condition_is(object, "Ready", "False").or_else(|| condition_is(object, "Ready", "Unknown")) {
        Some((reason, message)) => Health::progressing(reason, message),
        // A managed resource always reports Ready in the end, so its silence means that nothing has happened yet.
        None if profile.manages(object) => {
            ready_if(object.condition("Ready").is_some(), "its provider has not reported yet")
        }
        None => Health::Ready,
    }
}

fn deployment(object: &Object) -> Health {
    let (progress, refusal) = (object.condition("Progressing"), condition_is(object, "ReplicaFailure", "True"));
    if let Some(progress) = progress.filter(|progress| progress["reason"] == "ProgressDeadlineExceeded") {
        let message = refusal.map(|(_, message)| message).or(progress["message"].as_str());
        return Health::stalled(Reason::ProgressDeadlineExceeded, message.unwrap_or("its rollout is stuck"));
    }
    if let Some((reason, message)) = refusal {
        return Health::retrying(reason, message);
    }
    let has_deadline = object["spec"]["progressDeadlineSeconds"].as_i64().is_some_and(|s| s != i64::from(i32::MAX));
    let rolled_out =
        condition_is(object, "Progressing", "True").is_some_and(|(why, _)| why.as_str() == "NewReplicaSetAvailable");
    match replicas_reach(object, &["updatedReplicas", "availableReplicas", "readyReplicas"]) {
        Health::Ready if has_deadline && !rolled_out => not_yet("its new ReplicaSet is not available yet"),
        Health::Ready => ready_if(condition_is(object, "Available", "True").is_some(), "not available yet"),
        health => health,
    }
}

fn stateful_set(object: &Object) -> Health {
    let (strategy, status) = (&object["spec"]["updateStrategy"], &object["status"]);
    if strategy["type"] == "OnDelete" {
        return replicas_reach(object, &["readyReplicas"]);
    }
    let wanted = wanted_replicas(object);
    match (replicas_reach(object, &["readyReplicas"]), strategy["rollingUpdate"]["partition"].as_i64()) {
        (Health::Ready, Some(partition)) => {
            ready_if(count(object, "updatedReplicas") >= wanted - partition, "its pods are being updated")
        }
        (Health::Ready, None) => ready_if(
            count(object, "currentReplicas") >= wanted && status["currentRevision"] == status["updateRevision"],
            "its pods are being updated",
        ),
        (health, _) => health,
    }
}

fn daemon_set(object: &Object) -> Health {
    if object["status"]["observedGeneration"].is_null() {
        return not_yet("its controller has not seen this spec yet");
    }
    let counts = ["currentNumberScheduled", "updatedNumberScheduled", "numberAvailable", "numberReady"];
    counts_reach(object, count(object, "desiredNumberScheduled"), &counts)
}

/// Unlike kstatus, a Job that is still running is not Ready: what depends on a migration must wait for its end.
fn job(object: &Object) -> Health {
    match condition_is(object, "Failed", "True") {
        Some((_, message)) => Health::stalled(Reason::JobFailed, format!("the Job failed: {message}")),
        None => ready_if(condition_is(object, "Complete", "True").is_some(), "the Job has not completed yet"),
    }
}

/// The verdict on a CronJob that must succeed and has not. One that `had_failed` is not mended by starting another run.
pub(crate) fn failed_run(object: &Object, had_failed: bool) -> Option<Health> {
    object.annotation(keys::MUST_SUCCEED).filter(|word| *word == "true")?;
    let (status, is_running) = (&object["status"], object["status"]["active"].get(0).is_some());
    // Times in a status all have one form, so their order is that of their text.
    let (last, succeeded) = (status["lastScheduleTime"].as_str()?, status["lastSuccessfulTime"].as_str());
    (succeeded < Some(last) && (had_failed || !is_running)).then(|| {
        let run = if is_running { "before" } else { "of" };
        let retry = format!("kubectl create job retry --from=cronjob/{}", object.name());
        Health::stalled(Reason::JobFailed, format!("its run {run} {last} failed; `{retry}` makes another now"))
    })
}

/// A volume's size, however it is spelled.
pub(crate) fn bytes(quantity: &Value) -> Option<i128> {
    ratio(quantity.as_str()?).map(|(amount, unit)| amount / unit)
}

fn volume_claim(object: &Object) -> Health {
    let (has, wanted) = (&object["status"]["capacity"]["storage"], &object["spec"]["resources"]["requests"]["storage"]);
    match bytes(has).zip(bytes(wanted)) {
        _ if object["status"]["phase"] != "Bound" => not_yet("not bound yet"),
        // It has grown, and the next pod that mounts it sees that.
        _ if condition_is(object, "FileSystemResizePending", "True").is_some() => Health::Ready,
        sizes => ready_if(sizes.is_none_or(|(has, wanted)| has >= wanted), "its volume has yet to grow"),
    }
}

fn pod(object: &Object) -> Health {
    let mut containers = object["status"]["containerStatuses"].as_array().into_iter().flatten();
    match object["status"]["phase"].as_str() {
        Some("Succeeded") => Health::Ready,
        Some("Failed") => Health::stalled(Reason::PodFailed, "the pod failed"),
        _ if containers.any(|container| container["state"]["waiting"]["reason"] == "CrashLoopBackOff") => {
            Health::stalled(Reason::CrashLoopBackOff, "a container keeps crashing")
        }
        _ => ready_if(condition_is(object, "Ready", "True").is_some(), "the pod is not ready yet"),
    }
}

fn custom_resource_definition(object: &Object) -> Health {
    match condition_is(object, "NamesAccepted", "False") {
        Some((reason, message)) => Health::stalled(reason, message),
        None => ready_if(condition_is(object, "Established", "True").is_some(), "not established yet"),
    }
}

fn replicas_reach(object: &Object, fields: &[&str]) -> Health {
    let wanted = wanted_replicas(object);
    match counts_reach(object, wanted, fields) {
        Health::Ready => ready_if(count(object, "replicas") <= wanted, "old pods are still stopping"),
        health => health,
    }
}

fn counts_reach(object: &Object, wanted: i64, fields: &[&str]) -> Health {
    let short = fields.iter().find(|field| count(object, field) < wanted);
    short.map_or(Health::Ready, |field| not_yet(&format!("{field} is {} of {wanted}", count(object, field))))
}

fn wanted_replicas(object: &Object) -> i64 {
    object["spec"]["replicas"].as_i64().unwrap_or(1)
}

fn count(object: &Object, field: &str) -> i64 {
    object["status"][field].as_i64().unwrap_or_default()
}

/// The reason and message of a condition, if it has this status.
fn condition_is<'a>(object: &'a Object, condition_type: &'a str, status: &str) -> Option<(Reason, &'a str)> {
    let condition = object.condition(condition_type).filter(|condition| condition["status"] == status)?;
    let text = |field: &str| condition[field].as_str().filter(|text| !text.is_empty());
    let reason = text("reason").unwrap_or("NotReady");
    Some((Reason::named(reason), text("message").unwrap_or(reason)))
}

fn ready_if(holds: bool, otherwise: &str) -> Health {
    if holds { Health::Ready } else { not_yet(otherwise) }
}

fn not_yet(message: &str) -> Health {
    Health::progressing(Reason::NotReady, message)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn verdict(kind: &str, spec: Value, status: Value) -> &'static str {
        let (api_version, kind) = kind.rsplit_once('/').unwrap();
        let object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"generation": 2}, "spec": spec, "status": status});
        match readiness(&object.into()) {
            Health::Ready => "ready",
            Health::Stalled { .. } => "stalled",
            Health::Retrying { .. } => "retrying",
            _ => "progressing",
        }
    }

    fn conditions(list: &[(&str, &str, &str)]) -> Value {
        let list: Vec<_> = list.iter().map(|(t, s, r)| json!({"type": t, "status": s, "reason": r})).collect();
        json!({"conditions": list})
    }

    #[test]
    fn status_is_true_for_any_kind() {
        let (none, managed) = (json!({}), json!({"forProvider": {}}));
        for (spec, status, wanted) in [
            (&none, Value::Null, "ready"),
            (&managed, Value::Null, "progressing"),
            (&managed, conditions(&[("Ready", "True", "")]), "ready"),
            (&managed, conditions(&[("Ready", "True", ""), ("Synced", "False", "")]), "retrying"),
            (&none, conditions(&[("Ready", "Unknown", "")]), "progressing"),
            (&none, conditions(&[("Ready", "True", ""), ("Reconciling", "True", "")]), "progressing"),
            (&none, conditions(&[("Stalled", "True", "")]), "stalled"),
            (
                &none,
                json!({"observedGeneration": 1, "conditions": [{"type": "Ready", "status": "True"}]}),
                "progressing",
            ),
            (
                &none,
                json!({"observedGeneration": 1, "conditions": [{"type": "Stalled", "status": "True"}]}),
                "progressing",
            ),
        ] {
            assert_eq!(verdict("example.org/v1/Thing", spec.clone(), status.clone()), wanted, "{spec} {status}");
        }
    }

    #[test]
    fn status_is_true_old_or_contrary_evidence_is_never_ready() {
        let ready_at =
            |seen: Value| json!({"conditions": [{"type": "Ready", "status": "True", "observedGeneration": seen}]});
        let bound = |size: &str| json!({"phase": "Bound", "capacity": {"storage": size}});
        let (none, size) = (json!({}), json!({"resources": {"requests": {"storage": "1Gi"}}}));
        for (kind, spec, status, wanted) in [
            ("example.org/v1/Thing", &none, ready_at(json!(2)), "ready"),
            ("example.org/v1/Thing", &none, ready_at(json!(1)), "progressing"),
            ("example.org/v1/Thing", &none, json!({"observedGeneration": "1"}), "progressing"),
            ("v1/PersistentVolumeClaim", &size, bound("1024Mi"), "ready"),
            ("v1/PersistentVolumeClaim", &size, bound("1G"), "progressing"),
            ("apps/v1/StatefulSet", &json!({"updateStrategy": {"type": "OnDelete"}}), json!({}), "progressing"),
            ("apps/v1/Deployment", &none, conditions(&[("ReplicaFailure", "True", "FailedCreate")]), "retrying"),
            ("batch/v1/CronJob", &none, json!({"lastScheduleTime": "2030-01-01T00:00:00Z"}), "ready"),
        ] {
            assert_eq!(verdict(kind, spec.clone(), status.clone()), wanted, "{kind} {status}");
        }
        let status = json!({"lastScheduleTime": "2030-01-02T00:00:00Z", "active": [{}]});
        let retrying = json!({"metadata": {"annotations": {keys::MUST_SUCCEED: "true"}}, "status": status}).into();
        assert!(failed_run(&retrying, false).is_none() && failed_run(&retrying, true).is_some());
        let failing = json!({"status": conditions(&[("Synced", "False", "")])}).into();
        assert_ne!(with_ready_when(&Profile::default(), &failing, Some(true)), Health::Ready);
    }

    #[test]
    fn status_is_true_for_kinds_with_a_profile() {
        let verdict = |api_version: &str, kind: &str, status: Value| {
            let object = Object::from(json!({"apiVersion": api_version, "kind": kind, "status": status}));
            let health =
                readiness_by(&corbel_api::Profiles::default().of(&object.type_ref().group_kind(), None), &object);
            format!("{}: {}", health.reason(), health.message())
        };
        let ack = |status: Value| verdict("rds.services.k8s.aws/v1alpha1", "DBInstance", status);
        let synced = json!({"type": "ACK.ResourceSynced", "status": "True"});
        let and =
            |name: &str| json!({"conditions": [synced, {"type": name, "status": "True", "message": "no such class"}]});
        assert_eq!(ack(Value::Null), "NotReady: its controller has not reported ACK.ResourceSynced yet");
        assert_eq!(ack(json!({"conditions": [synced]})), "Available: ");
        assert_eq!(ack(and("ACK.Terminal")), "Failed: no such class");
        assert_eq!(ack(and("ACK.Recoverable")), "NotReady: no such class");

        let zalando = |word: &str| verdict("acid.zalan.do/v1", "postgresql", json!({"PostgresClusterStatus": word}));
        assert_eq!(zalando("Running"), "Available: ");
        assert_eq!(zalando("Creating"), "NotReady: status.PostgresClusterStatus is Creating");
        assert_eq!(zalando("CreateFailed"), "Failed: status.PostgresClusterStatus is CreateFailed");
        let silent = verdict("sql.cnrm.cloud.google.com/v1beta1", "SQLInstance", Value::Null);
        assert_eq!(silent, "NotReady: its provider has not reported yet");
    }

    #[test]
    fn status_is_true_for_built_in_kinds() {
        let two = json!({"replicas": 2, "progressDeadlineSeconds": 600});
        let mut rolled = conditions(&[("Available", "True", ""), ("Progressing", "True", "NewReplicaSetAvailable")]);
        for field in ["replicas", "updatedReplicas", "readyReplicas", "availableReplicas", "currentReplicas"] {
            rolled[field] = 2.into();
        }
        let with = |field: &str, value: Value| {
            let mut status = rolled.clone();
            status[field] = value;
            status
        };
        let stuck = conditions(&[("Progressing", "False", "ProgressDeadlineExceeded")]);
        for (kind, status, wanted) in [
            ("apps/v1/Deployment", json!({}), "progressing"),
            ("apps/v1/Deployment", rolled.clone(), "ready"),
            ("apps/v1/Deployment", with("updatedReplicas", 1.into()), "progressing"),
            ("apps/v1/Deployment", with("replicas", 3.into()), "progressing"),
            ("apps/v1/Deployment", stuck, "stalled"),
            ("apps/v1/StatefulSet", rolled.clone(), "ready"),
            ("apps/v1/StatefulSet", with("updateRevision", "b".into()), "progressing"),
            ("apps/v1/DaemonSet", json!({}), "progressing"),
            ("apps/v1/DaemonSet", json!({"observedGeneration": 2}), "ready"),
            ("batch/v1/Job", json!({"active": 1}), "progressing"),
            ("batch/v1/Job", conditions(&[("Complete", "True", "")]), "ready"),
            ("batch/v1/Job", conditions(&[("Failed", "True", "BackoffLimitExceeded")]), "stalled"),
            ("v1/PersistentVolumeClaim", json!({"phase": "Pending"}), "progressing"),
            ("v1/PersistentVolumeClaim", json!({"phase": "Bound"}), "ready"),
            ("v1/Pod", json!({"phase": "Pending"}), "progressing"),
            ("v1/Service", json!({}), "ready"),
        ] {
            assert_eq!(verdict(kind, two.clone(), status.clone()), wanted, "{kind} {status}");
        }
    }
}
