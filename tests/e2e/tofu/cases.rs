//! The resources of `fixtures/tofu-cases.yaml`, and those that they stand on.

use futures::future::join_all;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{AWS, TRUST};
use crate::support::{Call, Kind, Sandbox, TOFU_PROVIDER};

/// Maps whose keys are the user's.
const FREE_MAPS: [&str; 3] = ["tags", "labels", "data"];

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct Case {
    #[serde(rename = "type")]
    pub(super) type_name: String,
    pub(super) config: Value,
    pub(super) update: Option<Value>,
    pub(super) replace: Value,
    pub(super) creates: String,
    pub(super) deletes: String,
    pub(super) searches: String,
    pub(super) guarantee: String,
    api_version: String,
    kind: String,
}

impl Case {
    pub(super) fn provider(&self) -> &str {
        self.type_name.split('_').next().unwrap()
    }

    pub(super) fn kind(&self) -> Kind<'_> {
        (&self.api_version, &self.kind)
    }

    /// The case once its update has been made.
    pub(super) fn updated(&self) -> Self {
        let mut config = self.config.clone();
        self.update.iter().flat_map(|it| it.as_object().unwrap()).for_each(|(key, value)| config[key] = value.clone());
        Self { config, ..self.clone() }
    }
}

/// Whether `call` is the successful one that a case's `creates` or `deletes` describes.
pub(super) fn is_call(call: &Call, described: &str) -> bool {
    let (action, about) = described.split_once(' ').unwrap_or((described, ""));
    call.action == action && call.error.is_none() && (about.is_empty() || call.params.values().any(|it| it == about))
}

/// A config as `forProvider`.
pub(super) fn parameters(config: &Value) -> Value {
    renamed(config, &|name| {
        let mut words = name.split('_');
        words.next().unwrap().to_owned() + &words.map(capitalised).collect::<String>()
    })
}

/// The value with its fields renamed, and without those that are null.
pub(super) fn renamed(value: &Value, rename: &dyn Fn(&str) -> String) -> Value {
    match value {
        Value::Array(items) => items.iter().map(|item| renamed(item, rename)).collect(),
        Value::Object(fields) => (fields.iter().filter(|(_, value)| !value.is_null()))
            .map(|(name, value)| {
                (rename(name), if FREE_MAPS.contains(&&**name) { value.clone() } else { renamed(value, rename) })
            })
            .collect(),
        other => other.clone(),
    }
}

fn capitalised(word: &str) -> String {
    word[..1].to_uppercase() + &word[1..]
}

/// The chosen cases, whose kinds are served and whose foundations exist.
pub(super) struct Cases(Vec<String>);

impl Cases {
    pub(super) async fn prepare(sandbox: &Sandbox, is_chosen: impl Fn(&str) -> bool) -> Self {
        let documents = corbel_sandbox::parse_yaml(include_str!("../fixtures/tofu-cases.yaml")).unwrap();
        let chosen: Vec<Value> =
            documents.into_iter().filter(|case| is_chosen(case["type"].as_str().unwrap())).collect();
        let mut text = json!(chosen).to_string().replace("\"$TRUST\"", &json!(TRUST).to_string());
        if text.contains("$USER") {
            serve(sandbox, &["aws_iam_access_key", "aws_iam_user"]).await;
        }
        let policy = r#"{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"s3:*","Resource":"*"}]}"#;
        let foundations = [
            ("$ROLE", "IamRole", json!({"assumeRolePolicy": TRUST})),
            ("$POLICY", "IamPolicy", json!({"policy": policy})),
            ("$USER", "IamUser", json!({"name": sandbox.namespace})),
            ("$VPC", "Vpc", json!({"cidrBlock": "10.0.0.0/16"})),
            ("$GROUP", "SecurityGroup", json!({})),
            ("$ZONE", "Route53Zone", json!({"name": "base.example.org"})),
        ];
        let lay = async |(word, kind, parameters): (&'static str, &str, Value)| {
            sandbox.manage((AWS, kind), "foundation", parameters).await;
            (word, sandbox.external_name((AWS, kind), "foundation").await)
        };
        for (word, id) in join_all(foundations.into_iter().filter(|it| text.contains(it.0)).map(lay)).await {
            text = text.replace(word, &id);
        }
        Self(text.parse::<Value>().unwrap().as_array().unwrap().iter().map(Value::to_string).collect())
    }

    /// With resources of a name that no others have.
    pub(super) fn named(&self, name: &str) -> Vec<Case> {
        let case = |text: &String| {
            let case: Case = serde_json::from_str(&text.replace("$NAME", name)).unwrap();
            let kind = case.type_name.split('_').skip(1).map(capitalised).collect();
            Case { api_version: format!("{}.{}", case.provider(), TOFU_PROVIDER.0), kind, ..case }
        };
        self.0.iter().map(case).collect()
    }
}

/// Adds types to the Provider `aws`.
pub(super) async fn serve(sandbox: &Sandbox, types: &[&str]) {
    let add = async || {
        let mut provider = sandbox.get(TOFU_PROVIDER, "aws").await;
        provider["spec"]["kinds"].as_array_mut().unwrap().extend(types.iter().map(|name| json!(name)));
        let metadata = json!({"resourceVersion": provider["metadata"]["resourceVersion"]});
        sandbox.try_patch(TOFU_PROVIDER, "aws", json!({"metadata": metadata, "spec": provider["spec"]})).await
    };
    sandbox.eventually("the kinds are listed", add, Result::is_ok).await.unwrap();
    sandbox.ready(TOFU_PROVIDER, "aws").await;
}
