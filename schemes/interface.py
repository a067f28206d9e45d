"""What every scheme offers to the commands, the gateway and the workers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from sigfleet.common.errors import SigfleetError


class Claim(NamedTuple):
    """That the holder of `key` signed `message`. Each part is untrusted, and not yet decoded."""

    key: bytes
    message: bytes
    signature: bytes


class Malformed(Exception):
    """A claim cannot be read. `reason` is a verdict's code; `detail` never quotes a key."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason
        self.detail = detail


def bad_key(why: str) -> Malformed:
    return Malformed("bad_key", f"public_key {why}")


def bad_encoding(why: str) -> Malformed:
    return Malformed("bad_signature_encoding", f"signature {why}")


@dataclass
class Outcome:
    # For each claim, whether its signature holds, or why it cannot be read.
    results: list[bool | Malformed]
    groups: int = 0
    # Groups whose batch equation failed, and whose claims were then checked singly.
    fallbacks: int = 0


@dataclass(frozen=True)
class PrivateKey:
    scheme: str
    variant: str
    secret: bytes = field(repr=False)


class Signer(ABC):
    @abstractmethod
    def sign(self, messages: Sequence[bytes]) -> list[bytes]:
        """One signature a message. They are signed together, where the scheme gains by that."""

    def record_fields(self) -> dict[str, str]:
        """What each record must state, besides its scheme, key, message and signature."""
        return {}

    def close(self) -> None:  # noqa: B027
        """Release what the signer holds open, such as a state file."""


class Scheme(ABC):
    """Threads share one instance. A `seed` makes secrets predictable: it is for simulation only."""

    # Why the scheme is for research only, if it is.
    caveat: ClassVar[str | None] = None
    # How many of a sensor's messages to sign at once, unless the user says otherwise.
    batch_size: ClassVar[int] = 1

    def __init__(self, name: str, variants: Sequence[str]) -> None:
        self.name = name
        # The curves or parameter sets. The first is the default.
        self.variants = tuple(variants)

    def variant_named(self, name: str | None) -> str:
        for variant in self.variants:
            if name is None or name.casefold() == variant.casefold():
                return variant
        raise SigfleetError(f"{self.name} has no {name!r}; it has {', '.join(self.variants)}")

    @abstractmethod
    def generate(self, variant: str | None = None, seed: bytes | None = None) -> PrivateKey: ...

    @abstractmethod
    def public_key(self, key: PrivateKey) -> bytes:
        """As a keyring or a record holds it."""

    def keyring_entry(self, key_id: str, key: PrivateKey) -> dict[str, str]:
        return {"key_id": key_id, "public_key": self.public_key(key).hex(), "scheme": self.name}

    @abstractmethod
    def signer(
        self, key: PrivateKey, options: Mapping[str, str] | None = None, seed: bytes | None = None
    ) -> Signer:
        """`options` holds those of the scheme's row in the registry that the user gave."""


class VerifyingScheme(Scheme):
    """Every scheme but ECDSA."""

    @abstractmethod
    def check_key(self, key: bytes) -> None:
        """Raise `Malformed` unless this is a sound public key of the scheme."""

    @abstractmethod
    def verify(self, claims: Sequence[Claim]) -> Outcome:
        """Each result is the one that its claim would get alone. `screening` helps with that."""
