//! function-go-templating: a Go template makes YAML of the request, and that becomes the response.

mod data;
mod manifests;
#[cfg(test)]
mod tests;

use std::time::Duration;

use corbel_compose::{Diagnostic, FieldPath};
use serde_json::Value;

use crate::{
    go::{
        template::{self, MissingKey, Template, lacking, parse_duration},
        yaml,
    },
    reader::Node,
    step::{Ambient, ENVIRONMENT, Request, Response},
};

const SEPARATOR: &str = "\n---\n";

#[derive(Default)]
pub(super) struct Input {
    source: Option<Source>,
    delimiters: (String, String),
    missing_key: MissingKey,
    ttl: Option<Duration>,
}

enum Source {
    Inline(Parts, Template),
    /// The key of the environment that holds the template.
    Environment(String),
}

/// The texts that are joined into one template, and where each is written.
struct Parts(Vec<(FieldPath, String)>);

impl Parts {
    fn parse(&self, (left, right): &(String, String)) -> Result<Template, Diagnostic> {
        let texts: Vec<&str> = self.0.iter().map(|(_, text)| text.as_str()).collect();
        Template::parse(&texts.join(SEPARATOR), left, right).map_err(|error| self.locate(error))
    }

    fn locate(&self, template::Error { mut span, message }: template::Error) -> Diagnostic {
        for (place, text) in &self.0 {
            if let Some(before) = text.get(..span.start) {
                let message = format!("line {}: {message}", before.split('\n').count());
                let span = Some(span.start..span.end.min(text.len()));
                return Diagnostic { span, ..Diagnostic::error(place.clone(), message) };
            }
            let length = text.len() + SEPARATOR.len();
            span = span.start.saturating_sub(length)..span.end.saturating_sub(length);
        }
        Diagnostic::error(FieldPath::root(), message)
    }
}

pub(super) fn read(input: Node<'_>) -> Input {
    input.only_input(&["source", "inline", "environment", "fileSystem", "delims", "options", "ttl"]);
    let delimiters = delimiters(input.at("delims"));
    let source = match input.at("source").choice(&["Inline", "Environment", "FileSystem"], None) {
        Some("Inline") => inline(input.at("inline"), &delimiters),
        Some("Environment") => {
            input.at("environment").only(&["key"]);
            input.at("environment").at("key").word().map(Source::Environment)
        }
        Some(_) => input.at("source").error(lacking("reading templates from the function's own image")),
        None => None,
    };
    let options = ["missingkey=default", "missingkey=invalid", "missingkey=zero", "missingkey=error"];
    let missing_key = match input.at("options").each(|option| option.choice(&options, None)).pop() {
        Some("missingkey=zero") => MissingKey::Zero,
        Some("missingkey=error") => MissingKey::Error,
        _ => MissingKey::Invalid,
    };
    let ttl = input.at("ttl").text().and_then(|text| parse_duration(&text)?.try_into().ok());
    Input { source, delimiters, missing_key, ttl }
}

/// One delimiter without the other is ignored.
fn delimiters(node: Node<'_>) -> (String, String) {
    node.only(&["left", "right"]);
    let (left, right) = node.at("left").text().zip(node.at("right").text()).unwrap_or_default();
    let or = |given: String, default: &str| if given.is_empty() { default.to_owned() } else { given };
    (or(left, "{{"), or(right, "}}"))
}

fn inline(node: Node<'_>, delimiters: &(String, String)) -> Option<Source> {
    node.only(&["template", "templates"]);
    let part = |node: Node<'_>| Some((node.place(), node.text()?));
    let single = part(node.at("template")).filter(|(_, text)| !text.is_empty());
    let parts = Parts(single.map_or_else(|| node.at("templates").each(part), |single| vec![single]));
    if parts.0.is_empty() {
        return node.error("`inline` needs a `template`, or a list of `templates`");
    }
    let template = parts.parse(delimiters).map_err(|error| node.report(error)).ok()?;
    Some(Source::Inline(parts, template))
}

pub(super) fn run(input: &Input, request: &Request) -> Result<Response, String> {
    let execute = |parts: &Parts, template: &Template| {
        let subject = request.observed.composite.body["metadata"]["uid"].to_string();
        let ambient = request.ambient.clone().map(|ambient| Ambient { subject, ..ambient });
        let text = template.execute(&data::of(request), input.missing_key, ambient.as_ref());
        text.map_err(|error| parts.locate(error))
    };
    let text = match input.source.as_ref().ok_or("the input has no source")? {
        Source::Inline(parts, template) => execute(parts, template),
        Source::Environment(key) => {
            let text = request.context.get(ENVIRONMENT).map(|environment| &environment[key]).and_then(Value::as_str);
            let text = text.ok_or_else(|| format!("the environment has no template under the key {key:?}"))?;
            let parts = Parts(vec![(FieldPath::root().key("environment").key(key), text.to_owned())]);
            parts.parse(&input.delimiters).and_then(|template| execute(&parts, &template))
        }
    };
    let documents = yaml::read_manifests(&text.map_err(|error| error.to_string())?);
    let documents = documents.map_err(|error| format!("the template's output: {error}"))?;
    Ok(Response { ttl: input.ttl, ..manifests::respond(request, documents)? })
}
