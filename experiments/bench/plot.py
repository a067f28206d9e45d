"""Draws the benchmark: a bar for each row, as a multiple of `cryptography` on the same curve."""

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas

from sigfleet.experiments.bench.rounds import OPENSSL, OWN, Result
from sigfleet.experiments.reporting.plots import as_files

_OURS, _PEERS = "#0072B2", "#999999"
_WIDTH_INCHES, _BAR_INCHES, _FRAME_INCHES = 9, 0.27, 1.2
_WIDTH_WITH_LABELS = 1.28


class Bar(NamedTuple):
    """One bar, with the ratio and the time of each round."""

    label: str
    ratios: Sequence[float]
    seconds: Sequence[float]
    colour: str


def worth_plotting(results: Sequence[Result]) -> list[Result]:
    """Our speeds, the peers', and of the slow inputs only the slowest."""
    slow = [each for each in results if each.row.kind == "slow input"]
    slowest = sorted(slow, key=lambda each: median(each.ratios()))[:1]
    measured = [each for each in results if each.ratios()]
    speeds = [each for each in measured if each.row.kind == "speed"]
    return [*speeds, *slowest, *(each for each in measured if each.row.kind == "peer")]


def draw(results: Sequence[Result], title: str) -> dict[str, bytes]:
    panels: dict[str, list[Bar]] = {}
    for result in results:
        openssl = Bar("cryptography (OpenSSL)", [1], result.seconds[OPENSSL], _PEERS)
        panels.setdefault(result.curve, [openssl]).insert(-1, _bar(result))
    heights = [len(bars) + 0.3 for bars in panels.values()]
    inches = _FRAME_INCHES + _BAR_INCHES * (sum(heights) + len(heights))
    canvas = Canvas(figsize=(_WIDTH_INCHES, inches), layout="constrained")
    grid = canvas.subplots(len(panels), height_ratios=heights, squeeze=False)
    for (axes,), (curve, bars) in zip(grid, panels.items(), strict=True):
        _draw_bars(axes, bars)
        axes.set_title(curve, loc="left", fontsize=10, fontweight="bold", pad=2)
    canvas.suptitle(title, fontsize=10, parse_math=False)
    canvas.supxlabel(
        "Blue is sigfleet. Medians, and the range of the rounds. Each curve has its own scale.\n"
        "Kernel rows and peers count neither parsing nor hashing.",
        fontsize=8,
    )
    return as_files(canvas, "bench")


def _bar(result: Result) -> Bar:
    row, ratios, seconds = result.row, result.ratios(), result.seconds[OWN]
    if row.kind == "peer":
        return Bar(row.work, ratios, seconds, _PEERS)
    work = f"Slowest input: {row.work}" if row.kind == "slow input" else row.work
    return Bar(f"{work} ({row.contender.name})", ratios, seconds, _OURS)


def _draw_bars(axes: Axes, bars: Sequence[Bar]) -> None:
    widest = max(max(bar.ratios) for bar in bars)
    for place, bar in enumerate(bars):
        ratio, rate = median(bar.ratios), float(f"{1 / median(bar.seconds):.3g}")
        axes.barh(place, ratio, height=0.72, color=bar.colour)
        axes.hlines(place, min(bar.ratios), max(bar.ratios), color="black", linewidth=0.8)
        times = f"{ratio:.0f}" if ratio >= 10 else f"{ratio:.2g}"
        label = f"{times}×   {rate:,.0f}/s"
        axes.text(max(bar.ratios) + widest / 80, place, label, va="center", fontsize=9)
    axes.set_yticks(range(len(bars)), [bar.label for bar in bars], fontsize=9)
    axes.set(xlim=(0, widest * _WIDTH_WITH_LABELS), ylim=(len(bars) - 0.35, -0.65), xticks=[])
    axes.tick_params(length=0)
    axes.spines[["top", "right", "bottom"]].set_visible(False)
