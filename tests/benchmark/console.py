"""The console's fleet page in a real Chromium, beside `kubectl get` of the same claims."""

import json
import os
import re
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

from kube import Json
from processes import until
from sandbox import Sandbox, run
from stage import Stage

ROUNDS = 7
# Without these, Chromium calls home.
FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
FLAGS += ["--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]

Send = Callable[[str, Json], Any]


def has_browser() -> bool:
    return all(shutil.which(program) for program in ("chromium", "chromedriver"))


@contextmanager
def _announcing(command: list[str | Path], sandbox: Sandbox, pattern: str) -> Iterator[tuple[int, str]]:
    """A process, and the group of `pattern` in the first of its lines that has it."""
    with subprocess.Popen(command, env=sandbox.environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            found = (re.search(pattern, line) for line in process.stdout or [])
            yield process.pid, next(match[1] for match in found if match)
        finally:
            process.terminate()


@contextmanager
def _browser(sandbox: Sandbox) -> Iterator[Send]:
    def send(method: str, address: str, body: Json) -> Any:
        with build_opener(ProxyHandler({})).open(Request(address, json.dumps(body).encode(), method=method)) as reply:
            return json.load(reply)["value"]

    flags = FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else [])
    wanted = {"alwaysMatch": {"goog:chromeOptions": {"binary": shutil.which("chromium"), "args": flags}}}
    with _announcing([shutil.which("chromedriver") or "", "--port=0"], sandbox, r"on port ([1-9]\d*)") as (_, port):
        sessions = f"http://127.0.0.1:{port}/session"
        session = f"{sessions}/{send('POST', sessions, {'capabilities': wanted})['sessionId']}"
        try:
            yield lambda path, body: send("POST", f"{session}/{path}", body)
        finally:
            send("DELETE", session, {})


def fleet_page(stage: Stage, _count: int) -> Json:
    """Each round first changes a claim, so that the page cannot be one that was worked out before."""
    sandbox, total = stage.sandbox, len(stage.claims)
    ui: list[str | Path] = [sandbox.corbel, "ui", "--no-open"]
    kubectl: list[str | Path] = [sandbox.folder / "bin" / "kubectl", "get", "fleets", "--all-namespaces"]
    with _browser(sandbox) as browser, _announcing(ui, sandbox, r"(http\S+)") as (pid, invitation):

        def value(expression: str) -> Any:
            return browser("execute/sync", {"script": f"return {expression}", "args": []})

        def is_whole() -> bool:
            return f"{total} claims in" in value("document.body.innerText")

        began = time.monotonic()
        browser("url", {"url": invitation})
        until("the fleet page has every claim", is_whole)
        cold, pages, lists = time.monotonic() - began, [], []
        for number in range(ROUNDS):
            browser("url", {"url": "about:blank"})
            began = time.monotonic()
            listed = run(kubectl, "", sandbox.environment).count("\n") - 1
            lists.append(1000 * (time.monotonic() - began))
            stage.client.text("PATCH", stage.claims[0].path, {"metadata": {"labels": {"round": str(number)}}})
            browser("url", {"url": invitation.partition("?")[0]})
            pages.append(value("performance.getEntriesByType('navigation')[0].loadEventEnd"))
            if listed != total or not is_whole():
                raise RuntimeError(f"kubectl lists {listed} of {total} claims, or the page lacks some")
        peak = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]
    return {
        "milliseconds": round(statistics.median(pages), 1),
        "worst_milliseconds": round(max(pages), 1),
        "kubectl_milliseconds": round(statistics.median(lists), 1),
        "cold_seconds": round(cold, 2),
        "mebibytes": round(int(peak) / 1024, 1),
    }
