"""The files under deploy/argocd, deploy/flux and deploy/gitops, run by the real tools. Each test leaves them green."""

from collections.abc import Iterator
from dataclasses import dataclass

import pytest

from harness import installation
from harness.argocd import ArgoCd
from harness.cloud import Cloud
from harness.cluster import Json, condition, dig, is_ready, name_of
from harness.fleet import Fleet, served
from harness.flux import Flux
from harness.installation import SYSTEM
from harness.site import Site
from harness.team import DATABASE, Team

CLAIM, CLAIM_FILE = "payments-db", "deploy/gitops/teams/payments/payments-db.yaml"
COMPOSITION_FILE = "compositions/postgresql/aws.yaml"
COMPOSITIONS = "compositions.corbel.dev"


@dataclass
class GitOps:
    tool: ArgoCd | Flux
    fleet: Fleet
    team: Team

    def push(self) -> str:
        commit = self.fleet.commit()
        self.tool.notify()
        return commit

    def revert(self) -> str:
        commit = self.fleet.revert()
        self.tool.notify()
        return commit

    def green(self, commit: str) -> None:
        for part in ["corbel", "platform", "teams"]:
            self.tool.green(part, commit)

    def instance(self) -> str:
        return str(self.team.get(DATABASE, CLAIM)["status"]["identifier"])


@pytest.fixture(scope="module", params=["argocd", "flux"])
def gitops(request: pytest.FixtureRequest, site: Site, cloud: Cloud) -> Iterator[GitOps]:
    if not getattr(site, request.param):
        pytest.skip(f"these need --{request.param}")
    installation.remove()
    with served(site, cloud) as fleet:
        gitops = GitOps(ArgoCd() if request.param == "argocd" else Flux(), fleet, Team(site, "payments"))
        commit = fleet.commit()
        gitops.tool.bootstrap(site, fleet)
        gitops.green(commit)
        assert is_ready(gitops.team.get(DATABASE, CLAIM))
        gitops.team.write_row(CLAIM, "anvil")
        yield gitops


def created(thing: Json) -> str:
    return str(thing["metadata"]["creationTimestamp"])


def test_each_wave_waits_until_the_one_before_is_healthy(gitops: GitOps) -> None:
    definition = gitops.team.get("claimdefinitions.corbel.dev", DATABASE)
    deployments = SYSTEM.all("deployments")
    assert len(deployments) == 3
    assert max(condition(found, "Available")["lastTransitionTime"] for found in deployments) <= created(definition)
    assert condition(definition, "Ready")["lastTransitionTime"] <= created(gitops.team.get("namespace", "payments"))


def test_nothing_stays_out_of_sync(gitops: GitOps) -> None:
    def versions() -> dict[str, str]:
        things = SYSTEM.all("deployments,networkpolicies,services")
        things += gitops.team.all(f"{COMPOSITIONS},claimdefinitions.corbel.dev,{DATABASE},dbinstances,secrets")
        things += [role for role in gitops.team.all("clusterroles") if name_of(role).startswith("corbel")]
        return {f"{thing['kind']} {name_of(thing)}": thing["metadata"]["resourceVersion"] for thing in things}

    gitops.green(gitops.push())
    before = versions(), gitops.tool.syncs()
    for _ in range(2):
        gitops.green(gitops.push())
    assert (versions(), gitops.tool.syncs()) == before


def test_no_child_is_tracked_by_the_tool(gitops: GitOps) -> None:
    def is_tracked(thing: Json) -> bool:
        return any(tool in str(thing["metadata"]) for tool in ("argocd.argoproj.io/", "fluxcd.io/"))

    children = gitops.team.all("dbinstances,dbsubnetgroups,secrets")
    assert is_tracked(gitops.team.get(DATABASE, CLAIM))
    assert children and not any(map(is_tracked, children))


def test_health_is_green_only_once_the_edit_is_live(gitops: GitOps, cloud: Cloud) -> None:
    with cloud.paused(gitops.instance()):
        gitops.fleet.replace(CLAIM_FILE, "size: small", "size: medium, applyImmediately: true")
        commit = gitops.push()
        gitops.team.until(DATABASE, CLAIM, "waits for RDS", lambda claim: "modifying" in str(claim["status"]))
        gitops.tool.waiting("teams", commit)
    gitops.green(commit)
    assert is_ready(gitops.team.get(DATABASE, CLAIM))
    assert [dig(found, "status.atProvider.instanceClass") for found in gitops.team.all("dbinstances")] == [
        "db.m7g.large"
    ]


def test_a_claim_that_rds_refuses_shows_as_failed_until_it_is_reverted(gitops: GitOps) -> None:
    gitops.fleet.replace(CLAIM_FILE, "region: us-east-1", "region: us-east-1, settings: {work_mem: lots}")
    try:
        gitops.tool.red("teams", gitops.push())
        assert "work_mem" in condition(gitops.team.get(DATABASE, CLAIM), "Stalled")["message"]
    finally:
        gitops.green(gitops.revert())


def test_an_invalid_composition_fails_the_platform_and_spares_the_claim(gitops: GitOps) -> None:
    gitops.fleet.replace(COMPOSITION_FILE, "{{claim.spec.parameters.region}}", "{{claim.spec.parameters.reigon}}")
    try:
        gitops.tool.red("platform", gitops.push())
        assert gitops.team.rows(CLAIM) == "anvil"
    finally:
        gitops.green(gitops.revert())


def test_a_rollout_that_soaks_does_not_hold_up_the_teams(gitops: GitOps) -> None:
    slow = "\n  rollout: {waves: [{count: 1, soak: 1h}]}\n  values:\n    edition: 2\n"
    gitops.fleet.replace(COMPOSITION_FILE, "\n  values:\n", slow)
    gitops.fleet.replace(CLAIM_FILE, "spec:\n", "spec:\n  retainFor: 100h\n")
    try:
        commit = gitops.push()
        gitops.tool.rolling_out("platform", commit)
        gitops.tool.green("teams", commit)
        assert not is_ready(gitops.team.get(COMPOSITIONS, "postgresql-aws"))
        assert gitops.team.get(DATABASE, CLAIM)["spec"]["retainFor"] == "100h"
    finally:
        gitops.green(gitops.revert())


def test_a_prune_deletes_the_database_and_its_revert_brings_the_rows_back(gitops: GitOps, cloud: Cloud) -> None:
    instance = gitops.instance()
    (gitops.fleet.folder / CLAIM_FILE).unlink()
    try:
        gitops.green(gitops.push())
        gitops.team.gone(DATABASE, CLAIM)
        assert "DeleteDBInstance" in cloud.actions(instance)
        assert gitops.team.all("dbinstances,secrets") == []
    finally:
        gitops.green(gitops.revert())
    assert is_ready(gitops.team.get(DATABASE, CLAIM))
    assert gitops.team.rows(CLAIM) == "anvil"


def test_a_rename_keeps_the_running_database_and_its_login(gitops: GitOps, cloud: Cloud) -> None:
    instance, login = gitops.instance(), gitops.team.log_in(CLAIM)
    calls = len(cloud.actions(instance))
    gitops.fleet.replace(CLAIM_FILE, f"{{name: {CLAIM}, ", "{name: orders, ")
    gitops.fleet.replace(CLAIM_FILE, "spec:\n", f"spec:\n  movedFrom: {{name: {CLAIM}}}\n")
    gitops.green(gitops.push())
    gitops.team.gone(DATABASE, CLAIM)
    assert gitops.team.rows("orders") == "anvil"
    assert "DeleteDBInstance" not in cloud.actions(instance)[calls:]
    assert gitops.team.log_in("orders") == login
