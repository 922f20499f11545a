//! Answers one `ConversionReview`, by the conversions that its CRD has at that moment.

use std::{collections::HashMap, sync::Arc};

use corbel_api::{DefinitionVersion, Object, ObjectKey, keys};
use corbel_compose::Converter;
use corbel_runtime::{Cache, Runtime, Subscription};
use http::{Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::deep::SetAside;
use crate::crd_type;

/// A review can hold a whole list of claims.
const REQUEST_LIMIT: usize = 128 << 20;

type Converters = Mutex<HashMap<ObjectKey, Arc<Converter>>>;

pub(super) struct Reviewer {
    runtime: Runtime,
    crds: OnceCell<(Cache, Subscription)>,
    converters: Arc<Converters>,
}

impl Reviewer {
    pub(super) fn new(runtime: Runtime) -> Self {
        Self { runtime, crds: OnceCell::new(), converters: Arc::default() }
    }

    /// The request's path is the CRD's name.
    pub(super) async fn answer(&self, request: Request<Incoming>) -> Response<String> {
        let crd = ObjectKey::new(None, request.uri().path().trim_start_matches('/'));
        let body = Limited::new(request.into_body(), REQUEST_LIMIT).collect().await;
        let body = body.map(|body| body.to_bytes()).unwrap_or_default();
        let Some((review, deep)) = str::from_utf8(&body).ok().and_then(SetAside::read) else {
            let mut refusal = Response::new("the body is not a ConversionReview".to_owned());
            *refusal.status_mut() = StatusCode::BAD_REQUEST;
            return refusal;
        };
        let request = &review["request"];
        let response = match self.convert(&crd, request).await {
            Ok(objects) => json!({"uid": request["uid"], "result": {"status": "Success"}, "convertedObjects": objects}),
            Err(cause) => json!({"uid": request["uid"], "result": {"status": "Failure", "message": cause}}),
        };
        let review = json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "ConversionReview", "response": response});
        let mut reply = Response::new(deep.write(&review));
        reply.headers_mut().insert(header::CONTENT_TYPE, header::HeaderValue::from_static("application/json"));
        reply
    }

    async fn convert(&self, key: &ObjectKey, request: &Value) -> Result<Vec<Value>, String> {
        let version =
            request["desiredAPIVersion"].as_str().and_then(|text| text.rsplit('/').next()).unwrap_or_default();
        let convert_all = |converter: &Converter| -> Result<Vec<Value>, String> {
            request["objects"].as_array().into_iter().flatten().map(|claim| converter.convert(claim, version)).collect()
        };
        let crds = self.crds().await.map_err(|error| error.to_string())?;
        if let Some(Ok(converted)) = self.converter(crds, key).map(|converter| convert_all(&converter)) {
            return Ok(converted);
        }
        // The API server can know of a new version before the watch has shown it.
        let live = crds.api().get(key).await.map_err(|error| error.to_string())?;
        let crd = live.filter(|crd| crd.label(keys::DEFINITION).is_some());
        convert_all(&converter_of(&crd.ok_or_else(|| format!("no definition yields the CRD {key}"))?))
    }

    fn converter(&self, crds: &Cache, key: &ObjectKey) -> Option<Arc<Converter>> {
        let mut converters = self.converters.lock();
        if !converters.contains_key(key) {
            converters.insert(key.clone(), Arc::new(converter_of(&crds.get(key)?)));
        }
        converters.get(key).cloned()
    }

    async fn crds(&self) -> Result<&Cache, corbel_runtime::Error> {
        let watch = async || {
            let (crds, converters) =
                (self.runtime.cache(&crd_type(), Some(keys::DEFINITION)).await?, self.converters.clone());
            let evict = crds.subscribe(move |change| drop(converters.lock().remove(change.key)));
            Ok::<_, corbel_runtime::Error>((crds, evict))
        };
        self.crds.get_or_try_init(watch).await.map(|(crds, _)| crds)
    }
}

fn converter_of(crd: &Object) -> Converter {
    Converter::new(&DefinitionVersion::all_of(crd))
}
