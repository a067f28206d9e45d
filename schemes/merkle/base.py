"""The interface of a base scheme: the ordinary signature scheme that signs a tree's root."""

from abc import ABC, abstractmethod
from collections.abc import Callable

Sign = Callable[[bytes], bytes]
# Takes the message and the signature, and returns whether the signature is valid.
Verify = Callable[[bytes, bytes], bool]


class Base(ABC):
    """One parameter set of a base scheme. The caller checks the lengths of keys and signatures."""

    name: str
    secret_bytes: int
    public_bytes: int
    signature_bytes: int
    # Whether it has NIST's security level 5, which 16-byte tree nodes would weaken.
    is_level_5: bool = False

    @abstractmethod
    def generate(self, seed: bytes | None) -> bytes: ...

    @abstractmethod
    def public_key(self, secret: bytes) -> bytes: ...

    @abstractmethod
    def signing(self, secret: bytes, is_simulated: bool = False) -> Sign:
        """With `is_simulated`, signatures are deterministic if the library supports that."""

    @abstractmethod
    def verifying(self, public_key: bytes) -> Verify:
        """Raises ValueError if the bytes are not a key."""


def as_predicate(verify: Callable[[bytes, bytes], object], invalid: type[Exception]) -> Verify:
    """Adapts a library's function that raises `invalid` for a bad signature."""

    def is_valid(message: bytes, signature: bytes) -> bool:
        try:
            verify(message, signature)
        except invalid:
            return False
        return True

    return is_valid
