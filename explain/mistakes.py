"""The usual mistakes. Each function yields attempts that undo one, with advice for the user."""

import base64
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from sigfleet import _kernel
from sigfleet.common.hashes import digest_by
from sigfleet.explain.attempts import Attempt
from sigfleet.explain.spacings import other_spacings
from sigfleet.schemes.registry import ECDSA, takes_digest

_ENDINGS = {b"\n": "newline (\\n)", b"\r\n": "newline (\\r\\n)", b"\0": "zero byte"}
_HASH_OF_LENGTH = {len(digest_by(name, [])): name for name in reversed(_kernel.HASHES)}
_ENCODINGS = [
    ("UTF-16, little-endian", "utf-16-le", ""),
    ("UTF-16, big-endian", "utf-16-be", ""),
    ("UTF-16, little-endian after a byte-order mark", "utf-16-le", "\ufeff"),
    ("UTF-16, big-endian after a byte-order mark", "utf-16-be", "\ufeff"),
    ("Windows-1252", "cp1252", ""),
]


def _decodings(text: bytes) -> Iterator[tuple[str, bytes]]:
    with suppress(ValueError):
        yield "hex", bytes.fromhex(text.decode().removeprefix("0x"))
    with suppress(ValueError):
        yield "b64", base64.b64decode(text.strip(b"=") + b"=" * (-len(text.strip(b"=")) % 4), b"-_")


def _digest_as_message(attempt: Attempt) -> Iterator[Attempt]:
    if attempt.message is None:
        return
    for digest in [attempt.message, *(data for _, data in _decodings(attempt.message))]:
        if hash := _HASH_OF_LENGTH.get(len(digest)):
            yield attempt.but(
                "The message is the digest: the device signed it without hashing it. Give the "
                f"data that it is the {hash} of; or give it as digest_hex, with --allow digest.",
                message=None,
                digest_hex=digest,
                hash=hash,
            )


def _double_hash(attempt: Attempt) -> Iterator[Attempt]:
    for form, message in [("", attempt.digest), (", in hex,", attempt.digest.hex().encode())]:
        is_sha256d = attempt.scheme == ECDSA and attempt.hash == "sha256" and not form
        remedy = ", or set its key's hash to sha256d" * is_sha256d
        yield attempt.but(
            f"The message was hashed twice: the signer passed its {attempt.hash} digest{form} to "
            f"a function that hashes again. Have it pass the message itself{remedy}.",
            message=message,
            digest_hex=None,
        )


def _other_hash(attempt: Attempt) -> Iterator[Attempt]:
    for hash in _kernel.HASHES:
        if hash not in (attempt.hash, "sha256d"):  # `_double_hash` names that one.
            yield attempt.but(
                f"The hash is {hash}, not {attempt.hash}. Set hash to {hash} in the record (with "
                "--signature, give --hash), or in the key's entry if that states one.",
                hash=hash,
            )


def _other_curve(attempt: Attempt) -> Iterator[Attempt]:
    # A compressed point can lie on several curves, and a keyring may have named the wrong one.
    numbers = attempt.numbers
    key = bytes([2 + numbers.y[-1] % 2]) + numbers.x if numbers else attempt.fields["public_key"]
    for curve in _kernel.CURVES:
        if curve != attempt.fields.get("curve"):
            change = f"The curve is {curve}. Set curve to {curve} wherever the key is given."
            yield attempt.but(change, curve=curve, public_key=key)


def _other_padding(attempt: Attempt) -> Iterator[Attempt]:
    if other := {"rsa-pkcs1": "rsa-pss", "rsa-pss": "rsa-pkcs1"}.get(attempt.scheme):
        yield attempt.but(f"The padding is that of {other}. Set scheme to {other}.", scheme=other)


def _line_end(attempt: Attempt) -> Iterator[Attempt]:
    if (message := attempt.message) is None:
        return
    for ending, name in _ENDINGS.items():
        yield attempt.but(
            f"The signed message had a trailing {name}, which this one lacks. Add it, or sign "
            "without it.",
            message=message + ending,
        )
        if message.endswith(ending):
            change = f"The message has gained a trailing {name} since it was signed. Remove it."
            yield attempt.but(change, message=message.removesuffix(ending))
    plain = message.replace(b"\r\n", b"\n")
    for name, text in [("\\n", plain), ("\\r\\n", plain.replace(b"\n", b"\r\n"))]:
        if text != message:
            change = f"The signed message's lines ended in {name}. Carry it as message_b64."
            yield attempt.but(change, message=text)


def _spaces(attempt: Attempt) -> Iterator[Attempt]:
    if (message := attempt.message) is None:
        return
    plain = message.replace("\N{NO-BREAK SPACE}".encode(), b" ")
    for what, text in [
        ("no-break spaces in place of plain ones", plain),
        ("spaces around it", plain.strip(b" \t")),
    ]:
        if text != message:
            change = f"The message has gained {what} since it was signed. Export it unchanged."
            yield attempt.but(change, message=text)


def _encoded_message(attempt: Attempt) -> Iterator[Attempt]:
    if (message := attempt.message) is None:
        return
    for form, data in _decodings(message):
        change = f"The device signed the bytes that this text spells. Give it as message_{form}."
        yield attempt.but(change, message=data)
    for text in [message.hex().encode(), message.hex().upper().encode(), base64.b64encode(message)]:
        change = "The device signed the hex or base64 text, not its bytes. Give that as message."
        yield attempt.but(change, message=text)


def _json_spacing(attempt: Attempt) -> Iterator[Attempt]:
    for name, message in other_spacings(attempt.message or b""):
        yield attempt.but(
            f"The JSON was written anew after it was signed, when it had {name}. Carry it as "
            "text, and let no tool reformat it.",
            message=message,
        )


def _text_encoding(attempt: Attempt) -> Iterator[Attempt]:
    text = (attempt.message or b"").decode(errors="replace")
    for name, encoding, mark in _ENCODINGS if text else ():
        if (message := (mark + text).encode(encoding, errors="replace")) != attempt.message:
            change = (
                f"The device signed the text in {name}, not UTF-8. Give those bytes as message_b64."
            )
            yield attempt.but(change, message=message)


def _printed_digest(attempt: Attempt) -> Iterator[Attempt]:
    label = {"sha256": "SHA2-256", "sha384": "SHA2-384", "sha512": "SHA2-512"}.get(attempt.hash, "")
    for line in [f"{label}(stdin)= {{}}\n", "(stdin)= {}\n", "{}  -\n", "{} *stdin\n", "{}\n"]:
        yield attempt.but(
            f"The signer signed the printed digest, {line.format('HEX')!r}, as from openssl "
            "dgst or sha256sum. Have it sign the message itself.",
            message=line.format(attempt.digest.hex()).encode(),
            digest_hex=None,
        )


def _signature_bytes(attempt: Attempt) -> Iterator[Attempt]:
    if not (whole := attempt.fields.get("signature")):
        return
    if whole.endswith(b"\x90\0"):
        change = "The signature ends in a smart card's status bytes, 90 00. Remove them."
        yield attempt.but(change, signature=whole[:-2])
    if len(whole) % 2 == 0:
        yield attempt.but(
            "Every two bytes of the signature are swapped, as plain hexdump and od -x print them. "
            "Use xxd -p.",
            signature=bytes(whole[place ^ 1] for place in range(len(whole))),
        )
    if attempt.scheme != ECDSA or attempt.numbers:
        return
    for middle in range(len(whole) // 2 - 1, len(whole) // 2 + 3):
        yield attempt.but(
            "r or s lacks a leading zero byte. Have the signer pad both to the curve's width.",
            signature=None,
            r=whole[:middle],
            s=whole[middle:],
        )


def _key_byte_order(attempt: Attempt) -> Iterator[Attempt]:
    if attempt.numbers:
        return
    key = attempt.fields["public_key"]
    both = key[len(key) % 2 :]
    x, y = both[: len(both) // 2], both[len(both) // 2 :]
    for what, point in [("each of X and Y", x[::-1] + y[::-1]), ("X‖Y as one", both[::-1])]:
        change = f"The key has the wrong byte order: it is little-endian. Reverse {what}."
        yield attempt.but(change, public_key=point)


def _byte_order(attempt: Attempt) -> Iterator[Attempt]:
    if (numbers := attempt.numbers) is None:
        return
    r, s = numbers.r[::-1], numbers.s[::-1]
    change = "The signature has the wrong byte order: it is little-endian. Reverse {}."
    yield attempt.but(change.format("each of r and s"), signature=None, r=r, s=s)
    yield attempt.but(change.format("r‖s as one"), signature=None, r=s, s=r)


def _digest_byte_order(attempt: Attempt) -> Iterator[Attempt]:
    change = "The signer took the digest in the wrong byte order. Have it reverse the digest."
    yield attempt.but(change, message=None, digest_hex=attempt.digest[::-1])


def _swapped(attempt: Attempt) -> Iterator[Attempt]:
    if numbers := attempt.numbers:
        change = "r and s are swapped. Put r first."
        yield attempt.but(change, signature=None, r=numbers.s, s=numbers.r)


def all_little_endian(attempt: Attempt) -> Iterator[Attempt]:
    """Three mistakes with one cause: a library that was built for the device's own byte order."""
    for key in _key_byte_order(attempt) if attempt.scheme == ECDSA else ():
        for signature in _byte_order(key):
            yield from _digest_byte_order(signature)


class Mistake(NamedTuple):
    """A kind of mistake, how to undo it, and whether it can be made under a given scheme."""

    name: str
    undo: Callable[[Attempt], Iterator[Attempt]]
    applies_to: Callable[[str], bool] = lambda _: True


def _is_ecdsa(scheme: str) -> bool:
    return scheme == ECDSA


def _is_rsa(scheme: str) -> bool:
    return scheme.startswith("rsa")


# Pairs are undone in this order: the key, the signature, the message, then its hashing.
MISTAKES = [
    Mistake("byte order", _key_byte_order, _is_ecdsa),
    Mistake("another curve", _other_curve, _is_ecdsa),
    Mistake("another padding", _other_padding, _is_rsa),
    Mistake("bytes added, lost or swapped in the signature", _signature_bytes),
    Mistake("byte order", _byte_order, _is_ecdsa),
    Mistake("r and s swapped", _swapped, _is_ecdsa),
    Mistake("JSON spacing", _json_spacing),
    Mistake("a trailing newline", _line_end),
    Mistake("stray spaces", _spaces),
    Mistake("another text encoding", _text_encoding),
    Mistake("a digest passed as the message", _digest_as_message, takes_digest),
    Mistake("a message in hex or base64", _encoded_message),
    Mistake("another hash", _other_hash, takes_digest),
    Mistake("a double hash", _double_hash),
    Mistake("a printed digest", _printed_digest),
    Mistake("a reversed digest", _digest_byte_order, takes_digest),
]
