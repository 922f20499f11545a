from collections.abc import Iterator
from functools import partial

import pytest

from harness.cluster import Json, dig, is_ready, name_of
from harness.installation import SYSTEM
from harness.shell import until
from harness.site import Site
from harness.team import Team

METRICS, WEBHOOK = 8080, 9443


@pytest.fixture(scope="module")
def monitoring(site: Site) -> Team:
    monitoring = Team(site, "monitoring")
    monitoring.create_namespace()
    return monitoring


def corbel_pods() -> list[Json]:
    def are_settled(pods: list[Json]) -> bool:
        return len(pods) == 6 and all(is_ready(pod) and not dig(pod, "metadata.deletionTimestamp") for pod in pods)

    return until("Corbel's six pods are Ready", lambda: SYSTEM.all("pods"), are_settled)


def is_core(pod: Json) -> bool:
    return name_of(pod).startswith("corbel-core")


@pytest.mark.parametrize("family", ["IPv4", "IPv6"])
def test_every_pod_listens_on(family: str, monitoring: Team) -> None:
    for pod in corbel_pods():
        addresses = [found["ip"] for found in pod["status"]["podIPs"] if (":" in found["ip"]) == (family == "IPv6")]
        if not addresses:
            pytest.skip(f"the cluster has no {family}")
        until(f"{name_of(pod)} is reached", partial(monitoring.reaches, addresses[0], METRICS), patience=30)
        assert monitoring.http(addresses[0], METRICS, "/readyz")[0] == 200
        assert monitoring.reaches(addresses[0], WEBHOOK) == is_core(pod)


@pytest.fixture
def copy_name() -> Iterator[str]:
    yield "copy"
    SYSTEM.kubectl("delete", "pod", "copy", "--ignore-not-found")


def test_a_pod_starts_on_a_kernel_without_ipv6(site: Site, copy_name: str) -> None:
    if not site.is_own_node:
        pytest.skip("only the suite's own node has the seccomp profile that takes IPv6 away")
    spec = SYSTEM.get("deployment", "corbel-core")["spec"]["template"]["spec"]
    # As after booting with ipv6.disable=1, an IPv6 socket gives EAFNOSUPPORT.
    spec["securityContext"]["seccompProfile"] = {"type": "Localhost", "localhostProfile": "no-ipv6.json"}
    spec["restartPolicy"] = "Never"
    SYSTEM.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": copy_name}, "spec": spec})
    pod = SYSTEM.until("pod", copy_name, "has started", lambda pod: is_ready(pod) or pod["status"]["phase"] == "Failed")
    assert is_ready(pod), SYSTEM.kubectl("logs", copy_name)


def test_only_monitoring_reads_metrics(site: Site, monitoring: Team, team: Team) -> None:
    if not site.enforces_network_policies:
        pytest.skip("nothing enforces network policies")
    for pod in corbel_pods():
        address = pod["status"]["podIP"]
        until("monitoring is let in", partial(monitoring.reaches, address, METRICS), patience=30)
        assert monitoring.http(address, METRICS, "/metrics")[0] == 200
        assert not team.reaches(address, METRICS)


def test_corbels_pods_reach_only_the_listed_ports(site: Site, team: Team, copy_name: str) -> None:
    if not site.enforces_network_policies:
        pytest.skip("nothing enforces network policies")
    listener = team.start_listener()
    # Corbel's image has no shell, so another pod wears its labels.
    system = Team(site, SYSTEM.namespace)
    system.client = system.start_pod(copy_name)
    until("a pod without them gets there", lambda: system.reaches(listener, 8080))
    system.kubectl("label", "pod", copy_name, "app.kubernetes.io/name=corbel", "app.kubernetes.io/component=aws")
    until("a pod with them does not", lambda: not system.reaches(listener, 8080), patience=30)
    assert system.reaches("kubernetes.default.svc", 443)
