"""`ml-dsa`: pure ML-DSA (FIPS 204) with an empty context. The kernel reads its keys into SPKI."""

from collections.abc import Sequence
from functools import cache

from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes

from sigfleet.schemes.framing import bad_encoding, bad_key
from sigfleet.schemes.interface import (
    Claim,
    Malformed,
    Options,
    Outcome,
    PrivateKey,
    Scheme,
    Signer,
    VerifyingScheme,
)
from sigfleet.schemes.merkle.base import Verify
from sigfleet.schemes.merkle.mldsa import PARAMETER_SETS, MlDsaBase
from sigfleet.schemes.standard import StandardScheme

_SETS = {each.name: each for each in PARAMETER_SETS}
# What an SPKI has before the key's own bytes.
_HEADER_BYTES = 22


class MlDsa(StandardScheme, VerifyingScheme):
    """The `ml-dsa` scheme. Its variants are the parameter sets, and a secret is the seed."""

    def generate(self, variant: str | None = None, seed: bytes | None = None) -> PrivateKey:
        name = self.variant_named(variant)
        return PrivateKey(self.name, name, _SETS[name].generate(seed))

    def to_openssl(self, key: PrivateKey) -> PrivateKeyTypes:
        return _SETS[key.variant].private.from_seed_bytes(key.secret)

    def from_openssl(self, key: PrivateKeyTypes) -> PrivateKey | None:
        for name, each in _SETS.items():
            if isinstance(key, each.private):
                return PrivateKey(self.name, name, key.private_bytes_raw())
        return None

    def signer(self, key: PrivateKey, options: Options = None, seed: bytes | None = None) -> Signer:
        sign = _SETS[key.variant].signing(key.secret)
        return Signer(lambda messages: list(map(sign, messages)))

    def read_key(self, key: bytes) -> tuple[MlDsaBase, Verify]:
        for each in PARAMETER_SETS:
            if len(key) == _HEADER_BYTES + each.public_bytes:
                return each, each.verifying(key[_HEADER_BYTES:])
        raise bad_key("is not a key of ML-DSA")

    def verify(self, claims: Sequence[Claim]) -> Outcome:
        read_key = cache(self.read_key)

        def result_of(claim: Claim) -> bool | Malformed:
            parameters, verify = read_key(claim.key)
            if len(claim.signature) != (length := parameters.signature_bytes):
                return bad_encoding(
                    f"has {len(claim.signature)} bytes, and {parameters.name} needs {length}"
                )
            return verify(claim.message, claim.signature)

        return Outcome(list(map(result_of, claims)))


def scheme() -> Scheme:
    return MlDsa("ml-dsa", list(_SETS))
