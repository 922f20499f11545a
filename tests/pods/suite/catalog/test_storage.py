from harness.cloud import Cloud
from harness.team import Team, claim


def test_a_buckets_secret_leads_to_a_bucket(team: Team, cloud: Cloud) -> None:
    spec = {"parameters": {"region": "us-east-1"}, "writeConnectionSecretToRef": {"name": "uploads"}}
    team.apply(claim("storage.example.org/v1alpha1", "Bucket", "uploads", **spec))
    team.ready("buckets.storage.example.org", "uploads")
    bucket = team.secret("uploads")["name"]
    cloud.s3("PUT", f"/{bucket}/ware", "anvil")
    assert cloud.s3("GET", f"/{bucket}/ware") == "anvil"
    assert "<Status>Enabled</Status>" in cloud.s3("GET", f"/{bucket}?versioning")


def test_a_queues_secret_leads_to_a_queue(team: Team, cloud: Cloud) -> None:
    spec = {"parameters": {"region": "us-east-1"}, "writeConnectionSecretToRef": {"name": "orders"}}
    team.apply(claim("messaging.example.org/v1alpha1", "Queue", "orders", **spec))
    team.ready("queues.messaging.example.org", "orders")
    secret = team.secret("orders")
    cloud.sqs("SendMessage", QueueUrl=secret["url"], MessageBody="anvil")
    assert [message["Body"] for message in cloud.sqs("ReceiveMessage", QueueUrl=secret["url"])["Messages"]] == ["anvil"]
    attributes = cloud.sqs("GetQueueAttributes", QueueUrl=secret["url"], AttributeNames=["RedrivePolicy"])
    assert secret["deadLetterUrl"].rpartition("/")[2] in attributes["Attributes"]["RedrivePolicy"]
