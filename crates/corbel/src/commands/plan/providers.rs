//! What OpenTofu providers say of a change. Only they can tell a replacement, or drift.

use std::cell::RefCell;

use corbel_api::{Object, TypeRef};
use corbel_authoring::preview::{Change, Class, is_known};
use corbel_provider_tofu::{Edit, Forecast, Outlook, serves};
use corbel_runtime::Runtime;
use serde_json::Value;

pub(super) struct Oracle {
    /// Corbel's own. Without one there is no cluster to ask.
    namespace: Option<String>,
    connected: RefCell<Option<(Outlook, tokio::runtime::Runtime)>>,
}

impl Oracle {
    pub(super) fn new(namespace: Option<&str>) -> Self {
        Self { namespace: namespace.map(str::to_owned), connected: RefCell::default() }
    }

    /// Nothing for a kind that is no Provider's.
    pub(super) fn changes(&self, kind: &TypeRef, old: &Value, new: &Value) -> Option<Vec<Change>> {
        let whole = |class, note: String| vec![Change { class, note: Some(note), ..Change::default() }];
        let (before, after) = (&old["spec"]["forProvider"], &new["spec"]["forProvider"]);
        serves(kind).then(|| match self.ask(&new.clone().into()) {
            Ok(Forecast::Changes { edits, replaced }) => {
                edits.into_iter().map(|it| classed(it, &replaced, before, after)).collect()
            }
            Ok(Forecast::Gone) => whole(Class::Create, "the provider finds no such resource now".to_owned()),
            Err(_) if before == after && self.namespace.is_none() => Vec::new(),
            Err(why) => {
                whole(Class::Unknown, format!("this may need a replacement; the provider was not asked: {why}"))
            }
        })
    }

    fn ask(&self, proposed: &Object) -> Result<Forecast, String> {
        let namespace = self.namespace.as_deref().ok_or("that needs a cluster")?;
        let mut connected = self.connected.borrow_mut();
        let (outlook, tasks) = match &mut *connected {
            Some(connected) => connected,
            empty => {
                let tasks = tokio::runtime::Runtime::new().map_err(|error| error.to_string())?;
                let client = tasks.block_on(kube::Client::try_default()).map_err(|error| error.to_string())?;
                empty.insert((Outlook::new(Runtime::new(client, ""), namespace), tasks))
            }
        };
        tasks.block_on(outlook.forecast(proposed, |value| !value.is_object() && !value.is_array() && !is_known(value)))
    }
}

fn classed(Edit { field, from, to }: Edit, replaced: &[String], before: &Value, after: &Value) -> Change {
    let (top, entry) = field.split_once('.').map_or((&*field, None), |(top, entry)| (top, Some(entry)));
    let asked = |parameters: &Value| entry.map_or(&parameters[top], |entry| &parameters[top][entry]).clone();
    let is_drift = asked(before) == asked(after);
    let (class, note) = match (replaced.iter().any(|it| it == top), is_drift) {
        (true, _) => (Class::Held, Some("needs a replacement, which waits for `corbel approve --replacement`")),
        (false, true) => (Class::InPlace, Some("drift: the resource differs from its spec already")),
        (false, false) => (Class::InPlace, None),
    };
    Change { class, field: Some(field), from, to, note: note.map(str::to_owned), ..Change::default() }
}
