"""Ed25519 keys and signing. The kernel verifies."""

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes

from sigfleet.schemes.entropy import entropy_from
from sigfleet.schemes.interface import Options, PrivateKey, Scheme, Signer
from sigfleet.schemes.standard import StandardScheme

_SECRET_BYTES = 32


class Ed25519(StandardScheme):
    """The `ed25519` scheme, whose signatures need no randomness."""

    def generate(self, variant: str | None = None, seed: bytes | None = None) -> PrivateKey:
        return PrivateKey(self.name, self.variant_named(variant), entropy_from(seed)(_SECRET_BYTES))

    def to_openssl(self, key: PrivateKey) -> Ed25519PrivateKey:
        return Ed25519PrivateKey.from_private_bytes(key.secret)

    def from_openssl(self, key: PrivateKeyTypes) -> PrivateKey | None:
        if not isinstance(key, Ed25519PrivateKey):
            return None
        return PrivateKey(self.name, self.variants[0], key.private_bytes_raw())

    def signer(self, key: PrivateKey, options: Options = None, seed: bytes | None = None) -> Signer:
        sign = self.to_openssl(key).sign
        return Signer(lambda messages: list(map(sign, messages)))


def scheme() -> Scheme:
    return Ed25519("ed25519", ["Ed25519"])
