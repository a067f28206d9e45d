"""Which columns of a table hold the fields of its records."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import nanoarrow

from sigfleet import _kernel
from sigfleet.common.errors import SigfleetError
from sigfleet.common.settings import Settings

_STRUCT = "+s"
_SIGNATURE_FIELDS = {"signature", "r", "ocmf", "jws", "cose", "signatures"}
# Only these may be numbers or times too: a number no longer has the bytes that were signed.
_NUMBER_FIELDS = {"id", "key_id", "recovery_id", "the time of receipt"}
# The members of a JWS. A column of that name that is not text is the user's own.
JWS_FIELDS = {"payload", "protected", "signatures"}
_MAX_NAMES_SHOWN = 30


class Column(NamedTuple):
    """A column that some field is read from."""

    # Its place and its name in each struct around it, the outermost first.
    places: tuple[int, ...]
    names: tuple[str, ...]
    # The error, if it has any value at all. A column of nulls may have any type.
    fault: str | None


def columns_in(schema: Any, settings: Settings) -> list[Column]:
    """Raises SigfleetError unless the table can have signatures."""
    schema, options = nanoarrow.c_schema(schema), settings.kernel_options()
    for name, path in settings.fields:
        if "[*]" in path:
            raise SigfleetError(
                f"{name}={path} does not apply to a table: give each signed value a row of its own"
            )
    columns = list(_columns_within(schema, Column((), (), None), options))
    fields = (_kernel.fields_in_column(options, _title(each.names)) for each in columns)
    if _SIGNATURE_FIELDS.isdisjoint(field for own in fields for field, _ in own):
        names = [repr(each.name) for each in schema.children]
        shown = ", ".join(names[:_MAX_NAMES_SHOWN]) + " …" * (len(names) > _MAX_NAMES_SHOWN)
        mapped = (
            f"for {name}={path}" for name, path in settings.fields if name in _SIGNATURE_FIELDS
        )
        wanted = next(mapped, "named signature")
        raise SigfleetError(
            f"the table has no column {wanted}, only {shown or 'none'}; map other names "
            "with --field NAME=COLUMN, or in Python with fields={NAME: COLUMN}"
        )
    return columns


def header_of(columns: Sequence[Sequence[str]]) -> bytes:
    """Each column's names, as the kernel takes them."""
    return "".join(f"{_title(names)}\0\0" for names in columns).encode()


def fault_of(schema: Any, field: str, column: str, *, is_within: bool = False) -> str | None:
    """Why the field cannot be read from a column of this type, or from JSON `within` it."""
    values = schema.dictionary or schema
    is_text = _kernel.is_text_or_binary(format_of(values))
    takes_numbers = field in _NUMBER_FIELDS and not is_within
    if is_text or (is_text is not None and takes_numbers):
        return None
    wanted = "text, bytes or integers" if takes_numbers else "text or bytes"
    return f"{column} has the type {_type_name(values)}, but {field} must be read from {wanted}"


def format_of(schema: Any) -> str:
    """Arrow's format string, or "uuid" for that extension type."""
    extension = dict(schema.metadata or {}).get(b"ARROW:extension:name", b"")
    return "uuid" if (extension, schema.format) == (b"arrow.uuid", "w:16") else str(schema.format)


def _type_name(schema: Any) -> str:
    with suppress(ValueError, RuntimeError):  # nanoarrow does not know every type.
        if format_of(schema) == schema.format:
            return str(nanoarrow.Schema(schema).type.name.lower().replace("_", " "))
    return format_of(schema)


def _columns_within(struct: Any, outer: Column, options: _kernel.Options) -> Iterator[Column]:
    for place, schema in enumerate(struct.children):
        column = Column((*outer.places, place), (*outer.names, schema.name or ""), None)
        fields = _kernel.fields_in_column(options, _title(column.names))
        if schema.format == _STRUCT and any(is_within for _, is_within in fields):
            yield from _columns_within(schema, column, options)
            fields = [(field, is_within) for field, is_within in fields if not is_within]
        name = f"the column {'.'.join(column.names)!r}"
        faults = {
            field: fault_of(schema, field, name, is_within=is_within) for field, is_within in fields
        }
        wanted = [fault for field, fault in faults.items() if not (fault and field in JWS_FIELDS)]
        if wanted:
            yield column._replace(fault=next(filter(None, wanted), None))


def _title(names: Sequence[str]) -> str:
    return "\0".join(names)
