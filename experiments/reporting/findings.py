"""What an experiment found, apart from any file format."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self, TypeAlias, TypeVar

from sigfleet.experiments.trials.estimate import Estimate
from sigfleet.experiments.trials.forms import Form

Cell: TypeAlias = str | int | float | None
X = TypeVar("X", bound=float)
Subject = TypeVar("Subject", bound=Form | str)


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
    # The columns that the documents show, if not all.
    printed: Sequence[str] = ()

    def as_printed(self) -> Self:
        places = [self.columns.index(name) for name in self.printed or self.columns]
        rows = [[row[place] for place in places] for row in self.rows]
        return replace(self, columns=self.printed or self.columns, rows=rows, printed=())

    def row_named(self, name: str) -> dict[str, Cell]:
        """The first row that begins with `name`, by column."""
        row = next(row for row in self.rows if row[0] == name)
        return dict(zip(self.columns, row, strict=True))

    @classmethod
    def samples(
        cls, experiment: str, caption: str, columns: Sequence[str], rows: Sequence[Sequence[Cell]]
    ) -> Self:
        """The raw data, which is written as EXPERIMENT-samples.csv and not printed."""
        return cls(f"{experiment}-samples", "Samples", caption, columns, rows, is_data_only=True)

    @classmethod
    def of(
        cls, panel: "Panel", name: str, caption: str, x_column: str, absent: Cell = None
    ) -> Self:
        """The medians of a panel, with a column for each line and a row for each x of the first."""
        lines = [dict(series.points) for series in panel.series]
        rows: list[list[Cell]] = []
        for x in lines[0]:
            medians = (line[x].median if x in line else absent for line in lines)
            rows.append([x, *medians, max(line[x].spread for line in lines if x in line)])
        columns = [x_column, *(series.label for series in panel.series), "widest_spread_pct"]
        return cls(name, panel.title[:1].upper() + panel.title[1:], caption, columns, rows)


@dataclass(frozen=True)
class Series:
    """One line with its quartiles, or one bar in a bar chart."""

    # A form of ECDSA verification, or the label of anything else.
    subject: Form | str
    points: Sequence[tuple[float, Estimate]]

    @property
    def label(self) -> str:
        return self.subject.label if isinstance(self.subject, Form) else self.subject


@dataclass(frozen=True)
class Panel:
    """One pair of axes in a figure."""

    title: str
    series: Sequence[Series]
    # The paper's claim, as a range of x to shade.
    claim: tuple[int, int] | None = None

    @classmethod
    def of(
        cls,
        title: str,
        subjects: Iterable[Subject],
        xs: Sequence[X],
        y: Callable[[Subject, X], Estimate | None],
    ) -> Self:
        """A line has no point where `y` gives None."""
        return cls(title, [Series(s, [(x, it) for x in xs if (it := y(s, x))]) for s in subjects])

    def by_label(self) -> dict[str, dict[float, Estimate]]:
        """Each line's y by x."""
        return {series.label: dict(series.points) for series in self.series}

    def without(self, form: Form) -> Self:
        return replace(self, series=[each for each in self.series if each.subject != form])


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
class SourceClaim:
    """What a source says, beside what was measured. Each text fits on part of a line."""

    source: str
    claim: str
    measured: str
    held: bool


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
    claims: Sequence[SourceClaim] = ()

    def float_file(self, table: Table) -> str:
        """The name of a table's LaTeX file. NAME.tex is taken by the whole section."""
        return f"{table.name}-table.tex" if table.name == self.name else f"{table.name}.tex"
