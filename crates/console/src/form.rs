//! A form made from the schema of a claim's spec, and the claim that its answers make.

use corbel_inspect::{
    catalog::{COMMON, ClaimApi},
    fields::{properties, type_of},
};
use maud::{Markup, html};
use serde_json::{Map, Value, json};

use crate::{address::Query, widgets::prose};

const NAME_PATTERN: &str = r"[a-z0-9]([\-.a-z0-9]*[a-z0-9])?";
/// A list of the compositions takes this field's place.
const COMPOSITION: &str = "compositionRef";

/// One field of the spec, at any depth.
struct Question<'a> {
    /// A JSON pointer, which names its control too.
    pointer: String,
    name: &'a str,
    schema: &'a Value,
    is_required: bool,
}

impl Question<'_> {
    /// The required ones first, and those that every kind has last.
    fn below(&self) -> Vec<Question<'_>> {
        let question = |(name, schema, is_required): (_, _, _)| {
            let pointer = format!("{}/{}", self.pointer, str::replace(name, '~', "~0").replace('/', "~1"));
            Question { pointer, name, schema, is_required }
        };
        let mut all: Vec<Question<'_>> = properties(self.schema).map(question).collect();
        let is_top = self.pointer == "/spec";
        all.retain(|it| !is_top || it.name != COMPOSITION);
        all.sort_by_key(|it| (is_top && COMMON.contains(&it.name), !it.is_required, it.is_group()));
        all
    }

    fn is_group(&self) -> bool {
        self.schema["properties"].as_object().is_some_and(|fields| !fields.is_empty())
    }

    /// The values to choose from, as JSON.
    fn choices(&self) -> Option<Vec<Value>> {
        let listed = self.schema["enum"].as_array().map(|all| all.iter().filter(|it| !it.is_null()).cloned().collect());
        listed.or_else(|| (self.schema["type"] == "boolean").then(|| vec![json!(true), json!(false)]))
    }

    /// `is_asked` says whether all above it are required, so that the browser may insist.
    fn show(&self, answers: &Query, is_asked: bool) -> Markup {
        let (Self { pointer, name, schema, .. }, is_asked) = (self, is_asked && self.is_required);
        let (answer, hint) = (answers.get(pointer), schema["description"].as_str().unwrap_or_default());
        let title = html! { (name) @if self.is_required { " " span.required { "required" } } };
        if self.is_group() {
            let inner = html! { div.fields { @for question in self.below() { (question.show(answers, is_asked)) } } };
            return html! {
                details.group open[is_asked || self.is_answered(answers)] {
                    summary { (title) @if !hint.is_empty() { small { (prose(hint)) } } }
                    @if !self.is_required && schema["default"].is_null() && schema["required"].is_null() {
                        label.check { input type="checkbox" name=(pointer) checked[answer.is_some()]; "Include it even with nothing filled in" }
                    }
                    (inner)
                }
            };
        }
        let default = Some(&schema["default"]).filter(|it| !it.is_null()).map(|it| format!("Default: {}", text(it)));
        html! {
            label {
                span { (title) }
                @match (self.choices(), schema["type"].as_str()) {
                    (Some(choices), _) => select name=(pointer) required[is_asked && default.is_none()] {
                        option value="" { (default.as_deref().unwrap_or("–")) }
                        @for choice in choices {
                            @let value = choice.to_string();
                            option value=(value) selected[answer == Some(&value)] { (text(&choice)) }
                        }
                    },
                    (_, Some(of @ ("integer" | "number"))) => {
                        input type="number" name=(pointer) value=[answer] placeholder=[&default] step=(if of == "integer" { "1" } else { "any" })
                            min=[schema["minimum"].as_f64()] max=[schema["maximum"].as_f64()] required[is_asked && default.is_none()];
                    },
                    (_, Some("string")) => { input name=(pointer) value=[answer] placeholder=[&default] required[is_asked && default.is_none()]; },
                    _ => textarea name=(pointer) rows="2" spellcheck="false" required[is_asked && default.is_none()]
                        placeholder={ "A " (type_of(schema)) ", as YAML" } { (answer.unwrap_or_default()) },
                }
                @if !hint.is_empty() { small { (prose(hint)) } }
            }
        }
    }

    fn is_answered(&self, answers: &Query) -> bool {
        answers.get(&self.pointer).is_some() || self.below().iter().any(|question| question.is_answered(answers))
    }

    /// What cannot be read goes into `mistakes`.
    fn read(&self, answers: &Query, mistakes: &mut Vec<String>) -> Option<Value> {
        let answer = answers.get(&self.pointer);
        if self.is_group() {
            let below = self.below();
            let given = below.iter().filter_map(|it| Some((it.name.to_owned(), it.read(answers, mistakes)?)));
            let mut fields: Map<String, Value> = given.collect();
            if fields.is_empty() && answer.is_none() {
                return None;
            }
            for group in below.iter().filter(|it| it.is_required && it.is_group()) {
                fields.entry(group.name).or_insert(json!({}));
            }
            return Some(fields.into());
        }
        let read = match self.choices() {
            None if self.schema["type"] == "string" => Ok(answer?.into()),
            None => serde_saphyr::from_str(answer?).map_err(|error| error.to_string()),
            Some(_) => serde_json::from_str(answer?).map_err(|error| error.to_string()),
        };
        let path = self.pointer.trim_start_matches('/').replace('/', ".");
        read.map_err(|error| mistakes.push(format!("{path}: {error}"))).ok()
    }
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn spec_of(api: &ClaimApi) -> Question<'_> {
    Question { pointer: "/spec".to_owned(), name: "spec", schema: &api.spec_schema, is_required: true }
}

/// The controls, filled in with `answers`.
pub(crate) fn controls(api: &ClaimApi, answers: &Query, namespace: &str) -> Markup {
    html! {
        div.fields {
            label {
                span { "name " span.required { "required" } }
                input name="name" value=[answers.get("name")] required pattern=(NAME_PATTERN) maxlength="253" title="Lower-case letters, digits, - and .";
            }
            @if api.namespaced {
                label {
                    span { "namespace " span.required { "required" } }
                    input name="namespace" value=(namespace) required pattern=(NAME_PATTERN) maxlength="63";
                }
            }
            @if let Some(compositions) = api.compositions.as_ref().filter(|all| all.len() > 1) {
                label {
                    span { "composition" }
                    select name=(COMPOSITION) {
                        option value="" { @match compositions.iter().find(|it| it.default) { Some(it) => { "Default: " (it.name) }, None => "–" } }
                        @for it in compositions { option selected[answers.get(COMPOSITION) == Some(&it.name)] value=(it.name) { (it.name) } }
                    }
                }
            }
            @for question in spec_of(api).below() { (question.show(answers, true)) }
        }
    }
}

/// The claim, and the answers that could not be read.
pub(crate) fn claim(api: &ClaimApi, answers: &Query, namespace: &str) -> (Value, Vec<String>) {
    let mut mistakes =
        Vec::from_iter(answers.get("name").is_none().then(|| "metadata.name: it is required".to_owned()));
    let spec = spec_of(api).read(answers, &mut mistakes).unwrap_or(json!({}));
    let (kind, metadata) = (&api.type_ref, json!({"name": answers.get("name")}));
    let mut claim = json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata, "spec": spec});
    if api.namespaced {
        claim["metadata"]["namespace"] = namespace.into();
    }
    if let Some(composition) = answers.get(COMPOSITION) {
        let spec = &mut claim["spec"];
        let place = if api.nests_machinery { &mut spec["crossplane"] } else { spec };
        place[COMPOSITION] = json!({"name": composition});
    }
    (claim, mistakes)
}
