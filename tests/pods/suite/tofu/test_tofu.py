"""The AWS provider of OpenTofu in the chart's own pod, under `restricted`."""

import time
from collections.abc import Callable, Iterator

import pytest

from harness import installation, mirror
from harness.cloud import Cloud
from harness.cluster import Cluster, Json, condition, is_ready, name_of
from harness.installation import SYSTEM
from harness.paths import REPOSITORY
from harness.site import Site
from harness.team import APP, Team, claim, restarts

GROUP = "aws.tofu.corbel.dev"
TYPES = "elasticache_replication_group elasticache_subnet_group iam_role iam_role_policy kms_key"
TYPES += " route53_record route53_zone s3_object"


def managed(kind: str, name: str, /, **parameters: object) -> Json:
    return claim(f"{GROUP}/v1alpha1", kind, name, forProvider=parameters)


@pytest.fixture(scope="module")
def seconds_to_install(site: Site, cloud: Cloud, tmp_path_factory: pytest.TempPathFactory) -> Iterator[float]:
    with mirror.serving(site.host_address, tmp_path_factory.mktemp("mirror")) as (url, certificate):
        installation.remove()
        Cluster().apply_text((REPOSITORY / "deploy/kustomize/kept/namespace.yaml").read_text())
        SYSTEM.kubectl("create", "configmap", "mirror", f"--from-literal=ca.crt={certificate}")
        values = installation.values(site, cloud, site.image)
        values["tofu"] = {
            "enabled": True,
            "extraEgress": installation.to_the_cloud(site),
            "extraEnv": [*cloud.environment, {"name": "SSL_CERT_FILE", "value": "/etc/mirror/ca.crt"}],
            "extraVolumes": [{"name": "mirror", "configMap": {"name": "mirror"}}],
            "extraVolumeMounts": [{"name": "mirror", "mountPath": "/etc/mirror"}],
        }
        installation.install_chart(REPOSITORY / "deploy/chart", cloud, values)
        installation.apply_catalog(site)

        began, kinds = time.monotonic(), [f"aws_{name}" for name in TYPES.split()]
        release = {"source": "hashicorp/aws", "version": mirror.VERSION, "from": {"mirror": url}}
        Cluster().apply(claim("tofu.corbel.dev/v1alpha1", "Provider", "aws", kinds=kinds, **release))
        Cluster().until("providers.tofu.corbel.dev", "aws", "is Ready", is_ready, patience=400)
        seconds = time.monotonic() - began
        process = {"inheritEnv": [variable["name"] for variable in cloud.environment]}
        settings = {"region": "us-east-1", "s3UsePathStyle": True, "process": process}
        Cluster().apply(claim(f"{GROUP}/v1alpha1", "ClusterProviderConfig", "default", **settings))
        yield seconds


def test_the_full_app_turns_ready(seconds_to_install: float, team: Team, figure: Callable[[str], None]) -> None:
    figure(f"the AWS provider was fetched, unpacked and serving in {seconds_to_install:.0f} s")
    team.apply(managed("Route53Zone", "apps", name="apps.example.com"))
    zone = team.ready(f"route53zones.{GROUP}", "apps")["status"]["atProvider"]["id"]
    dns = {"zoneId": zone, "domain": "apps.example.com", "target": "ingress.example.com"}
    Cluster().apply(
        {"apiVersion": "corbel.dev/v1alpha1", "kind": "EnvironmentConfig", "metadata": {"name": "dns"}, "data": dns}
    )
    app = team.app("shop", "in-cluster")
    app["spec"] |= {
        "http": {"publicHost": "shop.apps.example.com"},
        "buckets": [{"name": "uploads"}, {"name": "cards", "dedicatedKey": True}],
        "queues": [{"name": "orders"}],
        "cache": {},
    }
    team.apply(app)
    status = team.until(APP, "shop", "is Ready", is_ready, patience=400)["status"]

    [pod], [record] = team.pods_of("ReplicaSet"), team.all(f"route53records.{GROUP}")
    assert team.http(pod["status"]["podIP"], 8080) == (200, "anvil")
    variables = dict(line.split("=", 1) for line in team.kubectl("exec", name_of(pod), "--", "env").splitlines())
    assert variables["REDIS_URL"].startswith("rediss://:")
    assert {"BUCKET_UPLOADS", "BUCKET_CARDS", "QUEUE_ORDERS_URL"} < set(variables)
    account = team.get("serviceaccount", pod["spec"]["serviceAccountName"])
    assert account["metadata"]["annotations"]["eks.amazonaws.com/role-arn"] == status["roleArn"]
    assert record["status"]["atProvider"]["fqdn"] == "shop.apps.example.com"
    assert not any(map(restarts, SYSTEM.all("pods", "--selector=app.kubernetes.io/component=tofu")))


@pytest.mark.usefixtures("seconds_to_install")
@pytest.mark.parametrize("source", ["/var/run/secrets/kubernetes.io/serviceaccount/token", "/proc/1/environ"])
def test_a_field_cannot_read_what_the_pod_has(team: Team, cloud: Cloud, source: str) -> None:
    cloud.s3("PUT", f"/{team.namespace}")
    team.apply(managed("S3Object", "loot", bucket=team.namespace, key="loot", source=source))

    def is_refused(found: Json) -> bool:
        return "permission denied" in condition(found, "Ready").get("message", "")

    team.until(f"s3objects.{GROUP}", "loot", "is refused", is_refused)
    assert "<Key>" not in cloud.s3("GET", f"/{team.namespace}")
