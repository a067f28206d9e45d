"""Signs with RSA, behind the interface of the other signers."""

from random import Random

from sigfleet.experiments.signers.ecdsa import Key, Signed
from sigfleet.schemes.interface import Signer
from sigfleet.schemes.registry import scheme_named

RSA = "RSA-2048"


class RsaSigner:
    """OpenSSL signs, with the padding of PKCS #1. A key's `secret` is its number."""

    def __init__(self, rng: Random) -> None:
        self.rng, self._scheme = rng, scheme_named("rsa-pkcs1")
        self._signers: list[Signer] = []

    def keys(self, count: int) -> list[Key]:
        keys, first = [self._scheme.generate() for _ in range(count)], len(self._signers)
        self._signers += map(self._scheme.signer, keys)
        return [Key(i, self._scheme.public_key(key)) for i, key in enumerate(keys, first)]

    def sign(self, key: Key, message: bytes) -> Signed:
        (signature,) = self._signers[key.secret].sign([message])
        return Signed(key.public, "sha256", message, False, signature, True)
