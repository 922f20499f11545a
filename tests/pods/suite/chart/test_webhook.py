import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import installation
from harness.cluster import dig, name_of
from harness.installation import SYSTEM
from harness.shell import until
from harness.site import Site
from harness.team import Team, claim

CORE = "--selector=corbel.dev/deployment=corbel-core"


def test_no_conversion_fails_during_a_rolling_restart(site: Site, team: Team, figure: Callable[[str], None]) -> None:
    installation.apply_api(site, Path(__file__).with_name("boxes.yaml"))
    assert dig(team.get("crd", "boxes.suite.example.org"), "spec.conversion.webhook.clientConfig.service.name")
    team.apply(claim("suite.example.org/v1", "Box", "box", size=7))
    path = f"/apis/suite.example.org/v2/namespaces/{team.namespace}/boxes/box"
    until("the webhook answers", lambda: team.kubectl("get", "--raw", path))
    old = set(map(name_of, SYSTEM.all("pods", CORE)))

    def restart() -> None:
        SYSTEM.kubectl("rollout", "restart", "deployment/corbel-core")
        SYSTEM.kubectl("rollout", "status", "deployment/corbel-core", "--timeout=3m")
        until("the old pods are gone", lambda: not old & set(map(name_of, SYSTEM.all("pods", CORE))))

    answers, failures = 0, []
    with team.connection() as connection, ThreadPoolExecutor() as pool:
        restarted = pool.submit(restart)
        while not restarted.done():
            # The API server converts anew for each read of one object.
            connection.request("GET", path)
            body = json.load(connection.getresponse())
            answers += 1
            if dig(body, "spec.compute.size") != 7:
                failures.append(body)
        restarted.result()
    figure(f"{len(failures)} of {answers} conversions failed")
    assert failures == []
    assert answers > 100
