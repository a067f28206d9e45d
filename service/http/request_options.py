"""What a request to `/v1/verify` asks for, by its query and its headers."""

import functools
import re
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import parse_qs

from sigfleet.common.compression import GZIP
from sigfleet.service.bodies import BODY_FORMATS, JSON_VALUES, Body
from sigfleet.service.http.parsing import Request
from sigfleet.service.refusals import Refusal

JSON_LINES = "application/x-ndjson"
OUTPUTS = ("verdicts", "valid")
MAX_KEY_CHARACTERS = 255

_MEDIA_TYPES = {
    "jsonl": JSON_LINES,
    JSON_VALUES: "application/json",
    "csv": "text/csv",
    "xml": "application/xml",
    "cose": "application/octet-stream",
}
# A string of RFC 8941, section 3.3.3.
_QUOTED = re.compile(rb'"((?:[ !#-\[\]-~]|\\["\\])*)"')


class Query(NamedTuple):
    """The parameters of the URL."""

    format: str
    output: str

    @property
    def media_type(self) -> str:
        """That of the answer."""
        if self.output == "verdicts":
            return JSON_LINES
        return _MEDIA_TYPES.get(self.format, "text/plain; charset=utf-8")


@functools.lru_cache(16)
def read_query(text: bytes | None, default_format: str) -> Query:
    given = parse_qs((text or b"").decode("latin-1"), keep_blank_values=True)

    def one_of(name: str, choices: Sequence[str], default: str) -> str:
        first, *others = given.get(name, [default])
        if others or first not in choices:
            raise Refusal("bad_query", f"give {name} once, as one of: {', '.join(choices)}")
        return first

    return Query(
        one_of("format", BODY_FORMATS, default_format), one_of("output", OUTPUTS, OUTPUTS[0])
    )


def idempotency_key(request: Request) -> bytes | None:
    """The standard quotes a key, and most clients do not. Both spellings name the same key."""
    if (key := request.headers.get(b"idempotency-key")) is None:
        return None
    if quoted := _QUOTED.fullmatch(key):
        key = re.sub(rb"\\(.)", rb"\1", quoted[1])
    if b"\n" in key or not 0 < len(key.decode(errors="replace")) <= MAX_KEY_CHARACTERS:
        detail = f"give one Idempotency-Key, of 1 to {MAX_KEY_CHARACTERS} characters"
        raise Refusal("bad_idempotency_key", detail)
    return key


def require_known_encoding(request: Request, body: Body | None = None) -> None:
    """Without a body, it checks the header alone."""
    encoding = request.headers.get(b"content-encoding", b"").lower()
    is_gzip = encoding in (b"gzip", b"x-gzip") and (body is None or GZIP.mark.match(body))
    if not (is_gzip or encoding in (b"", b"identity")):
        raise Refusal("unreadable", "Content-Encoding can only be gzip, and must match the body")
