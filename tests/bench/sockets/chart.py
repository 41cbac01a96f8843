"""Draws the rates in a JSON file from compare.py as an SVG bar chart."""

import argparse
import json
from html import escape
from pathlib import Path
from typing import Any

from report import number
from rows import RATE

WIDTH, MARGIN = 720, 16
BAR_LEFT, BAR_WIDTH, BAR_HEIGHT = 170, 480, 14
LINE = 20

OURS, OURS_OTHERWISE, PEER, LIMIT = "#1f6feb", "#8fb8f6", "#8c959f", "#d0d7de"
BARS = {
    "structpipe": ("structpipe", OURS),
    "structpipe-cpu": ("structpipe on the CPU", OURS_OTHERWISE),
    "one-stream": ("with one stream", OURS_OTHERWISE),
    "mapped": ("with mapped memory", OURS_OTHERWISE),
    "cuda-loop": ("blocking C loop", PEER),
    "cupy": ("pyzmq + CuPy", PEER),
    "numpy": ("pyzmq + NumPy", PEER),
    "relay": ("bare relay (limit)", LIMIT),
    "pcie_upload": ("PCIe upload (limit)", LIMIT),
}


def text(x: float, y: float, content: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{attributes}>{escape(content)}</text>'


def rates_of(row: Any) -> dict[str, float]:
    rates = {name: median[RATE] for name, median in row["medians"].items() if RATE in median}
    if upload := row["medians"].get("structpipe", {}).get("pcie_upload"):
        rates["pcie_upload"] = upload
    return rates


def bar(y: int, name: str, rate: float, longest: float) -> list[str]:
    label, colour = BARS.get(name, (name, OURS_OTHERWISE))
    width = max(1, BAR_WIDTH * rate / longest)
    return [
        text(BAR_LEFT - 8, y, label, ' text-anchor="end"'),
        f'<rect x="{BAR_LEFT}" y="{y - BAR_HEIGHT + 2}" width="{width:.1f}" '
        f'height="{BAR_HEIGHT}" fill="{colour}"/>',
        text(BAR_LEFT + width + 6, y, number(rate / 1e6)),
    ]


def draw(document: Any) -> str:
    machine = document["machine"]
    heading = "Millions of records a second; each load has its own scale"
    y = MARGIN + 2 * LINE
    parts = [
        text(MARGIN, y - LINE, heading, ' font-size="15" font-weight="bold"'),
        text(MARGIN, y, f"{machine['gpu'] or 'No GPU'}, {machine['cores']} cores, loopback tcp"),
    ]
    for row in document["rows"]:
        rates = rates_of(row)
        if len(rates) < 2:
            continue
        y += LINE + LINE // 2
        parts.append(text(MARGIN, y, row["title"], ' font-weight="bold"'))
        for name, rate in rates.items():
            y += LINE
            parts += bar(y, name, rate, max(rates.values()))

    size = f'width="{WIDTH}" height="{y + MARGIN}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {WIDTH} {y + MARGIN}" '
            'font-family="sans-serif" font-size="12" fill="#1f2328">',
            f"<title>{heading}</title>",
            f'<rect {size} fill="white"/>',
            *parts,
            "</svg>\n",
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("json", type=Path)
    parser.add_argument("svg", type=Path)
    options = parser.parse_args()
    options.svg.write_text(draw(json.loads(options.json.read_text())), encoding="utf-8")


if __name__ == "__main__":
    main()
