"""The multi-key linearly homomorphic signatures of Aranha and Pagnin (2019).

A sensor signs a value m under a label as γ = sk·(H(label) + m·g1). Anyone can add such signatures
into one for a weighted sum, and a verifier who knows the labels checks it without the readings.
Start reading at `readings`, then `programs` and `sums`.
"""

from collections.abc import Sequence

from sigfleet.schemes.entropy import entropy_from, nonzero_below
from sigfleet.schemes.interface import Claim, Options, Outcome, PrivateKey, Signer, VerifyingScheme
from sigfleet.schemes.mklhs import readings
from sigfleet.schemes.mklhs.groups import CURVES, NAME, PublicKey


class Mklhs(VerifyingScheme):
    """The `mklhs` scheme for single readings. Sums are verified by `trust.Sums`."""

    caveat = "its signer is not constant-time"

    def generate(self, variant: str | None = None, seed: bytes | None = None) -> PrivateKey:
        curve = CURVES[self.variant_named(variant)]
        secret = nonzero_below(curve.order, entropy_from(seed))
        return PrivateKey(NAME, curve.name, curve.scalar(secret))

    def public_key(self, key: PrivateKey) -> bytes:
        return PublicKey.of(key).framed()

    def signer(self, key: PrivateKey, options: Options = None, seed: bytes | None = None) -> Signer:
        from sigfleet.schemes.mklhs.signer import make_signer  # Workers need no SQLite.

        return make_signer(key, options or {}, is_simulated=seed is not None)

    def read_key(self, key: bytes) -> PublicKey:
        return PublicKey.read(key)

    def verify(self, claims: Sequence[Claim]) -> Outcome:
        return readings.verify(claims)


def scheme() -> Mklhs:
    return Mklhs(NAME, list(CURVES))
