"""Bare DBInstances on the emulated AWS, which refuses some of the calls as throttled."""

import json
import time
from collections import Counter
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from kube import PATIENCE, Json, is_ready, side_by_side, watching
from meter import Meter
from sandbox import Sandbox, fresh_sandbox

GROUP = "aws.corbel.dev/v1alpha1"
INSTANCES = f"/apis/{GROUP}/namespaces/default/dbinstances"
# At the default of 10, the run would show only that limit.
REQUESTS_PER_SECOND = 50
THROTTLED_PER_SECOND = 2
POLL_SECONDS, ROUNDS = 5, 3


def instances(corbel: Path, count: int) -> Json:
    with fresh_sandbox(corbel) as sandbox:
        client = sandbox.client
        limit = {"spec": {"requestsPerSecond": REQUESTS_PER_SECOND}}
        client.send("PATCH", f"/apis/{GROUP}/clusterproviderconfigs/default", limit)
        with sandbox.engine([[corbel, "run"]]) as engine, watching(client, INSTANCES, is_ready) as ready:
            meter = Meter(sandbox, engine)
            side_by_side(lambda number: client.text("POST", INSTANCES, instance(number)), range(count))
            # Refusals go on until half are Ready. Later there are so few calls that they would meet every one.
            while len(ready.seen) < count / 2 and time.monotonic() - meter.started < PATIENCE:
                fault = {"scope": "All", "action": "*", "fault": "Throttle", "times": THROTTLED_PER_SECOND}
                control(sandbox, {"Inject": fault})
                time.sleep(1)
            control(sandbox, {"ClearFaults": "All"})
            ready.wait_for(count)
            figures = meter.read()
        calls = control(sandbox, {"Calls": "All"})
        created = sum(call["action"] == "CreateDBInstance" and not call["error"] for call in calls)
        if created != count:
            raise RuntimeError(f"{created} instances were created for {count} objects")
        return {
            **figures,
            "calls": len(calls),
            "throttled": sum(call["error"] == "Throttling" for call in calls),
            "actions": dict(Counter(call["action"] for call in calls)),
            "calls_a_round": calls_a_round(sandbox, len(calls)),
        }


def calls_a_round(sandbox: Sandbox, earlier: int) -> float:
    """A round starts with the first page of a listing, which has no parameters."""
    with sandbox.engine([[sandbox.corbel, "run", f"--poll-interval={POLL_SECONDS}s"]]):
        for _ in range(int(PATIENCE / POLL_SECONDS)):
            time.sleep(POLL_SECONDS)
            calls = control(sandbox, {"Calls": "All"})[earlier:]
            starts = [at for at, call in enumerate(calls) if call["service"] == "rds" and not call["params"]]
            if len(starts) > ROUNDS:
                return (starts[ROUNDS] - starts[0]) / ROUNDS
    raise TimeoutError("the provider does not poll")


def instance(number: int) -> Json:
    parameters = {"region": "us-east-1", "engine": "mysql", "instanceClass": "db.t3.micro", "allocatedStorage": 20}
    metadata = {"name": f"db-{number}"}
    return {"apiVersion": GROUP, "kind": "DBInstance", "metadata": metadata, "spec": {"forProvider": parameters}}


def control(sandbox: Sandbox, command: Json | str) -> Any:
    connection = HTTPConnection(urlsplit(sandbox.environment["AWS_ENDPOINT_URL"]).netloc, timeout=PATIENCE)
    connection.request("POST", "/_sandbox", json.dumps(command))
    return json.load(connection.getresponse())["Ok"]
