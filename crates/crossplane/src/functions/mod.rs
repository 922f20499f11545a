//! The functions that run in process, and how a step is recognised as one of them.

use serde_json::Value;

use crate::step::{Request, Response};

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
        by_input.or_else(by_name).map(|(built_in, ..)| *built_in)
    }

    /// Runs the function.
    pub fn run(self, request: &Request) -> Response {
        match self {
            Self::PatchAndTransform | Self::AutoReady | Self::EnvironmentConfigs => {
                Response::fatal(request, format!("{self:?} is not built in yet"))
            }
            Self::GoTemplating => Response::fatal(request, "function-go-templating is not built in yet"),
        }
    }
}
