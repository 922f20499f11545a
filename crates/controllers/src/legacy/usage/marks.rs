//! What Usages write to the objects that they protect.

use corbel_api::{Object, ObjectKey, TypeRef};
use corbel_plan::Address;
use corbel_runtime::{Cache, Error};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    FINALIZER, Pass,
    sides::{is_in_reach, target},
};
use crate::reconciler::read_live;

/// Label on an object in use.
pub(super) const IN_USE: &str = "crossplane.io/in-use";
/// Annotation on such an object: its Usages, for the refusal to name.
pub(super) const USED_BY: &str = "corbel.dev/used-by";
/// Annotation on such an object: the propagation policy of a deletion that was refused.
pub(super) const DELETION_ATTEMPT: &str = "usage.crossplane.io/deletion-attempt-with-policy";
/// Annotation on a Usage: what it has marked, which an edit of its spec would hide.
pub(super) const PROTECTS: &str = "corbel.dev/protects";
const USAGES_NAMED: usize = 3;

/// The value of [`PROTECTS`].
pub(super) fn record_of(used: &Object) -> String {
    format!("{} {} {}", used.type_ref().api_version, used.kind(), used.key())
}

/// What a Usage may have marked. One of Crossplane's has no record.
pub(super) fn protected_by(usage: &Object) -> Option<Address> {
    let recorded = usage.annotation(PROTECTS).and_then(|text| match text.split(' ').collect::<Vec<_>>()[..] {
        [api_version, kind, key] => Some((TypeRef::new(api_version, kind), ObjectKey::parse(key))),
        _ => None,
    });
    let (type_ref, key) = recorded.or_else(|| target(usage, "of")).filter(|_| usage.has_finalizer(FINALIZER))?;
    Some(Address { type_ref, key })
}

pub(super) fn is_at(object: &Object, Address { type_ref, key }: &Address) -> bool {
    let is_in_place = object.namespace().is_none() || object.namespace() == key.namespace.as_deref();
    object.type_ref().group_kind() == type_ref.group_kind() && object.name() == key.name && is_in_place
}

impl Pass<'_> {
    pub(super) async fn mark(&self, used: &Object) -> Result<(), Error> {
        let usages = [self.other_usages(used), vec![self.usage.clone()]].concat();
        self.set_marks(used, &usages, true).await.map(drop)
    }

    /// Takes this Usage's marks off an object. With `replays`, the last one repeats a deletion that was refused.
    pub(super) async fn let_go(&self, address: &Address, replays: bool) -> Result<(), Error> {
        let Some(used) = self.read_at_any_version(address).await? else { return Ok(()) };
        let others = self.other_usages(&used);
        let replays = replays && others.is_empty() && is_in_reach(&self.usage, &used) && !used.is_deleting();
        let attempt = if replays { self.refused_deletion(&used).await? } else { None };
        let used = self.set_marks(&used, &others, attempt.is_some() || !others.is_empty()).await?;
        match attempt {
            Some(in_foreground) => self.writer(&used).await?.delete_with(&used, in_foreground, false).await,
            None => Ok(()),
        }
    }

    async fn read_at_any_version(&self, address: &Address) -> Result<Option<Object>, Error> {
        if let Some(found) = read_live(self.runtime, address).await? {
            return Ok(Some(found));
        }
        match self.runtime.successor(&address.type_ref).await {
            Ok(Some(type_ref)) => read_live(self.runtime, &Address { type_ref, key: address.key.clone() }).await,
            Ok(None) | Err(Error::Invalid(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// An attempt that is not replayed must be forgotten, or a later Usage would carry it out.
    async fn set_marks(&self, used: &Object, usages: &[Object], keeps_attempt: bool) -> Result<Object, Error> {
        let mut names: Vec<String> = usages.iter().map(|usage| format!("{usage:?}")).collect();
        names.sort();
        if names.len() > USAGES_NAMED {
            let more = format!("and {} more", names.split_off(USAGES_NAMED).len());
            names.push(more);
        }
        let (label, names) = ((!usages.is_empty()).then_some("true"), (!usages.is_empty()).then(|| names.join(", ")));
        let attempt = used.annotation(DELETION_ATTEMPT).filter(|_| keeps_attempt);
        let stored = (used.label(IN_USE), used.annotation(USED_BY), used.annotation(DELETION_ATTEMPT));
        if stored == (label, names.as_deref(), attempt) {
            return Ok(used.clone());
        }
        let metadata: Value =
            json!({"labels": {IN_USE: label}, "annotations": {USED_BY: names, DELETION_ATTEMPT: attempt}});
        self.writer(used).await?.patch(used, json!({"metadata": metadata})).await
    }

    /// Whether a deletion was refused, and if so whether it was one in the foreground. The webhook may have been away,
    /// but the garbage collector has made an attempt if the object's only owner is gone or waits for it.
    async fn refused_deletion(&self, used: &Object) -> Result<Option<bool>, Error> {
        if let Some(policy) = used.annotation(DELETION_ATTEMPT) {
            return Ok((policy != "Orphan").then_some(policy == "Foreground"));
        }
        let [owner] = used.owner_references() else { return Ok(None) };
        let Ok(kind) = TypeRef::deserialize(owner) else { return Ok(None) };
        let api = self.runtime.api(&kind).await?;
        let found = api.get(&ObjectKey::new(used.namespace(), owner["name"].as_str().unwrap_or_default())).await?;
        Ok(match found.filter(|found| owner["uid"] == found.uid()) {
            Some(owner) => owner.has_finalizer("foregroundDeletion").then_some(true),
            None => Some(false),
        })
    }

    fn other_usages(&self, used: &Object) -> Vec<Object> {
        let is_of_it =
            |other: &Object| protected_by(other).is_some_and(|it| is_at(used, &it)) && is_in_reach(other, used);
        let all = self.controller.platform.usages.iter().flat_map(Cache::objects);
        all.filter(|other| other.uid() != self.usage.uid() && is_of_it(other)).collect()
    }

    async fn writer(&self, used: &Object) -> Result<Cache, Error> {
        self.runtime.cache(&used.type_ref(), Some(IN_USE)).await
    }
}
