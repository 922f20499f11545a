"""IAM roles through OpenTofu's AWS provider: as objects, and with `tofu apply` at its defaults."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from instances import control
from kube import PATIENCE, Json, is_ready, side_by_side, watching
from meter import Meter
from processes import Engine, until
from sandbox import Sandbox, fresh_sandbox, run

GROUP = "aws.tofu.corbel.dev/v1alpha1"
ROLES = f"/apis/{GROUP}/namespaces/default/iamroles"
CONFIG = f"/apis/{GROUP}/clusterproviderconfigs/default"
PROVIDER = "/apis/tofu.corbel.dev/v1alpha1/providers/aws"
STATEMENT = {"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"Service": "ec2.amazonaws.com"}}
TRUST = json.dumps({"Version": "2012-10-17", "Statement": [STATEMENT]})
FLAGS = ["--controllers=tofu", "--poll-interval=30s"]


def role(number: int) -> Json:
    spec = {"forProvider": {"name": f"role-{number}", "assumeRolePolicy": TRUST}}
    return {"apiVersion": GROUP, "kind": "IamRole", "metadata": {"name": f"role-{number}"}, "spec": spec}


@contextmanager
def serving(corbel: Path, *flags: str) -> Iterator[tuple[Sandbox, Engine]]:
    """The provider is installed, as `tofu init` would have it. Its process has not started."""
    with fresh_sandbox(corbel, "--provider", "aws") as sandbox, sandbox.engine([[corbel, "run", *flags]]) as engine:
        until("the provider has its config", lambda: sandbox.client.serves(CONFIG))
        until("its kinds are served", lambda: is_ready("", sandbox.client.send("GET", PROVIDER)))
        sandbox.wait_until_quiet(engine)
        yield sandbox, engine


def _calls(sandbox: Sandbox, action: str) -> int:
    return sum(call["action"] == action and not call["error"] for call in control(sandbox, {"Calls": "All"}))


def _require_each_once(sandbox: Sandbox, count: int) -> None:
    if (created := _calls(sandbox, "CreateRole")) != count:
        raise RuntimeError(f"{created} roles were created, and not {count}")


@contextmanager
def _sampling(engine: Engine) -> Iterator[list[float]]:
    samples: list[float] = []
    is_over = threading.Event()

    def sample() -> None:
        while not is_over.wait(0.5):
            samples.append(engine.private_mebibytes())

    thread = threading.Thread(target=sample)
    thread.start()
    try:
        yield samples
    finally:
        is_over.set()
        thread.join()


def with_corbel(corbel: Path, count: int) -> Json:
    with serving(corbel, *FLAGS) as (sandbox, engine), _sampling(engine) as memory:
        with watching(sandbox.client, ROLES, is_ready) as ready:
            meter = Meter(sandbox, engine)
            side_by_side(lambda number: sandbox.client.text("POST", ROLES, role(number)), range(count))
            ready.wait_for(count)
            figures = meter.read()
        _require_each_once(sandbox, count)
        calls, reads, rest = len(control(sandbox, {"Calls": "All"})), _calls(sandbox, "GetRole"), Meter(sandbox, engine)
        until("each role is polled", lambda: _calls(sandbox, "GetRole") >= reads + count, PATIENCE, 5)
        at_rest = {"writes_at_rest": rest.read()["writes"], "private_mebibytes": max(memory)}
        return {"roles": count, "calls": calls, **figures, **at_rest}


def with_tofu(corbel: Path, tofu: Path, count: int) -> Json:
    with serving(corbel, *FLAGS) as (sandbox, engine):
        release, settings = (json.loads(sandbox.client.text("GET", path))["spec"] for path in (PROVIDER, CONFIG))
        engine.stop()
        required = {"source": "registry.terraform.io/hashicorp/aws", "version": release["version"]}
        role = {"count": count, "name": "role-${count.index}", "assume_role_policy": TRUST}
        folder = sandbox.folder / "tofu"
        folder.mkdir()
        main = {
            "terraform": {"required_providers": {"aws": required}},
            "provider": {"aws": {"region": settings["region"]}},
            "resource": {"aws_iam_role": {"it": role}},
        }
        (folder / "main.tf.json").write_text(json.dumps(main))
        environment = {"HOME": str(folder), **settings["process"]["env"]}
        run([tofu, f"-chdir={folder}", "init", f"-plugin-dir={release['from']['folder']}"], "", environment)
        began = time.monotonic()
        run([tofu, f"-chdir={folder}", "apply", "-auto-approve"], "", environment)
        seconds = time.monotonic() - began
        _require_each_once(sandbox, count)
        return {"roles": count, "seconds": seconds, "calls": len(control(sandbox, {"Calls": "All"}))}
