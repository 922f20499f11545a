//! From what a cloud calls a resource to its object, or to the record of the claim that has left it.

use corbel_api::{ClaimStatus, Leftover, Object, TypeRef, keys};
use futures::{StreamExt, stream};

use super::{Node, Trace};
use crate::{Cluster, Error, Kind, Result, State, kinds, retained::Record};

const CONCURRENT_REQUESTS: usize = 8;
/// The fields of `atProvider` that name the resource itself. Others name what it refers to.
const IDENTITIES: [&str; 8] = ["arn", "id", "resourceId", "identifier", "selfLink", "url", "address", "endpoint"];

/// A name, an id, an address or an ARN.
struct Wanted<'a> {
    text: &'a str,
    /// Of an ARN, its last part.
    tail: Option<&'a str>,
}

impl Wanted<'_> {
    /// An ARN's last part stands for it only with a resource of AWS whose own ARN is not known.
    fn is_tail_of(&self, kind: &TypeRef, name: &str) -> bool {
        self.tail == Some(name) && kind.group().split('.').any(|part| part == "aws")
    }

    fn is_object(&self, object: &Object) -> bool {
        let observed = &object["status"]["atProvider"];
        let names = [
            object["status"]["externalName"].as_str(),
            object.annotation(keys::EXTERNAL_NAME),
            observed["id"].as_str(),
        ];
        IDENTITIES.iter().any(|field| observed[field] == self.text)
            || names.contains(&Some(self.text))
            || observed["arn"].is_null() && names.iter().flatten().any(|name| self.is_tail_of(&object.type_ref(), name))
    }

    fn is_leftover(&self, item: &Leftover) -> bool {
        let mut names = item.external_name.iter().chain(&item.copy).chain(&item.volumes);
        names.any(|name| name == self.text || self.is_tail_of(&item.type_ref, name))
    }
}

impl Trace {
    /// Looks in one namespace, or else in all; and in the kubeconfig's for someone who may not look in all.
    pub async fn search(cluster: &Cluster, text: &str, namespace: Option<&str>) -> Result<Vec<Self>> {
        let tail = text.strip_prefix("arn:").and_then(|arn| arn.rsplit([':', '/']).next());
        let (wanted, served) = (Wanted { text, tail }, cluster.served().await?);
        let of = |is_among: fn(&Kind) -> bool| {
            Vec::from_iter(kinds::distinct(served.kinds.iter().filter(|it| is_among(it))).into_values())
        };
        let mut search = Search { cluster, namespace, is_narrowed: false, unread: Vec::new() };

        let mut objects = search.objects(of(Kind::is_managed_by_corbel), &|it| wanted.is_object(it)).await;
        if objects.is_empty() {
            // Other projects' providers can have a thousand kinds.
            let foreign = of(|kind| kind.is_managed() && !kind.is_managed_by_corbel());
            objects = search.objects(foreign, &|it| wanted.is_object(it)).await;
        }
        if objects.is_empty() {
            // A claim knows its volumes, and children that the user may not read.
            let lists =
                |it: &Object| ClaimStatus::of(it).resources.iter().any(|it| it.external_name.as_deref() == Some(text));
            objects = search.objects(of(Kind::is_claim), &lists).await;
        }
        let mut traces = Vec::new();
        for object in &objects {
            traces.push(Self::read(cluster, object).await);
        }
        if traces.is_empty() {
            let records = cluster.records(namespace).await;
            for record in records.map_err(|error| search.miss("RetainedClaim", &error)).unwrap_or_default() {
                let items = record.spec.resources.iter().filter(|item| wanted.is_leftover(item));
                traces.extend(items.map(|item| Self::of_leftover(&record, item)));
            }
        }
        if traces.is_empty() { Err(search.nothing(text)) } else { Ok(traces) }
    }

    fn of_leftover(record: &Record, item: &Leftover) -> Self {
        let mut root = Node::new(item.type_ref.clone(), Some(item.object_key()), State::Missing);
        (root.resource, root.external_name) = (Some(item.id().to_string()), item.external_name.clone());
        root.message = format!("its claim has left {item}; see the RetainedClaim {}", record.object.name());
        let mut claim = Node::new(record.spec.claim.type_ref.clone(), Some(record.claim()), State::Missing);
        claim.message = format!("it was deleted at {:.0}", record.spec.since);
        Self { root, owners: vec![claim] }
    }
}

struct Search<'a> {
    cluster: &'a Cluster,
    namespace: Option<&'a str>,
    /// Whether some kind could be searched only in the kubeconfig's namespace.
    is_narrowed: bool,
    unread: Vec<String>,
}

type Test<'a> = &'a (dyn Fn(&Object) -> bool + Sync);

impl Search<'_> {
    async fn objects(&mut self, kinds: Vec<&Kind>, is_wanted: Test<'_>) -> Vec<Object> {
        let searches = Vec::from_iter(kinds.iter().map(|kind| self.in_reach(&kind.type_ref, is_wanted)));
        let results: Vec<_> = stream::iter(searches).buffered(CONCURRENT_REQUESTS).collect().await;
        let mut found = Vec::new();
        for (kind, (result, is_narrowed)) in kinds.iter().zip(results) {
            self.is_narrowed |= is_narrowed && result.is_ok();
            found.extend(result.map_err(|error| self.miss(&kind.type_ref.kind, &error)).unwrap_or_default());
        }
        found
    }

    async fn in_reach(&self, kind: &TypeRef, is_wanted: Test<'_>) -> (Result<Vec<Object>>, bool) {
        match self.within(kind, self.namespace, is_wanted).await {
            Err(Error::Forbidden(_)) if self.namespace.is_none() => {
                (self.within(kind, Some(self.cluster.namespace(None)), is_wanted).await, true)
            }
            result => (result, false),
        }
    }

    async fn within(&self, kind: &TypeRef, namespace: Option<&str>, is_wanted: Test<'_>) -> Result<Vec<Object>> {
        let mut found = Vec::new();
        let keep = |object: Object| found.extend(Some(object).filter(is_wanted));
        self.cluster.api(kind).await?.each(namespace, None, keep).await?;
        Ok(found)
    }

    fn miss(&mut self, kind: &str, error: &Error) {
        if !matches!(error, Error::NotServed(_)) {
            self.unread.push(kind.to_owned());
        }
    }

    fn nothing(&self, text: &str) -> Error {
        let namespace = self.namespace.or(self.is_narrowed.then(|| self.cluster.namespace(None)));
        let place = namespace.map_or("this cluster".to_owned(), |namespace| format!("the namespace {namespace}"));
        let unread = match self.unread.len() {
            0 => String::new(),
            1..=5 => format!("; these could not be searched: {}", self.unread.join(", ")),
            many => format!("; {many} kinds could not be searched"),
        };
        Error::NotFound(format!("nothing in {place} stands for {text:?}{unread}"))
    }
}
