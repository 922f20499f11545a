//! A queue's fields, and SQS's attributes for them.

use std::collections::HashMap;

use aws_sdk_sqs::types::QueueAttributeName as Attribute;
use corbel_provider::Differences;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{config::RegionName, tags::Tags};

pub(super) type Attributes = HashMap<Attribute, String>;

const NAME: &str = r"^[A-Za-z0-9_-]+(\.fifo)?$";

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!has(self.name) || self.name.endsWith('.fifo') == self.fifo",
    "message": "the name of a FIFO queue, and of no other, ends in .fifo"
}, {
    "rule": "!has(self.deadLetter) || self.deadLetter.queueName.endsWith('.fifo') == self.fifo",
    "message": "a queue and its dead-letter queue are both FIFO or both not"
}, {
    "rule": "!has(self.contentBasedDeduplication) || self.fifo",
    "message": "contentBasedDeduplication is for FIFO queues"
}]))]
pub(crate) struct Parameters {
    /// The AWS region.
    pub(super) region: RegionName,
    /// The queue's name; derived from the object's, if omitted.
    #[schemars(length(max = 80), regex(pattern = NAME))]
    pub(super) name: Option<String>,
    /// Keeps messages in order, and drops duplicates. A derived name gets `.fifo` added.
    #[serde(default)]
    #[schemars(extend("x-kubernetes-validations" = [{"rule": "self == oldSelf", "message": "cannot be changed"}]))]
    pub(super) fifo: bool,
    /// Takes messages of a FIFO queue with the same body for duplicates.
    content_based_deduplication: Option<bool>,
    /// How long a received message is hidden from other receivers.
    #[schemars(range(min = 0, max = 43_200))]
    visibility_timeout_seconds: Option<i32>,
    /// How long a message is kept. Lowering it drops older messages.
    #[schemars(range(min = 60, max = 1_209_600))]
    message_retention_seconds: Option<i32>,
    /// How long a new message is hidden.
    #[schemars(range(min = 0, max = 900))]
    delay_seconds: Option<i32>,
    /// How long a receive waits for a message.
    #[schemars(range(min = 0, max = 20))]
    receive_wait_seconds: Option<i32>,
    /// The largest message.
    #[schemars(range(min = 1024, max = 1_048_576))]
    maximum_message_bytes: Option<i32>,
    /// The KMS key for new messages. Without one, SQS's own keys encrypt a new queue's.
    #[schemars(length(min = 1, max = 2048))]
    pub(super) kms_key_id: Option<String>,
    /// Where a message goes that is received too often. Removing this field turns that off.
    pub(super) dead_letter: Option<DeadLetter>,
    /// Lets deletion destroy the messages. Otherwise only an empty queue is deleted.
    pub(super) delete_contents: Option<bool>,
    /// Tags. Those that others have added are left alone.
    pub(super) tags: Option<Tags>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct DeadLetter {
    /// A queue of the same namespace, account and region, such as the `status.atProvider.name` of a Queue.
    #[schemars(length(max = 80), regex(pattern = NAME))]
    pub(super) queue_name: String,
    /// How often a message is received before it is moved.
    #[schemars(range(min = 1, max = 1000))]
    max_receive_count: i32,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Observation {
    /// The queue's name.
    pub(super) name: String,
    /// Its URL.
    pub(super) url: String,
    /// Its ARN.
    pub(super) arn: String,
    /// Whether the spec has set its dead-letter queue.
    pub(super) manages_dead_letter: bool,
    /// The keys of the tags that the spec has set.
    pub(super) managed_tags: Vec<String>,
}

impl Parameters {
    /// The attributes to send, where the queue has `live`. `arn_of` gives the ARN for a queue's name.
    pub(super) fn changes(
        &self,
        live: &Attributes,
        managed_dead_letter: bool,
        arn_of: impl Fn(&str) -> String,
        into: &mut Differences,
    ) -> Attributes {
        let text = |number: Option<i32>| number.map(|number| number.to_string());
        let deduplication = self.content_based_deduplication.map(|on| on.to_string());
        let redrive = self.dead_letter.as_ref().map(|it| redrive(&arn_of(&it.queue_name), it.max_receive_count.into()));
        let mut changes = Attributes::new();
        for (field, attribute, desired) in [
            ("contentBasedDeduplication", Attribute::ContentBasedDeduplication, deduplication),
            ("visibilityTimeoutSeconds", Attribute::VisibilityTimeout, text(self.visibility_timeout_seconds)),
            ("messageRetentionSeconds", Attribute::MessageRetentionPeriod, text(self.message_retention_seconds)),
            ("delaySeconds", Attribute::DelaySeconds, text(self.delay_seconds)),
            ("receiveWaitSeconds", Attribute::ReceiveMessageWaitTimeSeconds, text(self.receive_wait_seconds)),
            ("maximumMessageBytes", Attribute::MaximumMessageSize, text(self.maximum_message_bytes)),
            ("kmsKeyId", Attribute::KmsMasterKeyId, self.kms_key_id.clone()),
            ("deadLetter", Attribute::RedrivePolicy, redrive.or(managed_dead_letter.then(String::new))),
        ] {
            let observed = live.get(&attribute).cloned().unwrap_or_default();
            let observed = if attribute == Attribute::RedrivePolicy { normal_redrive(&observed) } else { observed };
            changes.extend(into.value(field, desired, Some(observed)).map(|value| (attribute, value)));
        }
        changes
    }
}

fn redrive(arn: &str, count: i64) -> String {
    json!({"deadLetterTargetArn": arn, "maxReceiveCount": count}).to_string()
}

/// SQS returns the policy with its own spacing, and the count as a number or as text.
fn normal_redrive(policy: &str) -> String {
    let policy: Value = serde_json::from_str(policy).unwrap_or_default();
    let count = policy["maxReceiveCount"].as_i64().or_else(|| policy["maxReceiveCount"].as_str()?.parse().ok());
    policy["deadLetterTargetArn"].as_str().map(|arn| redrive(arn, count.unwrap_or_default())).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn changes(spec: Value, managed: bool) -> Attributes {
        let live = r#"{"maxReceiveCount": "5", "deadLetterTargetArn": "arn:dead"}"#;
        let live = Attributes::from([(Attribute::RedrivePolicy, live.to_owned())]);
        let spec: Parameters = serde_json::from_value(spec).unwrap();
        spec.changes(&live, managed, |name| format!("arn:{name}"), &mut Differences::default())
    }

    #[test]
    fn a_dead_letter_queue_is_compared_by_meaning_and_removed_only_if_the_spec_set_it() {
        let same = json!({"region": "us-east-1", "deadLetter": {"queueName": "dead", "maxReceiveCount": 5}});
        assert!(changes(same, true).is_empty());
        assert!(changes(json!({"region": "us-east-1"}), false).is_empty());
        assert_eq!(changes(json!({"region": "us-east-1"}), true)[&Attribute::RedrivePolicy], "");
    }
}
