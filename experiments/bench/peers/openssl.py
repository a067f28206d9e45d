"""OpenSSL, through `cryptography`."""

from collections.abc import Callable, Sequence
from functools import cache, partial

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.backends.openssl import backend
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, utils

from sigfleet.experiments.bench.signer import Signed
from sigfleet.schemes.ecdsa import CURVES

VERSION = backend.openssl_version_text()


def prepare(curve: str, signatures: Sequence[Signed], loads_keys: bool) -> Callable[[], bytes]:
    """With `loads_keys`, the call also decodes each key, once."""
    load = partial(ec.EllipticCurvePublicKey.from_encoded_point, CURVES[curve])
    encodings = {each.key for each in signatures}
    loaded = {} if loads_keys else {key: load(key) for key in encodings}
    work = [
        (each.key, each.signature, each.content, _algorithm(each.hash, each.is_digest))
        for each in signatures
    ]

    def verify() -> bytes:
        keys = loaded or {key: load(key) for key in encodings}
        verdicts = bytearray(b"\1" * len(work))
        for index, (key, signature, content, algorithm) in enumerate(work):
            try:
                keys[key].verify(signature, content, algorithm)
            except InvalidSignature:
                verdicts[index] = 0
        return bytes(verdicts)

    return verify


@cache
def _algorithm(hash: str, is_digest: bool) -> ec.ECDSA:
    hasher = getattr(hashes, hash.upper())()
    return ec.ECDSA(utils.Prehashed(hasher) if is_digest else hasher)
