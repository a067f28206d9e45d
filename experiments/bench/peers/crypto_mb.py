"""Intel's crypto_mb, which verifies eight signatures a call with IFMA. Its arguments are ready."""

import ctypes
import itertools
from collections.abc import Callable, Sequence
from importlib import metadata

from cryptography.hazmat.primitives.asymmetric.utils import decode_dss_signature

from sigfleet.common.curves import curve_named
from sigfleet.experiments.bench.contender import Unavailable
from sigfleet.experiments.signers.ecdsa import Signed

_LANES, _STATUS_BITS = 8, 4
_Pointers = ctypes.c_char_p * _LANES
_FUNCTIONS = {"P-256": "mbx_nistp256_ecdsa_verify_mb8", "P-384": "mbx_nistp384_ecdsa_verify_mb8"}
# Of `enum MBX_ALGO`.
_ALGORITHMS = {"P-256": 5, "P-384": 6}
# The library names these, and the loader would not look for them in a virtual environment.
_RUNTIME = ("libintlc.so.5", "libimf.so", "libsvml.so", "libirng.so")


def _load(package: str, name: str) -> ctypes.CDLL:
    for file in metadata.files(package) or []:
        if file.name == name:
            return ctypes.CDLL(str(file.locate()))
    raise OSError(f"{package} has no {name}")


for _name in _RUNTIME:
    _load("intel-cmplr-lib-rt", _name)
_library = _load("ipp-crypto", "libcrypto_mb.so")
VERSION = metadata.version("ipp-crypto")


def prepare(curve: str, digested: Sequence[Signed]) -> Callable[[], bytes]:
    if not _library.mbx_get_algo_info(_ALGORITHMS[curve]):
        raise Unavailable("crypto_mb needs a CPU with AVX-512 IFMA, such as Ice Lake or Zen 4.")
    function = getattr(_library, _FUNCTIONS[curve])
    function.restype = ctypes.c_uint32
    lanes = [_arguments(curve_named(curve).n, each) for each in digested]
    lanes += lanes[-1:] * (-len(lanes) % _LANES)
    # No z coordinates, and no scratch buffer.
    calls = [
        (*(_Pointers(*column) for column in zip(*lanes[i : i + _LANES], strict=True)), None, None)
        for i in range(0, len(lanes), _LANES)
    ]
    all_valid, mask = b"\1" * _LANES, (1 << _STATUS_BITS) - 1

    def verdicts(status: int) -> bytes:
        return bytes(status >> _STATUS_BITS * lane & mask == 0 for lane in range(_LANES))

    def verify() -> bytes:
        statuses = itertools.starmap(function, calls)
        return b"".join(verdicts(each) if each else all_valid for each in statuses)[: len(digested)]

    return verify


def _arguments(n: int, signed: Signed) -> list[bytes]:
    """r, s and e big-endian; the key's x and y little-endian."""
    width = len(signed.key) // 2
    numbers = [*decode_dss_signature(signed.signature), int.from_bytes(signed.content[:width]) % n]
    x, y = signed.key[1 : 1 + width], signed.key[1 + width :]
    return [*(number.to_bytes(width) for number in numbers), x[::-1], y[::-1]]
