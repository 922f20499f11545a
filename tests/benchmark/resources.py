"""Thousands of managed resources at rest: IAM roles through OpenTofu's provider, and Corbel's own queues."""

import itertools
import statistics
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import instances
import roles
from kube import PATIENCE, Json, is_ready, side_by_side, watching
from meter import Meter
from processes import Engine, until
from sandbox import Sandbox
from scale import SHARD

QUEUES = f"/apis/{instances.GROUP}/namespaces/default/queues"
AWS_CONFIG = f"/apis/{instances.GROUP}/clusterproviderconfigs/default"
UNLIMITED = 10_000
# The calls a second that polls may make at the defaults: ten roles of three calls, and half of requestsPerSecond.
ALLOWED = {"iam": 30, "sqs": 5}
CALLS_OF_A_QUEUES_POLL = 3
# An account may begin with this many seconds' worth.
BURST_SECONDS = 5
WINDOW_SECONDS, WINDOWS, EDITS = 5, 6, 3


@dataclass(frozen=True)
class Kind:
    collection: str
    manifest: Callable[[int], Json]
    # A field that can be changed in place, and the least of its values.
    field: str
    least: int


def queue(number: int) -> Json:
    metadata, spec = {"name": f"queue-{number}"}, {"forProvider": {"region": "us-east-1"}}
    return {"apiVersion": instances.GROUP, "kind": "Queue", "metadata": metadata, "spec": spec}


KINDS = {
    "iam": Kind(roles.ROLES, roles.role, "maxSessionDuration", 3601),
    "sqs": Kind(QUEUES, queue, "visibilityTimeoutSeconds", 31),
}


def measure(corbel: Path, count: int, runs: int) -> Iterator[tuple[str, Json]]:
    """Makes `count` of each kind once, and then measures each of `runs` starts on them, and two shards."""
    with roles.serving(corbel, "--controllers=aws,tofu", "--poll-interval=1h") as (sandbox, engine):
        set_request_rate(sandbox, UNLIMITED)
        for kind in KINDS.values():
            create(sandbox, kind, count)
        engine.stop()
        set_request_rate(sandbox, None)
        for run in range(runs):
            with sandbox.engine([[corbel, "run", "--controllers=aws,tofu"]]) as engine:
                yield "resting", {"resources": 2 * count, **rest(sandbox, engine, count, run)}
        set_request_rate(sandbox, UNLIMITED)
        yield "provider_shards", shards(sandbox, count)


def set_request_rate(sandbox: Sandbox, rate: int | None) -> None:
    sandbox.client.send("PATCH", AWS_CONFIG, {"spec": {"requestsPerSecond": rate}})


def create(sandbox: Sandbox, kind: Kind, count: int) -> None:
    with watching(sandbox.client, kind.collection, is_ready) as ready:
        side_by_side(lambda number: sandbox.client.text("POST", kind.collection, kind.manifest(number)), range(count))
        ready.wait_for(count)


def calls(sandbox: Sandbox) -> Counter[str]:
    return Counter(instances.control(sandbox, "Counts"))


def rest(sandbox: Sandbox, engine: Engine, count: int, run: int) -> Json:
    """Writes count from the start. Calls count once the burst is spent, in windows."""
    meter, before = Meter(sandbox, engine), calls(sandbox)

    def has_spent_the_burst() -> bool:
        made = calls(sandbox) - before
        return all(made[service] > 3 * BURST_SECONDS * rate for service, rate in ALLOWED.items())

    until("polls go at their rate", has_spent_the_burst, pause=1)
    samples = [(time.monotonic(), calls(sandbox))]
    for _ in range(WINDOWS):
        time.sleep(WINDOW_SECONDS)
        samples.append((time.monotonic(), calls(sandbox)))
    figures = {"writes": meter.requests()["writes"], "private_mebibytes": round(engine.private_mebibytes(), 1)}
    for service, kind in KINDS.items():
        rates = [(b[service] - a[service]) / (end - start) for (start, a), (end, b) in itertools.pairwise(samples)]
        edits = [edit(sandbox, kind, count - 1 - number, kind.least + run) for number in range(EDITS)]
        figures |= {
            f"{service}_share_of_rate": round(statistics.mean(rates) / ALLOWED[service], 2),
            f"{service}_unevenness": round(max(rates) / statistics.mean(rates), 2),
            f"{service}_slowest_edit_seconds": max(edits),
        }
    return figures


def edit(sandbox: Sandbox, kind: Kind, number: int, value: int) -> float:
    """Seconds from an edit until its object is Ready at the new generation."""

    def has_caught_up(event: str, item: Json) -> bool:
        return is_ready(event, item) and item["status"]["observedGeneration"] == item["metadata"]["generation"]

    path = f"{kind.collection}/{kind.manifest(number)['metadata']['name']}"
    with watching(sandbox.client, kind.collection, has_caught_up) as done:
        started = time.monotonic()
        sandbox.client.text("PATCH", path, {"spec": {"forProvider": {kind.field: value}}})
        done.wait_for(1)
        return round(time.monotonic() - started, 2)


def shards(sandbox: Sandbox, count: int) -> Json:
    """What a start and one round of polls cost one process with all the queues, and two with a half each."""
    default: list[str | Path] = [sandbox.corbel, "run", "--controllers=aws", "--leader-elect"]

    def one_round(engine: Engine) -> list[tuple[float, float]]:
        wanted = calls(sandbox)["sqs"] + count * CALLS_OF_A_QUEUES_POLL
        with engine:
            until("each queue is polled", lambda: calls(sandbox)["sqs"] >= wanted, PATIENCE, 1)
            return list(zip(engine.cpu_of_each(), engine.private_of_each(), strict=True))

    (whole,) = one_round(sandbox.engine([default]))
    # Labelled as a move leaves them, which spares the benchmark a round.
    labels = {"metadata": {"labels": {SHARD: "east", "corbel.dev/active-shard": "east"}}}
    side_by_side(lambda number: sandbox.client.text("PATCH", f"{QUEUES}/queue-{number}", labels), range(0, count, 2))
    halves = one_round(sandbox.engine([default, [*default, "--shard=east"]]))
    named = zip(("whole", "default", "east"), [whole, *halves], strict=True)
    return {"queues": count} | {
        f"{name}_{what}": round(value, 1)
        for name, figures in named
        for what, value in zip(("cpu", "private_mebibytes"), figures, strict=True)
    }
