"""`sigfleet counters`"""

import time
from contextlib import closing
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import click

from sigfleet.cli.declaring import command, option
from sigfleet.cli.terminal import as_plain_line
from sigfleet.common.errors import SigfleetError
from sigfleet.common.output import STANDARD_OUTPUT, json_lines, write_whole

if TYPE_CHECKING:
    from sigfleet.pipeline.replay.state import StateFile

_RESET_TIMEOUT_SECONDS = 10


@command(example="sigfleet counters --state fleet.db --reset sensor-7")
@option("--state", metavar="FILE", required=True, help="The state file of verify or serve.")
@option("--reset", metavar="ID", help="Forget the counters of this key id.")
def counters(state: str, reset: str | None) -> None:
    """List or reset the counters of replay protection.

    It prints each device's highest counter, as JSON Lines, also while a service uses the file.
    After a reset the device's earlier readings can be replayed, so it is safer to give the device
    a new key and key id.
    """
    from sigfleet.pipeline.replay.state import StateFile

    with closing(StateFile(state, create=False)) as file:
        if reset is None:
            _list(file)
        else:
            _reset(file, reset)


def _list(file: "StateFile") -> None:
    # Read all rows first: while a reader waits for a pager, SQLite's write-ahead log keeps growing.
    rows = []
    for key_id, counter, saved_at in file.counters():
        when = datetime.fromtimestamp(saved_at, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        rows.append({"key_id": key_id, "counter": counter, "updated": when})
    write_whole(STANDARD_OUTPUT, json_lines(rows))


def _reset(file: "StateFile", key_id: str) -> None:
    is_text = key_id == key_id.encode(errors="replace").decode()
    if not (is_text and file.reset(key_id)):
        raise SigfleetError(f"{file.name} has no counter for the key id {key_id!r}")
    deadline = time.monotonic() + _RESET_TIMEOUT_SECONDS
    # A process that opens the file later never sees the old counters.
    while any(each.startswith(key_id) for each in file.resets()) and file.is_held():
        if time.monotonic() > deadline:
            raise SigfleetError(
                f"the reset is noted, but the process that uses {file.name} has not applied it "
                "yet; it will when it next saves"
            )
        time.sleep(0.02)
    click.echo(as_plain_line(f"The counters of {key_id} are reset."), err=True)
