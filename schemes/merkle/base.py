"""What a tree needs of the scheme that signs its root."""

from abc import ABC, abstractmethod
from collections.abc import Callable

Sign = Callable[[bytes], bytes]
# Takes the message and the signature.
Verify = Callable[[bytes, bytes], bool]


class Base(ABC):
    """One parameter set. Keys and signatures have fixed lengths, which the caller checks."""

    name: str
    secret_bytes: int
    public_bytes: int
    signature_bytes: int
    # NIST's level 5, whose strength short nodes would throw away.
    is_level_5: bool = False

    @abstractmethod
    def generate(self, seed: bytes | None) -> bytes: ...

    @abstractmethod
    def public_key(self, secret: bytes) -> bytes: ...

    @abstractmethod
    def signing(self, secret: bytes, is_simulated: bool = False) -> Sign:
        """A simulation's signatures are repeatable where the library can make them so."""

    @abstractmethod
    def verifying(self, public_key: bytes) -> Verify:
        """Raises ValueError if the bytes are no key."""
