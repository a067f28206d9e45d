"""The tree, and the proof that one message is in it.

    proof = tree id ‖ size (2 bytes) ‖ index (2) ‖ salt ‖ siblings, from the leaf upwards

The id, the salt and each sibling are one node long. Every hash takes the id and its own position,
so an attacker must find a second preimage for one given place, and half of SHA-256 is enough.
"""

from collections.abc import Sequence
from hashlib import sha256

from sigfleet.schemes.entropy import Entropy
from sigfleet.schemes.framing import bad_encoding

MAX_LEAVES = 0xFFFF
_CONTEXT = b"sigfleet merkle 1\0"
_LEAF, _INNER = b"\0", b"\1"


def build(messages: Sequence[bytes], width: int, entropy: Entropy) -> tuple[bytes, list[bytes]]:
    """The statement for the base scheme to sign, and each message's proof."""
    size = len(messages)
    # Drawn after the messages are fixed, so that their author cannot predict them.
    tree_id, *salts = (entropy(width) for _ in range(1 + size))
    nodes = [_leaf(tree_id, i, salts[i], message) for i, message in enumerate(messages)]
    nodes += [bytes(width)] * ((1 << _height(size)) - size)
    proofs = [[tree_id, size.to_bytes(2), i.to_bytes(2), salt] for i, salt in enumerate(salts)]
    for level in range(1, _height(size) + 1):
        for index, proof in enumerate(proofs):
            proof.append(nodes[(index >> (level - 1)) ^ 1])
        pairs = enumerate(zip(nodes[::2], nodes[1::2], strict=True))
        nodes = [
            _inner(tree_id, level, position, left + right) for position, (left, right) in pairs
        ]
    return _statement(tree_id, size, nodes[0]), [b"".join(proof) for proof in proofs]


class ProofReader:
    """Checks the proofs of one batch. Where a path joins an earlier one, it reuses the result."""

    def __init__(self) -> None:
        # Keyed by every input of the rest of the climb, so a hit cannot change a result.
        self._reached_from: dict[tuple[object, ...], bytes] = {}

    def statement_of(self, message: bytes, proof: bytes, width: int) -> bytes:
        """The statement that the base signature must cover, given this proof; or `Malformed`."""
        path_start = 2 * width + 4
        if len(proof) < path_start:
            raise bad_encoding("is too short for a proof and a base signature")
        tree_id, salt = proof[:width], proof[width + 4 : path_start]
        size = int.from_bytes(proof[width : width + 2])
        index = int.from_bytes(proof[width + 2 : width + 4])
        if index >= size:
            raise bad_encoding(f"has index {index} in a tree of {size}")
        if surplus := len(proof) - path_start - _height(size) * width:
            fault = "long" if surplus > 0 else "short"
            raise bad_encoding(f"is {abs(surplus)} bytes too {fault} for a tree of {size}")

        leaf = _leaf(tree_id, index, salt, message)
        return self._climb(tree_id, size, 0, index, leaf, proof[path_start:])

    def _climb(
        self, tree_id: bytes, size: int, level: int, position: int, node: bytes, path: bytes
    ) -> bytes:
        if not path:
            return _statement(tree_id, size, node)
        sibling, rest = path[: len(node)], path[len(node) :]
        children = sibling + node if position & 1 else node + sibling
        step = tree_id, size, level + 1, position >> 1, children, rest
        if (statement := self._reached_from.get(step)) is None:
            parent = _inner(tree_id, level + 1, position >> 1, children)
            statement = self._climb(tree_id, size, level + 1, position >> 1, parent, rest)
            self._reached_from[step] = statement
        return statement


def _height(size: int) -> int:
    return (size - 1).bit_length()


def _leaf(tree_id: bytes, index: int, salt: bytes, message: bytes) -> bytes:
    return sha256(tree_id + _LEAF + index.to_bytes(2) + salt + message).digest()[: len(tree_id)]


def _inner(tree_id: bytes, level: int, position: int, children: bytes) -> bytes:
    place = level.to_bytes(1) + position.to_bytes(2)
    return sha256(tree_id + _INNER + place + children).digest()[: len(tree_id)]


def _statement(tree_id: bytes, size: int, root: bytes) -> bytes:
    return _CONTEXT + len(root).to_bytes(1) + tree_id + size.to_bytes(2) + root
