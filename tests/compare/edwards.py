"""Ed25519 signatures, each with the verdict that its making implies."""

from functools import cache
from random import Random

from sigfleet.experiments.signers.ecdsa import Key, Signed
from sigfleet.experiments.signers.ed25519 import (
    EdwardsSigner,
    L,
    P,
    add,
    challenge,
    encoded,
    multiple,
)

_ORDER_8 = (
    0x1FD5B9A006394A28E933993238DE4ABB5C193C7013E5E238DEA14646C545D14A,
    0x05FC536D880238B13933C6D305ACDFD5F098EFF289F4C345B027B2C28F95E826,
)
TORSION = [multiple(i, _ORDER_8) for i in range(8)]
_NONCES = 509


@cache
def _near_the_base() -> list:
    """Under these keys, the multiples of A that a sum meets are also among those of B."""
    secrets = [1, L - 1, pow(8, -1, L), L - pow(8, -1, L), 1 << 16, 1 << 200]
    return [(secret, multiple(secret)) for secret in secrets]


def signatures(rng: Random, key_count: int, count: int) -> list[tuple[str, Signed]]:
    signer = EdwardsSigner(rng, _NONCES)
    keys, nonces = signer.keys(key_count), signer.walk(_NONCES)
    mixed = [
        (Key(secret, encoded(add(point, TORSION[i]))), i)
        for secret, point in [*signer.walk(2), *rng.sample(_near_the_base(), 1)]
        for i in range(8)
    ]

    def constructed(message: bytes) -> Signed:
        """The key has the torsion iT and R has jT, which cancel if ki + j is a multiple of 8."""
        (key, i), j = rng.choice(mixed), rng.choice([0, rng.randrange(8)])
        r, point = rng.choice([rng.choice(nonces), (0, (0, 1))])
        x, y = add(point, TORSION[j])
        big_r, is_canonical = encoded((x, y)), True
        if rng.random() < 0.5 and (x == 0 or y == 0):
            others = [(x, y + P)] * (y < 2) + [(1, y)] * (x == 0)
            big_r, is_canonical = encoded(rng.choice(others)), False
        cancels = (challenge(big_r, key.public, message) * i + j) % 8 == 0
        return signer.sign(key, message, Key(r, big_r))._replace(is_valid=cancels and is_canonical)

    def altered(signed: Signed) -> Signed:
        whole, way = int.from_bytes(signed.signature, "little"), rng.randrange(4)
        if way == 0:
            return signed.altered()
        if way == 1:
            return signed._replace(
                key=signed.key[:-1] + bytes([signed.key[-1] ^ 128]), is_valid=False
            )
        whole = (
            whole ^ 1 << rng.randrange(512) if way == 2 else whole + (rng.randint(1, 14) * L << 256)
        )
        return signed._replace(signature=whole.to_bytes(64, "little"), is_valid=False)

    def one() -> tuple[str, Signed]:
        message, draw = rng.randbytes(rng.getrandbits(8)), rng.random()
        if draw < 0.2:
            return "constructed", constructed(message)
        signed = signer.sign(rng.choice(keys), message)
        return ("altered", altered(signed)) if draw < 0.4 else ("valid", signed)

    return [one() for _ in range(count)]
