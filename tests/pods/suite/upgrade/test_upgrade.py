"""From the last release, with live claims."""

from collections.abc import Iterator

import pytest

from harness import installation, release
from harness.cloud import Cloud
from harness.cluster import Json, dig, is_ready, name_of
from harness.installation import SYSTEM
from harness.paths import REPOSITORY
from harness.shell import until
from harness.site import Site
from harness.team import APP, DATABASE, Team, database, new_namespace, restarts

CLASSES = ["in-cluster", "shared", "aws"]


def pods(team: Team) -> dict[str, object]:
    running = team.pods_of("StatefulSet") + team.pods_of("ReplicaSet")
    return {name_of(pod): (pod["metadata"]["uid"], restarts(pod)) for pod in running}


def secrets(team: Team) -> dict[str, object]:
    return {name_of(secret): (secret["metadata"]["uid"], secret["data"]) for secret in team.all("secrets")}


@pytest.fixture(scope="module")
def team(site: Site, cloud: Cloud) -> Iterator[Team]:
    if not site.previous_image:
        pytest.skip("the upgrade needs --previous")
    installation.remove()
    installation.install(site, cloud, release.source(), site.previous_image)
    team = Team(site, new_namespace())
    # That release's App starts no pod under `restricted`, and its migration does not wait for a NetworkPolicy.
    team.kubectl("create", "namespace", team.namespace)
    team.apply(team.app("shop", "shared"), *(database(name, name) for name in CLASSES))
    for name in CLASSES:
        team.write_row(name, name)
    assert team.page("shop") == (200, "anvil")
    yield team
    team.delete("namespace", team.namespace)


def until_every_controller_has_seen_every_claim(team: Team) -> None:
    """An edit that changes no child shows that the new core has been through each claim."""
    current = {name_of(pod) for pod in SYSTEM.all("pods") if not dig(pod, "metadata.deletionTimestamp")}

    def are_new(leases: list[Json]) -> bool:
        return all((dig(lease, "spec.holderIdentity") or "").startswith(tuple(current)) for lease in leases)

    until("the new pods lead", lambda: SYSTEM.all("leases"), are_new)
    for kind, name in [(APP, "shop"), *((DATABASE, name) for name in CLASSES)]:
        team.patch(kind, name, {"spec": {"retainFor": "100h"}})
    until("every claim is Ready", lambda: team.all("claim"), lambda claims: all(map(is_ready, claims)))


def test_helm_upgrade_restarts_no_pod_and_changes_no_secret(site: Site, cloud: Cloud, team: Team) -> None:
    before = pods(team), secrets(team)
    assert len(before[0]) == 2
    instance = team.get(DATABASE, "aws")["status"]["identifier"]
    calls = len(cloud.actions(instance))

    repository, tag = site.image.split(":")
    image = f"--set-string=image.repository={repository},image.tag={tag}"
    installation.helm("upgrade", "corbel", REPOSITORY / "deploy/chart", "--reset-then-reuse-values", image)
    assert {found["spec"]["template"]["spec"]["containers"][0]["image"] for found in SYSTEM.all("deployments")} == {
        site.image
    }
    until_every_controller_has_seen_every_claim(team)

    assert (pods(team), secrets(team)) == before
    assert [action for action in cloud.actions(instance)[calls:] if not action.startswith(("Describe", "List"))] == []
    assert [team.rows(name) for name in CLASSES] == CLASSES


def test_with_the_new_catalog_every_database_keeps_its_rows_and_its_login(site: Site, team: Team) -> None:
    logins = {name: team.log_in(name) for name in [*CLASSES, "shop-db"]}
    installation.apply_catalog(site)
    latest = {dig(composition, "status.revision") for composition in team.all("compositions.corbel.dev")}

    def behind() -> list[Json]:
        return [
            found for found in team.all("claim") if not is_ready(found) or found["status"]["revision"] not in latest
        ]

    until("every claim is Ready on the new catalog", behind, lambda claims: not claims)
    for name, old in logins.items():
        new = team.log_in(name)
        assert (new["username"], new["password"]) == (old["username"], old["password"])
        # The App's migration may have run again.
        assert set(team.rows(name).split()) == {"anvil" if name == "shop-db" else name}
        assert team.psql(old, "SELECT current_user") == old["username"]
    assert team.page("shop")[0] == 200
