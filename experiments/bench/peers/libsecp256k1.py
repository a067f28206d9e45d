"""libsecp256k1, as `coincurve` ships it. We go below its wrapper, which parses in each call."""

import itertools
from collections.abc import Callable, Sequence
from importlib import import_module, metadata

from sigfleet.experiments.signers.ecdsa import Signed

_coincurve, _binding = import_module("coincurve"), import_module("coincurve._libsecp256k1")
VERSION = f"in coincurve {metadata.version('coincurve')}"


def prepare(curve: str, digested: Sequence[Signed]) -> Callable[[], bytes]:
    """It refuses any s above n/2."""
    assert curve == "secp256k1"
    context = _coincurve.GLOBAL_CONTEXT.ctx
    work = [
        (
            context,
            _coincurve.ecdsa.der_to_cdata(each.signature),
            each.content,
            _coincurve.PublicKey(each.key).public_key,
        )
        for each in digested
    ]
    return lambda: bytes(itertools.starmap(_binding.lib.secp256k1_ecdsa_verify, work))
