"""`merkle-slhdsa`: roots signed by pure SLH-DSA (FIPS 205), from `pqcrypto`."""

from functools import partial
from importlib import import_module

from sigfleet.schemes.interface import Scheme
from sigfleet.schemes.merkle.base import Base, Sign, Verify, as_predicate
from sigfleet.schemes.merkle.batches import Merkle
from sigfleet.schemes.merkle.slhdsa_seeded import seeded_secret

# It makes its submodules when it is imported, so no type checker can see them.
_PQCRYPTO = import_module("pqcrypto")


class SlhDsaBase(Base):
    """A fast SHA-2 parameter set of SLH-DSA, as a base. Its private key ends in the public key."""

    def __init__(self, bits: int, layers: int, layer_height: int) -> None:
        self.name = f"SLH-DSA-SHA2-{bits}f"
        self._shape = bits // 8, layers, layer_height
        self._library = import_module(f"pqcrypto.sign.slh_dsa_sha2_{bits}f")
        self.secret_bytes = self._library.SECRET_KEY_SIZE
        self.public_bytes = self._library.PUBLIC_KEY_SIZE
        self.signature_bytes = self._library.SIGNATURE_SIZE
        self.is_level_5 = bits == 256

    def generate(self, seed: bytes | None) -> bytes:
        if seed is None:
            return bytes(self._library.keygen()[1])
        return seeded_secret(seed, *self._shape)

    def public_key(self, secret: bytes) -> bytes:
        return secret[-self.public_bytes :]

    def signing(self, secret: bytes, is_simulated: bool = False) -> Sign:
        return partial(self._library.sign, secret)

    def verifying(self, public_key: bytes) -> Verify:
        verify = partial(self._library.verify, public_key)
        return as_predicate(verify, _PQCRYPTO.InvalidSignatureError)


def scheme() -> Scheme:
    return Merkle("merkle-slhdsa", [SlhDsaBase(128, 22, 3), SlhDsaBase(256, 17, 4)])
