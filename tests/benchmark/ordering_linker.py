#!/usr/bin/env python3
"""A linker for rustc that gathers the functions that the core uses in one part of the program.

Linux maps a program 64 KiB or more at a time, so scattered functions bring in most of their idle neighbours. This links
a draft, watches it work under Valgrind, and links again in that order. Rust's symbols change with every dependency, so
the order is not stored.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from contenders import Contender, Corbel, CorbelAsCrossplane
from phases import alone, change, create, delete, repair
from processes import until
from sandbox import run
from stage import Stage, staged

POSTGRESQL = Path(__file__).resolve().parents[2] / "compositions" / "postgresql"
# Claims with Secrets, lookups and Kubernetes' own kinds, which the fleet lacks.
EXAMPLES = [POSTGRESQL / "examples" / f"{name}.yaml" for name in ("small", "in-cluster")]
EXAMPLES_NAMESPACE = "payments"
# What the chart adds, with a Lease that lasts under Valgrind.
POD_FLAGS = ["--leader-elect", "--lease-duration=5m", "--metrics-address=127.0.0.1:0"]
CLAIMS = 20


def traced(command: Sequence[str | Path], trace: Path) -> list[str | Path]:
    valgrind = shutil.which("valgrind") or sys.exit("ordering the functions needs valgrind")
    flags = ["--tool=callgrind", "--demangle=no", "--compress-strings=no", f"--callgrind-out-file={trace}"]
    return [valgrind, *flags, *command]


def functions_in(trace: Path) -> set[str]:
    # A recursive call is listed as NAME'DEPTH.
    names = set(re.findall(r"^fn=([^'\n]+)", trace.read_text(), re.MULTILINE))
    if not any("corbel_api" in name for name in names):
        raise RuntimeError("the trace is empty: the draft was killed, or Valgrind cannot read its symbols")
    return names


def functions_of_engine(draft: Path, contender: Contender, trace: Path) -> set[str]:
    with staged(draft, contender) as stage:
        stage.engine.stop()
        stage.engine.commands = [traced([*stage.engine.commands[0], *POD_FLAGS], trace)]
        stage.engine.start()
        stage.engine.wait_until_idle(window=3)
        for phase in (alone, create, repair, change, delete):
            phase(stage, CLAIMS)
        compose_examples(stage)
    return functions_in(trace)


def compose_examples(stage: Stage) -> None:
    stage.client.create_namespace(EXAMPLES_NAMESPACE)
    stage.sandbox.apply("\n---\n".join(example.read_text() for example in EXAMPLES))
    until("the examples have children", lambda: any(stage.client.items("/apis/apps/v1/statefulsets")))
    stage.engine.wait_until_idle(window=2)


def functions_of_render(draft: Path, trace: Path) -> set[str]:
    run(traced([draft, "render", POSTGRESQL], trace))
    return functions_in(trace)


def link(arguments: list[str]) -> None:
    with tempfile.TemporaryDirectory(prefix="corbel-link-") as folder:
        draft, trace, order = (Path(folder) / name for name in ("corbel", "trace", "order"))
        with_symbols = [word.replace("--strip-all", "--strip-debug") for word in arguments]
        with_symbols[with_symbols.index("-o") + 1] = str(draft)
        subprocess.run(["cc", *with_symbols], check=True)

        uses = [functions_of_engine(draft, contender, trace) for contender in (Corbel(), CorbelAsCrossplane(2))]
        uses.append(functions_of_render(draft, trace))
        # Functions that have the same uses become neighbours.
        names = sorted(set[str]().union(*uses), key=lambda name: ([name not in use for use in uses], name))
        order.write_text("\n".join(names))
        # The traces also name the C library's functions.
        ordering = [f"-Wl,--symbol-ordering-file={order}", "-Wl,--no-warn-symbol-ordering"]
        subprocess.run(["cc", *arguments, *ordering], check=True)


if __name__ == "__main__":
    link(sys.argv[1:])
