"""What a node with no route out has in place of public images."""

import shutil
from dataclasses import replace
from pathlib import Path

from harness import tools
from harness.images import Builder, Image, digest
from harness.paths import CACHE, PODS, RUN
from harness.shell import run, say

MIRROR = "http://deb.debian.org/debian"
POSTGRES = "docker.io/library/postgres:16"
PEERS = "localhost/peers:suite"
PEER_PROGRAMS = ["argocd", "source-controller", "kustomize-controller"]


def _debian() -> Path:
    root = CACHE / "debian"
    if not (root / "complete").exists():
        say("installing a Debian root for the stand-in images")
        shutil.rmtree(root, ignore_errors=True)
        packages = "--include=ca-certificates,git,libnss-wrapper,openssl,redis-tools"
        run("unshare", "--mount", "debootstrap", "--variant=minbase", packages, "bookworm", root, MIRROR)
        for bulk in ["var/cache/apt", "var/lib/apt/lists", "usr/share/doc", "usr/share/locale", "dev"]:
            shutil.rmtree(root / bulk)
        (root / "complete").touch()
    return root


def _gather(name: str, files: list[Path]) -> Path:
    folder = RUN / name
    folder.mkdir()
    for file in files:
        shutil.copy(file, folder)
    return folder


def build(builder: Builder, programs: dict[str, Path]) -> list[Image]:
    """Returns those that the node must load. The others are only built upon."""
    base = builder.own("localhost/debian:suite", "debian", debian=_debian()).archive.stem
    builder.own("gcr.io/distroless/cc-debian12:nonroot", "distroless", base)
    coredns = tools.conda("coredns=1.8.4")
    images = [
        builder.own("localhost/pause:suite", "pause", host=Path("/usr/bin")),
        builder.own("localhost/coredns:suite", "coredns", base, coredns=coredns),
    ]

    server = tools.conda("postgresql=16.14", "--relocate-prefix", "/opt/postgresql")
    script = programs.get("docker-entrypoint.sh", PODS / "images" / "postgres" / "docker-entrypoint.sh")
    entrypoint = _gather("entrypoint", [script])
    postgres = builder.own(POSTGRES, "postgres", digest([script], base), server=server, entrypoint=entrypoint)
    images.append(replace(postgres, aliases=[f"{POSTGRES}-bookworm", f"{POSTGRES}-trixie"]))

    if peers := [programs[name] for name in PEER_PROGRAMS if name in programs]:
        folder = _gather("peers", [*peers, tools.conda("kustomize=5.8.1") / "bin" / "kustomize"])
        images.append(builder.own(PEERS, "peers", digest([folder], base), programs=folder))
        shutil.rmtree(folder)
    return images
