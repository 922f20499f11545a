//! What function-go-templating adds for reading its request.

use std::{fmt, rc::Rc};

use serde_json::{Value as Json, json};

use super::{Arguments, Machine, Outcome, Table, Time, list::nil_list, time::ZERO};
use crate::{
    decode_base64,
    template::value::{Element, Format, Map, Value},
};

/// The key of the context under which steps share the resources that they required.
pub const EXTRA_RESOURCES: &str = "apiextensions.crossplane.io/extra-resources";
/// Annotation by which a Go template names a resource.
pub const TEMPLATED_RESOURCE_NAME: &str = "gotemplating.fn.crossplane.io/composition-resource-name";

pub(super) const FUNCTIONS: Table = &[
    ("setResourceNameAnnotation", "string", |a, _| Ok(format!("{TEMPLATED_RESOURCE_NAME}: {}", a.text(0)).into())),
    ("getCompositeResource", "map", |a, m| map_at(a, &["observed", "composite", "resource"], m)),
    ("getComposedResource", "map string", |a, m| map_at(a, &["observed", "resources", a.text(1), "resource"], m)),
    ("getComposedConnectionDetails", "map string", |a, m| {
        map_at(a, &["observed", "resources", a.text(1), "connectionDetails"], m)
    }),
    ("getExtraResources", "map string", |a, m| list_at(a, &["requiredResources", a.text(1), "items"], m)),
    ("getExtraResourcesFromContext", "map string", |a, m| {
        list_at(a, &["context", EXTRA_RESOURCES, a.text(1), "items"], m)
    }),
    ("getCredentialData", "map string", credential_data),
    ("getResourceCondition", "string map", condition),
];

pub(super) const CONDITION_FIELDS: Table = &[
    ("Type", "ref", |a, _| Ok(field(a, "type"))),
    ("Status", "ref", |a, _| Ok(field(a, "status"))),
    ("Reason", "ref", |a, _| Ok(field(a, "reason"))),
    ("Message", "ref", |a, _| Ok(field(a, "message"))),
    ("LastTransitionTime", "ref", |a, _| Ok(of(a).map_or(ZERO, Condition::time).into())),
    ("ObservedGeneration", "ref", |a, _| Ok(Value::Int64(of(a).map_or(0, Condition::generation)))),
];

/// One of an object's `status.conditions`, which is a struct in Go.
pub(in crate::template) struct Condition(Json);

impl Condition {
    fn text(&self, field: &str) -> &str {
        self.0[field].as_str().unwrap_or_default()
    }

    fn time(&self) -> Time {
        self.text("lastTransitionTime").parse().map_or(ZERO, Time::utc)
    }

    fn generation(&self) -> i64 {
        self.0["observedGeneration"].as_i64().unwrap_or(0)
    }

    pub(in crate::template) fn to_json(&self) -> Json {
        let unset = [("lastTransitionTime".to_owned(), Json::Null), ("reason".to_owned(), json!(""))];
        unset.into_iter().chain(self.0.as_object().cloned().unwrap_or_default()).collect()
    }

    /// Go's YAML library knows nothing of the struct's JSON names.
    pub(in crate::template) fn to_yaml_fields(&self) -> Json {
        let mut fields: Json =
            ["type", "status", "reason", "message"].map(|name| (name, self.text(name))).into_iter().collect();
        fields["lasttransitiontime"] = self.time().to_rfc3339().into();
        fields["observedgeneration"] = self.generation().into();
        fields
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [kind, status, reason, message] = ["type", "status", "reason", "message"].map(|field| self.text(field));
        write!(f, "{{{kind} {status} {} {reason} {message} {}}}", self.time(), self.generation())
    }
}

fn of(arguments: &Arguments) -> Option<&Condition> {
    if let Value::Condition(condition) = &arguments[0] { Some(condition) } else { None }
}

fn field(arguments: &Arguments, name: &str) -> Value {
    of(arguments).map_or("", |condition| condition.text(name)).into()
}

fn at(root: &Value, path: &[&str]) -> Option<Value> {
    path.iter().try_fold(root.clone(), |value, key| if let Value::Map(map) = value { map.get(key) } else { None })
}

/// The results are copies, which a template may change without changing its request.
fn copy(value: &Value, machine: &mut Machine) -> Outcome {
    machine.budget.measure(value)?;
    Ok(machine.budget.copy(value))
}

fn map_at(arguments: &Arguments, path: &[&str], machine: &mut Machine) -> Outcome {
    match at(&arguments[0], path) {
        Some(map @ Value::Map(_)) => copy(&map, machine),
        _ => Ok(Value::Map(machine.budget.nil_map())),
    }
}

fn list_at(arguments: &Arguments, path: &[&str], machine: &mut Machine) -> Outcome {
    match at(&arguments[0], path) {
        Some(list @ Value::List(_)) => copy(&list, machine),
        _ => Ok(nil_list()),
    }
}

fn credential_data(arguments: &Arguments, machine: &mut Machine) -> Outcome {
    let map = match at(&arguments[0], &["credentials", arguments.text(1), "credentialData", "data"]) {
        Some(ref all @ Value::Map(ref data)) => {
            machine.budget.measure(all)?;
            let decode = |(key, text): (&Rc<str>, &Value)| {
                Some((key.clone(), Value::Bytes(decode_base64(text.as_string()?).ok()?.into())))
            };
            machine.budget.map(data.entries().iter().filter_map(decode))
        }
        _ => machine.budget.nil_map(),
    };
    Ok(Value::Map(Map { element: Element::Bytes, ..map }))
}

fn condition(arguments: &Arguments, machine: &mut Machine) -> Outcome {
    let (wanted, object) = (arguments.text(0), &arguments[1]);
    let status = at(object, &["resource", "status"]).or_else(|| at(object, &["status"]));
    let conditions = status.and_then(|status| at(&status, &["conditions"])).unwrap_or(Value::Nil);
    machine.budget.measure(&conditions)?;
    let conditions = conditions.export(Format::Json)?;
    let found = conditions.as_array().into_iter().flatten().find(|condition| condition["type"] == wanted).cloned();
    Ok(Value::Condition(Rc::new(Condition(found.unwrap_or_else(|| json!({"type": wanted, "status": "Unknown"}))))))
}
