"""ElGamal signatures in the subgroup of squares of a safe prime, screened in groups."""

from sigfleet.schemes.elgamal.signatures import scheme

__all__ = ["scheme"]
