"""A one-node cluster with a real kubelet, inside namespaces that have no route out."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from harness.images import Image
from harness.paths import PODS, RUN
from harness.shell import background, run, say, until

ADDRESS = "10.244.0.1"
FOLDER = RUN / "node"
NAMESPACES = ["--net", "--mount", "--pid", "--uts", "--cgroup"]


@dataclass(frozen=True)
class Node:
    pid: int

    def inside(self, namespace: str = "--net") -> list[str]:
        return ["nsenter", f"--target={self.pid}", namespace]

    def load(self, image: Image) -> None:
        images = [*self.inside("--mount"), "ctr", "--namespace=k8s.io", "images"]
        run(*images, "import", image.archive)
        if image.aliases:
            run(*images, "tag", "--force", image.name, *image.aliases)


def _remove_cgroups() -> None:
    """They outlive the node. The kernel refuses to remove one that is in use."""
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, own = line.split(":", 2)
        containers = Path(f"/sys/fs/cgroup/{controllers.removeprefix('name=')}{own}/k8s.io")
        for folder, _, _ in os.walk(containers, topdown=False):
            with suppress(OSError):
                os.rmdir(folder)


@contextmanager
def started(images: list[Image], kube_router: Path | None) -> Iterator[Node]:
    say("starting the node")
    FOLDER.mkdir()
    command = ["env", f"PYTHON={sys.executable}", f"KUBE_ROUTER={kube_router or ''}", "setpriv", "--pdeathsig=KILL"]
    command += ["unshare", *NAMESPACES, "--fork", "--kill-child", "--mount-proc"]
    try:
        with background("node", [*command, PODS / "node" / "init.sh", FOLDER]) as process:
            until("the node has started", lambda: process.poll() is not None or (FOLDER / "started").exists())
            if process.poll() is not None:
                raise SystemExit(f"the node did not start:\n{(RUN / 'node.log').read_text()[-1000:]}")
            node = Node(process.pid)
            for image in images:
                node.load(image)
            ready = ["wait", "--namespace=kube-system", "pod/dns", "--for=condition=Ready", "--timeout=3m"]
            run(*node.inside(), "kubectl", f"--kubeconfig={FOLDER / 'kubeconfig'}", *ready)
            yield node
    finally:
        for bulk in ["containerd", "volumes"]:
            shutil.rmtree(FOLDER / bulk, ignore_errors=True)
        _remove_cgroups()
