from collections.abc import Callable, Generator, Iterator
from contextlib import suppress

import pytest

from harness.cloud import Cloud
from harness.cluster import Cluster
from harness.paths import RUN
from harness.shell import Failed
from harness.site import Site
from harness.team import Team, new_namespace


@pytest.fixture(scope="session")
def site() -> Site:
    return Site.load()


@pytest.fixture(scope="session")
def cloud() -> Cloud:
    return Cloud.load()


@pytest.fixture
def team(site: Site) -> Iterator[Team]:
    """A new namespace, under the Pod Security level `restricted`."""
    team = Team(site, new_namespace())
    team.create_namespace()
    yield team
    team.delete("namespace", team.namespace)


@pytest.fixture
def figure(record_property: Callable[[str, object], None]) -> Callable[[str], None]:
    """Adds a measurement to the run's summary."""
    return lambda text: record_property("figure", text)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Function) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.failed:
        for namespace in ["corbel-system", "crossplane-system", "argocd", "flux-system"]:
            with suppress(Failed):
                if logs := Cluster(namespace).kubectl("logs", "--selector=!no-such-label", "--prefix", "--tail=2000"):
                    (RUN / f"{item.name}.{namespace}.log").write_text(logs)
        for value in item.funcargs.values():
            if isinstance(value, Team):
                with suppress(Failed):
                    report.sections.append((f"namespace {value.namespace}", value.account()))
    return report
