"""ECDSA keys and signing, by OpenSSL through `cryptography`. The kernel verifies."""

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from sigfleet import _kernel
from sigfleet.common.curves import curve_named
from sigfleet.common.errors import SigfleetError
from sigfleet.schemes.entropy import entropy_from, nonzero_below
from sigfleet.schemes.framing import secret_number
from sigfleet.schemes.interface import Options, PrivateKey, Scheme, Signer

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
_DEFAULT_HASH = "sha256"


class Ecdsa(Scheme):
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

    def public_key(self, key: PrivateKey) -> bytes:
        point = serialization.PublicFormat.UncompressedPoint
        return openssl_key(key).public_key().public_bytes(serialization.Encoding.X962, point)

    def keyring_entry(self, key_id: str, key: PrivateKey) -> dict[str, str]:
        return {"key_id": key_id, "public_key": self.public_key(key).hex(), "curve": key.variant}

    def signer(self, key: PrivateKey, options: Options = None, seed: bytes | None = None) -> Signer:
        hash_name = (options or {}).get("hash", _DEFAULT_HASH)
        hash_name = _kernel.hash_named(hash_name) or hash_name
        if hash_name not in _HASHES:
            raise SigfleetError(f"hash {hash_name!r} is not one of {', '.join(_HASHES)}")
        private, hash = openssl_key(key), getattr(hashes, hash_name.upper())()
        # With RFC 6979 nonces, a simulation's seed fixes its signatures too.
        algorithm = ec.ECDSA(hash, deterministic_signing=seed is not None)
        fields = {} if hash_name == _DEFAULT_HASH else {"hash": hash_name}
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


def to_pkcs8(key: PrivateKey) -> bytes:
    return openssl_key(key).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def from_openssl_file(data: bytes) -> PrivateKey:
    """Reads PKCS #8 or SEC 1, in PEM or DER. Raises ValueError, which never quotes the data."""
    is_pem = b"-----BEGIN" in data
    load = serialization.load_pem_private_key if is_pem else serialization.load_der_private_key
    try:
        key = load(data, password=None)
    except TypeError:
        raise ValueError("is encrypted; pass it as --key <(openssl pkey -in FILE)") from None
    except UnsupportedAlgorithm:
        key = None
    except ValueError:
        is_public = b"PUBLIC KEY-----" in data or b"CERTIFICATE-----" in data
        what = "holds only a public key" if is_public else "is not a private key in PEM or DER"
        raise ValueError(what) from None
    for name, curve in CURVES.items():
        if isinstance(key, ec.EllipticCurvePrivateKey) and key.curve.name == curve.name:
            return _from_openssl_key(name, key)
    raise ValueError(f"is not an ECDSA key on {', '.join(CURVES)}")


def _from_openssl_key(curve: str, key: ec.EllipticCurvePrivateKey) -> PrivateKey:
    secret = key.private_numbers().private_value.to_bytes((key.key_size + 7) // 8)
    return PrivateKey("ecdsa", curve, secret)
