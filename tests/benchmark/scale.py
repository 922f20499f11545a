"""Ten times the size, in claims, in shards, in objects of others, and in children."""

import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from contenders import CORBEL_COMPOSITION
from kube import Json, is_ready, side_by_side, watching
from phases import change, create
from processes import Engine
from stage import Stage
from workload import APART, FLEETS, TEAMS, VERSION, WIDGETS, Claim, collection, manifest

PROBE_PAUSE = 3
SHARD = "corbel.dev/shard"


def burst(stage: Stage, count: int) -> Json:
    """Creates the fleet, while another namespace asks for one claim after another."""
    done = threading.Event()
    times: list[float] = []

    def probe() -> None:
        with watching(stage.client, collection("fleets", APART), is_ready) as probes:
            while not done.wait(PROBE_PAUSE):
                times.append(stage.time_one(Claim(APART, count + len(times)), probes))

    with ThreadPoolExecutor(1) as pool:
        probing = pool.submit(probe)

        def stop_probing() -> None:
            done.set()
            probing.result()

        try:
            figures = create(stage, count, when_ready=stop_probing)
        finally:
            done.set()
    latency = {"probe_median": statistics.median(times), "probe_worst": max(times)} if times else {}
    return {**figures, **latency, "samples": times}


def shards(stage: Stage, count: int) -> Json:
    """The memory of one process that starts on the fleet, and of two that start on a half each and then roll out."""
    whole = peaks_after_a_restart(stage, stage.engine)
    stage.engine.stop()
    moving, default = stage.claims[::2], [*stage.engine.commands[0], "--leader-elect"]
    with stage.sandbox.engine([default, [*default, "--shard=east"]]) as engine:
        engine.wait_until_idle(window=2)
        with watching(stage.client, WIDGETS, lambda _, widget: SHARD in widget["metadata"]["labels"]) as moved:
            label = {"metadata": {"labels": {SHARD: "east"}}}
            side_by_side(lambda claim: stage.client.text("PATCH", claim.path, label), moving)
            moved.wait_for(len(moving) * len(stage.suffixes))
        engine.wait_until_idle()
        halves = peaks_after_a_restart(stage, engine)
        rollout = change(replace(stage, engine=engine), count)
        rolled = [round(peak, 1) for peak in engine.peaks()]
        mapped = round(max(engine.mapped()), 1)
    return {
        "whole": whole[0],
        "default": halves[0],
        "east": halves[1],
        "default_in_a_rollout": rolled[0],
        "east_in_a_rollout": rolled[1],
        "rollout_seconds": rollout["seconds"],
        "mapped_mebibytes": mapped,
    }


def peaks_after_a_restart(stage: Stage, engine: Engine) -> list[float]:
    engine.stop()
    engine.start()
    stage.sandbox.wait_until_quiet(engine)
    return [round(peak, 1) for peak in engine.peaks()]


def strangers(stage: Stage, count: int) -> Json:
    """Memory before and after others create Secrets and Widgets, with claims that read one Secret and write another."""
    client = stage.client

    def create_secret(namespace: str, name: str) -> None:
        secret = {"metadata": {"name": name}, "stringData": {"token": "x" * 1024}}
        client.text("POST", f"/api/v1/namespaces/{namespace}/secrets", secret)

    def create_strangers(number: int) -> None:
        name, namespace = f"stranger-{number}", TEAMS[number % len(TEAMS)]
        create_secret(namespace, name)
        client.text("POST", collection("widgets", namespace), manifest("Widget", name, {"label": name}))

    spec = {
        "lookups": {"shared": {"apiVersion": "v1", "kind": "Secret", "name": "shared"}},
        "connectionDetails": {"token": "{{lookups.shared.data.token}}"},
    }
    recompose(stage, spec)
    with watching(client, FLEETS, is_ready) as ready:
        for team in TEAMS:
            create_secret(team, "shared")
            claim = manifest(
                "Fleet", "ours", {"region": "a", "size": 1, "writeConnectionSecretToRef": {"name": "ours"}}
            )
            client.send("POST", collection("fleets", team), claim)
        ready.wait_for(len(TEAMS))
    before = stage.meter().read()["mebibytes"]
    side_by_side(create_strangers, range(count))
    after = stage.meter().read()["mebibytes"]
    stage.engine.stop()
    stage.engine.start()
    stage.engine.wait_until_idle(window=2)
    return {"before": before, "after": after, "restarted": round(sum(stage.engine.peaks()), 1)}


def wide(stage: Stage, count: int) -> Json:
    """Single claims with a quarter, a half and all of `count` children."""
    widget = {"apiVersion": VERSION, "kind": "Widget", "spec": {"size": "{{item}}", "label": "{{claim.metadata.name}}"}}
    resource = {"name": "w", "forEach": "{{range claim.spec.size}}", "key": "{{item}}", "template": widget}
    recompose(stage, {"resources": [resource]})
    figures = {}
    with watching(stage.client, FLEETS, is_ready) as ready:
        stage.time_one(Claim(APART, 1), ready)
        for name, size in {"quarter": count // 4, "half": count // 2, "all": count}.items():
            meter = stage.meter()
            stage.time_one(Claim(APART, size), ready)
            figures[name] = meter.read()
    found = sorted((child["spec"]["label"], child["spec"]["size"]) for child in stage.client.items(WIDGETS))
    if found != sorted((claim.name, item) for claim in stage.claims for item in range(claim.number)):
        raise RuntimeError("the wide claims' children are wrong")
    return {
        f"{name}_{key}": one[key] for name, one in figures.items() for key in ("seconds", "engine_cpu", "mebibytes")
    }


def recompose(stage: Stage, spec: Json) -> None:
    generation = stage.client.send("PATCH", CORBEL_COMPOSITION, {"spec": spec})["metadata"]["generation"]
    while (composition := stage.client.send("GET", CORBEL_COMPOSITION))["status"]["observedGeneration"] != generation:
        time.sleep(0.05)
    if not is_ready("", composition):
        raise RuntimeError(f"the composition is refused: {composition['status']}")
