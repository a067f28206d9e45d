"""`rsa-pss`"""

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding

from sigfleet.schemes.interface import Scheme
from sigfleet.schemes.rsa.keys import Rsa


class Pss(Rsa):
    """RSA with PSS."""

    def padding(
        self, hash: hashes.HashAlgorithm, *, is_simulated: bool
    ) -> padding.AsymmetricPadding:
        # Without a salt, a simulation's seed fixes its signatures too.
        return padding.PSS(padding.MGF1(hash), 0 if is_simulated else hash.digest_size)


def scheme() -> Scheme:
    return Pss("rsa-pss")
