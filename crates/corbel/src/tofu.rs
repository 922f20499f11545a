//! The kinds of OpenTofu providers in commands that work on files.

use corbel_api::{Object, TypeRef};
use corbel_authoring::{Document, Report};
use corbel_compose::{Diagnostic, FieldPath, did_you_mean};
use corbel_provider_tofu::{InstallError, Installed, Misfit, Provider, Step, serves};
use serde_json::Value;
use tokio::runtime::Runtime;

/// The Providers among some documents, with their programs on this machine.
#[derive(Default)]
pub(crate) struct Providers {
    /// Before `tasks`, which their processes need in order to end.
    installed: Vec<Installed>,
    tasks: Option<Runtime>,
}

impl Providers {
    /// `in_cluster` may hold further Providers, of which only those are installed whose kinds the documents use.
    pub(crate) fn install(documents: &[Document], in_cluster: &[Object]) -> anyhow::Result<(Self, Vec<Report>)> {
        let is_provider = |object: &Object| object.type_ref() == TypeRef::of::<Provider>();
        let given: Vec<&Document> = documents.iter().filter(|document| is_provider(&document.object)).collect();
        let is_used = |provider: &&Object| {
            let mut used = documents.iter().flat_map(|document| managed_in(&document.object));
            given.iter().all(|document| document.object.name() != provider.name())
                && used.any(|(kind, ..)| kind.group().split('.').next() == Some(provider.name()))
        };
        let others =
            in_cluster.iter().filter(|it| is_provider(it)).filter(is_used).cloned().map(Document::without_file);
        let others: Vec<Document> = others.collect();
        if given.is_empty() && others.is_empty() {
            return Ok(Default::default());
        }

        let (tasks, mut installed, mut reports) = (Runtime::new()?, Vec::new(), Vec::new());
        for document in given.into_iter().chain(&others) {
            let found = match tasks.block_on(Installed::of(&document.object)) {
                Ok(provider) => {
                    let found = unknown_types(&provider);
                    installed.push(provider);
                    found
                }
                Err(error) => vec![not_installed(&document.object, &error)],
            };
            reports.extend(found.iter().map(|diagnostic| document.report(diagnostic)));
        }
        Ok((Self { installed, tasks: Some(tasks) }, reports))
    }

    pub(crate) fn crds(&self) -> Vec<Object> {
        self.installed.iter().flat_map(Installed::crds).collect()
    }

    /// What the providers' own validation finds in managed resources, and in compositions' templates of them.
    pub(crate) fn validate(&mut self, documents: &[Document]) -> Vec<Report> {
        let (Some(tasks), mut reports) = (&self.tasks, Vec::new()) else { return Vec::new() };
        for document in documents {
            for (kind, path, body) in managed_in(&document.object) {
                let (spec, path) = (&body["spec"], path.key("spec").key("forProvider"));
                let is_template = !std::ptr::eq(body, &*document.object);
                let is_unknown = if is_template { is_decided_later } else { |_: &Value| false };
                // Such an object need not be one that could create its resource.
                if spec["managementPolicies"] == Value::from(["Observe"]) || is_unknown(spec) || is_unknown(body) {
                    continue;
                }
                for provider in &mut self.installed {
                    let found = match tasks.block_on(provider.misfits(&kind, &spec["forProvider"], is_unknown)) {
                        Ok(misfits) => misfits.into_iter().map(|misfit| refusal(&path, misfit)).collect(),
                        Err(why) => vec![Diagnostic::warning(path.clone(), format!("this is not validated: {why}"))],
                    };
                    reports.extend(found.iter().map(|diagnostic| document.report(diagnostic)));
                }
            }
        }
        reports
    }
}

/// The object if it is a managed resource of a Provider's, or else its templates that are.
fn managed_in(object: &Object) -> Vec<(TypeRef, FieldPath, &Value)> {
    let resources = object["spec"]["resources"].as_array().filter(|_| object["apiVersion"] == corbel_api::API_VERSION);
    let templates = resources.into_iter().flatten().enumerate();
    let templates =
        templates.map(|(at, it)| (FieldPath::spec().key("resources").index(at).key("template"), &it["template"]));
    let typed = [(FieldPath::root(), &**object)].into_iter().chain(templates).filter_map(|(path, body)| {
        Some((TypeRef::new(body["apiVersion"].as_str()?, body["kind"].as_str()?), path, body))
    });
    typed.filter(|(kind, ..)| serves(kind)).collect()
}

/// Whether a part of a template depends on an expression or a directive.
fn is_decided_later(value: &Value) -> bool {
    let is_open = |key: &String| key.starts_with('$') || key.contains("{{");
    match value {
        Value::String(text) => text.contains("{{"),
        Value::Object(fields) => fields.keys().any(is_open),
        // Such an item may be left out, or become several.
        Value::Array(items) => items.iter().any(is_decided_later),
        _ => false,
    }
}

fn refusal(parameters: &FieldPath, misfit: Misfit) -> Diagnostic {
    let field = misfit.path.iter().fold(parameters.clone(), |path, step| match step {
        Step::Key(key) => path.key(key),
        Step::Index(index) => path.index(*index),
    });
    Diagnostic::error(
        field,
        format!("the provider refuses {}", Misfit { message: misfit.message.replace("\n\n", " "), ..misfit }),
    )
}

fn unknown_types(provider: &Installed) -> Vec<Diagnostic> {
    let unknown = |(at, name): (usize, &str)| {
        let error =
            Diagnostic::error(FieldPath::spec().key("kinds").index(at), format!("the provider has no type `{name}`"));
        did_you_mean(name, provider.types()).into_iter().fold(error, Diagnostic::with_help)
    };
    provider.unknown_types().map(unknown).collect()
}

/// A folder is one of the controller's disk, and a machine may be offline, so neither is a mistake in the file.
fn not_installed(provider: &Object, error: &InstallError) -> Diagnostic {
    let message = format!("the kinds of Provider `{}` are not checked: {error}", provider.name());
    match error {
        InstallError::Mismatch(_) => Diagnostic::error(FieldPath::spec().key("checksums"), message),
        InstallError::Invalid(_) if provider["spec"]["from"]["folder"].is_null() => {
            Diagnostic::error(FieldPath::spec().key("source"), message)
        }
        _ => Diagnostic::warning(FieldPath::spec().key("source"), message),
    }
}
