"""The interface that every scheme offers to the commands, the gateway and the workers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from sigfleet.common.errors import SigfleetError

# The values that the user gave for a scheme's `SignOption`s, by name.
Options = Mapping[str, str] | None


class Claim(NamedTuple):
    """A signature to verify, with its key and message. All are untrusted, undecoded bytes."""

    key: bytes
    message: bytes
    signature: bytes


class Malformed(Exception):
    """Says why a claim cannot be read. `reason` is the verdict's; `detail` never quotes a key."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason
        self.detail = detail


@dataclass
class Outcome:
    """The results of verifying a list of claims."""

    # For each claim, whether its signature is valid, or why it cannot be read.
    results: list[bool | Malformed]
    groups: int = 0
    # Groups whose batch equation failed, and whose claims were then checked singly.
    fallbacks: int = 0


@dataclass(frozen=True)
class PrivateKey:
    """A private key of any scheme. Only the scheme knows how `secret` is encoded."""

    scheme: str
    variant: str
    secret: bytes = field(repr=False)


@dataclass(frozen=True)
class Signer:
    """Signs messages with one private key."""

    # One signature for each message. A scheme may sign them together, as a Merkle tree.
    sign: Callable[[Sequence[bytes]], list[bytes]]
    # What each record must state, besides its scheme, key, message and signature.
    record_fields: Mapping[str, str] = field(default_factory=dict)
    # Releases what the signer holds open, such as a state file.
    close: Callable[[], None] = lambda: None


class Scheme(ABC):
    """A signature scheme, which makes keys and signers. Threads share one instance.

    A `seed` makes secrets predictable, so it is for simulation only.
    """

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
        """The public key, encoded as in a keyring or a record."""

    def keyring_entry(self, key_id: str, key: PrivateKey) -> dict[str, str]:
        return {"key_id": key_id, "public_key": self.public_key(key).hex(), "scheme": self.name}

    @abstractmethod
    def signer(self, key: PrivateKey, options: Options = None, seed: bytes | None = None) -> Signer:
        """A signer for `key`, which the caller must close."""


class VerifyingScheme(Scheme):
    """A scheme that is verified in Python."""

    @abstractmethod
    def read_key(self, key: bytes) -> object:
        """Decodes a public key. Raises `Malformed` unless it is a valid key of the scheme."""

    @abstractmethod
    def verify(self, claims: Sequence[Claim]) -> Outcome:
        """Each claim must get the result that it would get alone; see `screening.screen`."""
