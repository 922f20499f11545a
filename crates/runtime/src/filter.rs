//! Which objects of a kind a cache holds.

use corbel_api::Object;
use serde_json::Value;

use crate::api::selector_parameter;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Filter {
    /// A label that they have.
    pub(crate) mark: Option<&'static str>,
    /// A label that names their shard, and the name. Those of the default shard lack the label.
    pub(crate) share: Option<(&'static str, Option<String>)>,
    /// Their namespace, if not any.
    pub(crate) namespace: Option<String>,
}

impl Filter {
    /// The part of a list's or a watch's query that selects them.
    pub(crate) fn parameter(&self) -> String {
        let share = self.share.as_ref().map(|(label, shard)| match shard {
            Some(shard) => format!("{label}={shard}"),
            None => format!("!{label}"),
        });
        let terms: Vec<&str> = self.mark.into_iter().chain(share.as_deref()).collect();
        selector_parameter((!terms.is_empty()).then(|| terms.join(",")).as_deref())
    }

    pub(crate) fn is_in_share(&self, object: &Object) -> bool {
        self.share.as_ref().is_none_or(|(label, shard)| object.label(label) == shard.as_deref())
    }

    /// Labels a whole object so that it is in the share.
    pub(crate) fn stamp(&self, mut body: Value) -> Value {
        if let Some((label, Some(shard))) = &self.share
            && let Some(labels) = body.pointer_mut("/metadata/labels").and_then(Value::as_object_mut)
        {
            labels.insert((*label).to_owned(), shard.as_str().into());
        }
        body
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_object_is_in_the_share_that_stamped_it_and_in_no_other() {
        let filter = |shard: Option<&str>| Filter {
            mark: Some("m"),
            share: Some(("s", shard.map(str::to_owned))),
            namespace: None,
        };
        let shards = [None, Some("a"), Some("b")];
        for writer in shards {
            let object = filter(writer).stamp(json!({"metadata": {"labels": {"m": "1"}}})).into();
            assert_eq!(shards.map(|reader| filter(reader).is_in_share(&object)), shards.map(|one| one == writer));
        }
        assert_eq!(filter(None).parameter(), "&labelSelector=m%2C%21s");
        assert_eq!(filter(Some("a")).parameter(), "&labelSelector=m%2Cs%3Da");
        assert_eq!(Filter::default().parameter(), "");
    }
}
