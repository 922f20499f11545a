"""A small Kubernetes client. It shares the cores with what it measures, so it does as little as it can."""

import base64
import json
import socket
import ssl
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from http.client import HTTPException, HTTPSConnection
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote, urlsplit

Json = dict[str, Any]
T = TypeVar("T")

CONNECTIONS = 16
PATIENCE = 900.0


class Refused(Exception):
    """The API server answered with an error."""


class Client:
    """Keeps one connection for each thread, and counts its own requests so that nobody else is charged for them."""

    def __init__(self, kubeconfig: Path) -> None:
        config = json.loads(kubeconfig.read_text())
        cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
        identity = kubeconfig.with_name("benchmark.pem")
        identity.write_bytes(b"\n".join(base64.b64decode(user[f"client-{p}-data"]) for p in ("certificate", "key")))
        self._tls = ssl.create_default_context(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())
        self._tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
        self._tls.load_cert_chain(identity)
        self._address = urlsplit(cluster["server"]).netloc
        self._local = threading.local()
        self._lock = threading.Lock()
        self.sent: Counter[str] = Counter()

    def connect(self) -> HTTPSConnection:
        return HTTPSConnection(self._address, context=self._tls, timeout=PATIENCE)

    def text(self, method: str, path: str, body: Json | None = None) -> bytes:
        if not hasattr(self._local, "connection"):
            self._local.connection = self.connect()
        connection: HTTPSConnection = self._local.connection
        content = "application/merge-patch+json" if method == "PATCH" else "application/json"
        payload = None if body is None else json.dumps(body).encode()
        try:
            connection.request(method, path, payload, {"Content-Type": content})
            reply = connection.getresponse()
        except (ConnectionError, ssl.SSLEOFError):
            # The server closes a connection that has been idle.
            connection.close()
            connection.request(method, path, payload, {"Content-Type": content})
            reply = connection.getresponse()
        text = reply.read()
        if path.startswith("/api"):
            with self._lock:
                self.sent["reads" if method == "GET" else "writes"] += 1
        if reply.status >= 400:
            raise Refused(f"{method} {path}: {reply.status} {text.decode()}")
        return text

    def send(self, method: str, path: str, body: Json | None = None) -> Json:
        reply: Json = json.loads(self.text(method, path, body))
        return reply

    def serves(self, path: str) -> bool:
        try:
            self.text("GET", f"{path}?limit=1")
        except Refused:
            return False
        return True

    def items(self, collection: str) -> Iterator[Json]:
        token = ""
        while True:
            page = self.send("GET", f"{collection}?limit=2000&continue={quote(token)}")
            yield from page["items"]
            if not (token := page["metadata"].get("continue", "")):
                return

    def create_namespace(self, name: str) -> None:
        self.send("POST", "/api/v1/namespaces", {"metadata": {"name": name}})


def side_by_side(work: Callable[[T], object], items: Iterable[T]) -> None:
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        try:
            list(pool.map(work, items))
        finally:
            pool.shutdown(cancel_futures=True)


class Watch:
    """The objects whose events have met a condition since the watch began, as `NAMESPACE/NAME`."""

    def __init__(self) -> None:
        self.seen: set[str] = set()
        self._changed = threading.Condition()

    def add(self, key: str) -> None:
        with self._changed:
            self.seen.add(key)
            self._changed.notify_all()

    def wait(self, is_done: Callable[[set[str]], bool], patience: float = PATIENCE) -> None:
        with self._changed:
            if not self._changed.wait_for(lambda: is_done(self.seen), patience):
                raise TimeoutError(f"gave up after {patience} s, with {len(self.seen)} objects seen")

    def wait_for(self, count: int, patience: float = PATIENCE) -> None:
        self.wait(lambda seen: len(seen) >= count, patience)


@contextmanager
def watching(client: Client, collection: str, condition: Callable[[str, Json], bool]) -> Iterator[Watch]:
    watch, connection, stopped = Watch(), client.connect(), threading.Event()
    version = client.send("GET", f"{collection}?limit=1")["metadata"]["resourceVersion"]

    def follow() -> None:
        nonlocal version
        with suppress(OSError, HTTPException, ValueError):
            # The server ends a watch that falls behind.
            while not stopped.is_set():
                connection.request("GET", f"{collection}?watch=true&resourceVersion={version}")
                reply = connection.getresponse()
                begun.set()
                for event in map(json.loads, reply):
                    if (metadata := event.get("object", {}).get("metadata", {})).get("name"):
                        version = metadata["resourceVersion"]
                        if condition(event["type"], event["object"]):
                            watch.add(f"{metadata.get('namespace', '')}/{metadata['name']}")
                stopped.wait(0.05)

    begun, thread = threading.Event(), threading.Thread(target=follow, daemon=True)
    thread.start()
    try:
        begun.wait(PATIENCE)
        yield watch
    finally:
        stopped.set()
        with suppress(OSError, AttributeError):
            connection.sock.shutdown(socket.SHUT_RDWR)
        thread.join(5)


def following(client: Client, collection: str) -> AbstractContextManager[Watch]:
    """Takes every event and waits for none. A GitOps tool watches both claims and their children."""
    return watching(client, collection, lambda _event, _item: False)


def is_ready(_event: str, item: Json) -> bool:
    conditions = item.get("status", {}).get("conditions", [])
    return any(condition["type"] == "Ready" and condition["status"] == "True" for condition in conditions)


def is_deleted(event: str, _item: Json) -> bool:
    return event == "DELETED"
