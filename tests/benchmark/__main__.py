"""Runs the fleet workload on Corbel and its peers, and reports what each costs. See docs/reference/performance.md."""

import argparse
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path

import console
import report
import resources
import roles
import scale
from chart import chart
from contenders import Contender, Corbel, CorbelAsCrossplane, Crossplane, Floor, Kro, Peer
from instances import instances
from kube import Json
from phases import PHASES
from render import corbel_render, crossplane_render
from results import Results
from stage import Stage, staged

SCENARIOS = ["fleet", "render", "burst", "console", "shards", "strangers", "wide", "instances", "roles", "resources"]
# The floor has no engine to do the others.
FLOOR_PHASES = ["alone", "create"]
# The client sends these, and a meter leaves the client's requests out.
FLOOR_WRITES = 7

Phases = dict[str, Callable[[Stage, int], Json]]


def arguments() -> argparse.Namespace:
    def existing(text: str) -> Path:
        if not Path(text).exists():
            raise argparse.ArgumentTypeError(f"{text} does not exist")
        return Path(text).resolve()

    parser = argparse.ArgumentParser(prog="python3 tests/benchmark", description=__doc__)
    add = parser.add_argument
    add("--corbel", type=existing, default="target/dist/corbel", help="a build of the profile dist")
    add("--out", type=Path, default="target/benchmark", help="results there are kept, and count towards the medians")
    add("--claims", type=int, default=1000, help="the size of the fleet; a burst has ten times as many")
    add("--runs", type=int, default=3, help="of each contender in turn; 0 only reports")
    add("--scenarios", nargs="*", choices=SCENARIOS, default=SCENARIOS)
    add("--contenders", nargs="+", choices=list(report.CONTENDERS), default=list(report.CONTENDERS))
    add("--phases", nargs="*", choices=list(PHASES)[2:], default=list(PHASES)[2:], help="those that follow create")
    for peer in report.PEERS:
        add(f"--{peer}", type=existing, nargs=2, metavar=("PROGRAM", "CRDS"))
    add("--function", type=existing, help="function-patch-and-transform, for Crossplane 2 and render")
    add("--crank", type=existing, help="Crossplane's command line, for render")
    add("--tofu", type=existing, help="OpenTofu's command line, for roles")
    add("--render-case", type=existing, help="a folder with definition.yaml, composition.yaml and input.yaml")
    return parser.parse_args()


def contenders(args: argparse.Namespace) -> dict[str, Contender]:
    known = {
        "floor": Floor(),
        "corbel": Corbel(),
        "corbel-v1": CorbelAsCrossplane(1),
        "corbel-v2": CorbelAsCrossplane(2),
    }
    if args.kro:
        known["kro"] = Kro(Peer(*args.kro))
    if args.crossplane_v1:
        known["crossplane-v1"] = Crossplane(1, Peer(*args.crossplane_v1), None)
    if args.crossplane_v2 and args.function:
        known["crossplane-v2"] = Crossplane(2, Peer(*args.crossplane_v2), args.function)
    for name in args.contenders:
        if name not in known:
            skip(name, f"--{name}" + (" and --function" if name == "crossplane-v2" else ""))
    return {name: known[name] for name in args.contenders if name in known}


def skip(what: str, flags: str) -> None:
    print(f"skipping {what}, which needs {flags}", file=sys.stderr)


def measure(args: argparse.Namespace, results: Results) -> None:
    chosen, wanted = contenders(args), set(args.scenarios)

    def play(name: str, count: int, phases: Phases) -> None:
        with staged(args.corbel, chosen[name]) as stage:
            if not results.of("sandbox", "setup"):
                results.add("sandbox", "setup", {**stage.sandbox.versions(), "cores": os.cpu_count()})
            for phase, work in phases.items():
                figures = work(stage, count)
                claims = count if phase in ("create", "burst") else len(stage.claims)
                if name == "floor" and "writes" in figures:
                    figures["writes"] += FLOOR_WRITES * claims
                    del figures["engine_cpu"], figures["mebibytes"], figures["mapped_mebibytes"]
                results.add(name, phase, {"claims": claims, **figures})

    for _ in range(args.runs if "fleet" in wanted else 0):
        for name in chosen:
            names = FLOOR_PHASES + ([] if name == "floor" else args.phases)
            play(name, args.claims, {phase: work for phase, work in PHASES.items() if phase in names})
    if "render" in wanted:
        measure_render(args, results)
    for name, phases in bursts(args.runs, wanted):
        if name in chosen:
            play(name, 10 * args.claims, phases)
    if "corbel" not in chosen:
        return
    if "strangers" in wanted:
        play("corbel", 10 * args.claims, {"strangers": scale.strangers})
    if "wide" in wanted:
        play("corbel", args.claims, {"wide": scale.wide})
    if "instances" in wanted:
        results.add("corbel", "instances", {"instances": args.claims, **instances(args.corbel, args.claims)})
    if "roles" in wanted:
        measure_roles(args, results)
    if "resources" in wanted:
        for phase, figures in resources.measure(args.corbel, 5 * args.claims, args.runs):
            results.add("corbel", phase, figures)


def bursts(runs: int, wanted: set[str]) -> list[tuple[str, Phases]]:
    """Who gets ten times the claims, in turn. The scenarios that need such a fleet follow Corbel's last burst."""
    burst: Phases = {"burst": scale.burst}
    turns = [("floor", burst), ("corbel", burst)] * (runs if "burst" in wanted else 0)
    later: Phases = {}
    if "console" in wanted and console.has_browser():
        later["console"] = console.fleet_page
    elif "console" in wanted:
        skip("console", "chromium and chromedriver")
    if "shards" in wanted:
        later["shards"] = scale.shards
    return [*turns[:-1], ("corbel", burst | later)] if later else turns


def measure_roles(args: argparse.Namespace, results: Results) -> None:
    for _ in range(args.runs):
        results.add("corbel", "roles", roles.with_corbel(args.corbel, args.claims // 2))
        if args.tofu:
            results.add("tofu", "roles", roles.with_tofu(args.corbel, args.tofu, args.claims // 2))
        else:
            skip("tofu apply", "--tofu")


def measure_render(args: argparse.Namespace, results: Results) -> None:
    if not args.render_case:
        return skip("render", "--render-case")
    ours = corbel_render(args.corbel, args.render_case)
    results.add("corbel", "render", ours)
    if not (args.crank and args.function):
        return skip("crossplane render", "--crank and --function")
    theirs = crossplane_render(args.crank, args.function, args.render_case)
    if ours["documents"] != theirs["documents"]:
        raise RuntimeError(f"the two render different things: {ours} and {theirs}")
    return results.add("crossplane-v1", "render", theirs)


def main() -> None:
    args = arguments()
    # So that engines and sandboxes are stopped.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    results = Results(args.out)
    if args.runs > 0:
        measure(args, results)
    tables = "\n".join(table(results) for table in (report.figures, report.targets, report.others))
    (args.out / "report.md").write_text(tables)
    (args.out / "chart.svg").write_text(chart(results))
    print(tables, end="")


if __name__ == "__main__":
    main()
