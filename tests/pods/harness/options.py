"""The command line."""

import argparse
import os
import sys
from pathlib import Path

from harness.stages import STAGES


def _existing(text: str) -> Path:
    if not Path(text).exists():
        raise argparse.ArgumentTypeError(f"{text} does not exist")
    return Path(text).resolve()


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python3 tests/pods",
        description="Runs Corbel in real pods. See docs/contributing/pods.md.",
        epilog="Arguments after -- go to pytest.",
    )
    add = parser.add_argument
    add("stages", nargs="*", metavar="STAGE", help=f"any of {', '.join(STAGES)}; all by default")
    add("--corbel", type=_existing, metavar="PROGRAM", help="goes into the image, which then compiles nothing")
    add("--previous", type=_existing, metavar="PROGRAM", help="the same for the last release")
    add("--argocd", type=_existing, metavar="MANIFEST", help="Argo CD's core-install.yaml")
    add("--flux", type=_existing, metavar="MANIFEST", help="Flux's install.yaml")
    add("--shell", action="store_true", help="open a shell on the prepared cluster, in place of the tests")

    add = parser.add_argument_group("on a node of its own, which is the default and needs root").add_argument
    add("--programs", type=_existing, metavar="DIR", help="with the programs of Argo CD, Flux and kube-router")
    add("--crossplane", type=_existing, metavar="DIR", help="with Crossplane, its chart, a provider and a function")

    add = parser.add_argument_group("on a given cluster, which must be a disposable one").add_argument
    add("--kubeconfig", type=_existing)
    add("--load-image", metavar="COMMAND", help="gives the nodes the image archive that is its last argument")
    add("--host-address", metavar="IP", help="this machine's IPv4 address, as pods reach it")
    add("--no-network-policies", action="store_true", help="the cluster does not enforce them")

    words = sys.argv[1:]
    split = words.index("--") if "--" in words else len(words)
    options = parser.parse_args(words[:split], argparse.Namespace(pytest=words[split + 1 :]))
    if unknown := set(options.stages) - set(STAGES):
        parser.error(f"there is no stage {min(unknown)}")
    if options.kubeconfig:
        if not (options.load_image and options.host_address):
            parser.error("--kubeconfig needs --load-image and --host-address")
        if options.crossplane:
            parser.error("--crossplane needs a node of its own, which trusts the suite's registry")
    elif os.geteuid() != 0:
        parser.error("a node of its own needs root; or give a cluster with --kubeconfig")
    elif not options.corbel:
        parser.error("a node of its own pulls no image, not even Rust's; build Corbel, and name it with --corbel")
    return options
