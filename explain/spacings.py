"""The other ways in which a JSON message may have been written when it was signed."""

import itertools
import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

# Deeper JSON is not tried with indentation, whose size would grow with the square of the depth.
_MAX_INDENTS = 16
_JSON_TOKEN = re.compile(rb'"(?:[^"\\]+|\\.)*+"|[][{},:]|[^][{},:\s"]+')
_SPACINGS = {
    "no spaces": {},
    "a space after each comma and colon": {b",": b", ", b":": b": "},
    "a space after each colon": {b":": b": "},
    "a space after each comma": {b",": b", "},
}


# Each mistake that is tried beside this one asks again.
@lru_cache(maxsize=1)
def other_spacings(message: bytes) -> list[tuple[str, bytes]]:
    """Each with its description. There are none unless the message is JSON."""
    try:
        value = json.loads(message)
    except (ValueError, RecursionError):
        return []
    # Token by token, so that a number such as 0.00 stays as it is written.
    tokens = _JSON_TOKEN.findall(message)
    forms = [
        (name, b"".join(map(spaced.get, tokens, tokens))) for name, spaced in _SPACINGS.items()
    ]
    steps = ((token in b"[{") - (token in b"]}") for token in tokens)
    if max(itertools.accumulate(steps)) <= _MAX_INDENTS:
        forms += _reserialised(value)
    ending = message[len(message.rstrip()) :]  # A line end is a mistake of its own.
    return [(name, form + ending) for name, form in forms]


def _reserialised(value: object) -> Iterator[tuple[str, bytes]]:
    styles: dict[str, dict[str, Any]] = {
        "lines indented by 2 spaces": {"indent": 2},
        "lines indented by 4 spaces": {"indent": 4},
        "lines indented by tabs": {"indent": "\t"},
        "no spaces": {"separators": (",", ":")},
        "spaces": {},
        "sorted names and no spaces": {"separators": (",", ":"), "sort_keys": True},
        "sorted names and spaces": {"sort_keys": True},
    }
    for name, style in styles.items():
        escaped, plain = (
            json.dumps(value, ensure_ascii=escape, **style) for escape in (True, False)
        )
        if escaped == plain:
            yield name, escaped.encode()
        else:
            yield f"{name}, with \\u escapes", escaped.encode()
            yield f"{name}, with no \\u escapes", plain.encode(errors="surrogatepass")
