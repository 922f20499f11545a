"""The cluster, through kubectl."""

import base64
import json
import subprocess
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from typing import Any

from harness.shell import PATIENCE, Word, run, until

Json = dict[str, Any]


def dig(value: Any, path: str) -> Any:
    """The value at a path such as `status.phase`, or None."""
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def name_of(thing: Json) -> str:
    return str(thing["metadata"]["name"])


def condition(thing: Json, kind: str) -> Json:
    return next((found for found in dig(thing, "status.conditions") or [] if found["type"] == kind), {})


def is_current(thing: Json) -> bool:
    return bool(thing) and dig(thing, "status.observedGeneration") == dig(thing, "metadata.generation")


def is_ready(thing: Json) -> bool:
    is_pod = thing.get("kind") == "Pod"
    return condition(thing, "Ready").get("status") == "True" and (is_pod or is_current(thing))


def brief(thing: Json) -> Json:
    status = thing.get("status", {})
    telling = {key: status[key] for key in ("observedGeneration", "conditions", "pending") if key in status}
    return {"generation": dig(thing, "metadata.generation"), **(telling if "Ready" in str(telling) else status)}


class Cluster:
    """Works in one namespace."""

    def __init__(self, namespace: str = "default") -> None:
        self.namespace = namespace

    def kubectl(self, *arguments: Word, stdin: str = "") -> str:
        return run("kubectl", f"--namespace={self.namespace}", *arguments, stdin=stdin)

    def get(self, kind: str, name: str) -> Json:
        """Empty if there is none."""
        return dict(json.loads(self.kubectl("get", kind, name, "--ignore-not-found", "--output=json") or "{}"))

    def all(self, kind: str, *options: str) -> list[Json]:
        return list(json.loads(self.kubectl("get", kind, *options, "--output=json"))["items"])

    def create(self, thing: Json) -> None:
        self.kubectl("create", "--filename=-", stdin=json.dumps(thing))

    def apply(self, *things: Json) -> None:
        self.apply_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": things}))

    def apply_text(self, manifests: str) -> None:
        # Without --namespace, objects may name their own.
        namespace = [] if self.namespace == "default" else [f"--namespace={self.namespace}"]
        run("kubectl", *namespace, "apply", "--server-side", "--force-conflicts", "--filename=-", stdin=manifests)

    def patch(self, kind: str, name: str, patch: Json) -> None:
        self.kubectl("patch", kind, name, "--type=merge", f"--patch={json.dumps(patch)}")

    def delete(self, kind: str, *names: str) -> None:
        self.kubectl("delete", kind, *names, "--ignore-not-found", "--wait=false")

    def until(self, kind: str, name: str, what: str, holds: Callable[[Json], object], patience: int = PATIENCE) -> Json:
        try:
            return until(f"{kind} {name} {what}", lambda: self.get(kind, name), holds, patience)
        except TimeoutError:
            last = json.dumps(brief(self.get(kind, name)))[:4000]
            raise TimeoutError(f"waited {patience} s until {kind} {name} {what}, and last saw: {last}") from None

    def ready(self, kind: str, name: str) -> Json:
        return self.until(kind, name, "is Ready", is_ready)

    def gone(self, kind: str, name: str) -> None:
        self.until(kind, name, "is gone", lambda thing: not thing)

    def secret(self, name: str) -> dict[str, str]:
        data = self.get("secret", name).get("data", {})
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def create_namespace(self) -> None:
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        self.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace, "labels": labels}})

    @contextmanager
    def connection(self) -> Iterator[HTTPConnection]:
        """To the API server, for more requests than a kubectl for each could make."""
        with subprocess.Popen(["kubectl", "proxy", "--port=0"], stdout=subprocess.PIPE, text=True) as proxy:
            try:
                assert proxy.stdout
                with closing(HTTPConnection(proxy.stdout.readline().split()[-1], timeout=60)) as connection:
                    yield connection
            finally:
                proxy.kill()
