"""A contender at work on a fresh sandbox, with the workload installed and no claim yet."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from contenders import Contender
from kube import Client, Watch, is_deleted, watching
from meter import Meter
from processes import Engine, until
from sandbox import Sandbox, fresh_sandbox
from workload import APART, FILES, FLEETS, SUFFIXES, TEAMS, WIDGETS, Claim, check_children, collection, manifest


@dataclass
class Stage:
    contender: Contender
    sandbox: Sandbox
    engine: Engine
    # The claims that exist, and the endings of their children's labels.
    claims: list[Claim] = field(default_factory=list)
    suffixes: list[str] = field(default_factory=SUFFIXES.copy)

    @property
    def client(self) -> Client:
        return self.sandbox.client

    def meter(self) -> Meter:
        return Meter(self.sandbox, self.engine)

    def submit(self, claim: Claim) -> None:
        self.claims.append(claim)
        self.contender.submit(self.client, claim)

    def time_one(self, claim: Claim, ready: Watch) -> float:
        """Milliseconds from sending a claim until the watch shows it Ready."""
        started = time.monotonic()
        self.submit(claim)
        ready.wait(lambda seen: claim.key in seen)
        return round(1000 * (time.monotonic() - started), 1)

    def check_children(self) -> None:
        check_children(self.client, self.claims, self.suffixes, self.contender.namespaced)


@contextmanager
def staged(corbel: Path, contender: Contender) -> Iterator[Stage]:
    with fresh_sandbox(corbel) as sandbox:
        scope = "scope: Namespaced" if contender.namespaced else "scope: Cluster"
        sandbox.apply((FILES / "widget.yaml").read_text().replace("scope: Namespaced", scope))
        for namespace in [*TEAMS, APART]:
            sandbox.client.create_namespace(namespace)
        engine = sandbox.engine(contender.prepare(sandbox))
        with engine:
            contender.define(sandbox)
            until("claims are served", lambda: sandbox.client.serves(FLEETS))
            engine.wait_until_idle()
        # The garbage collector looks for new kinds every 30 s. A run that ended sooner would be spared its work.
        sandbox.down()
        sandbox.up()
        with sandbox.engine(engine.commands) as engine:
            wait_for_the_garbage_collector(sandbox.client, APART if contender.namespaced else None)
            engine.wait_until_idle()
            yield Stage(contender, sandbox, engine)


def wait_for_the_garbage_collector(client: Client, namespace: str | None) -> None:
    garbage = manifest("Widget", "garbage", {})
    garbage["metadata"]["ownerReferences"] = [{"apiVersion": "v1", "kind": "Namespace", "name": "gone", "uid": "0"}]
    with watching(client, WIDGETS, is_deleted) as deleted:
        client.send("POST", collection("widgets", namespace), garbage)
        deleted.wait_for(1, patience=120)
