//! Sets one test up, and renders its claim.

use std::{path::Path, sync::LazyLock};

use corbel_api::ResourceId;
use corbel_compose::{Diagnostic, FieldPath, did_you_mean, schema};
use corbel_plan::CONNECTION_SECRET;
use corbel_sim::{Platform, World, merged};
use serde_json::{Value, json};

use crate::{
    crossplane::render::Subject,
    document::Document,
    project::{Project, Role},
    read::{self, files::load, objects::identify},
    render::Reach,
    rendered::{OFFLINE_INSTALLATION, Rendered},
    report::Report,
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
    // `$json` stands for a text.
    let folded = entries(&test.object["expect"]["connectionDetails"]).filter(|(_, it)| it.get("$json").is_some());
    let as_text = |test, (key, _): (&String, _)| merged(test, &json!({"expect": {"connectionDetails": {key: ""}}}));
    fail_on(test, &schema::conform(&FORMAT, &folded.fold(Value::clone(&test.object), as_text)))?;
    let path = FieldPath::root().key("claim");
    let is_claim = |it: &Document| project.is_claim(&it.object.type_ref()) || project.xrd_of(&it.object).is_some();
    let (claims, others): (Vec<_>, Vec<_>) = objects(test, &path, folder)?.into_iter().partition(is_claim);
    let [claim] = &claims[..] else {
        let message = format!("a test needs one claim for a composition in its folder, but this has {}", claims.len());
        // One of the others may be the claim, misspelt.
        let doubts = others.iter().flat_map(|other| project.check_document(other));
        return Err(doubts.chain([test.report(&Diagnostic::error(path, message))]).collect());
    };
    if let Some(xrd) = project.xrd_of(&claim.object) {
        let composition = named_composition(test, claim, &project.compositions_of(&xrd))?;
        let subject = Subject { composition, settles: true, ..Subject::new(claim, &xrd) };
        let rendered = project.render_crossplane(subject, &world(test, folder, project)?);
        let compositions: Vec<&Document> = project.all(Role::CrossplaneComposition).collect();
        fail_on(test, &unknown_resources(test, &made(&rendered), &compositions))?;
        return Ok(rendered);
    }
    let document = composition(test, claim, project)?;
    let composition = project.compile(document)?;

    let mut claim = claim.clone();
    let asks_for_secret = !claim.object["spec"]["writeConnectionSecretToRef"].is_null();
    if !asks_for_secret && test.object["expect"].get("connectionDetails").is_some() {
        let reference = json!({"spec": {"writeConnectionSecretToRef": {"name": "connection"}}});
        claim.object = merged(Value::clone(&claim.object), &reference).into();
    }
    let rendered = project.render_claim(
        &claim,
        &composition,
        OFFLINE_INSTALLATION,
        &world(test, folder, project)?,
        Reach::default(),
    );
    let spec = composition.program.spec();
    let mut names: Vec<&str> = spec.resources.iter().map(|resource| resource.name.as_str()).collect();
    let with_steps = if spec.pipeline.is_empty() { &[][..] } else { &[document] };
    names.extend(with_steps.iter().flat_map(|_| made(&rendered)));
    fail_on(test, &unknown_resources(test, &names, with_steps))?;
    fail_on(test, &overwritten_connections(test, &rendered))?;
    Ok(rendered)
}

/// A test can supply the values that others add to a Secret child, but Corbel would put back those of its template.
fn overwritten_connections(test: &Document, rendered: &Rendered) -> Vec<Diagnostic> {
    let mut mistakes = Vec::new();
    for (id, secret) in rendered.resources.iter().filter(|(_, body)| body["kind"] == "Secret") {
        let name = id.to_string();
        for (key, _) in entries(&test.object["connections"][&name]).filter(|(key, _)| secret["data"].get(key).is_some())
        {
            let path = FieldPath::root().key("connections").key(&name).key(key);
            let mistake = Diagnostic::error(path, format!("the template of the Secret `{name}` writes `{key}` itself"));
            mistakes.push(mistake.at_key().with_help("remove it, and expect the value that is rendered"));
        }
    }
    mistakes
}

/// The names of the resources that rendered or wait.
fn made(rendered: &Rendered) -> Vec<&str> {
    let waiting = rendered.unsettled.iter().map(|entry| entry.resource.as_str());
    rendered.resources.iter().map(|(id, _)| id.name.as_str()).chain(waiting).collect()
}

fn fail_on(test: &Document, mistakes: &[Diagnostic]) -> Result<(), Vec<Report>> {
    if mistakes.is_empty() { Ok(()) } else { Err(test.reports(mistakes)) }
}

fn composition<'a>(test: &Document, claim: &Document, project: &'a Project) -> Result<&'a Document, Vec<Report>> {
    let named = named_composition(test, claim, &project.compositions_for(&claim.object.type_ref().group_kind()))?;
    let mut reports = Vec::new();
    named.or_else(|| project.choose(claim, &mut reports)).ok_or(reports)
}

fn named_composition<'a>(
    test: &Document,
    claim: &Document,
    compositions: &[&'a Document],
) -> Result<Option<&'a Document>, Vec<Report>> {
    let Some(name) = test.object["composition"].as_str() else { return Ok(None) };
    compositions.iter().copied().find(|document| document.object.name() == name).map(Some).ok_or_else(|| {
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
    let reading = read::objects::objects(&source, false);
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

/// A misspelt name would otherwise make `null` pass without testing anything. Only running a step tells which
/// resources it makes, so any name will do that is written in one of the compositions `with_steps`.
fn unknown_resources(test: &Document, names: &[&str], with_steps: &[&Document]) -> Vec<Diagnostic> {
    let names = || names.iter().copied();
    let texts: Vec<String> = with_steps.iter().map(|document| document.object["spec"].to_string()).collect();
    let is_written = |name: &str| {
        let words = texts.iter().flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c)));
        words.into_iter().any(|word| Some(word) == name.rsplit('/').next())
    };
    let (root, expect) = (FieldPath::root(), FieldPath::root().key("expect"));
    let mut mistakes = Vec::new();
    for path in [root.key("observed"), root.key("connections"), expect.key("resources"), expect.key("waiting")] {
        for (key, _) in entries(&test.part(&path).object) {
            let name = resource_id(key).name;
            // A child that the composition no longer has is written whole.
            let is_leftover = test.object["observed"][key]["kind"].is_string();
            if !is_leftover && name != CONNECTION_SECRET && !names().any(|known| known == name) && !is_written(&name) {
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
