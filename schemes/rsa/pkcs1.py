"""`rsa-pkcs1`"""

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding

from sigfleet.schemes.interface import Scheme
from sigfleet.schemes.rsa.keys import Rsa


class Pkcs1(Rsa):
    """RSA with the padding of PKCS #1 v1.5."""

    def padding(self, hash: hashes.HashAlgorithm) -> padding.AsymmetricPadding:
        return padding.PKCS1v15()


def scheme() -> Scheme:
    return Pkcs1("rsa-pkcs1")
