import pytest

from harness.cluster import is_ready, name_of
from harness.shell import Failed, until
from harness.team import Team


@pytest.mark.parametrize("composition", ["in-cluster", "shared", "aws"])
def test_an_app_answers_with_the_row_that_its_migration_wrote(team: Team, composition: str) -> None:
    team.apply(team.app("shop", composition))
    assert team.page("shop") == (200, "anvil")


@pytest.mark.parametrize("composition", ["shared", "aws"])
def test_a_rotation_restarts_the_pods_and_locks_nobody_out(team: Team, composition: str) -> None:
    team.apply(team.app("shop", composition))
    assert team.page("shop") == (200, "anvil")
    old_login, [old_pod] = team.log_in("shop-db"), team.pods_of("ReplicaSet")

    team.set_parameters("shop-db", rotation={"request": "now"})

    def is_replaced() -> bool:
        try:
            team.psql(old_login, "SELECT name FROM wares")
        except Failed as failure:
            pytest.fail(f"a pod with the earlier login was locked out: {failure}")
        pods = team.pods_of("ReplicaSet")
        return name_of(old_pod) not in map(name_of, pods) and any(map(is_ready, pods))

    until("a new pod has taken over", is_replaced)
    new_login, [new_pod] = team.log_in("shop-db"), team.pods_of("ReplicaSet")
    assert new_login["password"] != old_login["password"]
    assert team.kubectl("exec", name_of(new_pod), "--", "printenv", "DATABASE_URL").strip() == new_login["uri"]
    assert team.psql(old_login, "SELECT name FROM wares") == "anvil"
    assert team.page("shop") == (200, "anvil")
