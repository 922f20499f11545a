//! Sets one test up, and renders its claim.

use std::{path::Path, sync::LazyLock};

use corbel_api::ResourceId;
use corbel_compose::{CONNECTION_SECRET, Diagnostic, FieldPath, did_you_mean, schema};
use serde_json::{Value, json};

use crate::{
    Document, OFFLINE_INSTALLATION, Project, Rendered, Report,
    read::{self, identify, load},
    render::Compiled,
    simulation::{World, merged},
};

static FORMAT: LazyLock<Value> = LazyLock::new(|| {
    let (text, any) = (json!({"type": "string"}), json!({"x-kubernetes-preserve-unknown-fields": true}));
    let map = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let map_of = |values: &Value| json!({"type": "object", "additionalProperties": values});
    json!({"type": "object", "required": ["claim"], "properties": {
        "name": text,
        "claim": any,
        "composition": text,
        "given": {"type": "array", "items": any},
        "observed": map_of(&map),
        "connections": map_of(&map),
        "expect": {"type": "object", "properties": {
            "resources": map_of(&map),
            "waiting": map_of(&text),
            "status": map,
            "connectionDetails": map_of(&text),
            "ready": {"type": "boolean"},
            "error": {"type": "string", "minLength": 1},
        }},
    }})
});

/// Renders a test's claim in the world that the test describes. An error means that the test itself is broken.
pub(super) fn run(test: &Document, folder: &Path, project: &Project) -> Result<Rendered, Vec<Report>> {
    fail_on(test, &schema::conform(&FORMAT, &test.object))?;
    let path = FieldPath::root().key("claim");
    let mut claims = objects(test, &path, folder)?;
    claims.retain(|claim| project.is_claim(&claim.object.type_ref()));
    let [claim] = &claims[..] else {
        let message = format!("a test needs one claim for a composition in its folder, but this has {}", claims.len());
        return Err(vec![test.report(&Diagnostic::error(path, message))]);
    };
    let composition = project.compile(composition(test, claim, project)?)?;
    fail_on(test, &unknown_resources(test, &composition))?;

    let mut claim = claim.clone();
    let asks_for_secret = !claim.object["spec"]["writeConnectionSecretToRef"].is_null();
    if !asks_for_secret && test.object["expect"].get("connectionDetails").is_some() {
        let reference = json!({"spec": {"writeConnectionSecretToRef": {"name": "connection"}}});
        claim.object = merged(Value::clone(&claim.object), &reference).into();
    }
    Ok(project.render_claim(&claim, &composition, OFFLINE_INSTALLATION, &world(test, folder, project)?))
}

fn fail_on(test: &Document, mistakes: &[Diagnostic]) -> Result<(), Vec<Report>> {
    if mistakes.is_empty() { Ok(()) } else { Err(test.reports(mistakes)) }
}

fn composition<'a>(test: &Document, claim: &Document, project: &'a Project) -> Result<&'a Document, Vec<Report>> {
    let Some(name) = test.object["composition"].as_str() else {
        let mut reports = Vec::new();
        return project.choose(claim, &mut reports).ok_or(reports);
    };
    let compositions = project.compositions_for(&claim.object.type_ref().group_kind());
    compositions.iter().copied().find(|document| document.object.name() == name).ok_or_else(|| {
        let message = format!("this folder has no composition `{name}` for {}", claim.object.kind());
        let help = did_you_mean(name, compositions.iter().map(|document| document.object.name()));
        vec![test.report(&Diagnostic { help, ..Diagnostic::error(FieldPath::root().key("composition"), message) })]
    })
}

/// An object that is written in place, or those of a file that is named there.
fn objects(test: &Document, path: &FieldPath, folder: &Path) -> Result<Vec<Document>, Vec<Report>> {
    let part = test.part(path);
    let Some(file) = part.object.as_str() else {
        identify(&part.object).map_err(|mistake| vec![part.report(&mistake)])?;
        return Ok(vec![part]);
    };
    let source = load(&folder.join(file));
    let source = source.map_err(|error| vec![test.report(&Diagnostic::error(path.clone(), error.message))])?;
    let reading = read::objects(&source, false);
    if reading.reports.iter().any(Report::is_error) { Err(reading.reports) } else { Ok(reading.documents) }
}

fn world(test: &Document, folder: &Path, project: &Project) -> Result<World, Vec<Report>> {
    let mut world = project.world();
    for index in 0..test.object["given"].as_array().map_or(0, Vec::len) {
        let given = objects(test, &FieldPath::root().key("given").index(index), folder)?;
        world.objects.extend(given.into_iter().map(|document| document.object));
    }
    for (name, values) in entries(&test.object["connections"]) {
        world.connections.insert(resource_id(name), values.clone());
        world.patches.insert(resource_id(name), as_ready(&json!({})));
    }
    world.patches.extend(entries(&test.object["observed"]).map(|(name, patch)| (resource_id(name), as_ready(patch))));
    Ok(world)
}

fn as_ready(patch: &Value) -> Value {
    let generation = patch["metadata"]["generation"].as_i64().unwrap_or(1);
    let ready =
        json!({"status": {"observedGeneration": generation, "conditions": [{"type": "Ready", "status": "True"}]}});
    if patch.is_null() { ready } else { merged(ready, patch) }
}

/// A misspelt name would otherwise make `null` pass without testing anything.
fn unknown_resources(test: &Document, composition: &Compiled) -> Vec<Diagnostic> {
    let names = || composition.program.spec().resources.iter().map(|resource| resource.name.as_str());
    let (root, expect) = (FieldPath::root(), FieldPath::root().key("expect"));
    let mut mistakes = Vec::new();
    for path in [root.key("observed"), root.key("connections"), expect.key("resources"), expect.key("waiting")] {
        for (key, _) in entries(&test.part(&path).object) {
            let name = resource_id(key).name;
            // A child that the composition no longer has is written whole.
            let is_leftover = test.object["observed"][key]["kind"].is_string();
            if !is_leftover && name != CONNECTION_SECRET && !names().any(|known| known == name) {
                let unknown = Diagnostic::error(path.key(key), format!("the composition has no resource `{name}`"));
                mistakes.push(Diagnostic { help: did_you_mean(&name, names()), ..unknown.at_key() });
            }
        }
    }
    mistakes
}

fn entries(map: &Value) -> impl Iterator<Item = (&String, &Value)> {
    map.as_object().into_iter().flatten()
}

/// Reads `name` or `name[key]`.
fn resource_id(text: &str) -> ResourceId {
    match text.strip_suffix(']').and_then(|text| text.split_once('[')) {
        Some((name, key)) => ResourceId { name: name.to_owned(), key: Some(key.to_owned()) },
        None => ResourceId::single(text),
    }
}
