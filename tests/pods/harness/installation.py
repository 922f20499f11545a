"""Installs Corbel and its catalog as the guide says, and removes them by force."""

import json
import secrets
from pathlib import Path

from harness.cloud import Cloud
from harness.cluster import Cluster, Json, dig, name_of
from harness.paths import REPOSITORY
from harness.shell import run, until
from harness.site import Site

SYSTEM = Cluster("corbel-system")
# The suite's own namespaces and installation ids start with this.
PREFIX = "suite-"
NAMESPACES = {"corbel-system", "crossplane-system", "argocd", "flux-system", "monitoring", "payments"}
GROUPS = ("corbel.dev", ".example.org", ".example.com", "argoproj.io", "toolkit.fluxcd.io", "crossplane.io")
CLUSTER_WIDE = "validatingadmissionpolicybindings,validatingadmissionpolicies,clusterrolebindings,clusterroles"
CLUSTER_WIDE += ",mutatingwebhookconfigurations,validatingwebhookconfigurations"


def new_id() -> str:
    """The emulated AWS outlasts an installation, and the next one must not find its databases."""
    return PREFIX + secrets.token_hex(3)


def to_the_cloud(site: Site) -> list[Json]:
    """A NetworkPolicy's `egress`. The emulator does not use AWS's and PostgreSQL's usual ports."""
    return [{"to": [{"ipBlock": {"cidr": f"{site.host_address}/32"}}]}]


def helm(*arguments: str | Path, stdin: str = "") -> None:
    run("helm", *arguments, f"--namespace={SYSTEM.namespace}", "--wait", "--timeout=4m", stdin=stdin)


def values(site: Site, cloud: Cloud, image: str) -> Json:
    repository, tag = image.split(":")
    return {
        "installationId": new_id(),
        "image": {"repository": repository, "tag": tag},
        "aws": {"extraEnv": cloud.environment, "extraEgress": to_the_cloud(site)},
        "postgres": {"extraEgress": to_the_cloud(site)},
    }


def install_chart(chart: Path, cloud: Cloud, chosen: Json) -> None:
    Cluster().apply_text((REPOSITORY / "deploy/kustomize/kept/namespace.yaml").read_text())
    helm("install", "corbel", chart, "--values=-", stdin=json.dumps(chosen))
    Cluster().apply(*cloud.settings)


def install(site: Site, cloud: Cloud, source: Path, image: str) -> None:
    install_chart(source / "deploy/chart", cloud, values(site, cloud, image))
    apply_catalog(site, source)


def apply_catalog(site: Site, source: Path = REPOSITORY) -> None:
    files = [file for file in sorted(source.glob("compositions/*/*.yaml")) if not file.name.endswith(".test.yaml")]
    apply_api(site, *files)


def apply_api(site: Site, *files: Path) -> None:
    cluster = Cluster()
    cluster.apply_text(run(site.corbel, "export", "rbac", *files))
    cluster.apply_text("\n---\n".join(file.read_text() for file in files))
    for definition in cluster.all("claimdefinitions.corbel.dev"):
        cluster.ready("claimdefinitions.corbel.dev", name_of(definition))
    for composition in cluster.all("compositions.corbel.dev"):
        cluster.ready("compositions.corbel.dev", name_of(composition))


def _namespaces() -> list[str]:
    names = map(name_of, Cluster().all("namespaces"))
    return [name for name in names if name in NAMESPACES or name.startswith(PREFIX)]


def _custom_kinds() -> list[str]:
    names = Cluster().kubectl("get", "crds", "--output=jsonpath={.items[*].metadata.name}").split()
    return [name for name in names if name.endswith(GROUPS)]


def _is_held(thing: Json) -> bool:
    """By a controller that is gone."""
    finalizers = dig(thing, "metadata.finalizers") or []
    return bool(dig(thing, "metadata.deletionTimestamp")) and not all("kubernetes.io/" in name for name in finalizers)


def take_cluster() -> None:
    """Refuses a cluster in which `remove` would find anything that is not the suite's."""
    if not Cluster().get("configmap", "corbel-pod-suite"):
        if found := _namespaces() + _custom_kinds():
            raise SystemExit(f"the suite would delete {', '.join(found)}; give it a cluster without them")
        Cluster().kubectl("create", "configmap", "corbel-pod-suite")


def remove() -> None:
    """Works whatever state a failed test has left."""
    cluster, namespaces, kinds = Cluster(), _namespaces(), _custom_kinds()
    for name in set(namespaces) & NAMESPACES:
        Cluster(name).kubectl("delete", "deployments,statefulsets", "--all")
        Cluster(name).kubectl("delete", "pods", "--all", "--grace-period=1")
    names = cluster.kubectl("get", CLUSTER_WIDE, "--output=name").split()
    if ours := [name for name in names if name.split("/")[1].startswith(("corbel-", "corbel:", "crossplane"))]:
        cluster.kubectl("delete", *ours)
    # With the webhook gone, a kind of several versions could not be read, and so never deleted.
    for kind in kinds:
        if not kind.endswith("corbel.dev"):
            cluster.patch("crd", kind, {"spec": {"conversion": {"strategy": "None", "webhook": None}}})

    def delete_and_look() -> list[str]:
        if names := _namespaces():
            cluster.delete("namespace", *names)
        if kinds := _custom_kinds():
            cluster.delete("crd", *kinds)
        kinds = _custom_kinds()
        things = cluster.all(",".join([*kinds, "secrets", "configmaps", "pvc", "networkpolicies"]), "--all-namespaces")
        if held := [thing for thing in things if _is_held(thing)]:
            release = ["--type=merge", '--patch={"metadata": {"finalizers": null}}', "--filename=-"]
            run("kubectl", "patch", *release, stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": held}))
        return names + kinds

    until("the last installation is gone", delete_and_look, lambda left: not left)
    for volume in cluster.all("pv"):
        is_kept = volume["spec"]["persistentVolumeReclaimPolicy"] == "Retain"
        if is_kept and (dig(volume, "spec.claimRef.namespace") or "").startswith(PREFIX):
            cluster.patch("pv", name_of(volume), {"spec": {"persistentVolumeReclaimPolicy": "Delete"}})
