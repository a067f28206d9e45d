"""OpenSSL, through `cryptography`."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.backends.openssl import backend
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, utils
from cryptography.hazmat.primitives.serialization import load_der_public_key

from sigfleet.experiments.signers.ecdsa import Signed
from sigfleet.experiments.signers.ed25519 import ED25519
from sigfleet.experiments.signers.rsa import RSA
from sigfleet.schemes.ecdsa import CURVES

VERSION = backend.openssl_version_text()
# For each curve or other kind of key, how a key is decoded.
LOADERS: dict[str, Callable[[bytes], Any]] = {
    **{
        name: partial(ec.EllipticCurvePublicKey.from_encoded_point, each)
        for name, each in CURVES.items()
    },
    ED25519: ed25519.Ed25519PublicKey.from_public_bytes,
    RSA: load_der_public_key,
}


def prepare(curve: str, signatures: Sequence[Signed], loads_keys: bool) -> Callable[[], bytes]:
    """With `loads_keys`, the call also decodes each key, once."""
    load = LOADERS[curve]
    encodings = {each.key for each in signatures}
    loaded = {} if loads_keys else {key: load(key) for key in encodings}
    work = [
        (each.key, each.signature, each.content, _algorithm(curve, each.hash, each.is_digest))
        for each in signatures
    ]

    def verify() -> bytes:
        keys = loaded or {key: load(key) for key in encodings}
        verdicts = bytearray(b"\1" * len(work))
        for index, (key, signature, content, algorithm) in enumerate(work):
            try:
                keys[key].verify(signature, content, *algorithm)
            except InvalidSignature:
                verdicts[index] = 0
        return bytes(verdicts)

    return verify


@cache
def _algorithm(curve: str, hash: str, is_digest: bool) -> tuple[object, ...]:
    hasher = getattr(hashes, hash.upper())()
    hashing = utils.Prehashed(hasher) if is_digest else hasher
    others = {ED25519: (), RSA: (padding.PKCS1v15(), hashing)}
    return others.get(curve, (ec.ECDSA(hashing),))
