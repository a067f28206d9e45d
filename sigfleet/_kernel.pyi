"""The Rust kernel. Private: its names may change in any release."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias, final

from sigfleet.common.batches import Batch, Bytes, Layout
from sigfleet.common.keyring import Standing
from sigfleet.common.settings import Settings
from sigfleet.common.tables.rows import TableRows

# The number of rows; and each column's name, format and buffers, as in Arrow's C data interface.
ArrowBatch: TypeAlias = tuple[int, list[tuple[str, str, list[memoryview]]]]

VERSION: str
# Ends the id under which a device's co-signatures are counted.
COSIGNER_SUFFIX: str
FISCAL_SUFFIX: str
# The sizes through which a key's table grows.
TABLE_SIZES: int
# The backends that this CPU has, the fastest first.
BACKENDS: list[str]
CURVES: list[str]
HASHES: list[str]
# The verdict and reason code for each reason number; the code of "valid" is empty.
REASONS: list[tuple[str, str]]

def buffer(size: int) -> memoryview:
    """Memory to fill before reading it. Unlike a large `bytearray`, it needs no fresh pages."""

def bytes_in(spans: Bytes) -> int:
    """The length of these records together."""

def size_with_escapes(records: Bytes) -> int:
    """Their size once control characters are escaped, as in a verdict that repeats their ids."""

def select(
    batch: Batch, reasons: bytes, valid: bool, around: tuple[bytes, bytes], all_valid: bool
) -> tuple[bytes, bool]:
    """The valid records, or all the others, each between the two of `around`.

    A container is valid if all its entries are. It may go on in the next batch, so `all_valid`
    says whether they were so far, and is given back for the next call.
    """

def fields_in_column(options: Options, title: str) -> list[tuple[str, bool]]:
    """The fields that are read from a table's column, each with whether it lies further within."""

def is_text_or_binary(format: str) -> bool | None:
    """Of an Arrow type. False for a number or a time, and None for a type that cannot be read."""

def pack_rows(
    options: Options, rows: TableRows, skipped: int, first_index: int, first_line: int
) -> tuple[memoryview, memoryview]:
    """The data and spans of a batch, of all rows after the `skipped` unless they are too large."""

def hash_named(name: str) -> str | None:
    """The name in HASHES, from any spelling such as SHA-384."""

def parse_time(text: str) -> float:
    """Unix seconds. Raises ValueError."""

def with_key_added(
    options: Options, keyring: bytes, key_file: bytes, fields: Sequence[tuple[str, str]]
) -> bytes:
    """The table with one more entry. Raises ValueError like `Reader`; the key file is file 1."""

def with_key_revoked(
    options: Options, keyring: bytes, key_id: str, fingerprint: str | None
) -> bytes:
    """The table with these entries revoked. Raises ValueError like `Reader`."""

def curve_parameters(name: str) -> tuple[str, list[bytes]]:
    """The curve's own name, and p, a, b, n, gx, gy, big-endian. Raises ValueError."""

def largest_group(algorithm: str, as_published: bool = False) -> int:
    """Of a1, a2 or a3."""

def count_operations(
    parsed: Parsed, algorithm: str, multipliers: list[bytes]
) -> tuple[bytes, tuple[int, int, int, int, int]]:
    """For experiments: `verify_by_textbook` on P-256, with these odd multipliers below 2¹⁶⁰.

    Gives a 1 or 0 per signature; and the products, those of them in the search for the signs, the
    inversions, the square roots and the peak bytes. "individual" takes one multiplier, 1.
    """

@final
class Options:
    """The settings that decide how records are read, in the kernel's form."""

    def __new__(cls, settings: Settings, schemes: Sequence[str]) -> Options:
        """`schemes` are those that the kernel's table lacks. Raises ValueError for bad fields."""

@final
class Framer:
    """Cuts one input, which comes in blocks of any size, into batches."""

    def __new__(
        cls,
        options: Options,
        format: str,
        first_index: int,
        find_buffer: Callable[[], memoryview | None],
    ) -> Framer:
        """`find_buffer` may give memory for the data of each batch, which nothing else may use."""

    def seek(self, layout: Layout, newline: int, offset: int, line: int, stop: int | None) -> None:
        """The blocks begin at this cursor, and only records that start before `stop` are wanted."""

    def cursor(self) -> tuple[tuple[str, str, int, bytes, bool], int, int, int] | None: ...
    def has_stopped(self) -> bool: ...
    def take_unsigned(self) -> int:
        """How many frames and entries with no signature it passed over since the last call."""

    def push(self, block: bytes) -> None: ...
    def end(self) -> None: ...
    def cut(
        self, max_records: int, hurry: bool
    ) -> tuple[memoryview, memoryview, tuple[str, str, int, bytes, bool]] | None:
        """The data, spans and layout of a full batch, or in a hurry of whatever there is.

        Raises OSError if framing is lost, once the records before that place have been given.
        """

@final
class Reader:
    """Decodes and hashes records, and chooses their keys. `now` is the verifier's time."""

    def __new__(
        cls,
        options: Options,
        files: Sequence[tuple[str, bytes]],
        examine: Callable[[list[bytes]], Standing] | None = None,
        notes: Sequence[str] = (),
    ) -> Reader:
        """Merges the keyring `files`, each a name and its bytes. With authorities, `examine` is
        called once for each distinct chain. With neither, there is no keyring.

        Raises ValueError with a refused file's position, a line or None, and the cause.
        """

    @property
    def notes(self) -> list[str]:
        """Sentences for the user about what the keyring holds that is not read."""

    def with_entries(self, entries: bytes) -> Reader:
        """A reader whose keyring also has these. Raises ValueError likewise."""

    @property
    def is_lone_key(self) -> bool:
        """Whether the keyring has only key files, which serve every record."""

    def entries(
        self, now: float, *, external_only: bool = False
    ) -> list[tuple[str, str, bytes, str | None, str | None, str | None]]:
        """Each key's id, scheme, bytes (SPKI unless external), curve, hash and objection."""

    def listing(
        self, now: float
    ) -> list[
        tuple[
            tuple[str, str, str | None, str | None],
            tuple[bytes, str, bytes],
            list[float | None],
            tuple[str, str] | None,
        ]
    ]:
        """Like `entries`, but slower, since certificates are examined too.

        Each key's id, scheme, curve and hash; its bytes, fingerprint and identity; its start and
        end; and the reason and detail of its objection.
        """

    def inspect(self, batch: Batch) -> list[dict[str, Any]]:
        """Each signature that can be read, as a record with bytes for values and no envelope."""

    def read_batch(self, batch: Batch, now: float, *, all_keys: bool = False) -> Parsed:
        """With `all_keys`, the first round has each signature under every key of its id."""

    def read_items(
        self, items: Sequence[bytes | dict[str, Any]], now: float, first_line: int
    ) -> Parsed:
        """Their indexes count from 0."""

    def read_rows(self, rows: TableRows, now: float, first_index: int, is_mapped: bool) -> Parsed:
        """Unless `is_mapped`, each column has its field's own name, and no row is too long."""

@final
class Parsed:
    """Records that were read, and the round of signatures to verify for them next."""

    def signatures(self) -> list[tuple[str, list[bytes], int | None]]:
        """Each one's curve; the key's x and y, e, r and s, big-endian; and its hint."""

    def claims(self) -> list[tuple[str, bytes, bytes, bytes]]:
        """The scheme, key, message and signature of each that Python is to verify."""

    def verdicts(
        self, holds: bytes, faults: Sequence[tuple[str, str] | None], verifier: Verifier
    ) -> VerdictColumns | None:
        """Each record's verdict, or None if there is now another round, under other keys.

        It takes a 1 or 0 per signature, and per claim None or a reason's code and a detail.
        The other schemes are verified here, Ed25519 with the `verifier`'s backend and tables.
        """

@final
class VerdictColumns:
    """The verdicts of many records, stored field by field. It never changes."""

    @staticmethod
    def join(parts: Sequence[VerdictColumns]) -> VerdictColumns: ...
    @staticmethod
    def kills_workers(index: int, file: str | None, line: int) -> VerdictColumns:
        """The verdict of a poison record. It has no `id`, since reading the record is unsafe."""

    @staticmethod
    def from_bytes(data: Bytes) -> VerdictColumns: ...
    @staticmethod
    def from_json_lines(lines: Bytes) -> VerdictColumns: ...
    def to_bytes(self) -> memoryview:
        """For another process of the same release."""

    def to_json_lines(self) -> memoryview: ...
    def to_csv(self, has_header: bool) -> memoryview: ...
    def to_arrow(self, start: int) -> ArrowBatch:
        """The rows from `start` on, or as many of them as suit one record batch."""

    def without_valid(self) -> VerdictColumns: ...
    @property
    def reasons(self) -> bytes:
        """Each record's place in REASONS."""

    def __len__(self) -> int: ...
    def __getitem__(self, rows: slice) -> VerdictColumns: ...
    def row(self, row: int) -> tuple[Any, ...]:
        """Index, reason, (id, is JSON), key id, counter, lenience, (file, line, place, detail)."""

    def counters(self) -> bytes:
        """The devices and counters of the valid records, in a form that may be stored."""

    def refused(self, refusals: Bytes) -> VerdictColumns:
        """With the refusals that `Counters.screen` gave."""

    def renumbered(self, first_index: int, first_line: int) -> VerdictColumns:
        """With these added to each index and line."""

    def shortened(self, with_key_id: bool) -> VerdictColumns:
        """Without ids and details, which a sender can make long."""

@final
class Counters:
    """Each device's window of counters, and the claims of open tickets. One thread at a time."""

    def screen(self, ticket: int, counters: Bytes) -> tuple[bytes, list[int]]:
        """The refusals, empty if there are none; and the rivals: older tickets that could add some.

        Tickets must rise. Once its rivals are settled, screen a ticket's counters again.
        """

    def settle(self, ticket: int, were_delivered: bool) -> None: ...
    def recall(self, counters: Bytes, reasons: bytes) -> None:
        """Commit the counters of valid verdicts that an earlier run delivered."""

    def load(self, key_id: str, window: bytes) -> None:
        """Raises ValueError."""

    def reset(self, key_id: str) -> None: ...
    def take_unsaved(self) -> list[tuple[str, bytes]]:
        """The windows that changed. Each starts with its highest counter: 8 bytes, lowest first."""

@final
class Verifier:
    """Keeps tables between batches. Threads may share one.

    Tables grow with their traffic, unless `table_size`, below TABLE_SIZES, fixes their size.
    """

    def __new__(cls, backend: str, table_bytes: int, table_size: int | None = None) -> Verifier: ...
    def verify(self, parsed: Parsed, algorithm: str, group_size: int) -> tuple[bytes, int, int]:
        """A 1 or 0 per signature, the groups, and the fallbacks.

        Raises RuntimeError if the known-answer check fails.
        """

    def verify_unsound(
        self, parsed: Parsed, algorithm: str, group_size: int
    ) -> tuple[bytes, int, int]:
        """The same by a1, a2 or a3 as published. It accepts forgeries: for experiments only."""

    def verify_by_textbook(
        self, parsed: Parsed, algorithm: str, group_size: int, is_unsound: bool
    ) -> tuple[bytes, int, int]:
        """For experiments: a1, a2 or a3 with the paper's search, on individual's arithmetic."""

    def group_answers(
        self, parsed: Parsed, algorithm: str, multipliers: list[bytes], as_published: bool
    ) -> list[str]:
        """For tests: each group's accept, fail or undecided, under odd multipliers below 2¹⁶⁰."""

    def table_use(self) -> tuple[int, int, int]:
        """The bytes in key tables, and how many tables were built and evicted."""

@final
class Pairing:
    """The groups of BLS12-381 or BN-382, in variable time. Scalars are big-endian.

    Points travel compressed, and are expanded for arithmetic. Only expanding checks them, and
    raises ValueError; other methods must be given points that came from this curve's methods.
    """

    def __new__(cls, curve: str) -> Pairing: ...
    def order(self) -> bytes: ...
    def g1(self) -> bytes: ...
    def g2_times(self, scalar: bytes) -> bytes: ...
    def expand_g1(self, compressed: bytes) -> bytes: ...
    def expand_g2(self, compressed: bytes) -> bytes: ...
    def compress_g1(self, point: bytes) -> bytes: ...
    def compress_g2(self, point: bytes) -> bytes: ...
    def hash_to_g1(self, domain: bytes, message: bytes) -> bytes: ...
    def weighted_sum(self, terms: Sequence[tuple[bytes, bytes]]) -> bytes:
        """Of scalars and points of G1."""

    def pairings_cancel(self, pairs: Sequence[tuple[bytes, bytes]]) -> bool:
        """Whether the product of e(P, Q) is one."""

@final
class Audit:
    """Groups verdicts by device. Beyond `max_bytes` it uses `scratch`, an empty file."""

    def __init__(self, scratch: str, max_bytes: int) -> None: ...
    def add(self, verdicts: VerdictColumns) -> int:
        """Gives how many of the records name no device."""
    def finish(
        self, reader: Reader, at: float | None, now: float, silent_after: float | None
    ) -> Iterator[DeviceRows]:
        """The keyring's devices and all ids that were named, sorted."""

@final
class DeviceRows:
    """Some rows of an audit's table."""

    def to_json_lines(self) -> memoryview: ...
    def to_csv(self, has_header: bool) -> memoryview: ...
    def to_arrow(self) -> ArrowBatch: ...

@final
class Overview:
    """The totals of an audit's rows, and the worst so many."""

    def __init__(self, max_devices: int, max_unknown: int) -> None: ...
    def add(self, rows: DeviceRows) -> None: ...
    @property
    def health(self) -> dict[str, int]:
        """How many rows are `faulty`, only `named` by bad records, `unknown` and `sound`."""
    @property
    def findings(self) -> dict[str, int]: ...
    @property
    def has_counters(self) -> bool: ...
    @property
    def columns(self) -> list[str]: ...
    def worst(self, count: int = ...) -> bytes:
        """In JSON, worst first: an array for each row, with a value for each of `columns`."""
