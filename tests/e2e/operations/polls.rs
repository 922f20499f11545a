//! The pace of polls.

use serde_json::json;

use super::stage::Stage;
use crate::support::*;

const QUEUE: Kind = ("aws.corbel.dev/v1alpha1", "Queue");
const CONFIG: Kind = (QUEUE.0, "ClusterProviderConfig");
const QUEUES: usize = 40;

#[tokio::test]
async fn quiet_at_rest_polls_wait_for_their_turn_and_an_edit_does_not_wait_for_them() {
    let stage = Stage::private(Options { aws: true, ..BARE }).await;
    let replica = stage.start("before", "--controllers aws").await;
    stage.patch(CONFIG, "default", json!({"spec": {"requestsPerSecond": 1000}})).await;
    for number in 0..QUEUES {
        stage.apply_spec(QUEUE, &format!("q{number:02}"), json!({"forProvider": {"region": "us-east-1"}})).await;
    }
    stage.eventually("all are Ready", async || stage.list(QUEUE).await, |all| all.iter().all(is_ready)).await;
    let publishing = format!("q{}", QUEUES - 2);
    stage.patch(QUEUE, &publishing, json!({"spec": {"writeConnectionSecretToRef": {"name": "out"}}})).await;
    stage.ready(QUEUE, &publishing).await;
    drop(replica);
    stage.delete_and_wait(SECRET, "out").await;

    // At this rate a round of polls takes four minutes, which is longer than any wait of a test.
    stage.patch(CONFIG, "default", json!({"spec": {"requestsPerSecond": 1}})).await;
    let earlier = stage.aws().calls(Scope::All).await.unwrap().len();
    let replica = stage.start("after", "--controllers aws").await;
    replica.until_idle(&stage, &stage.list(QUEUE).await).await;
    let last = format!("q{}", QUEUES - 1);
    stage.edit_parameters(QUEUE, &last, json!({"visibilityTimeoutSeconds": 77})).await;
    assert_eq!(stage.ready(QUEUE, &last).await["status"]["observedGeneration"], 2);

    stage.exists(SECRET, "out").await;

    let calls = stage.aws().calls(Scope::All).await.unwrap().split_off(earlier);
    let count = |action: &str| calls.iter().filter(|call| call.action == action).count();
    assert_eq!(count("SetQueueAttributes"), 1);
    assert!(count("GetQueueAttributes") < QUEUES * 3 / 4, "{calls:?}");
}
