#!/usr/bin/env python3
"""Draws the report of compare.py. Usage: chart.py REPORT.json CHART.svg"""

import json
import sys
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

AHEAD, BEHIND = "#2166ac", "#d6604d"


def draw(report: dict[str, Any], path: Path) -> None:
    """One bar a problem, from 1 to its speed against the best peer, so that losses stand out."""
    rows = sorted((row for row in report["results"] if row["speedup"]), key=lambda row: row["speedup"])
    speedups = [row["speedup"] for row in rows]
    figure = Figure(figsize=(9, 1.2 + 0.2 * len(rows)), layout="constrained")
    axes = figure.subplots()
    colours = [AHEAD if speedup >= 1 else BEHIND for speedup in speedups]
    axes.barh([row["problem"] for row in rows], [speedup - 1 for speedup in speedups], left=1, color=colours)
    for position, row in enumerate(rows):
        label = f" {row['speedup']:.2f} ({row['best_peer']})"
        axes.text(max(row["speedup"], 1), position, label, va="center", fontsize=8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.set_xlim(min(*speedups, 1) / 1.2, max(*speedups, 1) * 2)
    axes.set_ylim(-0.7, len(rows) - 0.3)
    axes.xaxis.set_major_locator(LogLocator(base=2))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}x"))
    axes.tick_params(labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_title(f"Speed against the best peer of each problem; geometric mean {report['geometric_mean']:.2f}x")
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "tensorexpr"}):
        figure.savefig(path, metadata={"Date": None})


if __name__ == "__main__":
    draw(json.loads(Path(sys.argv[1]).read_text()), Path(sys.argv[2]))
