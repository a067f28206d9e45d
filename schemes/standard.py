"""What the standard schemes share: OpenSSL signs, through `cryptography`, and keys are PKCS #8."""

from abc import abstractmethod
from collections.abc import Collection

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from sigfleet import _kernel
from sigfleet.common.errors import SigfleetError
from sigfleet.schemes.interface import Options, PrivateKey, Scheme

_DEFAULT_HASH = "sha256"


class StandardScheme(Scheme):
    """A scheme whose private keys other tools can read and write."""

    @abstractmethod
    def to_openssl(self, key: PrivateKey) -> PrivateKeyTypes: ...

    @abstractmethod
    def from_openssl(self, key: PrivateKeyTypes) -> PrivateKey | None:
        """None unless it is a key of this scheme."""

    def public_key(self, key: PrivateKey) -> bytes:
        public = self.to_openssl(key).public_key()
        return public.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)


def chosen_hash(
    options: Options, choices: Collection[str]
) -> tuple[hashes.HashAlgorithm, dict[str, str]]:
    """That of `sign --hash`, and the fields with which a record must state it."""
    given = (options or {}).get("hash", _DEFAULT_HASH)
    if (name := _kernel.hash_named(given) or given) not in choices:
        raise SigfleetError(f"hash {name!r} is not one of {', '.join(choices)}")
    return getattr(hashes, name.upper())(), {} if name == _DEFAULT_HASH else {"hash": name}
