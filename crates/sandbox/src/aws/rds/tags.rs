//! Tags, of which moto takes any number and any text.

use std::collections::BTreeSet;

use xmltree::Element;

use super::{Kind, Rds};
use crate::aws::call::Call;
use crate::aws::params::Params;
use crate::aws::policy::{OWNER_TAG, Target};
use crate::aws::refusal::{Answer, Refusal};
use crate::aws::xml::Fields;

const LIMIT: usize = 50;

/// Checks the tags of any call.
pub(super) fn check(params: &Params) -> Answer {
    let tags = params.list("Tags");
    check_count(tags.len())?;
    let is_legal = |text: &str, longest| {
        text.chars().count() <= longest && text.chars().all(|c| c.is_alphanumeric() || " _.:/=+-@".contains(c))
    };
    for key in tags.iter().map(|tag| tag.text("Key").to_owned()).chain(params.strings("TagKeys")) {
        Refusal::value(format!("Tag keys cannot start with a reserved prefix: {key}"))
            .when(key.starts_with("aws:") || key.starts_with("rds:"))?;
    }
    tags.iter().try_for_each(|tag| {
        let key = tag.text("Key");
        Refusal::value(format!("The tag {key} may only contain letters, digits, spaces and _.:/=+-@, up to 128 in its key and 256 in its value."))
            .when(key.is_empty() || !is_legal(key, 128) || !is_legal(tag.text("Value"), 256))
    })
}

fn check_count(count: usize) -> Answer {
    Refusal::value("A resource can have at most 50 tags.").when(count > LIMIT)
}

impl Rds {
    /// What a call is for, if that exists.
    pub(in crate::aws) async fn target(&self, call: &Call) -> Option<Target> {
        let arn = match Kind::of_action(&call.action) {
            Some((_, kind)) => {
                let id = call.param(kind.id_field()).to_lowercase();
                format!("arn:aws:rds:{}:{}:{}:{id}", self.moto.region, self.moto.account, kind.arn_part())
            }
            None => call.param("ResourceName").to_owned(),
        };
        let tags = self.tags("ListTagsForResource", &[("ResourceName", arn.as_str())].into()).await.ok()?;
        Some(Target { is_marked: tags.items("TagList").any(|tag| tag.text("Key") == OWNER_TAG), arn })
    }

    pub(super) async fn tags(&self, action: &str, params: &Params) -> Answer<Element> {
        let arn = params.text("ResourceName");
        // Automated snapshots and default groups have no record.
        if let Some(key) =
            Kind::key_in_arn(arn).filter(|(_, id)| !id.starts_with("rds:") && !id.starts_with("default."))
        {
            self.record(&key)?;
        }
        let added = params.list("Tags");
        if !added.is_empty() {
            let present = self.call("ListTagsForResource", &[("ResourceName", arn)].into()).await?;
            let keys =
                present.items("TagList").map(|tag| tag.text("Key")).chain(added.iter().map(|tag| tag.text("Key")));
            check_count(keys.collect::<BTreeSet<_>>().len())?;
        }
        self.call(action, params).await
    }
}
