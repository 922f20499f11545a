//! Whether a `ClaimDefinition` yields a CRD that the API server accepts and Corbel can serve.

use std::sync::LazyLock;

use corbel_api::{ClaimDefinition, ClaimDefinitionSpec, ClaimStatus, DefinitionVersion, Object};
use kube_core::CustomResourceExt;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{admit, formats, keywords, moves, properties, structural};
use crate::{Diagnostic, FieldPath, diagnostic::choose_from};

static SCHEMA: LazyLock<Value> =
    LazyLock::new(|| json!(ClaimDefinition::crd())["spec"]["versions"][0]["schema"]["openAPIV3Schema"].take());

const COLUMN_TYPES: [&str; 5] = ["boolean", "date", "integer", "number", "string"];

/// All that is wrong with a definition. Paths start at the object's root.
pub fn check_definition(definition: &Object) -> Vec<Diagnostic> {
    let (admitted, found) = admit(&SCHEMA, definition);
    let mut check = Check { found };
    match ClaimDefinitionSpec::deserialize(&admitted["spec"]) {
        Ok(spec) => {
            check.names(definition.name(), &spec);
            check.versions(&spec.versions);
        }
        Err(error) if check.found.is_empty() => check.fail(FieldPath::spec(), error.to_string(), "mend the definition"),
        Err(_) => {}
    }
    check.found
}

struct Check {
    found: Vec<Diagnostic>,
}

impl Check {
    fn names(&mut self, name: &str, spec: &ClaimDefinitionSpec) {
        if name != spec.crd_name() {
            let message = "a definition must be named after its plural and group";
            self.fail(FieldPath::root().key("metadata").key("name"), message, format!("name it `{}`", spec.crd_name()));
        }
        let (group, path) = (&spec.group, FieldPath::spec().key("group"));
        let is_under = |domain: &&str| group == domain || group.ends_with(&format!(".{domain}"));
        if !formats::is_subdomain(group) || !group.contains('.') {
            self.fail(path, format!("{group:?} is not a valid group"), "use a domain, such as `platform.example.org`");
        } else if ["k8s.io", "kubernetes.io"].iter().any(is_under) || group == "corbel.dev" {
            self.fail(path, format!("the group `{group}` is reserved"), "use a domain of your own");
        }

        let (names, path) = (&spec.names, FieldPath::spec().key("names"));
        self.word(path.key("kind"), &names.kind.to_lowercase());
        self.word(path.key("plural"), &names.plural);
        if let Some(singular) = &names.singular {
            self.word(path.key("singular"), singular);
        }
        if names.list_kind.as_ref() == Some(&names.kind) {
            self.fail(path.key("listKind"), "`listKind` cannot be the same as `kind`", "remove it");
        }
        for (field, words) in [("shortNames", &names.short_names), ("categories", &names.categories)] {
            words.iter().enumerate().for_each(|(index, word)| self.word(path.key(field).index(index), word));
        }
        let lists = [
            ("connectionSecretKeys", &spec.connection_secret_keys),
            ("optionalConnectionSecretKeys", &spec.optional_connection_secret_keys),
        ];
        for (field, keys) in lists {
            keys.iter()
                .enumerate()
                .for_each(|(index, key)| self.secret_key(FieldPath::spec().key(field).index(index), key));
        }
    }

    fn secret_key(&mut self, path: FieldPath, key: &str) {
        if key.is_empty() || !key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte)) {
            self.fail(path, format!("a Secret cannot have the key {key:?}"), "use letters, digits, `-`, `_` and `.`");
        }
    }

    fn word(&mut self, path: FieldPath, word: &str) {
        if !formats::is_label(word) || !word.starts_with(|first: char| first.is_ascii_lowercase()) {
            let help = "use at most 63 letters, digits and `-`, starting with a letter; only a kind has capitals";
            self.fail(path.clone(), format!("`{path}` is not a valid name"), help);
        }
    }

    fn versions(&mut self, versions: &[DefinitionVersion]) {
        let path = FieldPath::spec().key("versions");
        if !versions.iter().any(|version| version.referenceable) {
            let help = "set `referenceable: true` on the version that compositions are written for";
            self.found.push(Diagnostic::error(path.clone(), "no version is referenceable").at_key().with_help(help));
        }
        for (index, version) in versions.iter().enumerate() {
            let (path, earlier) = (path.index(index), &versions[..index]);
            self.word(path.key("name"), &version.name);
            if earlier.iter().any(|other| other.name == version.name) {
                self.fail(path.key("name"), format!("the version `{}` is listed twice", version.name), "remove one");
            }
            if version.referenceable && earlier.iter().any(|other| other.referenceable) {
                self.fail(path.key("referenceable"), "only one version can be referenceable", "set this to false");
            }
            if version.referenceable && !version.served {
                self.fail(path.key("served"), "the referenceable version must be served", "set this to true");
            }
            if version.deprecation_warning.is_some() && !version.deprecated {
                let message = "only a deprecated version can have a warning";
                self.fail(path.key("deprecationWarning"), message, "add `deprecated: true`");
            }
            if let Some(previous) = earlier.last() {
                self.found.extend(moves::check(previous, version, &path));
            }
            self.schema(version, &path.key("schema").key("openAPIV3Schema"));
            self.views(version, &path);
        }
    }

    fn schema(&mut self, version: &DefinitionVersion, path: &FieldPath) {
        let (own, before) = (Value::from(version.schema.open_api_v3_schema.clone()), self.found.len());
        keywords::check(&own, path, &mut self.found);
        if self.found.len() == before {
            structural::check(&version.claim_schema(), path, true, &mut self.found);
        }
        let mut empty = version.clone();
        empty.schema.open_api_v3_schema.clear();
        let ours = empty.claim_schema();
        self.is_map(&own, path);
        for (part, schema) in properties(&own) {
            let path = path.key("properties").key(part);
            let (is_refused, why): (&dyn Fn(&str) -> bool, _) = match part {
                "spec" => (&|name| ours["properties"]["spec"]["properties"].get(name).is_some(), "Corbel adds it"),
                "status" => (&|name| ClaimStatus::FIELDS.contains(&name), "Corbel adds it"),
                "metadata" => (&|name| !matches!(name, "name" | "generateName"), "Kubernetes defines it"),
                _ => continue,
            };
            self.is_map(schema, &path);
            for (name, _) in properties(schema).filter(|(name, _)| is_refused(name)) {
                let message = format!("`{part}.{name}` cannot be declared, since {why} for every claim");
                let clash = Diagnostic::error(path.key("properties").key(name), message);
                self.found.push(clash.at_key().with_help("remove or rename it"));
            }
        }
    }

    fn is_map(&mut self, schema: &Value, path: &FieldPath) {
        if schema.get("type").is_some_and(|name| name != "object") {
            self.fail(path.key("type"), "this part of a claim must be a map", "write `type: object`");
        }
    }

    /// Printer columns and the scale subresource.
    fn views(&mut self, version: &DefinitionVersion, path: &FieldPath) {
        for (index, column) in version.additional_printer_columns.iter().enumerate() {
            let (path, name) = (path.key("additionalPrinterColumns").index(index), &column.column_type);
            if !COLUMN_TYPES.contains(&name.as_str()) {
                let help = choose_from(name, COLUMN_TYPES);
                self.fail(path.key("type"), format!("a column cannot have the type `{name}`"), help);
            }
            self.is_under(path.key("jsonPath"), &column.json_path, &["."]);
        }
        if let Some(scale) = version.subresources.as_ref().and_then(|subresources| subresources.scale.as_ref()) {
            let path = path.key("subresources").key("scale");
            self.is_under(path.key("specReplicasPath"), &scale.spec_replicas_path, &[".spec."]);
            self.is_under(path.key("statusReplicasPath"), &scale.status_replicas_path, &[".status."]);
            if let Some(selector) = &scale.label_selector_path {
                self.is_under(path.key("labelSelectorPath"), selector, &[".status.", ".spec."]);
            }
        }
    }

    fn is_under(&mut self, path: FieldPath, json_path: &str, prefixes: &[&str]) {
        if !prefixes.iter().any(|prefix| json_path.starts_with(prefix)) {
            let help = format!("start it with `{}`", prefixes.join("` or `"));
            self.fail(path, format!("{json_path:?} is not a valid path here"), help);
        }
    }

    fn fail(&mut self, path: FieldPath, message: impl Into<String>, help: impl Into<String>) {
        self.found.push(Diagnostic::error(path, message).with_help(help));
    }
}
