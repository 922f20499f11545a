//! A bucket's lifecycle rules.

use aws_sdk_s3::types::{
    AbortIncompleteMultipartUpload, ExpirationStatus, LifecycleExpiration, LifecycleRule, LifecycleRuleFilter,
    NoncurrentVersionExpiration,
};
use corbel_provider::{Differences, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::calls::incomplete;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.expireAfterDays) || has(self.expireVersionsAfterDays) || has(self.abortUploadsAfterDays)",
    "message": "a rule needs a number of days"
}]))]
pub(super) struct Rule {
    /// The start of the keys that the rule is for; all, if omitted.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(length(max = 1024))]
    prefix: String,
    /// Deletes an object this many days after it was written.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    expire_after_days: Option<i32>,
    /// Deletes a version this many days after it was replaced.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    expire_versions_after_days: Option<i32>,
    /// Discards a multipart upload that is unfinished after this many days.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    abort_uploads_after_days: Option<i32>,
}

impl Rule {
    /// `None` for a rule that does anything which a spec cannot say.
    fn from_aws(live: &LifecycleRule) -> Option<Self> {
        let (filter, expiration) = (live.filter()?, live.expiration());
        let versions = live.noncurrent_version_expiration();
        let is_plain = live.status == ExpirationStatus::Enabled
            && live.transitions().is_empty()
            && live.noncurrent_version_transitions().is_empty()
            && *filter == LifecycleRuleFilter::builder().set_prefix(filter.prefix.clone()).build()
            && expiration.is_none_or(|one| one.date.is_none() && one.expired_object_delete_marker != Some(true))
            && versions.is_none_or(|one| one.newer_noncurrent_versions.is_none());
        is_plain.then(|| Self {
            prefix: filter.prefix.clone().unwrap_or_default(),
            expire_after_days: expiration.and_then(|one| one.days),
            expire_versions_after_days: versions.and_then(|one| one.noncurrent_days),
            abort_uploads_after_days: live
                .abort_incomplete_multipart_upload()
                .and_then(|one| one.days_after_initiation),
        })
    }
}

pub(super) fn to_aws(rules: &[Rule]) -> Result<Vec<LifecycleRule>> {
    let expire = |days| LifecycleExpiration::builder().days(days).build();
    let expire_versions = |days| NoncurrentVersionExpiration::builder().noncurrent_days(days).build();
    let abort = |days| AbortIncompleteMultipartUpload::builder().days_after_initiation(days).build();
    let convert = |(index, rule): (usize, &Rule)| {
        LifecycleRule::builder()
            .id(format!("corbel-{index}"))
            .status(ExpirationStatus::Enabled)
            .filter(LifecycleRuleFilter::builder().prefix(&rule.prefix).build())
            .set_expiration(rule.expire_after_days.map(expire))
            .set_noncurrent_version_expiration(rule.expire_versions_after_days.map(expire_versions))
            .set_abort_incomplete_multipart_upload(rule.abort_uploads_after_days.map(abort))
            .build()
            .map_err(incomplete)
    };
    rules.iter().enumerate().map(convert).collect()
}

/// Whether the rules differ. Their order and ids mean nothing.
pub(super) fn compare(desired: &[Rule], live: &[LifecycleRule], into: &mut Differences) -> bool {
    let desired: Vec<String> = desired.iter().map(|rule| json!(rule).to_string()).collect();
    let describe = |live: &LifecycleRule| match Rule::from_aws(live) {
        Some(rule) => json!(rule).to_string(),
        None => format!("the rule {:?}", live.id().unwrap_or_default()),
    };
    let live: Vec<String> = live.iter().map(describe).collect();
    into.set("lifecycleRules", Some(&desired), live.iter().map(String::as_str)).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quiet_at_rest_rules_match_in_any_order_unless_one_does_more() {
        let rules = json!([{"prefix": "tmp/", "expireAfterDays": 1}, {"abortUploadsAfterDays": 7}]);
        let rules: Vec<Rule> = serde_json::from_value(rules).unwrap();
        let mut live = to_aws(&rules).unwrap();
        live.reverse();
        live[0].filter = Some(LifecycleRuleFilter::builder().build());
        assert!(!compare(&rules, &live, &mut Differences::default()));
        live[1].filter = Some(LifecycleRuleFilter::builder().prefix("tmp/").object_size_less_than(5).build());
        assert!(compare(&rules, &live, &mut Differences::default()));
    }
}
