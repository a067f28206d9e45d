"""`merkle-ecdsa`: roots signed by ECDSA with SHA-256, as fixed-width r‖s."""

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, utils

from sigfleet.schemes import ecdsa
from sigfleet.schemes.interface import PrivateKey, Scheme
from sigfleet.schemes.merkle.base import Base, Sign, Verify, as_predicate
from sigfleet.schemes.merkle.batches import Merkle

_ECDSA = ecdsa.scheme()
_WITH_SHA256 = ec.ECDSA(hashes.SHA256())


class EcdsaBase(Base):
    """ECDSA on one curve, as a base scheme."""

    def __init__(self, curve: str) -> None:
        self.name = curve
        self.secret_bytes = self._width = ecdsa.CURVES[curve].key_size // 8
        self.public_bytes = 1 + 2 * self._width
        self.signature_bytes = 2 * self._width

    def generate(self, seed: bytes | None) -> bytes:
        return _ECDSA.generate(self.name, seed).secret

    def public_key(self, secret: bytes) -> bytes:
        return _ECDSA.public_key(PrivateKey(_ECDSA.name, self.name, secret))

    def signing(self, secret: bytes, is_simulated: bool = False) -> Sign:
        key = PrivateKey(_ECDSA.name, self.name, secret)
        signer = _ECDSA.signer(key, seed=b"" if is_simulated else None)

        def sign(message: bytes) -> bytes:
            r, s = utils.decode_dss_signature(*signer.sign([message]))
            return r.to_bytes(self._width) + s.to_bytes(self._width)

        return sign

    def verifying(self, public_key: bytes) -> Verify:
        key = ec.EllipticCurvePublicKey.from_encoded_point(ecdsa.CURVES[self.name], public_key)

        def verify(message: bytes, signature: bytes) -> None:
            r, s = map(int.from_bytes, (signature[: self._width], signature[self._width :]))
            key.verify(utils.encode_dss_signature(r, s), message, _WITH_SHA256)

        return as_predicate(verify, InvalidSignature)


def scheme() -> Scheme:
    return Merkle("merkle-ecdsa", [EcdsaBase("P-256"), EcdsaBase("secp256k1")])
