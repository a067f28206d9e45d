"""The header that names the scheme and variant of a key. The external schemes use it.

    magic (4 bytes) ‖ version (1) ‖ length of the label (1) ‖ label, "scheme/variant" ‖ body

The key's version also fixes the format of its signatures, so they need no version byte.
"""

from sigfleet.common.errors import SigfleetError
from sigfleet.schemes.interface import Malformed, PrivateKey, Scheme

VERSION = 1
_PUBLIC, _PRIVATE = b"sfpk", b"sfsk"
_LABEL_START = 6


def frame_public(scheme: str, variant: str, body: bytes) -> bytes:
    return _frame(_PUBLIC, scheme, variant, body)


def unframe_public(scheme: Scheme, key: bytes) -> tuple[str, bytes]:
    """The variant and body of a public key. Raises `Malformed` unless it is of this scheme."""
    if key.startswith(_PRIVATE):
        raise bad_key("is a private key; give the public key, and keep this one secret")
    if not key.startswith(_PUBLIC):
        raise bad_key(f"is not a key of {scheme.name}")
    try:
        name, variant, body = _unframe(key)
    except ValueError as error:
        raise bad_key(str(error)) from None
    if name != scheme.name:
        raise bad_key(f"is a key of {name!r}, not of {scheme.name}")
    if variant not in scheme.variants:
        raise bad_key(f"is for {variant!r}, which is not one of {', '.join(scheme.variants)}")
    return variant, body


def variant_of(key: bytes) -> str:
    """The variant of a public key that `unframe_public` has accepted."""
    return _unframe(key)[1]


def frame_private(key: PrivateKey) -> bytes:
    return _frame(_PRIVATE, key.scheme, key.variant, key.secret)


def unframe_private(data: bytes) -> PrivateKey:
    """Raises ValueError."""
    if not data.startswith(_PRIVATE):
        raise ValueError("is not a private key")
    return PrivateKey(*_unframe(data))


def secret_of(key: PrivateKey, length: int) -> bytes:
    if len(key.secret) != length:
        raise damaged_key()
    return key.secret


def secret_number(key: PrivateKey, length: int, order: int) -> int:
    number = int.from_bytes(secret_of(key, length))
    if not 0 < number < order:
        raise damaged_key()
    return number


def bad_key(why: str) -> Malformed:
    return Malformed("bad_key", f"public_key {why}")


def bad_encoding(why: str) -> Malformed:
    return Malformed("bad_signature_encoding", f"signature {why}")


def damaged_key() -> SigfleetError:
    return SigfleetError("the private key is damaged")


def _frame(magic: bytes, scheme: str, variant: str, body: bytes) -> bytes:
    label = f"{scheme}/{variant}".encode("ascii")
    return magic + bytes([VERSION, len(label)]) + label + body


def _unframe(data: bytes) -> tuple[str, str, bytes]:
    if len(data) < _LABEL_START:
        raise ValueError("is cut short")
    version, label_length = data[4:_LABEL_START]
    if version != VERSION:
        raise ValueError(f"has format version {version}, and this sigfleet reads only {VERSION}")
    body_start = _LABEL_START + label_length
    label = data[_LABEL_START:body_start]
    if len(label) < label_length or not label.isascii():
        raise ValueError("has a damaged header")
    scheme, _, variant = label.decode().partition("/")
    return scheme, variant, data[body_start:]
