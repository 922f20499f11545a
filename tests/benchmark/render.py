"""`corbel render` against `crossplane render`, as whole processes."""

import json
import re
import socket
import statistics
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from kube import Json
from processes import Engine, free_port, until
from sandbox import run

SAMPLES = 30


def corbel_render(corbel: Path, case: Path) -> Json:
    return timed([corbel, "render", *(case / f"{name}.yaml" for name in ("definition", "composition", "input"))])


def crossplane_render(crank: Path, function: Path, case: Path) -> Json:
    """The function is running already, so no container is started."""
    port, composition = free_port(), case / "composition.yaml"
    annotations = {
        "render.crossplane.io/runtime": "Development",
        "render.crossplane.io/runtime-development-target": f"127.0.0.1:{port}",
    }
    name = re.findall(r"functionRef:\s+name: (\S+)", composition.read_text())[0]
    manifest = {
        "apiVersion": "pkg.crossplane.io/v1",
        "kind": "Function",
        "metadata": {"name": name, "annotations": annotations},
        "spec": {"package": f"localhost/{name}:v0"},
    }
    with tempfile.TemporaryDirectory() as folder:
        functions = Path(folder) / "functions.yaml"
        functions.write_text(json.dumps(manifest))
        with Engine([[function, "--insecure", f"--address=127.0.0.1:{port}"]], {}, Path(folder) / "log"):
            until("the function listens", lambda: accepts(port))
            return timed([crank, "render", case / "input.yaml", composition, functions])


def accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def timed(command: Sequence[str | Path]) -> Json:
    documents, times = len(re.findall(r"^kind: ", run(command), re.MULTILINE)), []
    for _ in range(SAMPLES):
        started = time.monotonic()
        run(command)
        times.append(round(1000 * (time.monotonic() - started), 2))
    return {"milliseconds": statistics.median(times), "documents": documents}
