import json
from collections.abc import Iterator

import pytest

from harness.shell import Failed, until
from harness.site import Site
from harness.team import TENANT, Team, claim, new_namespace


@pytest.fixture
def tenant(site: Site) -> Iterator[Team]:
    tenant = Team(site, new_namespace())
    spec = {"developers": ["shop"], "podSecurity": "restricted", "retainFor": "0s"}
    tenant.apply(claim("platform.example.com/v1", "Tenant", tenant.namespace, **spec))
    tenant.ready(TENANT, tenant.namespace)
    yield tenant
    tenant.delete(TENANT, tenant.namespace)


def test_a_tenants_developer_runs_an_app_within_its_quota_and_network(tenant: Team) -> None:
    app = json.dumps(tenant.app("shop", "in-cluster"))
    tenant.kubectl("create", "--as=ada", "--as-group=shop", "--filename=-", stdin=app)
    assert tenant.page("shop") == (200, "anvil")
    with pytest.raises(Failed, match='violates PodSecurity "restricted'):
        tenant.start_pod("unconfined", {"securityContext": {}})
    with pytest.raises(Failed, match="exceeded quota"):
        tenant.start_pod("greedy", {"resources": {"requests": {"cpu": "5"}}})


def test_a_tenants_network_is_closed_until_it_is_opened(site: Site, tenant: Team, team: Team) -> None:
    if not site.enforces_network_policies:
        pytest.skip("nothing enforces network policies")
    inside, outside = tenant.start_listener(), team.start_listener()
    until("the tenant reaches its own pod", lambda: tenant.reaches(inside, 8080))
    until("the outsider reaches its own pod", lambda: team.reaches(outside, 8080))
    until("the outsider is kept out", lambda: not team.reaches(inside, 8080), patience=30)
    until("the tenant is kept in", lambda: not tenant.reaches(outside, 8080), patience=30)

    opened = {"allowIngressFrom": [team.namespace], "allowEgressTo": [f"{outside}/32"]}
    tenant.patch(TENANT, tenant.namespace, {"spec": opened})
    until("the outsider is let in", lambda: team.reaches(inside, 8080))
    until("the tenant is let out", lambda: tenant.reaches(outside, 8080))
