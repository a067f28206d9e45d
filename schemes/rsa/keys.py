"""All of an RSA scheme but its padding."""

from abc import abstractmethod
from random import Random

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.asymmetric.padding import AsymmetricPadding
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_der_private_key,
)

from sigfleet.common.arithmetic.modular import next_prime
from sigfleet.schemes.interface import Options, PrivateKey, Signer
from sigfleet.schemes.standard import StandardScheme, chosen_hash

_EXPONENT = 65537
_MIN_BITS, _MAX_BITS = 2048, 8192
_HASHES = ("sha256", "sha224", "sha384", "sha512", "sha512_224", "sha512_256")


class Rsa(StandardScheme):
    """Its variants are sizes in bits. A key from elsewhere may have any size that is verified."""

    def __init__(self, name: str) -> None:
        super().__init__(name, ["2048", "3072", "4096"])

    @abstractmethod
    def padding(self, hash: hashes.HashAlgorithm) -> AsymmetricPadding: ...

    def generate(self, variant: str | None = None, seed: bytes | None = None) -> PrivateKey:
        bits = int(self.variant_named(variant))
        return self._own(
            rsa.generate_private_key(_EXPONENT, bits) if seed is None else _seeded(bits, seed)
        )

    def to_openssl(self, key: PrivateKey) -> rsa.RSAPrivateKey:
        # It was checked when it was made or read, which takes as long as a hundred signatures.
        loaded = load_der_private_key(key.secret, None, unsafe_skip_rsa_key_validation=True)
        assert isinstance(loaded, rsa.RSAPrivateKey)
        return loaded

    def from_openssl(self, key: PrivateKeyTypes) -> PrivateKey | None:
        if not isinstance(key, rsa.RSAPrivateKey):
            return None
        if not _MIN_BITS <= key.key_size <= _MAX_BITS:
            raise ValueError(
                f"is an RSA key of {key.key_size} bits, not {_MIN_BITS} to {_MAX_BITS}"
            )
        return self._own(key)

    def signer(self, key: PrivateKey, options: Options = None, seed: bytes | None = None) -> Signer:
        private, (hash, fields) = self.to_openssl(key), chosen_hash(options, _HASHES)
        padding = self.padding(hash)
        return Signer(
            lambda messages: [private.sign(each, padding, hash) for each in messages], fields
        )

    def _own(self, key: rsa.RSAPrivateKey) -> PrivateKey:
        secret = key.private_bytes(Encoding.DER, PrivateFormat.PKCS8, NoEncryption())
        return PrivateKey(self.name, str(key.key_size), secret)


def _seeded(bits: int, seed: bytes) -> rsa.RSAPrivateKey:
    """For a simulation, since OpenSSL takes no seed."""
    rng, primes = Random(seed), list[int]()
    while len(primes) < 2:
        # With both top bits set in each, the product has all its bits.
        prime = next_prime(3 << (bits // 2 - 2) | rng.getrandbits(bits // 2 - 3))
        primes += [prime] * (prime % _EXPONENT != 1)
    p, q = primes
    d = rsa.rsa_recover_private_exponent(_EXPONENT, p, q)
    parts = rsa.rsa_crt_dmp1(d, p), rsa.rsa_crt_dmq1(d, q), rsa.rsa_crt_iqmp(p, q)
    numbers = rsa.RSAPrivateNumbers(p, q, d, *parts, rsa.RSAPublicNumbers(_EXPONENT, p * q))
    return numbers.private_key(unsafe_skip_rsa_key_validation=True)
