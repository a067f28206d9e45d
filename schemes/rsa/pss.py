"""`rsa-pss`"""

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding

from sigfleet.schemes.interface import Scheme
from sigfleet.schemes.rsa.keys import Rsa


class Pss(Rsa):
    """RSA with PSS."""

    def padding(self, hash: hashes.HashAlgorithm) -> padding.AsymmetricPadding:
        return padding.PSS(padding.MGF1(hash), hash.digest_size)


def scheme() -> Scheme:
    return Pss("rsa-pss")
