"""Figures on disk, a line of JSON for each phase of each run, so that nothing is lost to an interruption."""

import json
import statistics
import sys
from pathlib import Path

from kube import Json


class Results:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._file = folder / "results.jsonl"
        lines = self._file.read_text().splitlines() if self._file.exists() else []
        self._records: list[Json] = [json.loads(line) for line in lines]

    def add(self, contender: str, phase: str, figures: Json) -> None:
        record = {"contender": contender, "phase": phase, **figures}
        self._records.append(record)
        with self._file.open("a") as file:
            print(json.dumps(record), file=file)
        plain = (f"{key}={value}" for key, value in figures.items() if not isinstance(value, dict | list))
        print(contender, phase, *plain, file=sys.stderr)

    def of(self, contender: str, phase: str) -> list[Json]:
        return [record for record in self._records if (record["contender"], record["phase"]) == (contender, phase)]

    def median(self, contender: str, phase: str, figure: str, per: str | None = None) -> float:
        """NaN where nothing was measured, which carries over into whatever is worked out from it."""
        values = [one[figure] / (one[per] if per else 1) for one in self.of(contender, phase) if figure in one]
        return float(statistics.median(values)) if values else float("nan")
