"""The `sigfleet` command: its streams, signals and exit status."""

import gc
import os
import signal
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, NoReturn

from sigfleet.cli.terminal import as_plain_line, coloured
from sigfleet.cluster.environment import launched
from sigfleet.common.errors import COULD_NOT_FINISH, describe
from sigfleet.common.memory import free_address_space

if TYPE_CHECKING:
    from sigfleet.cluster.world import World

_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_COMMANDS_WITH_RANKS = ("verify", "audit", "serve", "experiment")
# With less, a library may abort while it loads, or print a traceback.
_BYTES_FOR_IMPORTS = 24 << 20


def main() -> NoReturn:
    _reserve_closed_streams()
    try:
        status = _run_alone_or_as_rank()
    except (MemoryError, SystemError):
        # There was no room even to describe the error. Python's own status, 1, would mislead.
        os.write(2, b"sigfleet: out of memory\n")
        os._exit(COULD_NOT_FINISH)
    for stream in filter(None, [sys.stdout, sys.stderr]):
        with suppress(OSError):
            stream.flush()
    if status == COULD_NOT_FINISH:
        os._exit(status)  # Without waiting for threads that are in the middle of a batch.
    sys.exit(status)


def _reserve_closed_streams() -> None:
    """If a standard stream is closed, the next file opened would get its number and its output."""
    # Each is opened in the wrong direction, so that using it still fails.
    for descriptor, mode in enumerate([os.O_WRONLY, os.O_RDONLY, os.O_RDONLY]):
        try:
            os.fstat(descriptor)
        except OSError:
            os.open(os.devnull, mode)  # It takes the lowest free number.


def _run_alone_or_as_rank() -> int:
    given = launched()
    if not (given and given.size > 1 and sys.argv[1:] and sys.argv[1] in _COMMANDS_WITH_RANKS):
        return _run(None)
    try:
        return _run_as_rank(sys.argv[1])
    except Exception as error:
        return _fail(describe(error))


def _run_as_rank(command: str) -> int:
    from sigfleet.cluster.rank import run_rank
    from sigfleet.worker.loop import serve

    if command != "experiment":
        return run_rank(_run, serve)
    from sigfleet.experiments.trials.ranks import serve_trials

    return run_rank(_run, serve_trials)


def _run(world: "World | None") -> int:
    for number in _ENDING_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
            signal.signal(number, _stop)
    try:
        if free_address_space() < _BYTES_FOR_IMPORTS:
            raise MemoryError
        # Only now, so that a Ctrl-C during the slow imports is handled too.
        gc.disable()
        from sigfleet.cli.commands import run_command

        # Imports create no garbage, and scanning their objects takes a fifth of a short run.
        gc.freeze()
        gc.enable()
        return run_command(world)
    except _Stopped as stop:
        hint = "; mpirun sends it when a rank dies" if world and stop.name == "SIGTERM" else ""
        return _fail(f"stopped by {stop.name} before the end{hint}{_what_is_kept(stop)}")
    except BaseException as error:  # A Rust panic does not derive from Exception.
        return _fail(describe(error) + _what_is_kept(error))


def _what_is_kept(error: BaseException) -> str:
    """A job notes on the error what it leaves behind."""
    return "".join(getattr(error, "__notes__", ()))


class _Stopped(BaseException):
    """Raised in the main thread by a signal that ends the command."""

    def __init__(self, number: int) -> None:
        self.name = signal.Signals(number).name


def _stop(number: int, _frame: object) -> NoReturn:
    # A second Ctrl-C must not cut short the removal of the ranks.
    for ending in _ENDING_SIGNALS:
        signal.signal(ending, signal.SIG_IGN)
    raise _Stopped(number)


def _fail(cause: str) -> int:
    if sys.stderr:  # If it is None, `print` writes to standard output, among the verdicts.
        with suppress(OSError):
            prefix = coloured("sigfleet:", False, sys.stderr)
            print(f"{prefix} {as_plain_line(cause)}", file=sys.stderr, flush=True)
    return COULD_NOT_FINISH
