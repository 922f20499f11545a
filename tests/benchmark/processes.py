"""Programs that the benchmark starts, and what Linux says of them."""

import os
import socket
import subprocess
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self


def _stat(pid: int) -> list[str]:
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def cpu_seconds(pids: Iterable[int]) -> float:
    return sum(int(ticks) for pid in pids for ticks in _stat(pid)[11:13]) / os.sysconf("SC_CLK_TCK")


def _mebibytes(pid: int, field: str) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) / 1024


def children_of(parent: int) -> dict[str, int]:
    """By the first 15 characters of their names."""
    children = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if int(_stat(int(folder.name))[1]) == parent:
                children[(folder / "comm").read_text().strip()] = int(folder.name)
    return children


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def until(what: str, is_so: Callable[[], object], patience: float = 120, pause: float = 0.1) -> None:
    deadline = time.monotonic() + patience
    while not is_so():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {patience} s until {what}")
        time.sleep(pause)


class Engine:
    """The processes of one contender."""

    def __init__(self, commands: Sequence[Sequence[str | Path]], environment: Mapping[str, str], log: Path) -> None:
        self.commands, self._environment, self._log = commands, environment, log
        self._running: list[subprocess.Popen[bytes]] = []
        self._spent = 0.0

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_error: object) -> None:
        self.stop()

    def start(self) -> None:
        with self._log.open("ab") as log:
            for command in self.commands:
                self._running.append(subprocess.Popen(command, env=self._environment, stdout=log, stderr=log))

    def stop(self) -> None:
        self._spent += cpu_seconds(process.pid for process in self._running if process.poll() is None)
        while self._running:
            process = self._running.pop()
            process.terminate()
            try:
                process.wait(10)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()

    def _pids(self) -> list[int]:
        for process in self._running:
            if process.poll() is not None:
                raise RuntimeError(f"{process.args!r} has ended:\n{self._log.read_text()[-2000:]}")
        return [process.pid for process in self._running]

    def cpu_seconds(self) -> float:
        return self._spent + cpu_seconds(self._pids())

    def cpu_of_each(self) -> list[float]:
        return [cpu_seconds([pid]) for pid in self._pids()]

    def private_of_each(self) -> list[float]:
        """Each process's resident memory that no file backs, in MiB."""
        return [_mebibytes(pid, "RssAnon") for pid in self._pids()]

    def peaks(self) -> list[float]:
        """Each process's `VmHWM`, in MiB."""
        return [_mebibytes(pid, "VmHWM") for pid in self._pids()]

    def mapped(self) -> list[float]:
        """Each process's resident pages of its program and libraries, in MiB. They count towards its peak."""
        return [_mebibytes(pid, "RssFile") for pid in self._pids()]

    def private_mebibytes(self) -> float:
        """The resident memory that no file backs, of its processes and their children together."""
        pids = [process.pid for process in self._running]
        total = 0.0
        for pid in pids + [child for parent in pids for child in children_of(parent).values()]:
            with suppress(OSError, IndexError):
                total += _mebibytes(pid, "RssAnon")
        return total

    def wait_until_idle(self, window: float = 0.5, patience: float = 120) -> float:
        """Returns when the engine was last busy. An idle one takes less than a twentieth of a core."""
        busy, spent, deadline = time.monotonic(), self.cpu_seconds(), time.monotonic() + patience
        while (now := time.monotonic()) < min(busy + window, deadline):
            if self.cpu_seconds() - spent > window / 20:
                busy, spent = now, self.cpu_seconds()
            time.sleep(0.05)
        return busy
