"""SLH-DSA keys for simulated sensors, since `pqcrypto` cannot make one from a seed.

This is slh_keygen_internal of FIPS 205, with the SHA-2 functions of its section 11.2.
"""

import hashlib
import struct

from sigfleet.schemes.entropy import entropy_from

# Types of address.
_WOTS_HASH, _WOTS_PK, _TREE, _WOTS_PRF = 0, 1, 2, 5
_CHAIN_STEPS = 15


def seeded_secret(seed: bytes, n: int, layers: int, layer_height: int) -> bytes:
    """SK.seed ‖ SK.prf ‖ PK.seed ‖ PK.root, each of n bytes."""
    entropy = entropy_from(seed)
    secret_seed, prf_key, public_seed = (entropy(n) for _ in range(3))
    joining_hash = "sha256" if n == 16 else "sha512"

    def hashed(name: str, address: tuple[int, int, int, int], data: bytes) -> bytes:
        state = hashlib.new(name)
        state.update(public_seed.ljust(state.block_size, b"\0"))
        state.update(struct.pack(">BQBIII", layers - 1, 0, *address) + data)
        return state.digest()[:n]

    def chain_end(leaf: int, chain: int) -> bytes:
        value = hashed("sha256", (_WOTS_PRF, leaf, chain, 0), secret_seed)
        for step in range(_CHAIN_STEPS):
            value = hashed("sha256", (_WOTS_HASH, leaf, chain, step), value)
        return value

    def node(height: int, index: int) -> bytes:
        if height == 0:
            ends = b"".join(chain_end(index, chain) for chain in range(2 * n + 3))
            return hashed(joining_hash, (_WOTS_PK, index, 0, 0), ends)
        children = node(height - 1, 2 * index) + node(height - 1, 2 * index + 1)
        return hashed(joining_hash, (_TREE, 0, height, index), children)

    return secret_seed + prf_key + public_seed + node(layer_height, 0)
