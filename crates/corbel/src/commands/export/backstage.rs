//! `corbel export backstage`: a form for each kind of claim, and the claims as catalog entities.

use std::{collections::BTreeMap, path::PathBuf, process::ExitCode};

use anyhow::ensure;
use corbel_api::{
    Object, TypeRef, keys,
    naming::{self, ClaimRef},
};
use corbel_authoring::{json_schema, served_schemas};
use corbel_compose::{Diagnostic, FieldPath, schema};
use corbel_inspect::catalog::NOT_ASKED;
use serde_json::{Value, json};

use super::definitions::{self, Crd};
use crate::offline::{self, Format};

/// Annotation or label on a claim: the entity that owns it.
const OWNER: &str = "backstage.io/owner";
const DNS_LABEL: &str = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Files and folders that hold definitions, and claims of their kinds
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The entity that owns the templates, and cluster-scoped claims
    #[arg(long, default_value = "group:default/platform", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    owner: String,
    /// Where a template proposes its claim
    #[arg(long, value_enum, default_value = "github")]
    publish: Forge,
    /// The repository's folder for claims, which has a folder for each namespace
    #[arg(long, default_value = "teams", value_parser = parse_folder)]
    folder: String,
    /// How to print the entities
    #[arg(short, long, value_enum, default_value = "yaml")]
    output: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Forge {
    /// As a pull request
    Github,
    /// As a merge request
    Gitlab,
}

pub(super) fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let (project, defined, mut reports) = definitions::read(&args.paths);
    let mut entities = BTreeMap::new();
    for document in project.documents() {
        let claim = &document.object;
        let Some(crd) = defined.iter().find(|crd| crd.group_kind() == claim.type_ref().group_kind()) else { continue };
        let mut mistakes = mistakes(claim, crd);
        let entity = entity(claim, crd, &args.owner);
        let name = format!("{}/{}", entity["metadata"]["namespace"], entity["metadata"]["name"]);
        if *entities.entry(name).or_insert_with(|| entity.clone()) != entity {
            let message = "another claim of this name and kind gives a different entity";
            mistakes.push(Diagnostic::error(FieldPath::root().key("metadata").key("name"), message));
        }
        reports.extend(mistakes.iter().map(|mistake| document.report(mistake)));
    }
    if !offline::show(reports) {
        return Ok(ExitCode::FAILURE);
    }
    ensure!(!defined.is_empty(), "the files hold no ClaimDefinition");

    // A composite that has a kind of claim is made through that.
    let claimed = |crd: &&Crd| {
        let offers_claim = |xrd: &Object| xrd.name() == crd.name() && xrd["spec"]["claimNames"].is_object();
        !project.documents().iter().any(|document| offers_claim(&document.object))
    };
    let templates = defined.iter().filter(claimed).filter_map(|crd| template(crd, args));
    args.output.print(&templates.chain(entities.into_values()).collect::<Vec<_>>())?;
    Ok(ExitCode::SUCCESS)
}

fn mistakes(claim: &Object, crd: &Crd) -> Vec<Diagnostic> {
    match served_schemas(&crd.0).find(|(kind, _)| *kind == claim.type_ref()) {
        Some((_, structural)) => schema::admit(structural, claim).1,
        None => vec![Diagnostic::error(FieldPath::root().key("apiVersion"), "this version is not served")],
    }
}

fn entity(claim: &Object, crd: &Crd, platform: &str) -> Value {
    let (kind, name) = (claim.kind().to_lowercase(), claim.name());
    let namespace = crd.is_namespaced().then(|| claim.namespace().unwrap_or("default"));
    let reference = ClaimRef { kind: crd.group_kind(), key: corbel_api::ObjectKey::new(namespace, name) };
    // Backstage would look for a bare name in the entity's namespace, while groups are in `default`.
    let owner = match claim.annotation(OWNER).or(claim.label(OWNER)).filter(|owner| !owner.is_empty()).or(namespace) {
        Some(owner) if owner.contains([':', '/']) => owner.to_owned(),
        Some(group) => format!("group:default/{group}"),
        None => platform.to_owned(),
    };
    let mut annotations = json!({keys::CLAIM: reference.to_string()});
    // With these, Backstage's Kubernetes plugin shows the claim's children.
    if !crd.is_legacy() {
        annotations["backstage.io/kubernetes-label-selector"] = format!("{}={}", keys::CLAIM_ID, reference.id()).into();
    }
    if let Some(namespace) = namespace {
        annotations["backstage.io/kubernetes-namespace"] = namespace.into();
    }
    json!({
        "apiVersion": "backstage.io/v1alpha1",
        "kind": "Resource",
        "metadata": {
            "name": naming::label_value(&format!("{name}.{kind}")),
            "namespace": namespace.unwrap_or("default"),
            "title": name,
            "description": format!("The {} {}", claim.kind(), reference.key),
            "annotations": annotations,
            "tags": ["corbel"],
        },
        "spec": {"type": kind, "owner": owner},
    })
}

fn template(crd: &Crd, args: &Args) -> Option<Value> {
    let (type_ref, structural) = crd.stored()?;
    let (kind, lower_kind) = (&type_ref.kind, type_ref.kind.to_lowercase());
    let label = |title: &str| json!({"title": title, "type": "string", "maxLength": 63, "pattern": DNS_LABEL});
    let repository = json!({"title": "Repository", "type": "string", "ui:field": "RepoUrlPicker"});
    let mut place = json!({"name": label("Name"), "repoUrl": repository});
    let mut metadata = json!({"name": "${{ parameters.name }}"});
    let mut stem = "${{ parameters.name }}".to_owned();
    if crd.is_namespaced() {
        place["namespace"] = label("Namespace");
        metadata["namespace"] = "${{ parameters.namespace }}".into();
        stem.insert_str(0, "${{ parameters.namespace }}/");
    }
    let required: Vec<&String> = place.as_object()?.keys().collect();
    let (action, link) = match args.publish {
        Forge::Github => ("publish:github:pull-request", "remoteUrl"),
        Forge::Gitlab => ("publish:gitlab:merge-request", "mergeRequestUrl"),
    };
    let description = structural["description"].as_str().map_or_else(|| format!("Asks for a {kind}."), str::to_owned);
    Some(json!({
        "apiVersion": "scaffolder.backstage.io/v1beta3",
        "kind": "Template",
        "metadata": {"name": naming::label_value(crd.name()), "title": kind, "description": description, "tags": ["corbel"]},
        "spec": {
            "type": "resource",
            "owner": args.owner,
            "parameters": [
                {"title": "Name and place", "required": required, "properties": place},
                {"title": kind, "required": ["spec"], "properties": {"spec": form(&type_ref, structural)}},
            ],
            "steps": [
                // This action writes any object as YAML, so no skeleton is needed and answers stay data.
                {"id": "write", "name": "Write the claim", "action": "catalog:write", "input": {
                    "filePath": format!("{}/{stem}.{lower_kind}.yaml", args.folder),
                    "entity": {
                        "apiVersion": type_ref.api_version,
                        "kind": kind,
                        "metadata": metadata,
                        "spec": "${{ parameters.spec }}",
                    },
                }},
                {"id": "propose", "name": "Propose it", "action": action, "input": {
                    "repoUrl": "${{ parameters.repoUrl }}",
                    "branchName": format!("corbel/{lower_kind}/{stem}"),
                    "title": format!("Add the {kind} {stem}"),
                    "description": "Corbel provisions this claim once it is merged.",
                }},
            ],
            "output": {"links": [{"title": "The proposal", "url": format!("${{{{ steps.propose.output.{link} }}}}")}]},
        },
    }))
}

/// The JSON Schema of a claim's spec, without what a person does not fill in.
fn form(type_ref: &TypeRef, structural: &Value) -> Value {
    let mut spec = json_schema(type_ref, structural)["properties"]["spec"].take();
    if let Some(fields) = spec["properties"].as_object_mut() {
        fields.retain(|name, _| !NOT_ASKED.contains(&name.as_str()));
    }
    spec["title"] = "Settings".into();
    spec
}

fn parse_folder(text: &str) -> anyhow::Result<String> {
    let folder = text.trim_end_matches('/');
    let is_inside = folder.split('/').all(|part| !part.is_empty() && part != "..");
    ensure!(is_inside && !folder.contains('{'), "must be a plain path inside the repository");
    Ok(folder.to_owned())
}
