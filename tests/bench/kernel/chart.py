#!/usr/bin/env python3
"""Draws kernel-bench's JSON as an SVG chart: each variant's share of a plain copy's speed."""

import argparse
import json
import math
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Label, colour, marker and line. The colours stay apart under the common colour blindnesses.
STYLES = {
    "structpipe": ("structpipe", "#0072b2", "o", "-"),
    "naive": ("naive", "#d55e00", "v", "-"),
    "ldg": ("__ldg", "#e69f00", "^", "-"),
    "shuffle": ("warp shuffles", "#009e73", "s", "-"),
    "cub": ("CUB DeviceTransform", "#cc79a7", "D", "-"),
    "soa": ("struct of arrays", "#555555", "", ":"),
    "soa-transposed": ("struct of arrays + 2 transposes", "#555555", "x", "--"),
    "memcpy2d": ("cudaMemcpy2D gather", "#56b4e9", "+", "--"),
}
TITLES = {"resident": "Data in GPU memory", "pinned": "Data in pinned host memory"}

# GB/s by record size and variant.
Rates = dict[int, dict[str, float]]


def rates_in(results: list[dict[str, Any]], memory: str) -> Rates:
    """The workloads that are named by their size, where the copy was measured."""
    rates: Rates = {}
    for result in results:
        if result["memory"] == memory and result["size"].isdigit() and "gb_per_s" in result:
            rates.setdefault(int(result["size"]), {})[result["variant"]] = result["gb_per_s"]
    return {size: rates[size] for size in sorted(rates) if "copy" in rates[size]}


def draw_panel(axes: Axes, title: str, rates: Rates) -> None:
    for variant, (label, colour, marker, line) in STYLES.items():
        shares = [row.get(variant, math.nan) / row["copy"] for row in rates.values()]
        if all(map(math.isnan, shares)):
            continue
        ours = variant == "structpipe"
        axes.plot(
            shares,
            # Matplotlib leaves a label that starts with an underscore out of the legend.
            label=f"\N{ZERO WIDTH SPACE}{label}" if label.startswith("_") else label,
            color=colour,
            marker=marker,
            markersize=5 if ours else 4,
            linestyle=line,
            linewidth=2.5 if ours else 1.2,
            zorder=3 if ours else 2,
        )
    copies = sorted(row["copy"] for row in rates.values())
    axes.set_title(f"{title} (copy: {copies[len(copies) // 2]:,.0f} GB/s)", fontsize=10)
    axes.set_xticks(range(len(rates)), [str(size) for size in rates])
    axes.set_xlabel("bytes in a record")
    axes.axhline(1, color="black", linewidth=0.6, zorder=1)
    axes.grid(axis="y", color="#e5e5e5")
    axes.spines[["top", "right"]].set_visible(False)


def draw(card: str, panels: dict[str, Rates]) -> Figure:
    figure = Figure(figsize=(10, 4.6))
    row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (title, rates) in zip(row, panels.items(), strict=True):
        draw_panel(axes, title, rates)
    row[0].set_ylim(bottom=0)
    row[0].set_ylabel("speed relative to a plain copy")
    figure.suptitle(card)
    figure.legend(*row[0].get_legend_handles_labels(), loc="lower center", ncol=4, frameon=False)
    figure.subplots_adjust(left=0.07, right=0.99, top=0.86, bottom=0.24, wspace=0.06)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("json", type=Path, help="from kernel-bench --json")
    parser.add_argument("svg", type=Path)
    args = parser.parse_args()

    report = json.loads(args.json.read_text())
    panels = {
        title: rates
        for memory, title in TITLES.items()
        if (rates := rates_in(report["results"], memory))
    }
    if not panels:
        parser.error(f"{args.json} has no record size with a figure for the copy")
    # Text stays text, and neither the date nor random ids enter the file.
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "structpipe"})
    draw(report["card"], panels).savefig(args.svg, metadata={"Date": None})


if __name__ == "__main__":
    main()
