"""ECDSA keys and signing, by OpenSSL through `cryptography`. The kernel verifies."""

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes

from sigfleet import _kernel
from sigfleet.common.curves import curve_named
from sigfleet.common.errors import SigfleetError
from sigfleet.schemes.entropy import entropy_from, nonzero_below
from sigfleet.schemes.framing import secret_number
from sigfleet.schemes.interface import Options, PrivateKey, Scheme, Signer
from sigfleet.schemes.standard import StandardScheme, chosen_hash

CURVES: dict[str, ec.EllipticCurve] = {
    "P-256": ec.SECP256R1(),
    "P-192": ec.SECP192R1(),
    "P-224": ec.SECP224R1(),
    "P-384": ec.SECP384R1(),
    "P-521": ec.SECP521R1(),
    "secp256k1": ec.SECP256K1(),
    "brainpoolP256r1": ec.BrainpoolP256R1(),
    "brainpoolP384r1": ec.BrainpoolP384R1(),
}
# These two are verified for the devices that use them, but nothing new should be signed so.
_HASHES = [name for name in _kernel.HASHES if name not in ("sha1", "sha256d")]


class Ecdsa(StandardScheme):
    """The `ecdsa` scheme. Its variants are the curves, and its signatures are in DER."""

    def variant_named(self, name: str | None) -> str:
        canonical = self.variants[0] if name is None else curve_named(name).name
        if canonical not in CURVES:
            raise SigfleetError(f"sigfleet signs with cryptography, which lacks {canonical}")
        return canonical

    def generate(self, variant: str | None = None, seed: bytes | None = None) -> PrivateKey:
        curve = self.variant_named(variant)
        if seed is None:
            return _from_openssl_key(curve, ec.generate_private_key(CURVES[curve]))
        secret = nonzero_below(curve_named(curve).n, entropy_from(seed))
        return _from_openssl_key(curve, ec.derive_private_key(secret, CURVES[curve]))

    def to_openssl(self, key: PrivateKey) -> PrivateKeyTypes:
        return openssl_key(key)

    def from_openssl(self, key: PrivateKeyTypes) -> PrivateKey | None:
        for name, curve in CURVES.items():
            if isinstance(key, ec.EllipticCurvePrivateKey) and key.curve.name == curve.name:
                return _from_openssl_key(name, key)
        return None

    def public_key(self, key: PrivateKey) -> bytes:
        point = serialization.PublicFormat.UncompressedPoint
        return openssl_key(key).public_key().public_bytes(serialization.Encoding.X962, point)

    def keyring_entry(self, key_id: str, key: PrivateKey) -> dict[str, str]:
        return {"key_id": key_id, "public_key": self.public_key(key).hex(), "curve": key.variant}

    def signer(self, key: PrivateKey, options: Options = None, seed: bytes | None = None) -> Signer:
        private, (hash, fields) = openssl_key(key), chosen_hash(options, _HASHES)
        # With RFC 6979 nonces, a simulation's seed fixes its signatures too.
        algorithm = ec.ECDSA(hash, deterministic_signing=seed is not None)
        return Signer(lambda messages: [private.sign(each, algorithm) for each in messages], fields)


def scheme() -> Scheme:
    return Ecdsa("ecdsa", list(CURVES))


def openssl_key(key: PrivateKey) -> ec.EllipticCurvePrivateKey:
    secret = secret_number(key, len(key.secret), curve_named(key.variant).n)
    return ec.derive_private_key(secret, CURVES[key.variant])


def multiple_of_generator(curve: str, secret: int) -> tuple[int, int]:
    """Computed by OpenSSL, since our variable-time arithmetic would leak the secret."""
    point = ec.derive_private_key(secret, CURVES[curve]).public_key().public_numbers()
    return point.x, point.y


def _from_openssl_key(curve: str, key: ec.EllipticCurvePrivateKey) -> PrivateKey:
    secret = key.private_numbers().private_value.to_bytes((key.key_size + 7) // 8)
    return PrivateKey("ecdsa", curve, secret)
