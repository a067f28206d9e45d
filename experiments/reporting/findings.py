"""What an experiment found, apart from any file format."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Self, TypeAlias, TypeVar

from sigfleet.experiments.trials.estimate import Estimate
from sigfleet.experiments.trials.forms import Form

Cell: TypeAlias = str | int | float | None
X = TypeVar("X", bound=float)


@dataclass(frozen=True)
class Table:
    """Rows of results, written as CSV and shown in each document."""

    # The stem of its file's name.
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
    """One form's line with its quartiles, or its bar in a bar chart."""

    form: Form
    points: Sequence[tuple[float, Estimate]]


@dataclass(frozen=True)
class Panel:
    """One pair of axes in a figure."""

    title: str
    series: Sequence[Series]
    # The paper's claim, as a range of x to shade.
    claim: tuple[int, int] | None = None

    @classmethod
    def of(
        cls, title: str, forms: Iterable[Form], xs: Sequence[X], y: Callable[[Form, X], Estimate]
    ) -> Self:
        return cls(title, [Series(form, [(x, y(form, x)) for x in xs]) for form in forms])


@dataclass(frozen=True)
class Figure:
    """A plot of one or more panels, written as PNG and PDF."""

    # The stem of its files' names.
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
    """All that one experiment reports."""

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
