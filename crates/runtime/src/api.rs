//! Requests for one kind, straight to the API server.

use std::sync::Arc;

use corbel_api::{LabelSelector, Object, ObjectKey, TypeRef};
use http::Method;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};

use crate::{
    Error,
    transport::{Transport, decode},
};

const PAGE_SIZE: usize = 500;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// Requests for one kind, straight to the API server.
#[derive(Clone)]
pub struct Api {
    pub(crate) transport: Transport,
    pub(crate) kind: Arc<Kind>,
}

pub(crate) struct Kind {
    pub(crate) type_ref: TypeRef,
    pub(crate) plural: String,
    pub(crate) namespaced: bool,
    pub(crate) composes: bool,
}

#[derive(Deserialize)]
struct Page<'a> {
    metadata: PageMeta,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PageMeta {
    #[serde(default)]
    pub(crate) resource_version: String,
    #[serde(default, rename = "continue")]
    next: String,
}

impl Api {
    /// The kind and version.
    pub fn type_ref(&self) -> &TypeRef {
        &self.kind.type_ref
    }

    /// The kind's name in URLs and RBAC rules.
    pub fn plural(&self) -> &str {
        &self.kind.plural
    }

    /// Whether objects of this kind live in a namespace.
    pub fn is_namespaced(&self) -> bool {
        self.kind.namespaced
    }

    /// Whether this is a kind of claim or composite, be it Corbel's or Crossplane's.
    pub fn composes(&self) -> bool {
        self.kind.composes
    }

    /// The object as it is now.
    pub async fn get(&self, key: &ObjectKey) -> Result<Option<Object>, Error> {
        match self.send::<Box<RawValue>>(Method::GET, &self.object_path(key)?, None).await {
            Ok(json) => Ok(Some(self.parse(json.get()))),
            Err(Error::NotFound(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// The objects as they are now, in one namespace or in all.
    pub async fn list(&self, namespace: Option<&str>, labels: Option<&LabelSelector>) -> Result<Vec<Object>, Error> {
        let mut objects = Vec::new();
        let selector = selector_parameter(labels.map(ToString::to_string).as_deref());
        self.pages(namespace, &selector, |json| objects.push(self.parse(json))).await?;
        Ok(objects)
    }

    /// Visits every listed object, and returns the list's resource version. `selector` is part of the query.
    pub(crate) async fn pages(
        &self,
        namespace: Option<&str>,
        selector: &str,
        mut visit: impl FnMut(&str),
    ) -> Result<String, Error> {
        let first = format!("{}?limit={PAGE_SIZE}{selector}", self.collection_path(namespace)?);
        let mut path = first.clone();
        loop {
            let page = self.page(&path, &mut visit).await.map_err(|error| self.for_collection(error))?;
            if page.next.is_empty() {
                return Ok(page.resource_version);
            }
            path = format!("{first}&continue={}", encode(&page.next));
        }
    }

    /// Visits the objects of one reply. They are not copied, since a page has megabytes.
    pub(crate) async fn page(&self, path: &str, visit: impl FnMut(&str)) -> Result<PageMeta, Error> {
        let reply = self.transport.fetch(None, Method::GET, path, None).await?;
        let Page { metadata, items } = decode(&reply)?;
        items.into_iter().flatten().map(RawValue::get).for_each(visit);
        Ok(metadata)
    }

    /// A collection that is not found is a kind that is no longer served.
    pub(crate) fn for_collection(&self, error: Error) -> Error {
        match error {
            Error::NotFound(_) => Error::NotServed(self.type_ref().clone()),
            other => other,
        }
    }

    /// Reads an object that the server sent. Items of a built-in kind's list lack their type.
    pub(crate) fn parse(&self, json: &str) -> Object {
        let mut fields = match Object::from_json(json).map(Object::into_value) {
            Some(Value::Object(fields)) => fields,
            _ => serde_json::Map::new(),
        };
        fields.entry("apiVersion").or_insert_with(|| self.type_ref().api_version.as_str().into());
        fields.entry("kind").or_insert_with(|| self.type_ref().kind.as_str().into());
        Value::Object(fields).into()
    }

    pub(crate) fn collection_path(&self, namespace: Option<&str>) -> Result<String, Error> {
        let base = group_path(self.type_ref())?;
        Ok(match namespace.filter(|_| self.kind.namespaced) {
            Some(namespace) => format!("{base}/namespaces/{}/{}", segment(namespace)?, self.kind.plural),
            None => format!("{base}/{}", self.kind.plural),
        })
    }

    pub(crate) fn object_path(&self, key: &ObjectKey) -> Result<String, Error> {
        if self.kind.namespaced && key.namespace.is_none() {
            return Err(Error::Invalid(format!("{} {} needs a namespace", self.type_ref().kind, key.name)));
        }
        Ok(format!("{}/{}", self.collection_path(key.namespace.as_deref())?, segment(&key.name)?))
    }

    pub(crate) async fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Option<(&str, &Value)>,
    ) -> Result<T, Error> {
        self.transport.send(None, method, path, body).await
    }
}

pub(crate) fn group_path(type_ref: &TypeRef) -> Result<String, Error> {
    Ok(match type_ref.group() {
        "" => format!("/api/{}", segment(type_ref.version())?),
        group => format!("/apis/{}/{}", segment(group)?, segment(type_ref.version())?),
    })
}

pub(crate) fn selector_parameter(selector: Option<&str>) -> String {
    selector.map(|selector| format!("&labelSelector={}", encode(selector))).unwrap_or_default()
}

/// Names come from users' text, and must never reach beyond their own segment of a path.
fn segment(name: &str) -> Result<String, Error> {
    if matches!(name, "" | "." | "..") || name.contains(['/', '%']) {
        return Err(Error::Invalid(format!("{name:?} is not a legal name")));
    }
    Ok(encode(name))
}

pub(crate) fn encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tenants_stay_in_their_namespace_whatever_a_name_holds() {
        for name in ["", ".", "..", "../../other/secrets/db", "%2e%2e"] {
            assert!(matches!(segment(name), Err(Error::Invalid(_))), "{name}");
        }
        assert_eq!(segment("a?watch=1#b c").unwrap(), "a%3Fwatch%3D1%23b%20c");
        assert_eq!(segment("db.example-1").unwrap(), "db.example-1");
    }
}
