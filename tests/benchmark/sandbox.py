"""A fresh control plane, and the API server's own count of requests."""

import os
import re
import shlex
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from kube import Client
from processes import Engine, children_of, cpu_seconds, until

# What the API server asks of itself, and leases.
UNCOUNTED = {"", "leases", "endpoints", "endpointslices", "ipaddresses", "servicecidrs"}
UNCOUNTED |= {"flowschemas", "prioritylevelconfigurations"}
SERVERS = {"api_server": "kube-apiserver", "etcd": "etcd", "collector": "kube-controller"}


class Sandbox:
    client: Client
    environment: dict[str, str]

    def __init__(self, corbel: Path, folder: Path) -> None:
        self.corbel, self.folder = corbel, folder
        self._servers: dict[str, int] = {}

    def _dev(self, *action: str) -> str:
        environment = {**os.environ, "CORBEL_SANDBOX_SYNC_ETCD": "1"}
        return run([self.corbel, "dev", *action, "--dir", self.folder], environment=environment)

    def up(self, *flags: str) -> None:
        self._dev("up", "--no-controllers", "--no-rds-servers", *flags)
        lines = [shlex.split(line) for line in self._dev("env").splitlines()]
        exported = dict(word.split("=", 1) for verb, word in lines if verb == "export")
        # Nothing else is inherited, so no engine can find a proxy, a profile or another cluster.
        self.environment = {"HOME": str(self.folder), **exported}
        self.client = Client(Path(exported["KUBECONFIG"]))
        self._servers = children_of(int((self.folder / "sandbox.lock").read_text()))

    def down(self) -> None:
        self._dev("down")

    def engine(self, commands: Sequence[Sequence[str | Path]]) -> Engine:
        return Engine(commands, self.environment, self.folder / "logs" / "engine.log")

    def apply(self, manifests: str) -> None:
        """Waits for the manifests' kinds, which an engine installs one by one as it starts."""
        command: list[str | Path] = [self.folder / "bin" / "kubectl", "apply", "--server-side", "--validate=false"]

        def applied() -> bool:
            try:
                run([*command, "--filename=-"], manifests, self.environment)
            except RuntimeError as error:
                if "no matches for kind" not in str(error):
                    raise
                return False
            return True

        until("the manifests' kinds are served", applied)

    def cpu_seconds(self) -> dict[str, float]:
        return {role: cpu_seconds([self._servers[name]]) for role, name in SERVERS.items()}

    def wait_until_quiet(self, engine: Engine) -> None:
        """An engine also looks idle while it waits for long lists, so the API server must be idle too."""
        while True:
            before, started = self.cpu_seconds()["api_server"], time.monotonic()
            engine.wait_until_idle(window=2)
            if self.cpu_seconds()["api_server"] - before < (time.monotonic() - started) / 5:
                return

    def requests(self) -> Counter[str]:
        """Finished requests of every client, by `VERB resource[/subresource]`. Watches are left out."""
        counts: Counter[str] = Counter()
        metrics = self.client.text("GET", "/metrics").decode()
        for text, count in re.findall(r"^apiserver_request_total\{(.*)\} (\S+)$", metrics, re.MULTILINE):
            labels = dict(re.findall(r'(\w+)="([^"]*)"', text))
            if labels["resource"] not in UNCOUNTED and labels["verb"] != "WATCH":
                key = f"{labels['verb']} {labels['resource']}/{labels['subresource']}"
                counts[key.rstrip("/")] += int(float(count))
        return counts

    def versions(self) -> dict[str, str]:
        programs = {name: os.readlink(f"/proc/{self._servers[name]}/exe") for name in ("kube-apiserver", "etcd")}
        return {name: run([path, "--version"]).splitlines()[0].split()[-1] for name, path in programs.items()}


@contextmanager
def fresh_sandbox(corbel: Path, *flags: str) -> Iterator[Sandbox]:
    with tempfile.TemporaryDirectory(prefix="corbel-benchmark-") as folder:
        sandbox = Sandbox(corbel, Path(folder))
        try:
            sandbox.up(*flags)
            yield sandbox
        finally:
            sandbox.down()


def run(command: Sequence[str | Path], stdin: str = "", environment: dict[str, str] | None = None) -> str:
    ended = subprocess.run(command, input=stdin, env=environment, capture_output=True, text=True, check=False)
    if ended.returncode != 0:
        raise RuntimeError(f"{shlex.join(map(str, command))} failed:\n{ended.stderr}")
    return ended.stdout
