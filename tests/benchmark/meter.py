"""What one phase costs."""

import time

from kube import Json
from processes import Engine
from sandbox import Sandbox


class Meter:
    """Measures from its creation. Reading the counters is work for the API server, so it stays outside the times."""

    def __init__(self, sandbox: Sandbox, engine: Engine) -> None:
        self._sandbox, self._engine = sandbox, engine
        self._requests, self._own = sandbox.requests(), sandbox.client.sent.copy()
        self._cpu = self._cpu_seconds()
        self.started = time.monotonic()

    def _cpu_seconds(self) -> dict[str, float]:
        return {"engine": self._engine.cpu_seconds(), "client": time.process_time(), **self._sandbox.cpu_seconds()}

    def read(self, ended: float | None = None) -> Json:
        """The time until `ended` or now, and all other costs until the engine is idle, or for 10 s more."""
        seconds = (ended or time.monotonic()) - self.started
        self._engine.wait_until_idle(patience=10)
        cpu = {f"{who}_cpu": round(spent - self._cpu[who], 2) for who, spent in self._cpu_seconds().items()}
        return {
            "seconds": round(seconds, 3),
            **cpu,
            "mebibytes": round(sum(self._engine.peaks()), 1),
            "mapped_mebibytes": round(sum(self._engine.mapped()), 1),
            **self.requests(),
        }

    def requests(self) -> Json:
        requests, own = self._sandbox.requests() - self._requests, self._sandbox.client.sent - self._own
        reads = sum(count for key, count in requests.items() if key.startswith(("GET ", "LIST ")))
        writes = requests.total() - reads - own["writes"]
        return {"writes": writes, "reads": reads - own["reads"], "requests": dict(requests)}
