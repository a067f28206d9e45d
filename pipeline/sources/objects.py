"""Records that a program gives the API as Python objects."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sigfleet import _kernel


class ItemBatch(NamedTuple):
    """Records as lines of JSON, or as mappings of their fields."""

    items: Sequence[bytes | dict[str, Any]]
    first_index: int
    first_line: int
    now: float

    def parse(self, reader: _kernel.Reader) -> _kernel.Parsed:
        return reader.read_items(self.items, self.now, self.first_index, self.first_line)


class ColumnBatch(NamedTuple):
    """Records as a list of values for each field."""

    columns: Sequence[tuple[str, Sequence[object]]]
    first_index: int
    now: float

    def parse(self, reader: _kernel.Reader) -> _kernel.Parsed:
        return reader.read_columns(self.columns, self.now, self.first_index)
