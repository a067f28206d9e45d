"""What `verify` prints on standard error: notes at the start, and a summary at the end."""

import sys
from collections import Counter
from collections.abc import Iterator
from typing import TextIO

from sigfleet.cli.terminal import announce, as_plain_line, coloured
from sigfleet.common.nodes import Node
from sigfleet.common.verdicts import Tally
from sigfleet.pipeline.report import Report

_TEXT_COLUMNS = ["role", "host", "backend"]
_COLUMNS = [
    *("rank", *_TEXT_COLUMNS, "records", "groups", "fallbacks"),
    *("read MB", "in MB", "out MB", "busy s", "CPU s", "wall s"),
]


def show_notes(notes: list[str]) -> None:
    for note in notes:
        announce(note)


def summary(report: Report) -> str:
    records, seconds = report.tally.records, report.seconds
    lines = [
        *([_node_table(report.nodes), ""] if len(report.nodes) > 1 else []),
        f"{records:,} record{'' if records == 1 else 's'} in {seconds:.2f} s "
        f"by {report.settings.algorithm} ({records / seconds:,.0f} a second)",
        *verdict_lines(report.tally, sys.stderr),
    ]
    if report.unsigned:
        lines.append(f"{report.unsigned:,} frames or entries had no signature, and got no verdict.")
    if report.bottleneck:
        lines.append(report.bottleneck)
    if report.resumed_records:
        caveat = "; the table shows only this run" if len(report.nodes) > 1 else ""
        lines.append(f"Resumed after {report.resumed_records:,}{caveat}.")
    if kinds := Counter(event.kind for event in report.events):
        lines.append("Events: " + ", ".join(f"{count} {kind}" for kind, count in kinds.items()))
    return "\n".join([*lines, *_advice(report)])


def _advice(report: Report) -> Iterator[str]:
    tally, verdicts = report.tally, report.tally.by_verdict()
    if tally.by_reason["malformed", "bad_json"] == tally.records:
        yield "No line is a record. For a file with a signature beside it, give --signature FILE."
    elif not report.has_keyring and tally.by_reason["untrusted", "unknown_key"]:
        yield "Records with only a key_id need a keyring: give it with --keys."
    elif verdicts["invalid"] or verdicts["malformed"] or verdicts["untrusted"]:
        yield "To see why, run sigfleet explain on the same input and keys."
    if not report.has_keyring and (verdicts["valid"] or verdicts["invalid"]):
        yield (
            "No keyring (--keys) was given, so each record was checked against its own public "
            "key,\nwhich does not show who signed it."
        )


def verdict_lines(tally: Tally, stream: TextIO | None) -> Iterator[str]:
    width = len(f"{tally.records:,}") + 2
    for verdict, count in tally.by_verdict().items():
        reasons = [
            f"{code} {share:,}"
            for (of, code), share in tally.by_reason.most_common()
            if of == verdict and code
        ]
        if count or verdict == "valid":
            line = coloured(f"{count:{width},} {verdict}", verdict == "valid" and count > 0, stream)
            yield line + (f" ({', '.join(reasons)})" if reasons else "")


def _node_table(nodes: list[Node]) -> str:
    rows = []
    for node in nodes:
        counts = [f"{count:,}" for count in (node.records, node.groups, node.fallbacks)]
        work, busy = [node.backend or "-", *counts], f"{node.busy_seconds:.3f}"
        work, busy = (["-"] * len(work), "-") if node.role == "master" else (work, busy)
        sizes = [f"{n / 1e6:,.1f}" for n in (node.bytes_read, node.bytes_received, node.bytes_sent)]
        times = [busy, f"{node.cpu_seconds:.3f}", f"{node.wall_seconds:.3f}"]
        role = node.role if node.up else f"{node.role} (lost)"
        rows.append([str(node.rank), role, as_plain_line(node.host), *work, *sizes, *times])
    # Not by `tabulate`, whose import would take a quarter of a short run.
    columns = []
    for title, *cells in zip(_COLUMNS, *rows, strict=True):
        width = max(len(title) + 2, *map(len, cells))
        pad = str.ljust if title in _TEXT_COLUMNS else str.rjust
        columns.append([pad(cell, width) for cell in (title, "-" * width, *cells)])
    return "\n".join(map("  ".join, zip(*columns, strict=True)))
