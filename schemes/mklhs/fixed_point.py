"""Decimal numbers as whole multiples of a unit. Nothing is rounded, and no float is made."""

import json
import re
from decimal import Context, Decimal, Inexact, InvalidOperation
from itertools import accumulate

# With programs' limit on inputs, this keeps Σ|weight|·|value| far below q/2: no sum wraps.
MAX_DIGITS = 30

_EXACT = Context(prec=MAX_DIGITS, traps=[Inexact, InvalidOperation])
_MAX_DEPTH = 64
_ALL_BUT_BRACKETS = re.compile(rb'"(?:[^"\\]|\\.)*+"?|[^"\[\]{}]+', re.DOTALL)


def read_object(data: bytes) -> dict[str, object]:
    """A JSON object whose numbers are `Decimal`. Raises ValueError."""
    # The parser's own limit is the stack's, which would make a verdict depend on the caller.
    steps = (1 if bracket in b"[{" else -1 for bracket in _ALL_BUT_BRACKETS.sub(b"", data))
    if any(depth > _MAX_DEPTH for depth in accumulate(steps)):
        raise ValueError(f"it is nested more than {_MAX_DEPTH} deep")
    try:
        value = json.loads(
            data.decode(),
            parse_int=Decimal,
            parse_float=Decimal,
            object_pairs_hook=_without_repeats,
        )
    except (json.JSONDecodeError, UnicodeError) as error:
        raise ValueError(f"it is not JSON: {error}") from None
    except ArithmeticError:
        raise ValueError("it has too large an exponent") from None
    if not isinstance(value, dict):
        raise ValueError("it is not a JSON object")
    return value


def _without_repeats(members: list[tuple[str, object]]) -> dict[str, object]:
    # JSON parsers disagree on which of two equal names wins.
    if len(unique := dict(members)) < len(members):
        raise ValueError("it has a field twice")
    return unique


def to_units(what: str, number: object, decimals: int) -> int:
    """`number`·10^decimals. Raises ValueError, which calls it `what`."""
    if not isinstance(number, Decimal):
        raise ValueError(f"{what} is {'missing' if number is None else 'not a number'}")
    try:
        exact = number.quantize(Decimal(f"1e-{decimals}"), context=_EXACT)
    except InvalidOperation:
        raise ValueError(f"{what} is not below 10^{MAX_DIGITS - decimals} in size") from None
    except Inexact:
        fault = f"has more than {decimals} decimals" if decimals else "is not a whole number"
        raise ValueError(f"{what} {fault}") from None
    return int(exact.scaleb(decimals, context=_EXACT))


def to_text(units: int, decimals: int) -> str:
    """As a JSON number, with no spare zeros."""
    whole, part = divmod(abs(units), 10**decimals)
    return "-" * (units < 0) + f"{whole}.{part:0{decimals}}".rstrip("0").rstrip(".")
