"""`sigfleet audit`"""

import json
import os
import re
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, TextIO

import click

from sigfleet.cli.declaring import command, option
from sigfleet.cli.options import (
    engine_options,
    file_options,
    inputs_from,
    policy_options,
    reading_options,
    settings_from,
)
from sigfleet.cli.ranks import placement
from sigfleet.cli.summary import show_notes, verdict_lines
from sigfleet.cli.terminal import announce, as_plain_line, coloured, progress_bar
from sigfleet.cluster.hostfile import Hostfile
from sigfleet.common.errors import COULD_NOT_FINISH, SigfleetError
from sigfleet.common.output import STANDARD_OUTPUT
from sigfleet.pipeline.sources.inputs import total_bytes

if TYPE_CHECKING:
    from sigfleet.audit.result import Result
    from sigfleet.cluster.world import World

_UNIT_SECONDS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}
_AMOUNT = r"(\d+(?:\.\d+)?) ?(min|[smhdw]|$) ?"
_MAX_ID_LETTERS = 40


def _duration(text: str) -> float:
    parts = re.findall(_AMOUNT, text) if re.fullmatch(f"(?:{_AMOUNT})+", text) else []
    if seconds := sum(float(amount) * _UNIT_SECONDS[unit] for amount, unit in parts):
        return seconds
    raise ValueError(f"{text!r} is not a duration such as 90s, 15m, 12h, 3d or 2w")


@command(
    example="sigfleet audit readings.jsonl --keys keys.jsonl --counter-field seq -o devices.csv",
    statuses="0 if there is no finding, 1 if there is some, 2 if it could not start or finish.",
    common="--keys --counter-field --time-field --silent-after --output --html --field --ranks",
)
@file_options
@option(
    "--counter-field",
    metavar="NAME",
    help="Find gaps and repeats, by this counter in each signed message. OCMF needs none.",
)
@option(
    "--silent-after",
    metavar="DURATION",
    type=_duration,
    help="Find devices with no valid record for so long before the input's end, such as 12h or "
    "3d. It needs --time-field.",
)
@option(
    "-o",
    "--output",
    metavar="FILE",
    help="Write a row for each device: as .jsonl, .csv or .parquet, by the name's suffix.",
)
@option("--html", metavar="FILE", help="Write a page with the totals and a table of devices.")
@reading_options
@policy_options
@engine_options
@click.pass_obj
def audit(
    world: "World | None",
    /,
    files: tuple[str, ...],
    keys: tuple[str, ...],
    format: str,
    at: float | None,
    silent_after: float | None,
    output: str | None,
    html: str | None,
    ranks: int | None,
    hostfile: Hostfile | None,
    batch_size: int | None,
    **settings: Any,
) -> int:
    """Tell which devices need attention.

    It verifies records as verify does, in whatever order they come. Then it finds the devices that
    are silent, skip or repeat counters, or sign an error.
    """
    from sigfleet.audit.job import AuditJob

    if not keys:
        raise SigfleetError("an audit needs a keyring, which names the devices: --keys or --ca")
    if silent_after and settings["time_field"] is None:
        raise SigfleetError("--silent-after needs --time-field PATH, each record's time of receipt")
    if output == html == STANDARD_OUTPUT:
        raise SigfleetError("only one of -o and --html can be standard output")
    inputs = inputs_from(files)
    ranks, hostfile = placement(ranks, hostfile, per_host=settings["per_host"])
    job = AuditJob(
        inputs=inputs,
        format=format,
        keyring_paths=keys,
        settings=settings_from(ranks, audits=True, **settings),
        ranks=ranks,
        hostfile=hostfile,
        batch_size=batch_size,
        at=at,
        on_event=announce,
        on_notes=show_notes,
        table_path=output,
        page_path=html,
        silent_after=silent_after,
    )
    with progress_bar(total_bytes(inputs), "B") as advance:
        result = job.run(world, advance)
    stream = (
        sys.stderr if any(map(_is_standard_output, filter(None, [output, html]))) else sys.stdout
    )
    click.echo("\n".join(_summary(result, stream)), stream)
    if result.report.tally.by_verdict()["unchecked"]:
        return COULD_NOT_FINISH
    return int(result.has_findings())


def _is_standard_output(path: str) -> bool:
    return path == STANDARD_OUTPUT or os.path.realpath(path) == os.path.realpath("/dev/stdout")


def _summary(result: "Result", stream: TextIO) -> Iterator[str]:
    from sigfleet.audit.result import MEANINGS

    report, health, findings = result.report, result.overview.health, result.overview.findings
    yield f"Records: {report.tally.records:,}, in {report.seconds:.2f} s"
    yield from verdict_lines(report.tally, stream)
    devices = sum(health.values()) - health["unknown"]
    headline = f"Devices that need attention: {health['faulty']:,} of {devices:,}"
    if health["unknown"]:
        headline += f"; unknown ids: {health['unknown']:,}"
    yield "\n" + coloured(headline, not health["faulty"], stream)
    width = len(f"{max(findings.values()):,}") + 2
    for name, meaning in MEANINGS.items():
        if findings[name]:
            yield f"{findings[name]:{width},} {name:17} {meaning}"
    if result.has_findings():
        yield "\n" + _worst_devices(result)
    if caveats := result.caveats():
        yield "\n" + "\n".join(caveats)


def _worst_devices(result: "Result") -> str:
    from sigfleet.audit.job import WORST_DEVICES

    overview, rows = result.overview, [("key_id", "records", "valid", "missing", "findings")]
    for cells in json.loads(overview.worst(WORST_DEVICES)):
        device = dict(zip(overview.columns, cells, strict=True))
        if device["findings"]:
            name = as_plain_line(device["key_id"])
            name = name if len(name) <= _MAX_ID_LETTERS else name[:_MAX_ID_LETTERS] + "..."
            missing = "-" if device["missing"] is None else f"{device['missing']:,}"
            counts = f"{device['records']:,}", f"{device['valid']:,}", missing
            rows.append((name, *counts, ", ".join(device["findings"])))
    a, b, c, d, _ = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = [f"{r[0]:{a}}  {r[1]:>{b}}  {r[2]:>{c}}  {r[3]:>{d}}  {r[4]}" for r in rows]
    if more := sum(overview.health.values()) - overview.health["sound"] - len(rows) + 1:
        lines.append(f"and {more:,} more; -o and --html list them")
    return "\n".join(lines)
