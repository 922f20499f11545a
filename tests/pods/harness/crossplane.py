"""The real Crossplane, a provider and a function, from programs that are given; and a registry for the node."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import yaml

from harness import node, tools
from harness.images import Builder, Image, digest
from harness.paths import RUN
from harness.shell import background, run, until

IMAGE = "localhost/crossplane:suite"
PACKAGES = ["provider-nop", "function-dummy"]
VERSIONS = ["v1.0.0", "v1.1.0"]
CRANE = "crane=0.21.6"
# `node/init.sh` has containerd trust this address.
PORT = 5000
REGISTRY = f"{node.ADDRESS}:{PORT}"
BACK_DOOR = "127.0.0.1:5001"
AUTHORITY = node.FOLDER / "ca.crt"


def _archive(name: str, version: str) -> Path:
    return RUN / f"{name}-{version}.tar"


def _package_yaml(folder: Path, version: str) -> str:
    """The versions differ only in an annotation, which gives each a digest of its own."""
    things = [thing for file in sorted(folder.rglob("*.yaml")) for thing in yaml.safe_load_all(file.read_text())]
    things = [thing for thing in things if thing]
    for thing in things:
        thing["metadata"].setdefault("annotations", {})["example.org/version"] = version
    return yaml.safe_dump_all(things)


def build(builder: Builder, given: Path) -> Image:
    """Returns Crossplane's own image. Installing crane needs a route out, so this comes before the node."""
    tools.conda(CRANE)
    for name in PACKAGES:
        for version in VERSIONS:
            with tempfile.TemporaryDirectory() as temporary:
                folder = Path(temporary)
                shutil.copy(given / name / name, folder / "program")
                (folder / "package.yaml").write_text(_package_yaml(given / name / "package", version))
                image = builder.own(f"localhost/{name}-{version}:suite", "package", digest([folder]), given=folder)
            _archive(name, version).symlink_to(image.archive)
    return builder.own(IMAGE, "crossplane", digest([given / "crossplane"]), given=given / "crossplane")


@contextmanager
def registry() -> Iterator[None]:
    """Serves every version of the packages, with the API server's certificate."""
    crane = tools.conda(CRANE) / "bin" / "crane"
    keys = f"cert={node.FOLDER / 'api.crt'},key={node.FOLDER / 'api.key'},verify=0"
    door = ["socat", f"OPENSSL-LISTEN:{PORT},bind={node.ADDRESS},fork,reuseaddr,{keys}", f"TCP:{BACK_DOOR}"]
    with background("registry", [crane, "registry", "serve", f"--address={BACK_DOOR}"]), background("door", door):
        until("the registry answers", lambda: run(crane, "catalog", BACK_DOOR), lambda _: True)
        for name in PACKAGES:
            for version in VERSIONS:
                run(crane, "push", _archive(name, version), f"{BACK_DOOR}/acme/{name}:{version}")
        yield
