"""The README's chart: each layout's speed beside a hand loop and the better MPI."""

import math
from html import escape

LEFT, TOP, ROW, DOUBLING = 110, 66, 15, 90
LOWEST, HIGHEST = -1, 5
SERIES = [("a hand-written C loop", "#d95f02"), ("the better of Open MPI and MPICH", "#1b6ca8")]


def place(ratio: float) -> float:
    return round(LEFT + DOUBLING * (min(max(math.log2(ratio), LOWEST), HIGHEST) - LOWEST), 1)


def svg(rows: dict[str, tuple[float, float]], cpu: str) -> str:
    bottom, width = TOP + ROW * len(rows), place(2.0**HIGHEST) + 20
    parts = [f'<text x="8" y="18">Speed of pack and unpack on one core of an {escape(cpu)}, as a multiple of</text>']
    for number, (name, colour) in enumerate(SERIES):
        parts.append(f'<text x="{8 + 170 * number}" y="37" fill="{colour}">● {name}</text>')
    for power in range(LOWEST, HIGHEST + 1):
        x = place(2.0**power)
        parts.append(f'<path d="M{x} {TOP - 4}V{bottom}" stroke="{"#ddd" if power else "#555"}"/>')
        parts.append(f'<text x="{x}" y="{TOP - 9}" text-anchor="middle">{2.0**power:g}×</text>')
    for number, (name, ratios) in enumerate(sorted(rows.items(), key=lambda row: -row[1][1])):
        y = TOP + ROW * number + ROW // 2
        parts.append(f'<text x="{LEFT - 12}" y="{y + 4}" text-anchor="end">{escape(name)}</text>')
        parts.append(f'<path d="M{place(ratios[0])} {y}H{place(ratios[1])}" stroke="#bbb"/>')
        for ratio, (_, colour) in zip(ratios, SERIES, strict=True):
            parts.append(f'<circle cx="{place(ratio)}" cy="{y}" r="4" fill="{colour}"/>')
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{bottom + 8}"'
    style = ' font-family="sans-serif" font-size="12">\n<rect width="100%" height="100%" fill="#fff"/>\n'
    return head + style + "\n".join(parts) + "\n</svg>\n"
