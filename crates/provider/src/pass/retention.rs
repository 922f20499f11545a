//! A resource and the `RetainedClaim` of its claim: what is noted there, and what that allows.

use corbel_api::{
    Leftover, Object, ObjectKey, OnClaimDeletion, Reason, RecordPhase, RetainedClaim, RetainedClaimSpec, TypeRef, keys,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Pass;
use crate::{
    dynamic::Call,
    error::{Error, Result},
    expiry::stand_in,
    marks::whole_of,
    provider::Provider,
};

impl<P: Provider> Pass<'_, P> {
    async fn read_record(&self, name: &str) -> Result<Option<(Object, RetainedClaimSpec)>> {
        let records = self.controller.shared.runtime.api(&TypeRef::of::<RetainedClaim>()).await?;
        let record = records.get(&ObjectKey::new(None, name)).await?;
        Ok(record.and_then(|record| Some((record.clone(), RetainedClaimSpec::deserialize(&record["spec"]).ok()?))))
    }

    /// The object, in another namespace, whose resource this one may take over. Anyone can write the annotation that
    /// names the record, but only Corbel writes the record.
    pub(super) async fn predecessor(&self) -> Result<Option<Object>> {
        let Some(name) = &self.start.record else { return Ok(None) };
        let Some((_, record)) = self.read_record(name).await? else { return Ok(None) };
        let taker = record.taken_by.as_ref().filter(|_| record.phase == RecordPhase::Returning);
        if taker.is_none_or(|taker| taker.namespace.as_deref() != self.object.namespace()) {
            return Ok(None);
        }
        let is_it = |item: &&Leftover| {
            item.is_offered()
                && item.type_ref == self.object.type_ref()
                && item.name == self.object.name()
                && item.namespace.as_deref() != self.object.namespace()
        };
        Ok(record.resources.iter().rfind(is_it).map(stand_in))
    }

    /// Tells the record, if the object names one, what is left of the resource. `stays` says that it is itself.
    pub(super) async fn note_what_is_left(&self, cx: &Call<'_, P>, stays: bool) -> Result<()> {
        let Some(name) = self.object.annotation(keys::RETAINED_IN) else { return Ok(()) };
        let copy = match self.kind.copy_name(cx) {
            Some(copy) if self.kind.copies(cx).await?.contains(&copy) => Some(copy),
            _ => None,
        };
        let Some((record, mut spec)) = self.read_record(name).await? else { return Ok(()) };
        let Some(item) = spec.resources.iter_mut().find(|item| item.uid == self.object.uid()) else { return Ok(()) };
        let before = item.clone();
        item.external_name = (stays || copy.is_some()).then(|| cx.name.to_owned());
        item.copy = copy;
        if let Some(found) =
            self.status.at_provider.as_ref().filter(|_| self.object.annotation(keys::UNMANAGED).is_some())
        {
            let settings = self.about.restored_with.iter().filter_map(|field| Some((field, found.get(field)?.clone())));
            item.object.insert("settings".to_owned(), settings.collect::<Value>());
        }
        if *item != before {
            let records = self.controller.shared.runtime.api(&record.type_ref()).await?;
            records.patch(&record, json!({"spec": {"resources": spec.resources}})).await?;
        }
        Ok(())
    }

    /// The copy to create the resource from, if any. It fails rather than let a store that has existed start empty.
    pub(super) async fn copy_to_restore(&self, cx: &Call<'_, P>) -> Result<Option<String>> {
        let (start, is_composed) = (self.start, self.object.annotation(keys::CLAIM).is_some());
        let may_have_copies =
            start.copy.is_some() || self.about.stateful && is_composed && (start.must_exist || !start.empty);
        let copies = if may_have_copies { self.kind.copies(cx).await? } else { Vec::new() };
        let (name, start_empty) = (cx.name, keys::START_EMPTY);
        let is_filled = |copy: &String| {
            self.about.filled_by.as_ref().is_some_and(|field| names(&self.object["spec"]["forProvider"][field], copy))
        };
        let message = match (&start.copy, copies.last()) {
            (Some(copy), _) if copies.contains(copy) => return Ok(Some(copy.clone())),
            (Some(copy), _) => format!(
                "{copy}, which holds the data of {name}, is not {}; has the region or the provider config changed? To \
                 do without the data, annotate the claim with {start_empty}=true",
                self.whereabouts(),
            ),
            (None, _) if start.must_exist && self.object.annotation(keys::UNMANAGED).is_some() => {
                format!("there is no {name} {} to adopt; correct spec.adopt", self.whereabouts())
            }
            // Such a copy is dropped when its retention ends, so one that is still there is still wanted.
            (None, Some(copy)) if self.about.on_claim_deletion == OnClaimDeletion::Keep && start.name.is_none() => {
                return Ok(Some(copy.clone()));
            }
            (None, latest) if start.must_exist => format!(
                "{name} should exist and is not {}, so it is not created empty{}. Correct spec.movedFrom or the \
                 provider config; or, to do without it, apply the claim anew with the annotation {start_empty}=true",
                self.whereabouts(),
                latest.map(|copy| format!("; restoreFrom can name its latest snapshot, {copy}")).unwrap_or_default(),
            ),
            (None, Some(copy)) if !is_filled(copy) => {
                let message = format!(
                    "an earlier claim of this name has left the snapshot {copy}, and no record says whether it is \
                     wanted. Apply the claim anew with that as its restoreFrom, or annotate it with {start_empty}=true"
                );
                return Err(Error::stop(Reason::LeftBehind, message));
            }
            (None, _) => return Ok(None),
        };
        Err(Error::stop(Reason::Vanished, message))
    }

    pub(super) fn whereabouts(&self) -> String {
        self.location.as_ref().map_or_else(|| "there".to_owned(), |location| format!("in {location}"))
    }

    /// Fails if a resource that is not found was last seen where the provider config no longer leads.
    pub(super) fn require_same_location(&self, name: &str) -> Result<()> {
        let is_inside = whole_of(&self.object).is_some();
        let seen = match &self.status.location {
            _ if self.location.is_none() || self.recorded_name().is_none() || is_inside => return Ok(()),
            Some(seen) if self.location.as_ref() == Some(seen) => return Ok(()),
            Some(seen) => format!("was last seen in {seen}"),
            // A restore has lost the status. Only a deletion could be mistaken for a success.
            None if self.about.stateful && self.object.is_deleting() && self.status.external_name.is_none() => {
                "has existed, but nothing says where".to_owned()
            }
            None => return Ok(()),
        };
        let message =
            format!("{name} {seen}, and is not {}, to which the provider config leads now", self.whereabouts());
        Err(Error::stop(Reason::Misplaced, message))
    }
}

/// Whether `text` is anywhere in `value`.
fn names(value: &Value, text: &str) -> bool {
    match value {
        Value::Object(fields) => fields.values().any(|field| names(field, text)),
        other => other == text,
    }
}
