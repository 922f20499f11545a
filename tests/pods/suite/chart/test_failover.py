import time
from collections.abc import Callable

from harness.cloud import Cloud
from harness.cluster import dig, is_ready, name_of
from harness.installation import SYSTEM
from harness.shell import until
from harness.team import DATABASE, Team, database


def leader(component: str) -> str:
    holder = SYSTEM.until("lease", f"corbel-{component}", "is held", lambda lease: dig(lease, "spec.holderIdentity"))
    return next(name for name in map(name_of, SYSTEM.all("pods")) if holder["spec"]["holderIdentity"].startswith(name))


def test_a_database_is_created_once_though_the_leaders_are_killed_meanwhile(
    team: Team, cloud: Cloud, figure: Callable[[str], None]
) -> None:
    leaders = [leader(component) for component in ("core", "aws", "postgres")]
    before = len(cloud.actions("*"))
    with cloud.paused("*"):
        team.apply(database("orders", "aws"))
        until("RDS is creating it", lambda: "CreateDBInstance" in cloud.actions("*")[before:])
        assert not is_ready(team.get(DATABASE, "orders"))
        SYSTEM.kubectl("delete", "pod", *leaders, "--force", "--grace-period=0")
        killed = time.monotonic()
    team.ready(DATABASE, "orders")
    figure(f"Ready {time.monotonic() - killed:.0f} s after the leaders were killed")
    assert not {leader(component) for component in ("core", "aws", "postgres")} & set(leaders)
    assert cloud.actions("*")[before:].count("CreateDBInstance") == 1
    team.write_row("orders", "anvil")
    assert team.rows("orders") == "anvil"
