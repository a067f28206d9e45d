"""What people see on standard error while a command runs."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def as_plain_line(text: str) -> str:
    """Names and values from users' files must not steer the terminal or start a new line."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


@contextmanager
def progress_bar(total: int | None, unit: str, shown: bool = True) -> Iterator[Callable[..., None]]:
    """Give a function that takes each step's size, and optionally the records so far."""
    if not (shown and sys.stderr and sys.stderr.isatty()):
        yield lambda *_: None
        return
    from tqdm import tqdm

    is_large = total is None or total >= 10_000
    with tqdm(total=total, unit=unit, unit_scale=is_large, leave=False, dynamic_ncols=True) as bar:

        def advance(step: int, records: int | None = None) -> None:
            if records is not None:
                bar.set_postfix_str(f"{records:,} records", refresh=False)
            bar.update(step)

        yield advance
