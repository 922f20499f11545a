//! Applies a composition's patches to trees of expressions, which become its templates.

use std::collections::BTreeMap;

use corbel_api::{API_VERSION, ClaimStatus, Object};
use corbel_compose::{Diagnostic, FieldPath, Segment, schema::under};
use serde_json::{Value, json};

use super::{
    ConvertedComposition, StandIn, Target,
    composite::{Composite, locate},
    environment::Lookups,
    expr::Expr,
    fresh_name, kept_metadata, lost,
    relations::{inherit_needs, keep_selectors_working},
    resource::{Resource, ready_when},
    stages::{Stage, stages},
    transform::{Transformer, Values},
    tree::{Tree, keys, name},
    write,
};
use crate::{
    Composition, Scope, keys as labels,
    patch::{Patch, Side, Source},
    reader::Dialect,
    template::{Detail, Template},
};

struct Converter<'a> {
    target: &'a Target<'a>,
    composite: Composite<'a>,
    resources: Vec<Resource>,
    environment: Lookups,
    values: Values,
    /// What the patches write to the composite, under `status`.
    written: Option<Tree>,
    details: BTreeMap<String, Tree>,
    findings: Vec<Diagnostic>,
}

pub(super) fn convert(object: &Object, composition: &Composition, target: &Target<'_>) -> ConvertedComposition {
    let secrets_namespace = composition.connection_secrets_namespace.as_deref();
    let mut converter = Converter {
        target,
        composite: Composite { target, composition: object.name(), secrets_namespace },
        resources: Vec::new(),
        environment: Lookups::default(),
        values: Values::default(),
        written: None,
        details: BTreeMap::new(),
        findings: Vec::new(),
    };
    let (stages, kept) = stages(composition);
    let templates = || stages.iter().flat_map(|stage| stage.templates.iter().map(move |template| (stage, template)));
    templates().for_each(|(_, template)| converter.declare(template));
    // A resource may read what a later one gives the composite.
    for (stage, template) in templates() {
        let to_composite = template.patches.iter().filter(|patch| patch.to == Side::Composite);
        to_composite.for_each(|patch| converter.patch(stage, patch, Some(template)));
    }
    stages.iter().for_each(|stage| converter.stage(stage));
    inherit_needs(&mut converter.resources);
    let mut stand_ins: BTreeMap<String, StandIn> = BTreeMap::new();
    for (stage, template) in templates() {
        converter.add_details(stage, template);
        let resource = &converter.resources[converter.position(template)];
        stand_ins.entry(template.name.clone()).or_default().add(template, resource, target.schema());
    }
    keep_selectors_working(&mut converter.resources, &converter.composite);
    converter.finish(object, &kept, stand_ins)
}

impl Converter<'_> {
    fn declare(&mut self, template: &Template) {
        if self.resources.iter().any(|resource| resource.old_name == template.name) {
            return;
        }
        let wanted = if template.is_named { template.name.clone() } else { template.type_ref().kind.to_lowercase() };
        let name = fresh_name(&wanted, |name| self.resources.iter().any(|resource| resource.name == name));
        let (old_name, body) = (template.name.clone(), Tree::map::<String, Tree>([]));
        self.resources.push(Resource { old_name, name, body, needs: Some(Vec::new()), ready_when: None });
    }

    fn position(&self, template: &Template) -> usize {
        self.resources.iter().position(|resource| resource.old_name == template.name).unwrap_or_default()
    }

    fn stage(&mut self, stage: &Stage) {
        if let Some(configs) = &stage.configs {
            let place = if stage.is_step { stage.origin.clone() } else { FieldPath::spec().key("environment") };
            let causes = self.environment.add(configs, &self.composite);
            self.findings.extend(causes.iter().map(|cause| lost(place.clone(), "a part of the environment", cause)));
        }
        stage.patches.iter().for_each(|patch| self.patch(stage, patch, None));
        for template in &stage.templates {
            let position = self.position(template);
            let resource = &mut self.resources[position];
            if let Some(base) = template.base.as_ref().and_then(Tree::of) {
                resource.body = base;
                resource.remove_metadata(if stage.is_step { &[] } else { &["name", "namespace"] });
            }
            resource.ready_when = ready_when(&template.checks);
            let patches = template.patches.iter().filter(|patch| patch.to != Side::Composite);
            patches.for_each(|patch| self.patch(stage, patch, Some(template)));
            let resource = &mut self.resources[position];
            resource.remove_metadata(&["generateName"]);
            resource.remove_metadata(if self.target.xrd.scope == Scope::Namespaced { &["namespace"] } else { &[] });
        }
    }

    fn patch(&mut self, stage: &Stage, patch: &Patch, template: Option<&Template>) {
        let what = format!("the patch to `{}`", patch.target);
        let finding = match self.apply(patch, template.map(|template| self.position(template))) {
            Ok(None) => return,
            Ok(Some(why)) => Diagnostic::warning(patch.place.clone(), format!("{what} {why}")),
            Err(cause) => lost(patch.place.clone(), &what, &cause),
        };
        let finding = under(&stage.origin, finding);
        if !self.findings.contains(&finding) {
            self.findings.push(finding);
        }
    }

    /// Applies a patch, and tells if there is something to know about it.
    fn apply(&mut self, patch: &Patch, resource: Option<usize>) -> Result<Option<String>, String> {
        let target = &patch.target.segments;
        let Some(value) = self.value(patch, resource)? else {
            let sources: Vec<String> = patch.sources().iter().map(|path| format!("`{path}`")).collect();
            let why = format!("never has a value for {}", sources.join(" and "));
            return Ok(Some(match resource.filter(|_| patch.required && patch.to == Side::Resource) {
                Some(resource) => {
                    self.resources[resource].needs = None;
                    format!("is required and {why}, so its resource is never made")
                }
                None => format!("{why}, and is dropped"),
            }));
        };
        match (patch.to, resource) {
            (Side::Composite, _) => return self.write_status(patch, &value),
            (Side::Resource, Some(resource)) => self.resources[resource].write_patch(patch, value)?,
            _ => {
                let written = Tree::patched(self.environment.written.clone(), target, &value, patch.merge)?;
                self.environment.written = Some(written);
            }
        }
        Ok(None)
    }

    fn write_status(&mut self, patch: &Patch, value: &Tree) -> Result<Option<String>, String> {
        let target = &patch.target.segments;
        let fields: Vec<String> = target.iter().map(name).collect();
        match &fields.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["status", field, ..] if ClaimStatus::FIELDS.contains(field) => {
                Err(format!("`status.{field}` is Corbel's"))
            }
            ["status", _, ..] if locate(self.target.schema(), target).is_none() => {
                Ok(Some("writes a field that the XRD does not have, and is dropped".to_owned()))
            }
            ["status", _, ..] => {
                self.written = Some(Tree::patched(self.written.clone(), target, value, patch.merge)?);
                Ok(None)
            }
            ["status"] => Err("each field of a claim's status needs an expression of its own".to_owned()),
            _ if patch.dialect == Dialect::Function => {
                Ok(Some("has no effect, since a function can write only the status, and is dropped".to_owned()))
            }
            _ => Err("a composition writes only to its claim's status".to_owned()),
        }
    }

    /// What a patch writes; nothing if it never has its source.
    fn value(&mut self, patch: &Patch, resource: Option<usize>) -> Result<Option<Tree>, String> {
        let sources = patch.sources().iter().map(|path| self.source(patch, &path.segments, resource));
        let Some(mut sources) = sources.collect::<Result<Option<Vec<Tree>>, String>>()? else { return Ok(None) };
        if matches!(patch.source, Source::Field(_)) && patch.transforms.is_empty() {
            return Ok(sources.pop());
        }
        let inputs = sources.into_iter().map(Tree::into_expr).collect::<Result<Vec<_>, _>>()?;
        let (needs, mut inputs): (Vec<Vec<Expr>>, Vec<Expr>) = inputs.into_iter().unzip();
        let field = patch.target.segments.iter().rfind(|segment| matches!(segment, Segment::Key(_))).map(name);
        let name = field.unwrap_or_default();
        let mut transformer = Transformer { dialect: patch.dialect, values: &mut self.values, name: &name };
        let input = match &patch.source {
            Source::Combine(_, format) => transformer.format(format, &inputs)?,
            Source::Field(_) => inputs.remove(0),
        };
        let output = patch.transforms.iter().try_fold(input, |value, transform| transformer.apply(transform, value))?;
        Ok(Some(Tree::from(output).needing(needs.concat())))
    }

    fn source(&mut self, patch: &Patch, path: &[Segment], resource: Option<usize>) -> Result<Option<Tree>, String> {
        match (patch.from, resource.map(|position| &self.resources[position])) {
            (Side::Environment, _) => self.environment.read(path, patch.required, &mut self.values),
            // Crossplane 1 patches the environment from what it has rendered so far.
            (Side::Resource, Some(own)) if patch.to == Side::Environment && patch.dialect == Dialect::Core => {
                own.body.read(path)
            }
            (Side::Resource, Some(own)) => Ok(Some(own.observed(path).into())),
            // Crossplane gives every resource these labels anyway.
            _ if path == keys(&["metadata", "labels"]) && patch.target.segments == path => {
                Ok(Some(self.composite.own_labels()))
            }
            _ => {
                // A reference to a resource waits for it. An optional patch must not, so it reads the claim's status.
                let written = self.written.as_ref().filter(|_| name(&path[0]) == "status");
                let written = written.map(|tree| tree.read(path)).transpose()?.flatten();
                let waits = |tree: &Tree| tree.any(&|it| matches!(it, Tree::Value(expr) if expr.waits()));
                match written.filter(|tree| patch.required || !waits(tree)) {
                    Some(written) => Ok(Some(written)),
                    None => self.read_composite(path, patch),
                }
            }
        }
    }

    fn read_composite(&mut self, path: &[Segment], patch: &Patch) -> Result<Option<Tree>, String> {
        let is_name = path == keys(&["metadata", "name"]) || path == keys(&["metadata", "labels", labels::COMPOSITE]);
        if is_name && self.target.is_claim && !self.target.options.qualifies_names && patch.to == Side::Resource {
            let message = "the claim's name stands for the composite's, but is unique only in its namespace";
            let help = "if claims of two namespaces could name the same thing, convert with --qualify-names";
            let doubt = Diagnostic::warning(FieldPath::root().key("metadata").key("name"), message).with_help(help);
            self.findings.extend(Some(doubt).filter(|doubt| !self.findings.contains(doubt)));
        }
        self.composite.read(path)
    }

    fn add_details(&mut self, stage: &Stage, template: &Template) {
        let (resource, published) = (&self.resources[self.position(template)], &self.target.xrd.connection_secret_keys);
        let place = template.place.key("connectionDetails");
        for (key, detail) in template.details.iter().filter(|(key, _)| published.is_empty() || published.contains(key))
        {
            let value = match detail {
                Detail::Value(text) => Expr::literal(text.as_str()),
                Detail::Field(_, path) => resource.observed(&path.segments),
                Detail::SecretKey(own) if resource.has(&["spec", "writeConnectionSecretToRef"]) => {
                    Expr::reference(["connections", &resource.name, own])
                }
                Detail::SecretKey(_) => {
                    let message = format!("the key `{key}` is dropped, since its resource writes no connection Secret");
                    self.findings.push(under(&stage.origin, Diagnostic::warning(place.clone(), message)));
                    continue;
                }
            };
            let is_always_made = resource.needs.as_ref().is_some_and(Vec::is_empty);
            let value = if is_always_made || value.as_str().is_some() { value.into() } else { Tree::optional(value) };
            let earlier = self.details.remove(key);
            self.details.insert(key.clone(), value.or(earlier));
        }
    }

    fn finish(mut self, object: &Object, kept: &[usize], stand_ins: BTreeMap<String, StandIn>) -> ConvertedComposition {
        let (xrd, place) = (self.target.xrd, FieldPath::spec());
        let kind = xrd.claim_type.as_ref().filter(|_| self.target.is_claim).unwrap_or(&xrd.composite_type);
        if !self.details.is_empty() && !self.target.is_namespaced() {
            let cause = "a cluster-scoped claim has no connection Secret";
            self.findings.push(lost(place.clone(), "the composite's connection Secret", cause));
        } else if !self.details.is_empty() && !self.target.is_claim {
            let message = "the connection Secret is written only for a claim with `spec.writeConnectionSecretToRef`";
            self.findings.push(Diagnostic::warning(place.clone(), message));
        }
        let steps = kept.iter().map(|position| object["spec"]["pipeline"][position].clone());
        self.findings.extend(kept.iter().map(|position| {
            let message = "this step is not rewritten, and stays a step; it sees the claim where it saw the composite";
            Diagnostic::warning(place.key("pipeline").index(*position).key("step"), message)
        }));
        let names = self.resources.iter().map(|resource| (resource.old_name.clone(), resource.name.clone())).collect();
        let status = self.written.and_then(|written| written.read(&keys(&["status"])).ok().flatten());
        let secret_keys =
            self.details.iter().filter(|(_, it)| matches!(it, Tree::Value(_))).map(|(key, _)| key.clone());
        let secret_keys = Some(secret_keys.collect::<Vec<_>>()).filter(|keys| keys.len() == self.details.len());
        let mut spec = json!({
            "compositeTypeRef": kind,
            "clusterWideChildren": self.target.is_claim,
            "values": self.values.0,
            "lookups": self.environment.lookups,
            "resources": self.resources.into_iter().map(Resource::write).collect::<Value>(),
            "pipeline": steps.collect::<Value>(),
            "connectionDetails": write::template(&Tree::map(self.details), &[]),
            "status": status.map(write::status),
        });
        let nothing = [Value::Null, json!(false), json!({}), json!([])];
        spec.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !nothing.contains(value)));
        let metadata = kept_metadata(object, object.name());
        let object = json!({"apiVersion": API_VERSION, "kind": "Composition", "metadata": metadata, "spec": spec});
        ConvertedComposition { object, findings: self.findings, names, stand_ins, secret_keys }
    }
}
