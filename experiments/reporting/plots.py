"""Draws figures. An algorithm has one colour everywhere, and its unsound form is dashed."""

import io
import math
from collections.abc import Callable
from typing import Any

from matplotlib import rc_context, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas

from sigfleet.experiments.reporting.findings import Figure, Panel, Series
from sigfleet.experiments.trials.forms import UNSOUND, Form

# Okabe and Ito's colours, which colour-blind readers can tell apart, and markers for print.
_STYLES = {
    "individual": ("#000000", "x"),
    "lanes": ("#777777", "D"),
    "a1": ("#0072B2", "o"),
    "a2": ("#D55E00", "s"),
    "a3": ("#009E73", "^"),
    "ecdsa-star": ("#CC79A7", "*"),
}
_OTHER_STYLES = [("#E69F00", "v"), ("#56B4E9", "P"), *reversed(_STYLES.values())]
# At its own size, one panel fills a column of a paper, and a row of them the page's width.
_COLUMN_INCHES, _PAGE_INCHES, _ROW_INCHES, _LEGEND_INCHES = 3.5, 7.2, 2.2, 0.7
_MAX_TICKS = 6


@rc_context({"font.size": 8, "text.parse_math": False})
def draw(figure: Figure) -> dict[str, bytes]:
    """The figure's files, by name. Its title and caption are left to the document."""
    rows, columns = len(figure.panels), len(figure.panels[0])
    width = _COLUMN_INCHES if columns == 1 else _PAGE_INCHES
    canvas = Canvas(figsize=(width, _ROW_INCHES * rows + _LEGEND_INCHES), layout="constrained")
    grid = canvas.subplots(rows, columns, sharex="col", sharey=True, squeeze=False)
    for axes_row, panels in zip(grid, figure.panels, strict=True):
        for axes, panel in zip(axes_row, panels, strict=True):
            axes.set_title(panel.title, fontsize=8, y=1)  # Placing it automatically is slow.
            axes.set(xlabel=figure.x_label, ylabel=figure.y_label)
            if figure.x_scale == "bars":
                _draw_bars(axes, panel)
            else:
                _draw_lines(axes, panel, figure)
            axes.label_outer()

    add_legend(canvas, lambda label: (not label[0].isupper(), label), 2 if columns == 1 else 4)
    return as_files(canvas, figure.name, dpi=160)


def add_legend(canvas: Canvas, order: Callable[[str], Any] = lambda _: 0, columns: int = 4) -> None:
    """One legend below all panels, with each label once."""
    legend: dict[str, Any] = {}
    for axes in canvas.axes:
        handles, labels = axes.get_legend_handles_labels()
        legend.update(zip(labels, handles, strict=True))
    if labels := sorted(legend, key=order):
        canvas.legend(
            [legend[label] for label in labels],
            labels,
            loc="outside lower center",
            ncols=columns,
            frameon=False,
            columnspacing=1,
            fontsize="small",
        )


# Publishers refuse Type 3 fonts, which are matplotlib's default. 42 is TrueType.
@rc_context({"pdf.fonttype": 42})
def as_files(canvas: Canvas, name: str, dpi: int = 130) -> dict[str, bytes]:
    files = {}
    for suffix in ("png", "pdf"):
        file = io.BytesIO()
        canvas.savefig(file, format=suffix, dpi=dpi)
        files[f"{name}.{suffix}"] = file.getvalue()
        canvas.set_layout_engine(None)  # Laying out takes most of the time; once is enough.
    return files


def _draw_lines(axes: Axes, panel: Panel, figure: Figure) -> None:
    for position, series in enumerate(panel.series):
        if series.points:
            _draw_line(axes, series, position)
    if panel.claim:
        first, last = panel.claim
        label = "the paper's claim"
        axes.axvspan(first - 0.4, last + 0.4, color="#F0E442", alpha=0.25, lw=0, label=label)
    if figure.level is not None:
        axes.axhline(figure.level, color="#444444", linewidth=0.8)

    # The panels share their axes, so the ticks depend on the points of them all.
    every = [series for row in figure.panels for each in row for series in each.series]
    points = [point for series in every for point in series.points]
    _mark_y_axis(axes, [y.median for _, y in points])
    _mark_x_axis(axes, sorted({x for x, _ in points}), figure.x_scale)
    axes.grid(alpha=0.25)


def _mark_y_axis(axes: Axes, heights: list[float]) -> None:
    span = max(heights) / min(heights)
    marks = (1, 1.5, 2, 3, 5, 7) if span < 20 else (1, 2, 5) if span < 200 else (1,)
    axes.set_yscale("log")
    axes.yaxis.set_major_locator(ticker.LogLocator(subs=marks))
    axes.yaxis.set_minor_locator(ticker.NullLocator())
    axes.yaxis.set_major_formatter(_tick_label)


def _mark_x_axis(axes: Axes, ticks: list[float], scale: str) -> None:
    if scale == "linear":
        axes.xaxis.set_major_locator(ticker.MaxNLocator(8, integer=True, steps=[1, 2, 10]))
        return
    if scale == "share":
        axes.set_xscale("symlog", linthresh=ticks[1], linscale=0.4)
        axes.set_xlim(-0.3 * ticks[1], 1.3 * ticks[-1])
    else:
        axes.set_xscale("log", base=2)
        ticks = [x for x in ticks if int(x).bit_count() == 1] or ticks
    step = math.ceil(len(ticks) / _MAX_TICKS)
    axes.xaxis.set_major_locator(ticker.FixedLocator(ticks[::step]))
    axes.xaxis.set_minor_locator(ticker.NullLocator())
    axes.xaxis.set_major_formatter(_tick_label)


def _tick_label(value: float, _position: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:g}"


def _style(series: Series, position: int) -> tuple[str, str]:
    if isinstance(series.subject, Form) and series.subject.algorithm in _STYLES:
        return _STYLES[series.subject.algorithm]
    return _OTHER_STYLES[position % len(_OTHER_STYLES)]


def _draw_line(axes: Axes, series: Series, position: int) -> None:
    colour, marker = _style(series, position)
    is_unsound = series.label.endswith(UNSOUND)
    xs = [x for x, _ in series.points]
    medians, lows, highs = zip(*(estimate for _, estimate in series.points), strict=True)
    axes.fill_between(xs, lows, highs, color=colour, alpha=0.15, linewidth=0)
    axes.plot(
        xs,
        medians,
        label=series.label,
        color=colour,
        linewidth=1.1,
        linestyle="--" if is_unsound else "-",
        marker=marker,
        markersize=3,
        markerfacecolor="white" if is_unsound else colour,
    )


def _draw_bars(axes: Axes, panel: Panel) -> None:
    bars = axes.barh(
        [series.label for series in panel.series],
        [series.points[0][1].median for series in panel.series],
        color=[_style(series, position)[0] for position, series in enumerate(panel.series)],
    )
    axes.bar_label(bars, fmt="%g", padding=3)
    axes.set(xlim=(0, 115), ylim=(len(panel.series) - 0.5, -0.5))
