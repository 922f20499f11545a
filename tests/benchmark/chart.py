"""The headline figures as an SVG, one panel of bars for each."""

import math
from collections.abc import Iterator

from report import CONTENDERS, number
from results import Results

PANELS: dict[str, list[tuple[str, str | None]]] = {
    "Until all are Ready, s": [("seconds", None)],
    "Requests for each claim": [("writes", "claims"), ("reads", "claims")],
    "Engine CPU, s": [("engine_cpu", None)],
    "Peak memory, MiB": [("mebibytes", None)],
}
MARGIN, LABELS, PANEL, BAR, ROW, TOP = 12, 140, 190, 130, 24, 40


def chart(results: Results) -> str:
    names = [name for name in CONTENDERS if results.of(name, "create")]
    width, height = MARGIN + LABELS + PANEL * len(PANELS), TOP + ROW * len(names) + MARGIN
    size = f'width="{width}" height="{height}" viewBox="0 0 {width} {height}"'
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12" fill="#222">',
        "<title>The cost of creating the fleet; shorter bars are better</title>",
        f'<rect width="{width}" height="{height}" fill="#fff"/>',
        *(f'<text x="{MARGIN}" y="{TOP + ROW * row + 13}">{CONTENDERS[name]}</text>' for row, name in enumerate(names)),
    ]
    for column, (title, figures) in enumerate(PANELS.items()):
        values = {name: sum(results.median(name, "create", *figure) for figure in figures) for name in names}
        parts.extend(panel(MARGIN + LABELS + PANEL * column, title, values))
    return "\n".join([*parts, "</svg>\n"])


def panel(left: int, title: str, values: dict[str, float]) -> Iterator[str]:
    yield f'<text x="{left}" y="{TOP - 14}" font-weight="bold">{title}</text>'
    longest = max(values.values(), default=0)
    for row, (name, value) in enumerate(values.items()):
        if value > 0 and not math.isnan(value):
            top, length = TOP + ROW * row, BAR * value / longest
            colour = "#1f6feb" if name.startswith("corbel") else "#ccc" if name == "floor" else "#888"
            yield f'<rect x="{left}" y="{top}" width="{length:.1f}" height="17" fill="{colour}"/>'
            yield f'<text x="{left + length + 5:.1f}" y="{top + 13}">{number(round(value, 1))}</text>'
