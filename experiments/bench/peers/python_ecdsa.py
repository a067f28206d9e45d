"""The `ecdsa` package, with gmpy2's integers and a precomputed table for each key."""

from collections.abc import Callable, Sequence

import ecdsa  # type: ignore[import-untyped, import-not-found, unused-ignore]

from sigfleet.experiments.signers.ecdsa import Signed

VERSION = ecdsa.__version__
_CURVES = {"P-256": ecdsa.NIST256p}


def prepare(curve: str, digested: Sequence[Signed]) -> Callable[[], bytes]:
    known = _CURVES[curve]
    keys = {}
    for encoding in {each.key for each in digested}:
        # Only a point that knows its order can have a table.
        point = ecdsa.ellipticcurve.PointJacobi.from_bytes(known.curve, encoding, order=known.order)
        keys[encoding] = ecdsa.VerifyingKey.from_public_point(point, known)
        keys[encoding].precompute()
    work = [
        (
            keys[each.key].pubkey.verifies,
            int.from_bytes(each.content),
            ecdsa.ecdsa.Signature(*ecdsa.util.sigdecode_der(each.signature, known.order)),
        )
        for each in digested
    ]
    return lambda: bytes(verifies(e, signature) for verifies, e, signature in work)
