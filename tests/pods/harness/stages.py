"""Runs the folders of `suite/` in turn. A cluster has one Corbel, and they install it in different ways."""

import subprocess
import sys
import time
from dataclasses import dataclass
from xml.etree import ElementTree

from harness import installation
from harness.cloud import Cloud
from harness.paths import PODS, REPOSITORY, RUN
from harness.shell import say
from harness.site import Site

NO_TEST_CHOSEN = 5


@dataclass(frozen=True)
class Stage:
    # The others install Corbel themselves.
    needs_corbel: bool
    # Tests at once. A node with two cores has room for four databases with their applications.
    workers: int = 0


STAGES = {
    "upgrade": Stage(needs_corbel=False),
    "lifecycle": Stage(needs_corbel=False),
    "catalog": Stage(needs_corbel=True, workers=4),
    "chart": Stage(needs_corbel=True),
    "tofu": Stage(needs_corbel=False),
    "gitops": Stage(needs_corbel=False),
    "crossplane": Stage(needs_corbel=False),
}


def main(names: list[str], arguments: list[str]) -> int:
    site, is_installed, statuses, lines = Site.load(), False, [], []
    installation.take_cluster()
    for name in names or STAGES:
        stage, began = STAGES[name], time.monotonic()
        if stage.needs_corbel and not is_installed:
            say("installing the chart and the catalog")
            installation.remove()
            installation.install(site, Cloud.load(), REPOSITORY, site.image)
        is_installed = stage.needs_corbel
        say(f"stage {name}")
        pytest = [sys.executable, "-m", "pytest", f"--numprocesses={stage.workers}", f"--junit-xml={RUN / name}.xml"]
        statuses.append(subprocess.run([*pytest, PODS / "suite" / name, *arguments], check=False).returncode)
        lines.append(f"{name}: {_outcome(name)} in {time.monotonic() - began:.0f} s")
        lines += [f"  {figure.attrib['value']}" for figure in ElementTree.parse(RUN / f"{name}.xml").iter("property")]
    for line in lines:
        say(line)
    return int(set(statuses) - {NO_TEST_CHOSEN} != {0})


def _outcome(stage: str) -> str:
    cases = ElementTree.parse(RUN / f"{stage}.xml").findall(".//testcase")
    failed = sum(case.find("failure") is not None or case.find("error") is not None for case in cases)
    reasons = [skipped.attrib["message"] for case in cases for skipped in case.findall("skipped")]
    why = f" ({'; '.join(sorted(set(reasons)))})" if reasons else ""
    return f"{len(cases) - failed - len(reasons)} passed, {failed} failed, {len(reasons)} skipped{why}"


if __name__ == "__main__":
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    sys.exit(main(sys.argv[1:split], sys.argv[split + 1 :]))
