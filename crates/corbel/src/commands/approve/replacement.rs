//! Consent to the replacement that a managed resource's status names, and to no later one.

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use corbel_api::{Object, Reason};
use corbel_provider::APPROVE_REPLACEMENT;
use corbel_runtime::Api;
use serde_json::json;

use crate::{offline::print, table::one_line};

pub(super) async fn approve(api: &Api, object: &Object) -> Result<ExitCode> {
    let (status, name) = (&object["status"], format!("{} {}", object.kind(), object.key()));
    let token = status["replacement"].as_str().filter(|_| object.reason("Stalled") == Some(Reason::ReplacementHeld));
    let token = token.with_context(|| format!("{name} waits for no replacement"))?;
    ensure!(status["observedGeneration"] == object.generation(), "{name} has just been edited; try again");
    let patch = json!({"metadata": {"annotations": {APPROVE_REPLACEMENT: token}}});
    api.merge(object, patch).await.context("the approval was not written")?;

    print(&format!(
        "{} will be deleted and created anew\n",
        one_line(status["externalName"].as_str().unwrap_or(&name))
    ))?;
    for difference in status["differences"].as_array().into_iter().flatten() {
        let field = difference["field"].as_str().unwrap_or_default();
        print(&format!(
            "  {}\n",
            one_line(&format!("{field}: {} -> {}", difference["observed"], difference["desired"]))
        ))?;
    }
    Ok(ExitCode::SUCCESS)
}
