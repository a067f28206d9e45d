"""What an experiment found, apart from any file format."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self, TypeAlias

from sigfleet.experiments.trials.estimate import Estimate
from sigfleet.experiments.trials.forms import Form

Cell: TypeAlias = str | int | float | None


@dataclass(frozen=True)
class Table:
    # Of its CSV file.
    name: str
    title: str
    caption: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    # Too long to read: the documents only name its file.
    is_data_only: bool = False

    @classmethod
    def of(cls, panel: "Panel", name: str, caption: str, x_column: str) -> Self:
        """The medians of a panel whose series share their x, with a column for each form."""
        rows: list[list[Cell]] = []
        for points in zip(*(series.points for series in panel.series), strict=True):
            ys = [estimate for _, estimate in points]
            rows.append([points[0][0], *(y.median for y in ys), max(y.spread for y in ys)])
        columns = [x_column, *(series.form.label for series in panel.series), "widest_spread_pct"]
        return cls(name, panel.title[:1].upper() + panel.title[1:], caption, columns, rows)


@dataclass(frozen=True)
class Series:
    """A line with its quartiles, or in a panel of bars, a bar."""

    form: Form
    points: Sequence[tuple[float, Estimate]]


@dataclass(frozen=True)
class Panel:
    title: str
    series: Sequence[Series]
    # The paper's claim, as a range of x to shade.
    claim: tuple[int, int] | None = None


@dataclass(frozen=True)
class Figure:
    # Of its PNG and PDF files.
    name: str
    title: str
    caption: str
    x_label: str
    y_label: str
    # Rows of panels, which share their y axis. With none, its files are among the attachments.
    panels: Sequence[Sequence[Panel]] = ()
    # "doubling" for sizes, "linear", "share" for per cents from zero, or "bars".
    x_scale: str = "doubling"
    # A level to mark, such as a speed-up of one.
    level: float | None = None


@dataclass(frozen=True)
class Findings:
    name: str
    title: str
    notes: Sequence[str]
    figures: Sequence[Figure]
    tables: Sequence[Table]
    # How and where it was measured.
    setting: dict[str, str] = field(default_factory=dict)
    warnings: Sequence[str] = ()
    # Other files to write, by name.
    attachments: dict[str, bytes] = field(default_factory=dict)
