//! `Queue`, as a claim and as a managed resource.

use serde_json::{Value, json};

use super::{API, claim};
use crate::support::{Kind, Sandbox, Scope};

const QUEUE: Kind = (API, "Queue");
const CLAIM: Kind = ("messaging.example.org/v1alpha1", "Queue");

async fn attributes(sandbox: &Sandbox, url: &Value) -> Value {
    let input = json!({"QueueUrl": url, "AttributeNames": ["All"]});
    sandbox.aws().sqs("GetQueueAttributes", input).await.unwrap()["Attributes"].take()
}

#[tokio::test]
async fn a_message_that_keeps_failing_reaches_the_claims_dead_letter_queue() {
    let sandbox = Sandbox::shared().await;
    claim(&sandbox, CLAIM, json!({"region": "us-east-1", "maxAttempts": 1, "visibilityTimeoutSeconds": 0})).await;
    let (secret, aws) = (sandbox.secret("claim").await, sandbox.aws());
    assert_eq!(attributes(&sandbox, &json!(secret["url"])).await["QueueArn"], secret["arn"]);
    aws.sqs("SendMessage", json!({"QueueUrl": secret["url"], "MessageBody": "poison"})).await.unwrap();
    let receive = async |url: &str| aws.sqs("ReceiveMessage", json!({"QueueUrl": url})).await.unwrap();
    let dead_letter = async || {
        receive(&secret["url"]).await;
        receive(&secret["deadLetterUrl"]).await
    };
    sandbox.eventually("the message is moved", dead_letter, |reply| reply["Messages"][0]["Body"] == "poison").await;

    sandbox.patch(CLAIM, "claim", json!({"spec": {"retainFor": "0s"}})).await;
    sandbox.delete_and_wait(CLAIM, "claim").await;
    for url in [&secret["url"], &secret["deadLetterUrl"]] {
        let writes = aws.writes(Scope::id(url)).await.unwrap();
        assert_eq!(Vec::from_iter(writes.iter().map(|call| &call.action)), ["DeleteQueue"]);
        let create = &aws.writes(Scope::id(url.rsplit('/').next().unwrap())).await.unwrap()[0];
        assert_eq!(create.param("Attributes.SqsManagedSseEnabled"), "true");
    }
}

#[tokio::test]
async fn no_data_lost_a_queue_is_deleted_only_once_its_count_can_be_believed() {
    let sandbox = Sandbox::shared().await;
    for name in ["idle", "late"] {
        sandbox.manage(QUEUE, name, json!({"region": "us-east-1"})).await;
        sandbox.ready(QUEUE, name).await;
        sandbox.delete(QUEUE, name).await;
    }
    let late = sandbox.reports(QUEUE, "late", "if it is still empty in a minute").await;
    let message = json!({"QueueUrl": late["status"]["atProvider"]["url"], "MessageBody": "counted late"});
    sandbox.aws().sqs("SendMessage", message).await.unwrap();
    sandbox.reports(QUEUE, "late", "holds messages; empty it, or set deleteContents").await;
    sandbox.gone(QUEUE, "idle").await;
}

#[tokio::test]
async fn a_fifo_claim_gets_two_fifo_queues_and_stays_so() {
    let sandbox = Sandbox::shared().await;
    claim(&sandbox, CLAIM, json!({"region": "us-east-1", "fifo": true})).await;
    for queue in sandbox.list(QUEUE).await {
        assert_eq!(attributes(&sandbox, &queue["status"]["atProvider"]["url"]).await["FifoQueue"], "true");
        let edit = json!({"spec": {"forProvider": {"fifo": null}}});
        let refusal = sandbox.try_patch(QUEUE, crate::support::name_of(&queue), edit).await.unwrap_err();
        assert!(refusal.contains("cannot be changed"), "{refusal}");
    }
    assert!(sandbox.secret("claim").await["deadLetterUrl"].ends_with(".fifo"));
}

#[tokio::test]
async fn tenants_stay_in_their_namespace_with_their_dead_letters() {
    let sandbox = Sandbox::shared().await;
    let neighbour = sandbox.neighbour().await;
    for namespace in [&sandbox, &neighbour] {
        namespace.manage(QUEUE, "dead", json!({"region": "us-east-1"})).await;
    }
    let to = async |namespace: &Sandbox| {
        let dead_letter = json!({"queueName": namespace.external_name(QUEUE, "dead").await, "maxReceiveCount": 2});
        sandbox.manage(QUEUE, "q", json!({"region": "us-east-1", "deadLetter": dead_letter})).await;
    };
    for _create_then_update in 0..2 {
        to(&neighbour).await;
        sandbox.reports(QUEUE, "q", "belongs to another namespace").await;
        to(&sandbox).await;
        sandbox.ready(QUEUE, "q").await;
    }
    let url = &sandbox.get(QUEUE, "q").await["status"]["atProvider"]["url"];
    assert!(attributes(&sandbox, url).await["RedrivePolicy"].is_string());
    sandbox.edit_parameters(QUEUE, "q", json!({"deadLetter": null, "kmsKeyId": "alias/own"})).await;
    sandbox.ready(QUEUE, "q").await;
    let after = attributes(&sandbox, url).await;
    assert_eq!((&after["RedrivePolicy"], &after["KmsMasterKeyId"]), (&Value::Null, &json!("alias/own")));
}
