"""The benchmark's results as tables."""

from collections.abc import Mapping, Sequence
from statistics import median

from sigfleet.experiments.bench.ours import TAMPERED, WARM_TABLE_SIZE
from sigfleet.experiments.bench.rounds import OWN, Result
from sigfleet.experiments.reporting.findings import Cell, Table

_NANOSECONDS = 1e9

METHOD = [
    "Times are CPU time, on simulated readings with SHA-256 and keys in random order. The "
    "contenders of a row take turns on the same input, between two samples of cryptography; each "
    "ratio is within one round. Every verdict is checked against the truth.",
    "The kernel cannot hash without parsing, so its own rows count neither, and there every peer "
    "gets digests too. cryptography always decodes DER, and decodes keys where records carry them "
    "and parsing is counted. The others get decoded keys and signatures, and ecdsa its tables.",
    f"Where tables are not counted, every key has one of size {WARM_TABLE_SIZE} already, as after "
    "a long run. The Zipf row follows as many records as the whole command reads, within the "
    "default memory limit. The slow inputs count all from framed records to rendered verdicts.",
    "The whole command counts everything from Python's start to the last verdict written, and "
    f"{TAMPERED:.0%} of its readings are invalid. The command and master are measured as in "
    "`bench scale`.",
]


def speeds(results: Sequence[Result]) -> Table:
    rows = [_speed(result) for result in results if OWN in result.seconds]
    columns = ["row", "work", "curve", "backend", "a second", "× cryptography", "lowest", "highest"]
    caption = (
        "Medians, and the range of the rounds. Besides the arithmetic, a row counts hashing (H), "
        "parsing (P) and table building (T)."
    )
    return Table("bench_speeds", "Speed per core", caption, [*columns, "counts"], rows)


def comparisons(results: Sequence[Result]) -> Table:
    rows: list[list[Cell]] = []
    for result in results:
        row = result.row
        if row.rival:
            rows.append([row.name, f"× {row.rival.name}", *_spread(result.ratios(row.rival.name))])
        elif row.kind == "overhead":
            nanoseconds = [seconds * _NANOSECONDS for seconds in result.seconds.get(OWN, [])]
            rows.append([row.name, "ns a record", *_spread(nanoseconds)])
    caption = "A row is empty if this machine cannot run one of its sides."
    columns = ["row", "unit", "median", "lowest", "highest"]
    return Table("bench_comparisons", "Other comparisons", caption, columns, rows)


def stages(seconds: Mapping[str, float]) -> Table:
    total = sum(seconds.values())
    rows: list[list[Cell]] = [
        [name, round(each * _NANOSECONDS), round(100 * each / total)]
        for name, each in seconds.items()
    ]
    caption = (
        "Start-up is the command on one record. Table building is all that the kernel took beyond "
        "its final speed, so it includes running on smaller tables. The rest is what remains of "
        "the command's time, such as writing; noise can make either negative."
    )
    columns = ["stage", "ns a record", "%"]
    return Table("bench_stages", "The whole command, by stage", caption, columns, rows)


def samples(results: Sequence[Result]) -> Table:
    rows: list[list[Cell]] = [
        [result.row.name, name, number, seconds * _NANOSECONDS]
        for result in results
        for name, rounds in result.seconds.items()
        for number, seconds in enumerate(rounds, 1)
    ]
    columns, caption = ["row", "contender", "round", "ns a signature"], "Every round of every row."
    return Table("bench_samples", "Samples", caption, columns, rows, is_data_only=True)


def _speed(result: Result) -> list[Cell]:
    row, counted = result.row, result.row.contender.counted
    backend = "" if row.kind == "peer" else row.contender.name
    counts = "H" * counted.hashing + "P" * counted.parsing + "T" * counted.tables
    rate = round(1 / median(result.seconds[OWN]))
    return [row.name, row.work, result.curve, backend, rate, *_spread(result.ratios()), counts]


def _spread(values: Sequence[float]) -> Sequence[float | None]:
    return [median(values), min(values), max(values)] if values else [None] * 3
