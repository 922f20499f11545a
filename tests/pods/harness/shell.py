"""Running programs, and waiting."""

import os
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from harness.paths import RUN

T = TypeVar("T")
Word = str | Path
PATIENCE = int(os.environ.get("CORBEL_TEST_PATIENCE", "180"))


class Failed(Exception):
    """A program has ended with an error."""


def say(text: str) -> None:
    print(f"==> {time.strftime('%X')} {text}", file=sys.stderr, flush=True)


def run(*command: Word, stdin: str = "", environment: Mapping[str, str] | None = None) -> str:
    ended = subprocess.run(command, input=stdin, env=environment, capture_output=True, text=True, check=False)
    if ended.returncode != 0:
        raise Failed(f"{shlex.join(map(str, command))} failed:\n{ended.stdout[-2000:]}{ended.stderr[-4000:]}")
    return ended.stdout


@contextmanager
def background(name: str, command: Sequence[Word]) -> Iterator[subprocess.Popen[bytes]]:
    with (RUN / f"{name}.log").open("ab") as log:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def until(what: str, look: Callable[[], T], holds: Callable[[T], object] = bool, patience: float = PATIENCE) -> T:
    """Returns the first thing seen that holds. A look that fails is tried again."""
    deadline = time.monotonic() + patience
    while True:
        try:
            seen = look()
            if holds(seen):
                return seen
            last = repr(seen)
        except Failed as failure:
            last = str(failure)
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {patience} s until {what}, and last saw: {last[-3000:]}")
        time.sleep(1)
