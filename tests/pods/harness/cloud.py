"""The sandbox's emulated AWS and shared PostgreSQL server. Its own Kubernetes only tells their settings."""

import json
import shlex
import socket
import tempfile
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from harness.cluster import Json
from harness.paths import CACHE, RUN
from harness.shell import background, run, say
from harness.site import Site

FILE = RUN / "cloud.json"
ACCOUNT, REGION = "123456789012", "us-east-1"
SETTINGS = "environmentconfigs.corbel.dev,clusterproviderconfigs.aws.corbel.dev"
SETTINGS += ",clusterproviderconfigs.postgres.corbel.dev,secrets"


@dataclass(frozen=True)
class Cloud:
    endpoint: str
    # For the pods of corbel-aws.
    environment: list[Json]
    # The provider configs, what they refer to, and what the catalog looks up.
    settings: list[Json]

    @classmethod
    def load(cls) -> Self:
        return cls(**json.loads(FILE.read_text()))

    def _send(self, method: str, path: str, body: str | None, headers: dict[str, str]) -> str:
        request = urllib.request.Request(self.endpoint + path, body.encode() if body else None, headers, method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60) as reply:
            return str(reply.read().decode())

    def _as_a_person(self, service: str) -> dict[str, str]:
        """The emulator checks no signature."""
        credential = f"CONSOLE/20260101/{REGION}/{service}/aws4_request"
        return {"Authorization": f"AWS4-HMAC-SHA256 Credential={credential}, SignedHeaders=host, Signature=0"}

    def s3(self, method: str, path: str, body: str | None = None) -> str:
        return self._send(method, path, body, {**self._as_a_person("s3"), "Content-Type": "text/plain"})

    def sqs(self, action: str, **parameters: object) -> Json:
        headers = {"X-Amz-Target": f"AmazonSQS.{action}", "Content-Type": "application/x-amz-json-1.0"}
        return dict(json.loads(self._send("POST", "/", json.dumps(parameters), self._as_a_person("sqs") | headers)))

    def _control(self, command: Json) -> Any:
        return json.loads(self._send("POST", "/_sandbox", json.dumps(command), {}))["Ok"]

    def actions(self, identifier: str) -> list[str]:
        """What Corbel has asked of AWS about one resource."""
        return [call["action"] for call in self._control({"Calls": {"Id": identifier}})]

    @contextmanager
    def paused(self, identifier: str) -> Iterator[None]:
        """Meanwhile RDS finishes nothing on these instances. A final `*` stands for any ending."""
        instances = {"account": ACCOUNT, "region": REGION, "id": identifier}
        self._control({"Rds": {**instances, "event": "Pause"}})
        try:
            yield
        finally:
            self._control({"Rds": {**instances, "event": "Release"}})


@contextmanager
def _sandbox(corbel: list[str]) -> Iterator[dict[str, str]]:
    # Not in the cache, which PostgreSQL's user may be unable to enter.
    with tempfile.TemporaryDirectory(prefix="corbel-pods-") as folder:
        try:
            run(*corbel, "dev", "up", "--no-controllers", "--dir", folder)
            lines = [shlex.split(line) for line in run(*corbel, "dev", "env", "--dir", folder).splitlines()]
            yield dict(words[1].split("=", 1) for words in lines if words[:1] == ["export"])
        finally:
            run(*corbel, "dev", "down", "--dir", folder)


def install_programs(corbel: Path) -> None:
    """A sandbox installs them as it first starts, which it cannot do where there is no route out."""
    done = CACHE / "sandbox-installed"
    if not done.exists():
        say("installing the sandbox's programs")
        with _sandbox([str(corbel)]):
            done.touch()


def _free_port(address: str) -> int:
    with socket.create_server((address, 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def started(site: Site, inside: list[str]) -> Iterator[None]:
    say("starting the emulated AWS")
    with _sandbox([*inside, "env", f"CORBEL_SANDBOX_DATABASE_HOST={site.host_address}", site.corbel]) as exported:
        port = 4566 if site.is_own_node else _free_port(site.host_address)
        endpoint = f"http://{site.host_address}:{port}"
        kubectl = [*inside, "kubectl", f"--kubeconfig={exported['KUBECONFIG']}", "--namespace=corbel-system"]
        settings = json.loads(run(*kubectl, "get", SETTINGS, "--output=json"))["items"]
        for thing in settings:
            thing["metadata"] = {key: value for key, value in thing["metadata"].items() if key in ("name", "namespace")}
            if "endpoint" in thing.get("spec", {}):
                thing["spec"]["endpoint"] = endpoint
        variables = {name: exported[name] for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")}
        variables |= {"AWS_EC2_METADATA_DISABLED": "true", "AWS_ENDPOINT_URL": endpoint}
        environment = [{"name": name, "value": value} for name, value in variables.items()]
        FILE.write_text(json.dumps(asdict(Cloud(endpoint, environment, settings))))

        listen = f"TCP-LISTEN:{port},bind={site.host_address},fork,reuseaddr,backlog=128,nodelay"
        target = f"TCP:{urlsplit(exported['AWS_ENDPOINT_URL']).netloc},nodelay"
        with background("forwarder", [*inside, "socat", listen, target]):
            yield
