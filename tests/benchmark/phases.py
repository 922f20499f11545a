"""The life of a fleet, in phases. Each returns its figures, and fails if a child is wrong."""

import itertools
import json
import statistics
import time
from collections.abc import Callable

from kube import Json, following, is_deleted, is_ready, side_by_side, watching
from stage import Stage
from workload import APART, CHANGED_SUFFIXES, FLEETS, WIDGETS, Claim, collection, fleet

SAMPLES = 20
REST_SECONDS = 10
REPAIR_PATIENCE = 5


def alone(stage: Stage, count: int) -> Json:
    """One claim at a time. The first starts the engine's watches, and is not counted."""
    with watching(stage.client, FLEETS, is_ready) as ready:
        times = []
        for number in range(count, count + 1 + SAMPLES):
            times.append(stage.time_one(Claim(APART, number), ready))
            # What an engine does after Ready must not delay the next claim.
            time.sleep(0.15)
    stage.engine.wait_until_idle()
    return {"milliseconds": statistics.median(times[1:]), "samples": times[1:]}


def create(stage: Stage, count: int, when_ready: Callable[[], None] = lambda: None) -> Json:
    claims = watching(stage.client, FLEETS, lambda *event: is_ready(*event) and not is_apart(event[1]))
    with claims as ready, following(stage.client, WIDGETS):
        meter = stage.meter()
        side_by_side(stage.submit, fleet(count))
        ready.wait_for(count)
        ended = time.monotonic()
        when_ready()
        figures = meter.read(ended)
    stage.check_children()
    return figures


def is_apart(claim: Json) -> bool:
    return bool(claim["metadata"]["namespace"] == APART)


def rest(stage: Stage, _count: int) -> Json:
    meter = stage.meter()
    time.sleep(REST_SECONDS)
    return meter.read()


def repair(stage: Stage, _count: int) -> Json:
    """How soon a deleted child is back. One that stays away is put back, for the phases that follow."""
    times = []
    for widget in list(itertools.islice(stage.client.items(WIDGETS), 0, 50, 10)):
        metadata = widget["metadata"]
        home = collection("widgets", metadata.get("namespace"))
        with watching(stage.client, WIDGETS, lambda event, _widget: event == "ADDED") as added:
            started = time.monotonic()
            stage.client.send("DELETE", f"{home}/{metadata['name']}")
            try:
                added.wait_for(1, REPAIR_PATIENCE)
            except TimeoutError:
                del metadata["resourceVersion"], metadata["uid"]
                stage.client.send("POST", home, widget)
                return {"not_within_seconds": REPAIR_PATIENCE}
            times.append(round(1000 * (time.monotonic() - started), 1))
        time.sleep(0.15)
    stage.check_children()
    return {"milliseconds": statistics.median(times), "samples": times}


def change(stage: Stage, _count: int) -> Json:
    """One child of each claim gets another label."""
    composition = stage.client.send("GET", stage.contender.composition)
    before, _, after = json.dumps(composition["spec"]).rpartition('-w4"')
    patch = {"spec": json.loads(f'{before}-changed"{after}')}
    children = watching(stage.client, WIDGETS, lambda _, widget: widget["spec"]["label"].endswith("-changed"))
    with children as changed, following(stage.client, FLEETS):
        meter = stage.meter()
        stage.client.send("PATCH", stage.contender.composition, patch)
        changed.wait_for(len(stage.claims))
        figures = meter.read()
    stage.suffixes = CHANGED_SUFFIXES
    stage.check_children()
    return figures


def restart(stage: Stage, _count: int) -> Json:
    """From the start of a new process until it is idle."""
    stage.engine.stop()
    meter = stage.meter()
    stage.engine.start()
    # kro pauses for some seconds before it starts on the claims.
    figures = meter.read(ended=stage.engine.wait_until_idle(window=10))
    stage.check_children()
    return figures


def delete(stage: Stage, _count: int) -> Json:
    client = stage.client
    # Crossplane goes on writing long after its claims are Ready, which is no cost of deleting them.
    stage.engine.wait_until_idle(window=2)
    with watching(client, FLEETS, is_deleted) as claims, watching(client, WIDGETS, is_deleted) as children:
        meter = stage.meter()
        side_by_side(lambda claim: client.text("DELETE", claim.path), stage.claims)
        claims.wait_for(len(stage.claims))
        children.wait_for(len(stage.claims) * len(stage.suffixes))
        figures = meter.read()
    return figures


PHASES: dict[str, Callable[[Stage, int], Json]] = {
    phase.__name__: phase for phase in (alone, create, rest, repair, change, restart, delete)
}
