"""The node's storage: each volume is a folder under the one given. Its size is only a number."""

import json
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from threading import Thread

from harness.cluster import Cluster, Json
from harness.shell import Failed

NAME = "suite.corbel.dev/folders"
ON_THE_NODE = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["node"]}]}


def provision(claim: Json) -> None:
    metadata, spec = claim["metadata"], claim["spec"]
    folder = Path(sys.argv[1]) / f"pvc-{metadata['uid']}"
    is_wanted = "volume.kubernetes.io/selected-node" in metadata.get("annotations", {})
    if not is_wanted or "volumeName" in spec or folder.exists():
        return
    folder.mkdir(parents=True)
    volume = {
        "accessModes": spec["accessModes"],
        "capacity": spec["resources"]["requests"],
        "claimRef": {key: metadata[key] for key in ("namespace", "name", "uid")},
        "storageClassName": spec["storageClassName"],
        "persistentVolumeReclaimPolicy": "Delete",
        # Unlike a host path, a local volume gets the pod's fsGroup.
        "local": {"path": str(folder)},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [ON_THE_NODE]}},
    }
    named = {"name": folder.name, "annotations": {"pv.kubernetes.io/provisioned-by": NAME}}
    Cluster().create({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": named, "spec": volume})


def grow(claim: Json) -> None:
    metadata, wanted = claim["metadata"], claim["spec"]["resources"]["requests"]
    if claim["status"]["phase"] == "Bound" and claim["status"]["capacity"] != wanted:
        grown = json.dumps({"status": {"capacity": wanted}})
        Cluster(metadata["namespace"]).kubectl(
            "patch", "pvc", metadata["name"], "--subresource=status", "--patch", grown
        )


def reclaim(volume: Json) -> None:
    spec = volume["spec"]
    if volume["status"]["phase"] == "Released" and spec["persistentVolumeReclaimPolicy"] == "Delete":
        shutil.rmtree(spec["local"]["path"], ignore_errors=True)
        Cluster().delete("pv", volume["metadata"]["name"])


def watch(kind: str, handle: Callable[[Json], None]) -> None:
    command = ["kubectl", "get", kind, "--all-namespaces", "--watch", '--output=jsonpath={@}{"\\n"}']
    while True:
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as kubectl:
            for line in kubectl.stdout or []:
                try:
                    handle(json.loads(line))
                except Failed as failure:
                    print(failure, file=sys.stderr)


if __name__ == "__main__":
    Thread(target=watch, args=("pv", reclaim)).start()
    Thread(target=watch, args=("pvc", grow)).start()
    watch("pvc", provision)
