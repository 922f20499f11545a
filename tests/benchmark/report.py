"""The medians, and the targets, as Markdown tables."""

import math
from collections.abc import Iterable, Iterator

from results import Results

CONTENDERS = {
    "floor": "floor",
    "corbel": "Corbel",
    "kro": "kro, tuned",
    "crossplane-v2": "Crossplane 2",
    "corbel-v2": "Corbel, on v2 files",
    "crossplane-v1": "Crossplane 1",
    "corbel-v1": "Corbel, on v1 files",
}
PEERS = ["kro", "crossplane-v2", "crossplane-v1"]
# Two shards should each hold about half the memory.
ABOUT_HALF = 0.6

# The row's title, the phase, the figure, and what to divide it by.
ROWS = [
    ("until all are Ready, s", "create", "seconds", None),
    ("one claim alone, ms", "alone", "milliseconds", None),
    ("writes for each claim", "create", "writes", "claims"),
    ("reads for each claim", "create", "reads", "claims"),
    ("engine CPU, s", "create", "engine_cpu", None),
    ("API server CPU, s", "create", "api_server_cpu", None),
    ("etcd CPU, s", "create", "etcd_cpu", None),
    ("client CPU, s", "create", "client_cpu", None),
    ("peak memory, MiB", "create", "mebibytes", None),
    ("… mapped from the program", "create", "mapped_mebibytes", None),
    ("at rest: writes in 10 s", "rest", "writes", None),
    ("a deleted child is back, ms", "repair", "milliseconds", None),
    ("composition change, s", "change", "seconds", None),
    ("… writes for each claim", "change", "writes", "claims"),
    ("restart until idle, s", "restart", "seconds", None),
    ("… writes", "restart", "writes", None),
    ("… reads", "restart", "reads", None),
    ("delete all, s", "delete", "seconds", None),
    ("… writes for each claim", "delete", "writes", "claims"),
    ("… reads for each claim", "delete", "reads", "claims"),
]


def number(value: float) -> str:
    if math.isnan(value):
        return ""
    if abs(value) >= 100:
        return f"{value:,.0f}"
    return f"{value:.{1 if abs(value) >= 10 else 2}f}".rstrip("0").rstrip(".")


def table(head: list[str], rows: Iterable[list[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [head, ["---"] * len(head), *rows])


def figures(results: Results) -> str:
    names = [name for name in CONTENDERS if results.of(name, "create")]
    rows = [
        [title, *(number(results.median(name, phase, figure, per)) for name in names)]
        for title, phase, figure, per in ROWS
    ]
    runs = [f"{len(results.of(name, 'create'))}, {len(results.of(name, 'delete'))}" for name in names]
    return table(["", *(CONTENDERS[name] for name in names)], [*rows, ["runs: of create, of all phases", *runs]])


def targets(results: Results) -> str:
    rows = []
    for title, value, sign, bound in measured_targets(results):
        is_met = value >= bound if sign == "≥" else value <= bound
        verdict = "not measured" if math.isnan(value) else "met" if is_met else "**missed**"
        rows.append([title, f"{sign} {number(bound)}".strip(), number(value), verdict])
    return table(["Target", "Bound", "Measured", ""], rows)


def measured_targets(results: Results) -> Iterator[tuple[str, float, str, float]]:
    median = results.median

    def lead(peers: list[str], ours: str, phase: str, figure: str) -> float:
        theirs = [value for peer in peers if not math.isnan(value := median(peer, phase, figure))]
        return ratio(min(theirs, default=math.nan), median(ours, phase, figure))

    def growth(name: str, figure: str) -> float:
        return ratio(median(name, "burst", figure), median(name, "create", figure))

    def each(phase: str, figure: str) -> float:
        # A watch that starts or a revision that is stored is not a claim's cost, and is far below this precision.
        return round(median("corbel", phase, figure, "claims"), 2)

    yield "until Ready: best peer ÷ Corbel", lead(PEERS, "corbel", "create", "seconds"), "≥", 3
    yield "until Ready: Corbel ÷ floor", lead(["corbel"], "floor", "create", "seconds"), "≤", 1.5
    yield "one claim alone: best peer ÷ Corbel", lead(PEERS, "corbel", "alone", "milliseconds"), "≥", 2
    yield "writes for each claim", each("create", "writes"), "≤", 9
    yield "reads for each claim", each("create", "reads"), "≤", 0
    yield "writes at rest", median("corbel", "rest", "writes"), "≤", 0
    yield "writes on a restart", median("corbel", "restart", "writes"), "≤", 0
    yield "writes for each claim when one child changes", each("change", "writes"), "≤", 3
    yield "engine CPU: best peer ÷ Corbel", lead(PEERS, "corbel", "create", "engine_cpu"), "≥", 6
    peak = max(median("corbel", phase, "mebibytes") for phase in ("create", "change", "delete"))
    yield "peak memory: kro ÷ Corbel in any phase", ratio(median("kro", "create", "mebibytes"), peak), "≥", 3
    for major in "12":
        speed = lead([f"crossplane-v{major}"], f"corbel-v{major}", "create", "seconds")
        yield f"until Ready on v{major} files: Crossplane ÷ Corbel", speed, "≥", 3
    yield "render: Crossplane ÷ Corbel", lead(["crossplane-v1"], "corbel", "render", "milliseconds"), "≥", 10
    yield "ten times the claims: growth of time", growth("corbel", "seconds"), "≤", growth("floor", "seconds")
    yield "ten times the claims: growth of memory", growth("corbel", "mebibytes"), "≤", 10
    larger_shard = max(median("corbel", "shards", shard) for shard in ("default", "east"))
    share = ratio(larger_shard, median("corbel", "shards", "whole"))
    yield "two shards: memory of the larger ÷ of one process", share, "≤", ABOUT_HALF
    page = ratio(median("corbel", "console", "milliseconds"), median("corbel", "console", "kubectl_milliseconds"))
    yield "the console's fleet page ÷ kubectl get, on ten times the claims", page, "≤", 0.1
    for figure in ("median", "worst"):
        delay = median("corbel", "burst", f"probe_{figure}") - median("floor", "burst", "probe_median")
        yield f"a claim beside that burst, {figure}: ms more than the floor's median", delay, "≤", 1000


def others(results: Results) -> str:
    """The scenarios whose figures are read as they are."""
    rows = []
    for phase in ("render", "burst", "console", "shards", "strangers", "wide", "instances", "roles"):
        for name, title in (CONTENDERS | {"tofu": "tofu apply"}).items():
            for record in results.of(name, phase)[:1]:
                keys = [key for key, value in record.items() if isinstance(value, int | float)]
                rows.append(
                    [phase, title, ", ".join(f"{key} {number(results.median(name, phase, key))}" for key in keys)]
                )
    return table(["Scenario", "Contender", "Medians"], rows)


def ratio(above: float, below: float) -> float:
    return above / below if below else math.nan
