"""Installs the programs that a run needs."""

import os
import shutil
import subprocess
from pathlib import Path

from harness.paths import CACHE
from harness.shell import run, say

KUBERNETES = "1.34.3"
CLIENTS = [f"kubernetes-client={KUBERNETES}", "kubernetes-helm=4.2.0"]
SERVERS = [f"kubernetes-server={KUBERNETES}", f"kubernetes-node={KUBERNETES}", "etcd=3.4.16"]
DEBIAN = ["buildah", "git", "socat"]
DEBIAN_FOR_A_NODE = ["busybox-static", "conntrack", "containerd", "containernetworking-plugins", "debootstrap"]
DEBIAN_FOR_A_NODE += ["iproute2", "ipset", "iptables", "nftables", "openssl", "procps", "runc"]


def debian(packages: list[str]) -> None:
    def is_installed(package: str) -> bool:
        query = ["dpkg-query", "--show", "--showformat=${db:Status-Status}", package]
        return subprocess.run(query, capture_output=True, text=True, check=False).stdout == "installed"

    missing = [name for name in packages if not shutil.which(name)]
    if missing and not shutil.which("apt-get"):
        raise SystemExit(f"this is not Debian or Ubuntu, so install these yourself: {' '.join(missing)}")
    if missing := [name for name in missing if not is_installed(name)]:
        say(f"installing {' '.join(missing)}")
        apt = [*(["sudo"] if os.geteuid() else []), "env", "DEBIAN_FRONTEND=noninteractive", "apt-get"]
        run(*apt, "update")
        run(*apt, "install", "--yes", "--no-install-recommends", *missing)


def conda(package: str, *options: str) -> Path:
    """The prefix of a conda-forge package."""
    prefix = CACHE / "conda" / package.replace("=", "-")
    if not (prefix / "complete").exists():
        if not shutil.which("micromamba"):
            raise SystemExit(f"micromamba is needed to install {package}")
        say(f"installing {package}")
        shutil.rmtree(prefix, ignore_errors=True)
        channel = ["--override-channels", "--channel", "conda-forge"]
        run("micromamba", "create", "--yes", *channel, "--prefix", prefix, *options, package)
        (prefix / "complete").touch()
    return prefix


def put_on_path(packages: list[str]) -> None:
    os.environ["PATH"] = os.pathsep.join([*(str(conda(package) / "bin") for package in packages), os.environ["PATH"]])
