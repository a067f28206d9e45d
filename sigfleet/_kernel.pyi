"""The Rust kernel. Private: its names may change in any release."""

from collections.abc import Sequence
from typing import Any, final

VERSION: str
MAX_RECORD_BYTES: int
# After so many signatures, a key has its table, and G its widest.
USES_TO_EARN_TABLE: int
SIGNATURES_TO_SETTLE: int
# The backends that this CPU has, the fastest first.
BACKENDS: list[str]
CURVES: list[str]
# The verdict and reason code for each reason number; the code of "valid" is empty.
REASONS: list[tuple[str, str]]

def frame(data: bytes, start: int, most_records: int) -> tuple[int, int, int]:
    """The bytes, lines and records that the first `most_records` records from `start` take up."""

def parse_time(text: str) -> float:
    """Unix seconds. Raises ValueError."""

def curve_parameters(name: str) -> tuple[str, list[bytes]]:
    """The curve's own name, and p, a, b, n, gx, gy, big-endian. Raises ValueError."""

def largest_group(algorithm: str, as_published: bool = False) -> int:
    """Of a1, a2 or a3."""

@final
class Reader:
    """Decodes and hashes records, and chooses their keys. `now` is the verifier's time."""

    def __new__(
        cls,
        keyring: bytes | None,
        *,
        lenient_der: bool,
        low_s: bool,
        allow_digest: bool,
        allow_sha1: bool,
    ) -> Reader:
        """Raises ValueError if the keyring cannot be read."""

    def read_lines(self, data: bytes, now: float) -> Parsed: ...
    def read_items(self, items: Sequence[bytes | dict[str, Any]], now: float) -> Parsed: ...
    def read_columns(
        self, columns: Sequence[tuple[str, Sequence[object]]], now: float
    ) -> Parsed: ...

@final
class Parsed:
    """A packed batch. A record has no signature in it, one, or one for each key to try."""

    def signatures(self) -> list[tuple[str, list[bytes], int | None]]:
        """Each one's curve; the key's x and y, e, r and s, big-endian; and its hint."""

    def render(
        self, holds: bytes, file: str | None, first_index: int, first_line: int
    ) -> tuple[bytes, bytes]:
        """From a 1 or 0 per signature, the verdict lines and each record's reason number."""

@final
class Counters:
    """Each device's window of counters, and the claims of open tickets. One thread at a time."""

    def screen(self, ticket: int, lines: bytes, reasons: bytes) -> tuple[bytes, bytes, list[int]]:
        """The verdicts with replays refused, and the rivals: older tickets that could change them.

        Tickets must rise. Once its rivals are settled, screen a ticket's verdicts again.
        """

    def settle(self, ticket: int, were_delivered: bool) -> None: ...
    def recall(self, lines: bytes) -> None:
        """Commit the counters of verdicts that an earlier run delivered."""

    def load(self, key_id: str, window: bytes) -> None:
        """Raises ValueError."""

    def reset(self, key_id: str) -> None: ...
    def take_unsaved(self) -> list[tuple[str, bytes]]:
        """The windows that changed. Each starts with its highest counter: 8 bytes, lowest first."""

@final
class Verifier:
    """Keeps tables between batches. Threads may share one."""

    def __new__(cls, backend: str, table_bytes: int) -> Verifier: ...
    def verify(self, parsed: Parsed, algorithm: str, group_size: int) -> tuple[bytes, int, int]:
        """A 1 or 0 per signature, the groups, and the fallbacks.

        Raises RuntimeError if the known-answer check fails.
        """

    def verify_unsound(
        self, parsed: Parsed, algorithm: str, group_size: int
    ) -> tuple[bytes, int, int]:
        """The same by a1, a2 or a3 as published. It accepts forgeries: for experiments only."""

    def group_answers(
        self, parsed: Parsed, algorithm: str, multipliers: list[bytes], as_published: bool
    ) -> list[str]:
        """For tests: each group's accept, fail or undecided, under odd multipliers below 2¹⁶⁰."""

    def table_use(self) -> tuple[int, int, int]:
        """The bytes in key tables, and how many tables were built and evicted."""
