"""Installs Argo CD or Flux from its own manifest."""

from pathlib import Path

import yaml

from harness import stand_ins
from harness.cluster import Cluster, Json, name_of
from harness.site import Site

# The entry point of each workload's image. Argo CD's own containers name their program in `args`.
NEEDED: dict[str, list[str]] = {
    "argocd-application-controller": [],
    "argocd-repo-server": [],
    "argocd-redis": ["redis-server"],
    "source-controller": ["source-controller"],
    "kustomize-controller": ["kustomize-controller"],
}


def _is_workload(thing: Json) -> bool:
    return thing["kind"] in ("Deployment", "StatefulSet")


def install(site: Site, manifest: str, namespace: Cluster) -> None:
    things = [thing for thing in yaml.safe_load_all(Path(manifest).read_text()) if thing]
    things = [thing for thing in things if not _is_workload(thing) or name_of(thing) in NEEDED]
    for workload in filter(_is_workload, things):
        pod = workload["spec"]["template"]["spec"]
        [main] = pod["containers"]
        # Flux's notification controller is left out.
        main["args"] = [argument for argument in main["args"] if not argument.startswith("--events-addr")]
        if name_of(workload) == "kustomize-controller":
            # Each commit would otherwise take half a minute for each `dependsOn`.
            main["args"].append("--requeue-dependency=2s")
        if site.is_own_node:
            for container in [main, *pod.get("initContainers", [])]:
                container.update(image=stand_ins.PEERS, imagePullPolicy="Never")
            main["command"] = NEEDED[name_of(workload)]
    namespace.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace.namespace}})
    namespace.apply(*things)
    for workload in filter(_is_workload, things):
        namespace.kubectl("rollout", "status", workload["kind"], name_of(workload), "--timeout=4m")
