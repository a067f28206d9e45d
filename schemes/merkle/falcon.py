"""`merkle-falcon`: roots signed by FN-DSA, the draft standard of Falcon, from `py-fn-dsa`."""

from dataclasses import dataclass

import py_fn_dsa as fn_dsa  # type: ignore[import-untyped]

from sigfleet.schemes.entropy import entropy_from
from sigfleet.schemes.framing import damaged_key
from sigfleet.schemes.interface import Scheme
from sigfleet.schemes.merkle.base import Base, Sign, Verify
from sigfleet.schemes.merkle.batches import Merkle

_MODULUS, _COEFFICIENT_BITS = 12289, 14


@dataclass
class FalconBase(Base):
    """Falcon as a base scheme. The secret ends in the public key, which cannot be derived here."""

    name: str
    log_degree: int
    secret_bytes: int
    public_bytes: int
    signature_bytes: int
    is_level_5: bool = False

    def generate(self, seed: bytes | None) -> bytes:
        # Only the library's C interface takes a seed.
        private = fn_dsa.ffi.new("unsigned char[]", self.secret_bytes - self.public_bytes)
        public = fn_dsa.ffi.new("unsigned char[]", self.public_bytes)
        material = entropy_from(seed)(48)
        fn_dsa.lib.fndsa_keygen_seeded(self.log_degree, material, len(material), private, public)
        return bytes(private) + bytes(public)

    def public_key(self, secret: bytes) -> bytes:
        return secret[-self.public_bytes :]

    def signing(self, secret: bytes, is_simulated: bool = False) -> Sign:
        key = fn_dsa.SigningKey(self.log_degree, secret[: -self.public_bytes])

        def sign(message: bytes) -> bytes:
            try:
                return bytes(fn_dsa.sign(key, message))
            except RuntimeError:
                raise damaged_key() from None

        return sign

    def verifying(self, public_key: bytes) -> Verify:
        # The library accepts a damaged key and then rejects every signature, which hides the cause.
        packed, mask = int.from_bytes(public_key[1:], "little"), (1 << _COEFFICIENT_BITS) - 1
        shifts = range(0, _COEFFICIENT_BITS << self.log_degree, _COEFFICIENT_BITS)
        if public_key[0] != self.log_degree or any(packed >> s & mask >= _MODULUS for s in shifts):
            raise ValueError("a wrong header or coefficient")
        key = fn_dsa.VerifyKey(self.log_degree, public_key)
        return lambda message, signature: fn_dsa.verify(key, signature, message)


def scheme() -> Scheme:
    bases = [
        FalconBase("Falcon-512", 9, 1345 + 897, 897, 666),
        FalconBase("Falcon-1024", 10, 2369 + 1793, 1793, 1280, is_level_5=True),
    ]
    return Merkle("merkle-falcon", bases)
