import re
from collections.abc import Callable
from pathlib import Path

from harness import installation
from harness.cluster import is_ready, name_of
from harness.installation import SYSTEM
from harness.shell import until
from harness.site import Site
from harness.team import Team, claim, restarts

CLAIMS = 300


def mebibytes(metric: str, pod: str, metrics: str) -> float:
    [value] = re.findall(rf'^{metric}\{{container="corbel",.*pod="{pod}"\}} (\S+)', metrics, re.MULTILINE)
    return float(value) / 2**20


def test_the_limits_are_in_force_and_leave_room(site: Site, team: Team, figure: Callable[[str], None]) -> None:
    installation.apply_api(site, Path(__file__).with_name("boxes.yaml"))
    team.apply(*(claim("suite.example.org/v1", "Box", f"box-{number}", size=number) for number in range(CLAIMS)))
    until("all are Ready", lambda: sum(map(is_ready, team.all("boxes.v1.suite.example.org"))), CLAIMS.__eq__)

    peaks: dict[str, float] = {}
    for pod in SYSTEM.all("pods"):
        assert restarts(pod) == 0, pod["status"]["containerStatuses"]
        metrics = SYSTEM.kubectl("get", "--raw", f"/api/v1/nodes/{pod['spec']['nodeName']}/proxy/metrics/cadvisor")
        peak = mebibytes("container_memory_max_usage_bytes", name_of(pod), metrics)
        limit = mebibytes("container_spec_memory_limit_bytes", name_of(pod), metrics)
        assert 0 < peak < limit / 2
        component = f"{pod['metadata']['labels']['app.kubernetes.io/component']} (limit {limit:.0f} MiB)"
        peaks[component] = max(peak, peaks.get(component, 0))
    assert len(peaks) == 3
    figure("peak memory: " + ", ".join(f"{peak:.0f} MiB for {component}" for component, peak in peaks.items()))
