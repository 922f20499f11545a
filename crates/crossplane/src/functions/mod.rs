//! The functions that run in process, and how a step is recognised as one of them.

pub(crate) mod auto_ready;
pub(crate) mod environment_configs;
mod extra_resources;
mod go_templating;
mod package;
pub(crate) mod patch_and_transform;
mod sequencer;
#[cfg(test)]
mod tests;

use corbel_compose::Diagnostic;
use serde_json::Value;

pub use self::package::needs_pod;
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
    /// function-sequencer.
    Sequencer,
    /// function-extra-resources.
    ExtraResources,
}

/// Each built-in's name without `function-`, and the group and kind of its input.
const KNOWN: [(BuiltIn, &str, &str, &str); 6] = [
    (BuiltIn::PatchAndTransform, "patch-and-transform", "pt.fn.crossplane.io", "Resources"),
    (BuiltIn::AutoReady, "auto-ready", "autoready.fn.crossplane.io", "Input"),
    (BuiltIn::EnvironmentConfigs, "environment-configs", "environmentconfigs.fn.crossplane.io", "Input"),
    (BuiltIn::GoTemplating, "go-templating", "gotemplating.fn.crossplane.io", "GoTemplate"),
    (BuiltIn::Sequencer, "sequencer", "sequencer.fn.crossplane.io", "Input"),
    (BuiltIn::ExtraResources, "extra-resources", "extra-resources.fn.crossplane.io", "Input"),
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
            Self::AutoReady => with_input(request, auto_ready::read, auto_ready::run),
            Self::EnvironmentConfigs => with_input(request, environment_configs::read, environment_configs::run),
            Self::GoTemplating => with_input(request, go_templating::read, go_templating::run),
            Self::Sequencer => with_input(request, sequencer::read, sequencer::run),
            Self::ExtraResources => with_input(request, extra_resources::read, extra_resources::run),
        }
    }

    /// What is wrong with an input, with paths from its root.
    pub(crate) fn check(self, input: &Value) -> Vec<Diagnostic> {
        match self {
            Self::PatchAndTransform => reader::read(input, Dialect::Function, patch_and_transform::read).1,
            Self::AutoReady => reader::read(input, Dialect::Function, auto_ready::read).1,
            Self::EnvironmentConfigs => reader::read(input, Dialect::Function, environment_configs::read).1,
            Self::GoTemplating => reader::read(input, Dialect::Function, go_templating::read).1,
            Self::Sequencer => reader::read(input, Dialect::Function, sequencer::read).1,
            Self::ExtraResources => reader::read(input, Dialect::Function, extra_resources::read).1,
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
