//! The functions that run in process, and how a step is recognised as one of them.

mod auto_ready;
pub(crate) mod environment_configs;
mod go_templating;
pub(crate) mod patch_and_transform;
#[cfg(test)]
mod tests;

use corbel_compose::Diagnostic;
use serde_json::Value;

use crate::{
    reader::{self, Dialect, Node},
    step::{Request, Response},
};

/// A function that needs no pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BuiltIn {
    /// function-patch-and-transform.
    PatchAndTransform,
    /// function-auto-ready.
    AutoReady,
    /// function-environment-configs.
    EnvironmentConfigs,
    /// function-go-templating.
    GoTemplating,
}

/// Each built-in's name without `function-`, and the group and kind of its input.
const KNOWN: [(BuiltIn, &str, &str, &str); 4] = [
    (BuiltIn::PatchAndTransform, "patch-and-transform", "pt.fn.crossplane.io", "Resources"),
    (BuiltIn::AutoReady, "auto-ready", "autoready.fn.crossplane.io", "Input"),
    (BuiltIn::EnvironmentConfigs, "environment-configs", "environmentconfigs.fn.crossplane.io", "Input"),
    (BuiltIn::GoTemplating, "go-templating", "gotemplating.fn.crossplane.io", "GoTemplate"),
];

impl BuiltIn {
    /// The built-in that a step means: by the kind of its input, else by the function's name under any prefix.
    pub fn recognise(function: &str, input: &Value) -> Option<Self> {
        let group = input["apiVersion"].as_str().and_then(|version| version.split_once('/')).map(|(group, _)| group);
        let by_input = KNOWN.iter().find(|(.., known, kind)| group == Some(known) && input["kind"] == *kind);
        let by_name = || {
            KNOWN.iter().find(|(_, name, ..)| {
                function.strip_suffix(name).is_some_and(|prefix| prefix.is_empty() || prefix.ends_with(['-', '/', '.']))
            })
        };
        let by_suffixed_name =
            || KNOWN.iter().find(|(_, name, ..)| input.is_null() && function.contains(&format!("function-{name}-")));
        by_input.or_else(by_name).or_else(by_suffixed_name).map(|(built_in, ..)| *built_in)
    }

    /// Runs the function.
    pub fn run(self, request: &Request) -> Response {
        match self {
            Self::PatchAndTransform => with_input(request, patch_and_transform::read, patch_and_transform::run),
            Self::AutoReady => with_input(request, auto_ready::read, |(), request| Ok(auto_ready::run(request))),
            Self::EnvironmentConfigs => with_input(request, environment_configs::read, environment_configs::run),
            Self::GoTemplating => with_input(request, go_templating::read, go_templating::run),
        }
    }

    /// What is wrong with an input, with paths from its root.
    pub(crate) fn check(self, input: &Value) -> Vec<Diagnostic> {
        match self {
            Self::PatchAndTransform => reader::read(input, Dialect::Function, patch_and_transform::read).1,
            Self::AutoReady => reader::read(input, Dialect::Function, auto_ready::read).1,
            Self::EnvironmentConfigs => reader::read(input, Dialect::Function, environment_configs::read).1,
            Self::GoTemplating => reader::read(input, Dialect::Function, go_templating::read).1,
        }
    }
}

/// Reads the request's input and runs a function on it. An error of either is fatal.
fn with_input<T>(
    request: &Request,
    read: fn(Node<'_>) -> T,
    run: fn(&T, &Request) -> Result<Response, String>,
) -> Response {
    let (input, found) = reader::read(&request.input, Dialect::Function, read);
    let response = reader::errors(&found).map_or_else(|| run(&input, request), Err);
    let has_unknown_input = found.iter().any(|it| it.is_unknown_field);
    response.unwrap_or_else(|message| Response { has_unknown_input, ..Response::fatal(request, message) })
}
