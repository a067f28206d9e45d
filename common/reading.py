"""Files and standard input, for what is read as plain bytes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from sigfleet.common.errors import explained

STANDARD_INPUT = "-"


def name_of(path: str) -> str:
    """For messages and verdicts: a path need not be valid Unicode."""
    return os.fsencode(path).decode(errors="replace")


@contextmanager
def opened_input(path: str) -> Iterator[tuple[BinaryIO, str]]:
    """The file and its name. Any OSError within becomes an error that names it."""
    is_standard = path == STANDARD_INPUT
    name = "standard input" if is_standard else name_of(path)
    source = 0 if is_standard else path
    with explained(f"read {name}"), open(source, "rb", closefd=not is_standard) as file:
        yield file, name
