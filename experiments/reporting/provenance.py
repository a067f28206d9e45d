"""Adds to an experiment's findings how, where and with what they were measured."""

import socket
from collections.abc import Iterable, Sequence
from dataclasses import replace
from importlib import metadata

from sigfleet.experiments.machine import cpu_name, date_now, versions
from sigfleet.experiments.reporting.findings import Cell, Findings, Table
from sigfleet.experiments.trials.estimate import MILLISECONDS
from sigfleet.experiments.trials.lab import Lab
from sigfleet.experiments.trials.trial import RankInfo, cores_by_machine

_UNSOUND = (
    'A form marked "published (unsound)" is the check as the paper prints it, without random '
    "multipliers. It accepts forged signatures, as the soundness experiment shows, and runs only "
    "in these experiments."
)
_QUICK = "This was a quick run: few repeats and small sizes. Use a full run for figures to quote."


def with_provenance(findings: Findings, lab: Lab) -> Findings:
    options, ranks = lab.options, lab.ranks
    libraries = ("mpi4py" if ranks else "gmpy2", "cryptography")
    packages = (f"{name} {metadata.version(name)}" for name in libraries)
    setting = {
        "Date": date_now(),
        **_place(ranks),
        "Versions": versions(*(each.mpi for each in ranks[-1:]), *packages),
        "Seed": str(options.seed),
        "Repeats": str(options.repeats),
    }
    notes, tables = list(findings.notes), list(findings.tables)
    if ranks:
        tables.append(_ranks_table(findings.name, ranks))
    warnings = []
    if lab.log or lab.local_log:
        warnings += shared_cores(ranks)
        if options.is_quick:
            warnings.append(_QUICK)
        notes.append(
            f"Each time is the median of {options.repeats} runs after a warm-up run, and the runs "
            "of different cases take turns. A spread is the interquartile range in per cent of the "
            "median; plots shade the same range. Every run's verdicts matched the truth."
        )
    if lab.log:
        tables.append(_samples_table(findings.name, lab))
    if lab.local_log:
        name = f"{findings.name}-local" if lab.log else findings.name
        tables.append(_local_samples_table(name, lab))
    if any(measured.case.form.is_unsound for measured in lab.log):
        notes.append(_UNSOUND)
    warnings += findings.warnings
    figures = [
        replace(each, caption=f"{each.caption} {footer(lab)}".strip()) for each in findings.figures
    ]
    return replace(
        findings, setting=setting, notes=notes, figures=figures, tables=tables, warnings=warnings
    )


def footer(lab: Lab) -> str:
    """The setting in one sentence, if anything was timed."""
    if not (ranks := lab.ranks) or not lab.log:
        return f"Timed on {cpu_name()}, in one process." if lab.local_log else ""
    backends = _distinct(each.backend for each in ranks)
    crowding = ", oversubscribed" if shared_cores(ranks) else ""
    return f"Timed on {ranks[-1].cpu}, {backends} backend, {len(ranks)} ranks{crowding}."


def shared_cores(ranks: Sequence[RankInfo]) -> list[str]:
    """A statement for each machine that has more threads than the cores that they may use."""
    statements = []
    for machine, cores in cores_by_machine(ranks).items():
        sharing = [each for each in ranks if each.machine == machine]
        if (threads := sum(each.threads for each in sharing)) > cores:
            who = f"{len(sharing)} ranks"
            if threads > len(sharing):
                who += f" with {threads} threads"
            statements.append(
                f"Oversubscribed: {who} share {cores} core{'s' * (cores > 1)} on "
                f"{_distinct(each.host for each in sharing)}. Wall times include waiting for a "
                "core, so they do not show how separate nodes scale. CPU times suffer less."
            )
    return statements


def _place(ranks: Sequence[RankInfo]) -> dict[str, str]:
    if not ranks:
        return {"CPU": cpu_name(), "Ranks": "none: one process", "Hosts": socket.gethostname()}
    return {
        "CPU": _distinct(each.cpu for each in ranks),
        "Backend": _distinct(each.backend for each in ranks),
        "Ranks": str(len(ranks)),
        "Hosts": _distinct(each.host for each in ranks),
    }


def _distinct(values: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(values))


def _ranks_table(name: str, ranks: Sequence[RankInfo]) -> Table:
    rows: list[list[Cell]] = [
        [f"N{r.rank + 1}", "worker" if r.rank else "master", r.host, r.cpu, len(r.cores), r.backend]
        for r in ranks
    ]
    columns = ["node", "role", "host", "cpu", "usable_cores", "backend"]
    return Table(f"{name}-ranks", "Ranks", "Where each node ran.", columns, rows)


def _samples_table(name: str, lab: Lab) -> Table:
    rows: list[list[Cell]] = [
        [
            *(step, case.form.label, case.form.group_size, case.workload.batch.records),
            *(case.workload.truth.count(False), case.workers, repeat, sample.wall * MILLISECONDS),
            *(share.rank + 1, share.records, share.groups, share.fallbacks),
            *(seconds * MILLISECONDS for seconds in (share.wall, share.cpu, share.kernel_cpu)),
            case.form.arithmetic,
        ]
        for step, case, samples in lab.log
        for repeat, sample in enumerate(samples, 1)
        for share in sample.shares
    ]
    columns = [
        *("step", "form", "group_size", "batch_size", "bad", "workers", "repeat", "master_wall_ms"),
        *("node", "signatures", "groups", "fallbacks", "wall_ms", "cpu_ms", "kernel_cpu_ms"),
        "arithmetic",
    ]
    caption = "Every timed run, with a row for each share of it."
    return Table.samples(name, caption, columns, rows)


def _local_samples_table(name: str, lab: Lab) -> Table:
    rows: list[list[Cell]] = []
    for step, key, times in lab.local_log:
        parts = key if isinstance(key, tuple) else (key,)
        size = next((part for part in parts if isinstance(part, int)), None)
        case = ", ".join(part for part in parts if isinstance(part, str))
        rows += [[step, case, size, n, each * MILLISECONDS] for n, each in enumerate(times, 1)]
    columns = ["step", "case", "size", "repeat", "cpu_ms"]
    return Table.samples(name, "Every run timed in one process.", columns, rows)
