"""From the real Crossplane to Corbel, and back. The tests run in order, on one cluster.

Restates CrossplaneLifecycle.
"""

import json
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from string import Template

import pytest

from harness import crossplane, installation
from harness.cloud import Cloud
from harness.cluster import Cluster, Json, condition, dig, name_of
from harness.crossplane import BACK_DOOR, REGISTRY
from harness.installation import SYSTEM
from harness.paths import REPOSITORY
from harness.shell import run, until
from harness.site import Site

OLD, NEW = crossplane.VERSIONS
PODS = Cluster("crossplane-system")
TEAM = Cluster("suite-shop")
CLUSTER = Cluster()
PACKAGES = {
    "providers.pkg.crossplane.io": "acme-provider-nop",
    "functions.pkg.crossplane.io": "acme-function-dummy",
    "configurations.pkg.crossplane.io": "platform",
}
KEPT = [*PACKAGES, "providerrevisions", "functionrevisions", "configurationrevisions", "crds", "xrds"]
KEPT += ["compositions.apiextensions.crossplane.io", "compositionrevisions.apiextensions.crossplane.io"]
KEPT += ["managedresourcedefinitions", "carts", "xcarts", "nopresources"]


def publish(site: Site, folder: Path, version: str, kinds: list[str]) -> None:
    """Corbel builds the package that Crossplane installs."""
    needs = [
        {"apiVersion": "pkg.crossplane.io/v1", "kind": kind, "package": f"{REGISTRY}/acme/{name}", "version": version}
        for kind, name in [("Provider", "provider-nop"), ("Function", "function-dummy")]
    ]
    meta: Json = {"apiVersion": "meta.pkg.crossplane.io/v1", "kind": "Configuration", "metadata": {"name": "platform"}}
    (folder / "crossplane.yaml").write_text(json.dumps(meta | {"spec": {"dependsOn": needs}}))
    template = Template((Path(__file__).parent / "platform.yaml").read_text())
    for kind in kinds:
        (folder / f"{kind}.yaml").write_text(template.substitute(kind=kind, plural=f"{kind.lower()}s", version=version))
    trust = {**os.environ, "SSL_CERT_FILE": str(crossplane.AUTHORITY), "XDG_CACHE_HOME": str(folder / ".cache")}
    run(site.corbel, "package", "build", folder, "--output", folder / "out.xpkg", environment=trust)
    run(site.corbel, "package", "push", folder / "out.xpkg", f"{BACK_DOOR}/acme/platform:{version}")


def install_crossplane(site: Site) -> None:
    repository, tag = crossplane.IMAGE.split(":")
    values = {
        "image": {"repository": repository, "tag": tag},
        "registryCaBundleConfig": {"name": "registry", "key": "ca.crt"},
    }
    chart = Path(site.crossplane) / "chart"
    helm = ["helm", "install", "crossplane", str(chart), f"--namespace={PODS.namespace}", "--values=-"]
    run(*helm, "--wait", "--timeout=2m", stdin=json.dumps(values))


def install_corbel(site: Site, cloud: Cloud) -> None:
    values = installation.values(site, cloud, site.image)
    values |= {"aws": {"enabled": False}, "postgres": {"enabled": False}, "legacy": {"enabled": True}}
    values["packages"] = {
        "enabled": True,
        "egressPorts": [443, 6443, crossplane.PORT],
        "extraEnv": [{"name": "SSL_CERT_FILE", "value": "/etc/registry/ca.crt"}],
        "extraVolumes": [{"name": "registry", "configMap": {"name": "registry"}}],
        "extraVolumeMounts": [{"name": "registry", "mountPath": "/etc/registry"}],
    }
    installation.helm("install", "corbel", REPOSITORY / "deploy/chart", "--values=-", stdin=json.dumps(values))


def until_healthy(version: str) -> None:
    def is_healthy(package: Json) -> bool:
        is_current = (dig(package, "status.currentIdentifier") or "").endswith(version)
        return is_current and all(condition(package, it).get("status") == "True" for it in ["Installed", "Healthy"])

    for kind, name in PACKAGES.items():
        CLUSTER.until(kind, name, f"is Healthy at {version}", is_healthy)


def until_served(kind: str, name: str, version: str) -> Json:
    """The function has answered, and the provider has seen what it rendered."""
    claim = TEAM.until(kind, name, f"is at {version}", lambda claim: dig(claim, "status.release") == version)
    TEAM.until(kind, name, "is Ready", lambda claim: condition(claim, "Ready").get("status") == "True")
    [reference] = CLUSTER.get(f"x{kind}", dig(claim, "spec.resourceRef.name"))["spec"]["resourceRefs"]

    def is_provided(thing: Json) -> bool:
        is_current = dig(thing, "spec.forProvider.fields.release") == version
        return is_current and condition(thing, "Ready").get("status") == "True"

    return CLUSTER.until("nopresources", reference["name"], "is provided", is_provided)


def serve(kind: str, name: str, version: str) -> Json:
    claim = {"apiVersion": "shop.example.org/v1", "kind": kind, "metadata": {"name": name}, "spec": {}}
    until(f"{kind} is served", lambda: TEAM.apply(claim), lambda _: True)
    return until_served(f"{kind.lower()}s", name, version)


def identities() -> dict[tuple[str, str], object]:
    things = CLUSTER.all(",".join(KEPT), "--all-namespaces")
    found = {(thing["kind"], name_of(thing)): thing["metadata"]["uid"] for thing in things}
    for pod in PODS.all("pods", "--selector=pkg.crossplane.io/revision"):
        found["Pod", name_of(pod)] = (pod["metadata"]["uid"], pod["status"]["containerStatuses"][0]["containerID"])
    return found


@pytest.fixture(scope="module", autouse=True)
def registry(site: Site, tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    if not site.crossplane:
        pytest.skip("needs --crossplane")
    installation.remove()
    CLUSTER.apply_text((REPOSITORY / "deploy/kustomize/kept/namespace.yaml").read_text())
    CLUSTER.kubectl("create", "namespace", PODS.namespace)
    for namespace in [PODS, SYSTEM]:
        namespace.kubectl("create", "configmap", "registry", f"--from-file=ca.crt={crossplane.AUTHORITY}")
    with crossplane.registry():
        publish(site, tmp_path_factory.mktemp("old"), OLD, ["Cart"])
        publish(site, tmp_path_factory.mktemp("new"), NEW, ["Cart", "Till"])
        yield


def test_crossplane_installs_the_packages_and_serves_claims(site: Site) -> None:
    install_crossplane(site)
    spec = {"package": f"{REGISTRY}/acme/platform:{OLD}"}
    package: Json = {"apiVersion": "pkg.crossplane.io/v1", "kind": "Configuration", "metadata": {"name": "platform"}}
    CLUSTER.apply(package | {"spec": spec})
    until_healthy(OLD)
    TEAM.create_namespace()
    for name in ["a", "b"]:
        serve("Cart", name, OLD)


def test_a_migration_changes_no_uid_and_no_pod(site: Site, cloud: Cloud, figure: Callable[[str], None]) -> None:
    before = identities()
    assert sum(kind == "Pod" for kind, _ in before) == 2
    install_corbel(site, cloud)
    assert "Nothing was changed" in until("nothing is in the way", lambda: run(site.corbel, "migrate"))
    began = time.monotonic()
    assert "helm uninstall crossplane" in run(site.corbel, "migrate", "--apply")
    figure(f"`corbel migrate --apply` takes {time.monotonic() - began:.0f} s, and keeps {len(before)} objects and pods")
    run("helm", "uninstall", "crossplane", f"--namespace={PODS.namespace}", "--wait", "--timeout=1m")
    assert not PODS.all("deployments", "--selector=release=crossplane")
    CLUSTER.until("clusterrole", "crossplane-edit", "is back", lambda role: "carts" in str(role.get("rules")))

    until_healthy(OLD)
    serve("Cart", "c", OLD)
    assert before.items() <= identities().items()
    assert json.loads(run(site.corbel, "migrate", "--output=json"))["steps"] == []


def test_corbel_upgrades_all_three_packages_and_serves_a_new_xrd() -> None:
    before = identities()
    for kind, name in PACKAGES.items():
        CLUSTER.patch(kind, name, {"spec": {"package": CLUSTER.get(kind, name)["spec"]["package"].replace(OLD, NEW)}})
    until_healthy(NEW)
    pods = {key for key in before if key[0] == "Pod"}
    after = until("the old pods are gone", identities, lambda now: not pods & now.keys())
    assert {key: uid for key, uid in before.items() if key not in pods}.items() <= after.items()

    for name in ["a", "b", "c"]:
        until_served("carts", name, NEW)
    resource = serve("Till", "a", NEW)
    TEAM.delete("tills", "a")
    CLUSTER.gone("nopresources", name_of(resource))


def test_a_deleted_deployment_of_a_provider_comes_back() -> None:
    revision = CLUSTER.get("providers.pkg.crossplane.io", "acme-provider-nop")["status"]["currentRevision"]
    PODS.kubectl("delete", "deployment", revision, "--cascade=foreground")
    resource = serve("Cart", "d", NEW)
    TEAM.delete("carts", "d")
    CLUSTER.gone("nopresources", name_of(resource))


def test_there_is_a_way_back(site: Site) -> None:
    before = {key: uid for key, uid in identities().items() if key[0] != "Pod"}
    assert "Install Crossplane's chart" in run(site.corbel, "migrate", "--back", "--apply")
    install_crossplane(site)
    until("it has Usages", lambda: run(site.corbel, "migrate", "--back", "--apply"), lambda said: "stands by" in said)
    run("helm", "uninstall", "corbel", f"--namespace={SYSTEM.namespace}", "--wait")
    until_healthy(NEW)
    serve("Cart", "e", NEW)
    assert before.items() <= identities().items()
