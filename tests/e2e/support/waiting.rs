//! Waiting on conditions.

use std::time::{Duration, Instant};

use corbel_sandbox::is_ready;
use serde::Serialize;
use serde_json::Value;

use super::{Kind, Sandbox};

/// Long, because tests share few cores and a new kind takes the garbage collector up to 30 seconds.
pub(super) const PATIENCE: Duration = Duration::from_secs(120);

/// Observes until the state passes `holds`, and returns it; or else the last state seen.
pub(crate) async fn poll<T>(mut observe: impl AsyncFnMut() -> T, holds: impl Fn(&T) -> bool) -> Result<T, T> {
    let patience =
        std::env::var("CORBEL_TEST_PATIENCE").map_or(PATIENCE, |seconds| Duration::from_secs(seconds.parse().unwrap()));
    let deadline = Instant::now() + patience;
    let mut pause = Duration::from_millis(20);
    loop {
        let state = observe().await;
        if holds(&state) {
            return Ok(state);
        }
        if Instant::now() > deadline {
            return Err(state);
        }
        tokio::time::sleep(pause).await;
        pause = (pause * 2).min(Duration::from_millis(250));
    }
}

impl Sandbox {
    /// Observes until the state passes `holds`, and returns that state.
    pub(crate) async fn eventually<T: Serialize>(
        &self,
        what: &str,
        observe: impl AsyncFnMut() -> T,
        holds: impl Fn(&T) -> bool,
    ) -> T {
        poll(observe, holds).await.unwrap_or_else(|state| {
            let mut state = serde_json::to_value(state).unwrap();
            if let Some(metadata) = state.get_mut("metadata").and_then(Value::as_object_mut) {
                metadata.remove("managedFields");
            }
            panic!("timed out in {} until {what}\nlast seen: {state:#}\n{}", self.namespace, self.log_excerpt())
        })
    }

    /// Waits until an object (null while there is none) passes `holds`.
    pub(crate) async fn until(&self, kind: Kind<'_>, name: &str, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        self.eventually(&format!("{} {name} {what}", kind.1), async || self.get(kind, name).await, holds).await
    }

    pub(crate) async fn exists(&self, kind: Kind<'_>, name: &str) -> Value {
        self.until(kind, name, "exists", |object| !object.is_null()).await
    }

    pub(crate) async fn gone(&self, kind: Kind<'_>, name: &str) {
        self.until(kind, name, "is gone", Value::is_null).await;
    }

    /// Waits for `Ready=True` at the current generation.
    pub(crate) async fn ready(&self, kind: Kind<'_>, name: &str) -> Value {
        self.until(kind, name, "is Ready", is_ready).await
    }

    /// Waits for a condition of any type whose reason or message contains `text`, and returns the object.
    pub(crate) async fn reports(&self, kind: Kind<'_>, name: &str, text: &str) -> Value {
        self.until(kind, name, &format!("reports {text:?}"), |object| {
            let conditions = object["status"]["conditions"].as_array().into_iter().flatten();
            conditions
                .flat_map(|condition| [&condition["reason"], &condition["message"]])
                .any(|said| said.as_str().is_some_and(|said| said.contains(text)))
        })
        .await
    }

    fn log_excerpt(&self) -> String {
        let log = self.log();
        let last = |count, about: &str| {
            let mut lines: Vec<&str> = log.lines().rev().filter(|line| line.contains(about)).take(count).collect();
            lines.reverse();
            lines.join("\n")
        };
        format!(
            "the controllers on this namespace:\n{}\nthe end of their log:\n{}",
            last(20, &self.namespace),
            last(10, "")
        )
    }
}

/// An object's condition of one type; null if there is none.
pub(crate) fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    corbel_sandbox::condition(object, kind).unwrap_or(&Value::Null)
}
