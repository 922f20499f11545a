"""The packaged chart, from its installation to its removal and back. Each test goes on from the one before."""

import json
import tarfile
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml

from harness import installation
from harness.cloud import Cloud
from harness.cluster import Cluster, Json, condition, dig, is_ready, name_of
from harness.installation import SYSTEM, helm
from harness.paths import REPOSITORY
from harness.shell import Failed, run, until
from harness.site import Site
from harness.team import DATABASE, Team, database, new_namespace

API = [REPOSITORY / "compositions/postgresql" / name for name in ("definition.yaml", "shared.yaml")]
DEFINITION = "claimdefinitions.corbel.dev"
PROTECTED = "corbel.dev/protected"
SHARD, ACTIVE_SHARD = "corbel.dev/shard", "corbel.dev/active-shard"


@dataclass
class Release:
    chart: Path
    values: Json


@pytest.fixture(scope="module", autouse=True)
def release(site: Site, cloud: Cloud, tmp_path_factory: pytest.TempPathFactory) -> Release:
    installation.remove()
    folder = tmp_path_factory.mktemp("chart")
    run("helm", "package", REPOSITORY / "deploy/chart", "--destination", folder)
    [chart] = folder.iterdir()
    release = Release(chart, installation.values(site, cloud, site.image) | {"core": {"shards": ["a", "b"]}})
    release.values["postgres"]["shards"] = ["a"]
    installation.install_chart(release.chart, cloud, release.values)
    return release


@pytest.fixture(scope="module")
def team(site: Site) -> Team:
    """With a protected claim, `db`, that a shard serves."""
    installation.apply_api(site, *API)
    team, claim = Team(site, new_namespace()), database("db", "shared")
    claim["metadata"]["labels"] = {PROTECTED: "true", SHARD: "a"}
    team.create_namespace()
    team.apply(claim)
    team.write_row("db", "anvil")
    return team


def may(user: str, verb: str, resource: str, *options: str) -> bool:
    try:
        return Cluster().kubectl("auth", "can-i", verb, resource, f"--as={user}", *options) == "yes\n"
    except Failed as failure:
        if "failed:\nno" not in str(failure):
            raise
        return False


def account(component: str) -> str:
    return f"system:serviceaccount:corbel-system:corbel-{component}"


def test_a_definition_names_its_missing_right_until_that_is_granted(site: Site) -> None:
    cluster = Cluster()
    cluster.apply_text(API[0].read_text())
    missing = 'corbel-core" cannot list resource "postgresqlinstances"'
    cluster.until(
        DEFINITION, DATABASE, "names it", lambda found: missing in condition(found, "Ready").get("message", "")
    )
    cluster.apply_text(run(site.corbel, "export", "rbac", *API))
    cluster.ready(DEFINITION, DATABASE)


def test_each_account_is_kept_to_its_own(team: Team) -> None:
    rights = {
        ("aws", "patch", "dbinstances.aws.corbel.dev"): True,
        ("aws", "delete", "dbinstances.aws.corbel.dev"): False,
        ("aws", "list", "databases.postgres.corbel.dev"): False,
        ("postgres", "list", "clusterproviderconfigs.aws.corbel.dev"): False,
        ("postgres", "list", DATABASE): False,
        ("core", "patch", "clusterproviderconfigs.aws.corbel.dev"): False,
        ("core", "delete", DATABASE): False,
        ("core", "create", "deployments.apps"): False,
        ("core", "create", "clusterroles.rbac.authorization.k8s.io"): False,
    }
    assert {(who, verb, kind): may(account(who), verb, kind) for who, verb, kind in rights} == rights


@pytest.mark.parametrize(("shard", "providers_shard"), [("a", "a"), ("b", None)])
def test_a_resource_follows_its_claim_to_a_shard_that_its_provider_has(
    team: Team, shard: str, providers_shard: str | None
) -> None:
    neighbour, claim = Team(team.site, new_namespace()), database("db", "shared")
    claim["metadata"]["labels"] = {SHARD: shard}
    neighbour.create_namespace()
    neighbour.apply(claim)
    neighbour.write_row("db", "anvil")

    def served_by() -> list[set[str | None]]:
        kinds = [DATABASE, "databases.postgres.corbel.dev,roles.postgres.corbel.dev"]
        return [{thing["metadata"]["labels"].get(ACTIVE_SHARD) for thing in neighbour.all(kind)} for kind in kinds]

    until("each is in its shard", served_by, lambda shards: shards == [{shard}, {providers_shard}])
    neighbour.set_parameters("db", size="medium")
    assert neighbour.rows("db") == "anvil"
    neighbour.delete(DATABASE, "db")
    neighbour.gone(DATABASE, "db")


@pytest.mark.parametrize("role", ["view", "edit"])
def test_kubernetes_own_roles_cover_claims(team: Team, role: str) -> None:
    team.kubectl("create", "rolebinding", role, f"--clusterrole={role}", f"--user={role}")
    until("it may list them", lambda: may(role, "list", DATABASE, f"--namespace={team.namespace}"))
    assert may(role, "create", DATABASE, f"--namespace={team.namespace}") == (role == "edit")


def test_the_policies_refuse_to_delete_a_protected_claim_or_to_orphan_one(team: Team) -> None:
    with pytest.raises(Failed, match=f"remove its label {PROTECTED}"):
        team.delete(DATABASE, "db")
    team.apply(database("plain", "shared"))
    team.ready(DATABASE, "plain")
    with pytest.raises(Failed, match="cannot be relied on"):
        team.kubectl("delete", DATABASE, "plain", "--cascade=orphan")


def test_an_upgrade_changes_crds_and_switches_but_not_the_id(release: Release, team: Team, tmp_path: Path) -> None:
    with pytest.raises(Failed, match="cannot change"):
        helm("upgrade", "corbel", release.chart, "--reuse-values", "--set=installationId=another")

    with tarfile.open(release.chart) as archive:
        archive.extractall(tmp_path, filter="data")
    file = tmp_path / "corbel/files/crds/compositions.corbel.dev.yaml"
    crd = yaml.safe_load(file.read_text())
    crd["spec"]["names"]["shortNames"] = ["next"]
    file.write_text(json.dumps(crd))
    helm("upgrade", "corbel", tmp_path / "corbel", "--reuse-values", "--set=core.impersonate=composer")
    assert team.get("crd", name_of(crd))["spec"]["names"]["shortNames"] == ["next"]
    assert may(account("core"), "impersonate", "serviceaccounts/composer")
    assert not may(account("core"), "impersonate", "serviceaccounts/default")


def test_an_uninstall_keeps_the_claims_for_the_next_release(release: Release, team: Team, cloud: Cloud) -> None:
    crds, login = set(map(name_of, team.all("crds"))), team.log_in("db")
    helm("uninstall", "corbel")
    until("no pod is left", lambda: not SYSTEM.all("pods"))
    assert not may(account("core"), "list", "secrets")
    assert {name_of(crd) for crd in team.all("crds") if not dig(crd, "metadata.deletionTimestamp")} == crds
    assert team.rows("db") == "anvil"

    installation.install_chart(release.chart, cloud, release.values)
    team.set_parameters("db", size="medium")
    assert team.log_in("db") == login
    assert team.rows("db") == "anvil"


def test_protection_outlasts_the_namespace_and_can_be_lifted(site: Site, team: Team) -> None:
    login, elsewhere = team.log_in("db"), Team(site, new_namespace())
    elsewhere.create_namespace()
    team.delete("namespace", team.namespace)
    team.until("namespace", team.namespace, "names the label", lambda found: PROTECTED in str(found["status"]))
    claim = team.until(DATABASE, "db", "has lost its children", lambda found: not is_ready(found))
    assert not dig(claim, "metadata.deletionTimestamp")
    assert elsewhere.psql(login, "SELECT name FROM wares") == "anvil"

    team.kubectl("label", DATABASE, "db", f"{PROTECTED}-")
    team.delete(DATABASE, "db")
    team.gone(DATABASE, "db")
