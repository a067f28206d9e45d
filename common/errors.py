"""The one kind of error that users see."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from sigfleet.common.memory import address_space_limit, free_address_space

# Exit statuses.
ALL_VALID, SOME_NOT_VALID, COULD_NOT_FINISH = 0, 1, 2


class SigfleetError(Exception):
    """The job cannot start or finish. A bad record is no error: it gets a verdict."""


class ClusterLostError(SigfleetError):
    """The ranks are of no more use, but others in their place might be."""


@contextmanager
def explained(action: str) -> Iterator[None]:
    """Turn the system's refusal of an `action`, such as "read FILE", into a clear error."""
    try:
        yield
    except OSError as error:
        raise SigfleetError(f"cannot {action}: {error.strerror or error}") from error


def describe(error: BaseException) -> str:
    """One line for any error, expected or not."""
    if isinstance(error, SigfleetError):
        return str(error)
    if _is_out_of_memory(error):
        return f"out of memory{note_on_address_space()}"
    if isinstance(error, RuntimeError) and str(error) == "can't start new thread":
        return f"cannot start a thread: out of memory or of processes{note_on_address_space()}"
    return f"internal error: {type(error).__name__}: {error}"


def _is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, OSError):
        return error.errno == errno.ENOMEM
    if isinstance(error, SystemError):  # Python can lose the MemoryError itself.
        return free_address_space() < 8 << 20
    # The loader's words, when a library does not fit.
    is_unloadable = isinstance(error, ImportError) and "failed to map segment" in str(error)
    return is_unloadable or isinstance(error, MemoryError)


def note_on_address_space() -> str:
    """To end a message. Threads and MPI reserve far more than they use, so this limit surprises."""
    if (limit := address_space_limit()) is None:
        return ""
    flag, size = limit
    return f"; `ulimit {flag}` allows a process only {size >> 20:,} MiB, so try raising that"
