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

    def larger_share(phase: str, suffix: str = "") -> float:
        larger = max(median("corbel", phase, shard + suffix) for shard in ("default", "east"))
        return ratio(larger, median("corbel", phase, "whole" + suffix))

    def worse_service(figure: str) -> float:
        return max(median("corbel", "resting", f"{service}_{figure}") for service in ("iam", "sqs"))

    yield "until Ready: Corbel ÷ floor", lead(["corbel"], "floor", "create", "seconds"), "≤", 1.3
    yield "until Ready: kro ÷ Corbel", lead(["kro"], "corbel", "create", "seconds"), "≥", 3.3
    yield "writes for each claim", each("create", "writes"), "≤", 8
    yield "reads for each claim", each("create", "reads"), "≤", 0
    yield "writes at rest", median("corbel", "rest", "writes"), "≤", 0
    yield "writes on a restart", median("corbel", "restart", "writes"), "≤", 0
    yield "engine CPU: kro ÷ Corbel", lead(["kro"], "corbel", "create", "engine_cpu"), "≥", 6
    peak = max(median("corbel", phase, "mebibytes") for phase in ("create", "change", "delete"))
    yield "peak memory: kro ÷ Corbel in any phase", ratio(median("kro", "create", "mebibytes"), peak), "≥", 3
    yield "composition change: kro ÷ Corbel's default waves", lead(["kro"], "corbel", "change", "seconds"), "≥", 3
    yield "… writes for each claim", round(each("change", "writes"), 1), "≤", 3
    deletion = lead(["crossplane-v2"], "corbel-v2", "delete", "seconds")
    yield "delete all on v2 files: Crossplane ÷ Corbel", deletion, "≥", 2
    yield "ten times the claims: growth of time", growth("corbel", "seconds"), "≤", growth("floor", "seconds")
    yield "render: Crossplane ÷ Corbel", lead(["crossplane-v1"], "corbel", "render", "milliseconds"), "≥", 10
    yield "resources at rest: Kubernetes writes", median("corbel", "resting", "writes"), "≤", 0
    yield "… calls of polls ÷ the account's rate", worse_service("share_of_rate"), "≤", 1
    yield "… the busiest 5 s ÷ the mean", worse_service("unevenness"), "≤", 1.2
    yield "… the slowest edit, s", worse_service("slowest_edit_seconds"), "≤", 2
    yield "two shards of core: memory of the larger ÷ of one process", larger_share("shards"), "≤", ABOUT_HALF
    yield "two shards of a provider: CPU, likewise", larger_share("provider_shards", "_cpu"), "≤", ABOUT_HALF
    yield "… private memory", larger_share("provider_shards", "_private_mebibytes"), "≤", ABOUT_HALF
    yield "IAM roles: tofu apply ÷ Corbel", lead(["tofu"], "corbel", "roles", "seconds"), "≥", 1
    yield "… writes at rest", median("corbel", "roles", "writes_at_rest"), "≤", 0
    yield "… private memory with the provider, MiB", median("corbel", "roles", "private_mebibytes"), "≤", 400
    yield "one claim alone: best peer ÷ Corbel", lead(PEERS, "corbel", "alone", "milliseconds"), "≥", 2
    for major in "21":
        speed = lead([f"crossplane-v{major}"], f"corbel-v{major}", "create", "seconds")
        yield f"until Ready on v{major} files: Crossplane ÷ Corbel", speed, "≥", 3
    yield "ten times the claims: growth of memory", growth("corbel", "mebibytes"), "≤", 10
    page = ratio(median("corbel", "console", "milliseconds"), median("corbel", "console", "kubectl_milliseconds"))
    yield "the console's fleet page ÷ kubectl get, on ten times the claims", page, "≤", 0.1
    for figure in ("median", "worst"):
        delay = median("corbel", "burst", f"probe_{figure}") - median("floor", "burst", "probe_median")
        yield f"a claim beside that burst, {figure}: ms more than the floor's median", delay, "≤", 1000


def others(results: Results) -> str:
    """The scenarios whose figures are read as they are."""
    rows = []
    of_claims = ["render", "burst", "console", "shards", "strangers", "wide"]
    for phase in [*of_claims, "instances", "roles", "resting", "provider_shards"]:
        for name, title in (CONTENDERS | {"tofu": "tofu apply"}).items():
            for record in results.of(name, phase)[:1]:
                keys = [key for key, value in record.items() if isinstance(value, int | float)]
                rows.append(
                    [phase, title, ", ".join(f"{key} {number(results.median(name, phase, key))}" for key in keys)]
                )
    return table(["Scenario", "Contender", "Medians"], rows)


def ratio(above: float, below: float) -> float:
    return above / below if below else math.nan
