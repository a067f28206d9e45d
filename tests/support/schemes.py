"""Signers of the schemes other than ECDSA, and their claims."""

from sigfleet.schemes.framing import frame_public, unframe_public
from sigfleet.schemes.interface import Claim, Malformed
from sigfleet.schemes.registry import verifying_scheme

MERKLE_SCHEMES = ["merkle-ecdsa", "merkle-mldsa", "merkle-falcon", "merkle-slhdsa"]
# They sign any bytes, and keep no state.
PLAIN_SCHEMES = [*MERKLE_SCHEMES, "elgamal", "ktp"]


class Sender:
    """Its name fixes its key."""

    def __init__(self, scheme: str, variant: str | None = None, name: str = "a") -> None:
        self.scheme = verifying_scheme(scheme)
        self.private = self.scheme.generate(variant, name.encode())
        self.key = self.scheme.public_key(self.private)
        self.variant, self.key_body = unframe_public(self.scheme, self.key)
        self._signer = self.scheme.signer(self.private, seed=name.encode())

    def claims(self, count: int) -> list[Claim]:
        messages = [b"reading %d" % number for number in range(count)]
        signed = zip(messages, self._signer.sign(messages), strict=True)
        return [Claim(self.key, message, signature) for message, signature in signed]

    def key_with(self, body: bytes) -> bytes:
        return frame_public(self.scheme.name, self.variant, body)

    def results(self, *claims: Claim) -> list[bool | str]:
        return plain(self.scheme.verify(claims).results)


def plain(results: list[bool | Malformed]) -> list[bool | str]:
    """With "reason: detail" for each claim that is malformed."""
    return [each if isinstance(each, bool) else f"{each.reason}: {each.detail}" for each in results]


def flipped(data: bytes, position: int) -> bytes:
    changed = bytearray(data)
    changed[position % len(data)] ^= 1
    return bytes(changed)
