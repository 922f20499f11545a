"""Builds images, as archives that a node can load."""

import hashlib
import json
import platform
import shutil
import tarfile
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from harness.paths import CACHE, PODS
from harness.shell import Word, run, say

ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]


@dataclass(frozen=True)
class Image:
    name: str
    archive: Path
    # What else the node should call it.
    aliases: Sequence[str] = ()

    def read(self, path: str) -> bytes:
        """A file of the topmost layer."""
        with tarfile.open(self.archive) as image:
            [manifest] = json.load(_member(image, "manifest.json"))
            with tarfile.open(fileobj=_member(image, manifest["Layers"][-1])) as layer:
                return _member(layer, path).read()


def _member(archive: tarfile.TarFile, name: str) -> IO[bytes]:
    content = archive.extractfile(name)
    assert content, f"{name} is not a file"
    return content


def digest(paths: Iterable[Path], *texts: str) -> str:
    total = hashlib.sha256("\0".join(texts).encode())
    for path in paths:
        for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
            if file.is_file():
                with file.open("rb") as content:
                    total.update(hashlib.file_digest(content, "sha256").digest())
    return total.hexdigest()[:12]


class Builder:
    """Stand-ins take the names of public images, so a builder that may pull has a store of its own."""

    def __init__(self, pulls: bool) -> None:
        self._pulls, self._store = pulls, CACHE / ("pulled" if pulls else "stand-ins")
        self._store.mkdir(parents=True, exist_ok=True)

    def _buildah(self, *arguments: Word) -> str:
        return run("buildah", "--root", self._store / "layers", "--runroot", self._store / "state", *arguments)

    def build(self, name: str, key: str, file: Path, context: Path, contexts: Mapping[str, Path]) -> Image:
        """An archive is used again while its `key` stays the same."""
        folder = self._store / name.split(":")[0].split("/")[-1]
        archive = folder / f"{key}.tar"
        if not archive.exists():
            say(f"building {name}")
            options = [] if self._pulls else ["--pull-never", "--isolation=chroot"]
            options += [f"--build-context={label}={path}" for label, path in contexts.items()]
            options += [f"--build-arg=TARGETARCH={ARCHITECTURE}", "--format=docker"]
            self._buildah("build", *options, "--file", file, "--tag", name, context)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            self._buildah("push", name, f"docker-archive:{folder / 'partial'}:{name}")
            (folder / "partial").rename(archive)
        return Image(name, archive)

    def own(self, name: str, folder: str, base: str = "", **contexts: Path) -> Image:
        """Builds a folder of `images/`. `base` stands for whatever else goes into it."""
        context = PODS / "images" / folder
        return self.build(name, digest([context], base), context / "Containerfile", context, contexts)

    def corbel(self, repository: str, source: Path, binary: Path | None) -> Image:
        """Builds `deploy/Dockerfile`, which compiles the source unless it is given a binary."""
        dockerfile = source / "deploy" / "Dockerfile"
        if binary is None:
            inputs = [source / part for part in ("Cargo.lock", "Cargo.toml", "compositions", "crates", "providers")]
            key = digest([dockerfile, *inputs])
            return self.build(f"{repository}:{key}", key, dockerfile, source, {})
        key = digest([dockerfile, binary])
        with tempfile.TemporaryDirectory() as binaries:
            (Path(binaries) / ARCHITECTURE).mkdir()
            shutil.copy(binary, Path(binaries) / ARCHITECTURE / "corbel")
            return self.build(f"{repository}:{key}", key, dockerfile, source / "deploy", {"binaries": Path(binaries)})
