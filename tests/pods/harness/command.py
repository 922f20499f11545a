"""Prepares programs, images and a cluster, and then hands over to the stages."""

import argparse
import fcntl
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from harness import cloud, crossplane, mirror, node, options, release, stand_ins, tools
from harness.images import Builder, Image
from harness.paths import CACHE, REPOSITORY, RUN
from harness.shell import Failed, run, say
from harness.site import Site

SHOP = "localhost/shop:suite"
NO_REAL_AWS = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing",
    "AWS_ENDPOINT_URL": "http://127.0.0.1:9",
}


def prepare(given: argparse.Namespace, programs: dict[str, Path]) -> tuple[Site, list[Image]]:
    is_own_node = given.kubeconfig is None
    tools.debian(tools.DEBIAN + tools.DEBIAN_FOR_A_NODE * is_own_node)
    tools.put_on_path(tools.CLIENTS + tools.SERVERS * is_own_node)

    builder = Builder(pulls=not is_own_node)
    images = stand_ins.build(builder, programs) if is_own_node else []
    bases = " ".join(image.archive.stem for image in images if image.name == stand_ins.POSTGRES)
    current = builder.corbel("localhost/corbel", REPOSITORY, given.corbel)
    images += [current, builder.own(SHOP, "shop", bases)]
    (RUN / "corbel").write_bytes(current.read("usr/local/bin/corbel"))
    (RUN / "corbel").chmod(0o755)
    cloud.install_programs(RUN / "corbel")
    if "tofu" in (given.stages or ["tofu"]):
        mirror.fill()
    if given.crossplane and "crossplane" in (given.stages or ["crossplane"]):
        images.append(crossplane.build(builder, given.crossplane))

    previous = ""
    if (given.previous or not is_own_node) and "upgrade" in (given.stages or ["upgrade"]):
        images.append(builder.corbel("localhost/corbel-previous", release.source(), given.previous))
        previous = images[-1].name

    def manifest(path: Path | None, *needed: str) -> str:
        if path and is_own_node and (missing := set(needed) - set(programs)):
            raise SystemExit(f"{path.name} needs a folder --programs with {' and '.join(sorted(missing))}")
        return str(path or "")

    site = Site(
        corbel=str(RUN / "corbel"),
        image=current.name,
        shop_image=SHOP,
        host_address=node.ADDRESS if is_own_node else given.host_address,
        is_own_node=is_own_node,
        enforces_network_policies="kube-router" in programs if is_own_node else not given.no_network_policies,
        previous_image=previous,
        argocd=manifest(given.argocd, "argocd"),
        flux=manifest(given.flux, "source-controller", "kustomize-controller"),
        crossplane=str(given.crossplane or ""),
    )
    return site, images


def main() -> int:
    given, began = options.parse(), time.monotonic()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as stack:
        try:
            fcntl.flock(stack.enter_context((CACHE / "lock").open("w")), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SystemExit(f"another run is using {CACHE}") from None
        shutil.rmtree(RUN, ignore_errors=True)
        RUN.mkdir()
        os.environ.update(NO_REAL_AWS, KUBECACHEDIR=str(RUN / "kubectl"))
        programs = {path.name: path for path in given.programs.iterdir()} if given.programs else {}
        site, images = prepare(given, programs)
        site.save()

        if site.is_own_node:
            inside = stack.enter_context(node.started(images, programs.get("kube-router"))).inside()
        else:
            inside = []
            for image in images:
                run(*shlex.split(given.load_image), image.archive)
        os.environ["KUBECONFIG"] = str(given.kubeconfig or node.FOLDER / "kubeconfig")
        os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        stack.enter_context(cloud.started(site, inside))

        stages = [sys.executable, "-m", "harness.stages", *given.stages, "--", *given.pytest]
        status = subprocess.run([*inside, *(["bash"] if given.shell else stages)], check=False).returncode
    say(f"{'FAILED' if status else 'passed'} in {time.monotonic() - began:.0f} s; the logs are in {RUN}")
    return status


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Failed as failure:
        sys.exit(str(failure))
