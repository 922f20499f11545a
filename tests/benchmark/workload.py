"""The fleet workload: a claim becomes five Widgets."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from kube import Client, Json

FILES = Path(__file__).resolve().parent.parent / "fleet"
VERSION = "bench.example.org/v1alpha1"
FLEETS, WIDGETS = f"/apis/{VERSION}/fleets", f"/apis/{VERSION}/widgets"
TEAMS = [f"team-{number}" for number in range(10)]
# For claims that are timed one by one.
APART = "apart"
SUFFIXES = ["w0", "w1", "w2", "w3", "w4"]
CHANGED_SUFFIXES = [*SUFFIXES[:-1], "changed"]


@dataclass(frozen=True)
class Claim:
    namespace: str
    number: int

    @property
    def name(self) -> str:
        return f"fleet-{self.number}"

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def path(self) -> str:
        return f"{collection('fleets', self.namespace)}/{self.name}"

    @property
    def spec(self) -> Json:
        return {"region": f"region-{self.number % 7}", "size": self.number}

    def create(self, client: Client) -> Json:
        return client.send("POST", collection("fleets", self.namespace), manifest("Fleet", self.name, self.spec))


def fleet(count: int) -> list[Claim]:
    return [Claim(TEAMS[number % len(TEAMS)], number) for number in range(count)]


def collection(plural: str, namespace: str | None) -> str:
    return f"/apis/{VERSION}/namespaces/{namespace}/{plural}" if namespace else f"/apis/{VERSION}/{plural}"


def manifest(kind: str, name: str, spec: Json) -> Json:
    return {"apiVersion": VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec}


def check_children(client: Client, claims: Iterable[Claim], suffixes: list[str], namespaced: bool) -> None:
    """Fails unless the Widgets are exactly those of `claims`."""
    expected = Counter(
        (claim.namespace if namespaced else None, claim.spec["region"], claim.spec["size"], f"{claim.name}-{suffix}")
        for claim in claims
        for suffix in suffixes
    )
    found = Counter(
        (widget["metadata"].get("namespace"), *map(widget.get("spec", {}).get, ("region", "size", "label")))
        for widget in client.items(WIDGETS)
    )
    if found != expected:
        missing, surplus = list(expected - found), list(found - expected)
        raise RuntimeError(
            f"{len(missing)} children are missing and {len(surplus)} surplus: {missing[:3] + surplus[:3]}"
        )
