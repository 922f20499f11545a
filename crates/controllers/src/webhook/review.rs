//! Answers one `ConversionReview`, by the conversions that its CRD has at that moment.

use std::{collections::HashMap, sync::Arc};

use axum::{
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use corbel_api::{DefinitionVersion, Object, ObjectKey, keys};
use corbel_compose::Converter;
use corbel_runtime::{Cache, Runtime};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::deep::SetAside;
use crate::{crd_type, derived::Derived};

type Converters = HashMap<ObjectKey, Arc<Converter>>;

pub(super) struct Reviewer {
    runtime: Runtime,
    crds: OnceCell<(Cache, Derived<Converters>)>,
}

impl Reviewer {
    pub(super) fn new(runtime: Runtime) -> Self {
        Self { runtime, crds: OnceCell::new() }
    }

    pub(super) async fn answer(&self, crd: &str, body: &str) -> Response {
        let crd = ObjectKey::new(None, crd);
        let Some((review, deep)) = SetAside::read(body) else {
            return (StatusCode::BAD_REQUEST, "the body is not a ConversionReview").into_response();
        };
        let request = &review["request"];
        let response = match self.convert(&crd, request).await {
            Ok(objects) => json!({"uid": request["uid"], "result": {"status": "Success"}, "convertedObjects": objects}),
            Err(cause) => json!({"uid": request["uid"], "result": {"status": "Failure", "message": cause}}),
        };
        let review = json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "ConversionReview", "response": response});
        ([(header::CONTENT_TYPE, "application/json")], deep.write(&review)).into_response()
    }

    async fn convert(&self, key: &ObjectKey, request: &Value) -> Result<Vec<Value>, String> {
        let version =
            request["desiredAPIVersion"].as_str().and_then(|text| text.rsplit('/').next()).unwrap_or_default();
        let convert_all = |converter: &Converter| -> Result<Vec<Value>, String> {
            let claims = request["objects"].as_array().into_iter().flatten();
            claims.map(|claim| converter.convert(claim, version).map_err(|error| error.to_string())).collect()
        };
        let (crds, converters) = self.crds().await.map_err(|error| error.to_string())?;
        if let Some(Ok(converted)) = cached_converter(converters, crds, key).map(|converter| convert_all(&converter)) {
            return Ok(converted);
        }
        // The API server can know of a new version before the watch has shown it.
        let live = crds.api().get(key).await.map_err(|error| error.to_string())?;
        let crd = live.filter(|crd| crd.label(keys::DEFINITION).is_some());
        convert_all(&converter_of(&crd.ok_or_else(|| format!("no definition yields the CRD {key}"))?))
    }

    async fn crds(&self) -> Result<&(Cache, Derived<Converters>), corbel_runtime::Error> {
        let watch = async || {
            let crds = self.runtime.cache(&crd_type(), Some(keys::DEFINITION)).await?;
            let converters = Derived::<Converters>::follow(&crds, |converters, _, key| drop(converters.remove(key)));
            Ok::<_, corbel_runtime::Error>((crds, converters))
        };
        self.crds.get_or_try_init(watch).await
    }
}

fn cached_converter(converters: &Derived<Converters>, crds: &Cache, key: &ObjectKey) -> Option<Arc<Converter>> {
    let mut converters = converters.lock();
    if !converters.contains_key(key) {
        converters.insert(key.clone(), Arc::new(converter_of(&crds.get(key)?)));
    }
    converters.get(key).cloned()
}

fn converter_of(crd: &Object) -> Converter {
    Converter::new(&DefinitionVersion::all_of(crd))
}
