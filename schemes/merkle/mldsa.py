"""`merkle-mldsa`: roots signed by pure ML-DSA (FIPS 204), from `cryptography`."""

from dataclasses import dataclass

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.mldsa import (
    MLDSA44PrivateKey,
    MLDSA44PublicKey,
    MLDSA65PrivateKey,
    MLDSA65PublicKey,
    MLDSA87PrivateKey,
    MLDSA87PublicKey,
)

from sigfleet.schemes.entropy import entropy_from
from sigfleet.schemes.interface import Scheme
from sigfleet.schemes.merkle.base import Base, Sign, Verify, as_predicate
from sigfleet.schemes.merkle.batches import Merkle


@dataclass
class MlDsaBase(Base):
    """One parameter set of ML-DSA, as a base scheme."""

    name: str
    private: type[MLDSA44PrivateKey | MLDSA65PrivateKey | MLDSA87PrivateKey]
    public: type[MLDSA44PublicKey | MLDSA65PublicKey | MLDSA87PublicKey]
    public_bytes: int
    signature_bytes: int
    is_level_5: bool = False
    # The secret is the standard's seed, ξ.
    secret_bytes: int = 32

    def generate(self, seed: bytes | None) -> bytes:
        return entropy_from(seed)(self.secret_bytes)

    def public_key(self, secret: bytes) -> bytes:
        return self.private.from_seed_bytes(secret).public_key().public_bytes_raw()

    def signing(self, secret: bytes, is_simulated: bool = False) -> Sign:
        return self.private.from_seed_bytes(secret).sign

    def verifying(self, public_key: bytes) -> Verify:
        key = self.public.from_public_bytes(public_key)
        return as_predicate(lambda message, sig: key.verify(sig, message), InvalidSignature)


PARAMETER_SETS = [
    MlDsaBase("ML-DSA-44", MLDSA44PrivateKey, MLDSA44PublicKey, 1312, 2420),
    MlDsaBase("ML-DSA-65", MLDSA65PrivateKey, MLDSA65PublicKey, 1952, 3309),
    MlDsaBase("ML-DSA-87", MLDSA87PrivateKey, MLDSA87PublicKey, 2592, 4627, is_level_5=True),
]


def scheme() -> Scheme:
    return Merkle("merkle-mldsa", PARAMETER_SETS)
