//! How Flux reads a status, and the rules under which that reading is true.

use serde_json::Value;

use crate::support::condition;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Verdict {
    Terminating,
    InProgress,
    Failed,
    Current,
}

/// What kstatus concludes about an object of a kind that it does not know.
pub(crate) fn verdict(object: &Value) -> Verdict {
    let observed = &object["status"]["observedGeneration"];
    let conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    let abnormal =
        conditions.filter(|found| found["status"] == "True").find_map(|found| match found["type"].as_str() {
            Some("Reconciling") => Some(Verdict::InProgress),
            Some("Stalled") => Some(Verdict::Failed),
            _ => None,
        });
    let ready = condition(object, "Ready");
    if object["metadata"]["deletionTimestamp"].is_string() {
        Verdict::Terminating
    } else if !observed.is_null() && *observed != object["metadata"]["generation"] {
        Verdict::InProgress
    } else {
        abnormal.unwrap_or(if ready.is_null() || ready["status"] == "True" {
            Verdict::Current
        } else {
            Verdict::InProgress
        })
    }
}

/// The first rule that `object` breaks. `earlier` is the generation that its status described before.
pub(crate) fn breach(object: &Value, earlier: Option<i64>) -> Option<&'static str> {
    let Some(observed) = object["status"]["observedGeneration"].as_i64() else {
        return Some("without status.observedGeneration it passes for current");
    };
    let holds = |kind| condition(object, kind)["status"] == "True";
    let mut resources = object["status"]["resources"].as_array().into_iter().flatten();
    let is_current = verdict(object) == Verdict::Current;
    let rules = [
        (
            Some(observed) > object["metadata"]["generation"].as_i64(),
            "it has observed a generation that is yet to come",
        ),
        // A restore resets the status.
        (observed != -1 && Some(observed) < earlier, "its observed generation has gone back"),
        (holds("Reconciling") && holds("Stalled"), "it is both Reconciling and Stalled"),
        (holds("Ready") && (holds("Reconciling") || holds("Stalled")), "it is Ready, and Reconciling or Stalled too"),
        (
            holds("Stalled") && !condition(object, "Stalled")["message"].is_string(),
            "it is Stalled and does not say why",
        ),
        (is_current && !holds("Ready"), "it passes for current without being Ready"),
        (is_current && resources.any(|entry| entry["state"] != "Ready"), "it is Ready before all its resources are"),
    ];
    rules.into_iter().find_map(|(is_broken, rule)| is_broken.then_some(rule))
}
