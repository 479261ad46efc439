"""The race as one chart: each case's time over its floor, for us and for its best peer."""

from pathlib import Path
from statistics import geometric_mean
from typing import Any

from matplotlib import pyplot, ticker

from race.report import Result

OURS, PEER, LOSS = "#0b6bcb", "#9aa3ad", "#d1242f"
SIZES = {1 << 15: "32 KiB", 1 << 19: "512 KiB", 1 << 23: "8 MiB", 1 << 27: "128 MiB"}


def _draw_panel(axes: Any, results: list[Result], instruction_set: str) -> None:
    sizes = [each.result_bytes for each in results]
    ours = [each.ours[instruction_set] / each.floor for each in results]
    peers = [each.peer_seconds / each.floor for each in results]
    lost = [each.lead(instruction_set) < 1 for each in results]
    axes.axhline(1, color="black", linewidth=1, label="the floor")
    axes.vlines(sizes, ours, peers, [LOSS if loss else PEER for loss in lost], linewidth=0.7)
    axes.scatter(sizes, peers, 14, "white", edgecolors="#57606a", zorder=2, label="the best peer")
    for wanted, colour, label in ((False, OURS, "restride"), (True, LOSS, "restride, losing")):
        chosen = [i for i, loss in enumerate(lost) if loss == wanted]
        points = ([sizes[i] for i in chosen], [ours[i] for i in chosen])
        axes.scatter(*points, 16, colour, zorder=3, label=label)
    lead = geometric_mean(each.lead(instruction_set) for each in results)
    axes.set(xscale="log", yscale="log", xlabel="size of the result")
    axes.set_title(
        f"{instruction_set}: mean lead {lead:.1f}x, {sum(lost)} of {len(lost)} lost", fontsize=10
    )
    axes.set_xticks(list(SIZES), list(SIZES.values()))
    axes.xaxis.set_minor_locator(ticker.NullLocator())
    axes.yaxis.set_major_formatter("{x:g}")
    axes.spines[["top", "right"]].set_visible(False)


def draw(results: list[Result], sets: list[str], path: Path) -> None:
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "restride", "font.size": 9})
    figure, (panels,) = pyplot.subplots(
        1, len(sets), figsize=(9, 3.1), sharey=True, squeeze=False, layout="constrained"
    )
    for axes, each in zip(panels, sets, strict=True):
        _draw_panel(axes, results, each)
    panels[0].set_ylabel("time / floor (lower is faster)")
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False
    )
    figure.savefig(path, metadata={"Date": None, "Creator": None})
