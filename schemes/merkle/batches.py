"""A Merkle scheme over any base. A signature is a proof, then the base signature of its tree."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from sigfleet.schemes.entropy import entropy_from
from sigfleet.schemes.framing import bad_key, frame_public, secret_of, unframe_public
from sigfleet.schemes.interface import (
    Claim,
    Malformed,
    Options,
    Outcome,
    PrivateKey,
    Signer,
    VerifyingScheme,
)
from sigfleet.schemes.merkle import tree
from sigfleet.schemes.merkle.base import Base, Verify
from sigfleet.schemes.merkle.roots import VerifiedRoots

_SHORT_NODE, _LONG_NODE = 16, 32
_MAX_CACHED_KEYS = 4096


class Variant(NamedTuple):
    """A base scheme and a node length."""

    base: Base
    node_bytes: int


class Merkle(VerifyingScheme):
    """A Merkle scheme, with one or two variants for each of its bases."""

    batch_size = 32

    def __init__(
        self, name: str, bases: Sequence[Base], roots: VerifiedRoots | None = None
    ) -> None:
        self.parameters: dict[str, Variant] = {}
        for base in bases:
            if base.is_level_5:
                self.parameters[base.name] = Variant(base, _LONG_NODE)
            else:
                self.parameters[base.name] = Variant(base, _SHORT_NODE)
                self.parameters[f"{base.name}-n32"] = Variant(base, _LONG_NODE)
        super().__init__(name, list(self.parameters))
        self._roots = roots or VerifiedRoots()
        self._recent_key = lru_cache(_MAX_CACHED_KEYS)(self.read_key)

    def generate(self, variant: str | None = None, seed: bytes | None = None) -> PrivateKey:
        variant = self.variant_named(variant)
        return PrivateKey(self.name, variant, self.parameters[variant].base.generate(seed))

    def public_key(self, key: PrivateKey) -> bytes:
        base = self.parameters[key.variant].base
        body = base.public_key(secret_of(key, base.secret_bytes))
        return frame_public(self.name, key.variant, body)

    def signer(self, key: PrivateKey, options: Options = None, seed: bytes | None = None) -> Signer:
        base, node_bytes = self.parameters[key.variant]
        sign_root = base.signing(secret_of(key, base.secret_bytes), is_simulated=seed is not None)
        # With the prefix, the public salts differ from a private key made from the same seed.
        entropy = entropy_from(None if seed is None else b"salts" + seed)

        def sign(messages: Sequence[bytes]) -> list[bytes]:
            signatures = []
            for start in range(0, len(messages), tree.MAX_LEAVES):
                leaves = messages[start : start + tree.MAX_LEAVES]
                statement, proofs = tree.build(leaves, node_bytes, entropy)
                base_signature = sign_root(statement)
                signatures += [proof + base_signature for proof in proofs]
            return signatures

        return Signer(sign)

    def verify(self, claims: Sequence[Claim]) -> Outcome:
        """Each root whose base signature had to be verified counts as one of the `groups`."""
        outcome, proofs = Outcome([]), tree.ProofReader()
        # After a key rotation each reading is also tried under the old key, so cache failures too.
        refused: set[Claim] = set()

        def holds(key: bytes, message: bytes, signature: bytes) -> bool:
            (base, node_bytes), verify_root = self._recent_key(key)
            proof = signature[: -base.signature_bytes]
            base_signature = signature[len(proof) :]
            statement = proofs.statement_of(message, proof, node_bytes)
            if self._roots.has(statement, key, base_signature):
                return True
            if (root := Claim(key, statement, base_signature)) in refused:
                return False
            outcome.groups += 1
            if is_signed := verify_root(statement, base_signature):
                self._roots.add(statement, key, base_signature)
            else:
                refused.add(root)
            return is_signed

        for claim in claims:
            try:
                outcome.results.append(holds(*claim))
            except Malformed as fault:
                outcome.results.append(fault)
        return outcome

    def read_key(self, key: bytes) -> tuple[Variant, Verify]:
        name, body = unframe_public(self, key)
        variant = self.parameters[name]
        if len(body) != variant.base.public_bytes:
            raise bad_key(f"has {len(body)} bytes of {name}, not {variant.base.public_bytes}")
        try:
            return variant, variant.base.verifying(body)
        except ValueError:
            raise bad_key(f"is not a key of {variant.base.name}") from None
