"""The signatures, in chunks that each follow from a seed.

A change to what is drawn here changes the chunks, and OpenSSL must then verify them again.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from random import Random

from cryptography.hazmat.primitives.asymmetric.utils import (
    decode_dss_signature,
    encode_dss_signature,
)

from sigfleet.experiments.signers import rare
from sigfleet.experiments.signers.ecdsa import Key, Signed, Signer
from sigfleet.experiments.signers.ed25519 import ED25519
from tests.compare import edwards
from tests.support.constructions import constructed
from tests.support.signatures import CURVES, HASHES

# In ten thousands, of a full run. OpenSSL is three to six times slower on all but P-224 and P-256.
SHARES = {
    "P-192": 20,
    "P-224": 80,
    "P-256": 857,
    "P-384": 20,
    "secp256k1": 20,
    "P-521": 1,
    "brainpoolP256r1": 1,
    "brainpoolP384r1": 1,
    ED25519: 100,
}
KINDS = ("valid", "altered", "constructed")
_FIRST_CHUNK, _CHUNK = 1000, 10_000
# A curve's chunks have these numbers of keys in turn.
_KEYS = (4, 32, 300, 1, 16, 5000, 60, 8, 1000)
# The named cases are slow to make, so later chunks seldom have them.
_NAMED_IN_FIRST, _NAMED_EVERY = 16, 8
_NONCES = 509


@dataclass(frozen=True)
class Chunk:
    """A numbered part of the corpus, which its seed fixes."""

    curve: str
    number: int
    size: int
    seed: int

    @property
    def name(self) -> str:
        return f"{self.curve}-{self.seed}-{self.number}"

    @property
    def keys(self) -> int:
        """Of its ordinary signatures. Constructed ones bring some more."""
        return _KEYS[self.number % len(_KEYS)]

    def signatures(self) -> list[tuple[str, Signed]]:
        """Each with its kind, and shuffled, so that rare cases have ordinary neighbours."""
        if self.curve == ED25519:
            return edwards.signatures(Random(self.name), self.keys, self.size)
        rng, curve = Random(self.name), CURVES[self.curve]
        hash = rng.choice(["sha256"] * 4 + list(HASHES))
        signer = Signer(curve, rng, _NONCES, hash)
        keys = signer.keys(self.keys)
        rarities = []
        if self.number < _NAMED_IN_FIRST or self.number % _NAMED_EVERY == 0:
            rarities += _named(signer)
        # No hash is long enough to give P-521 any e that one likes.
        if curve.n.bit_length() <= 512:
            covering = "sha256" if curve.n.bit_length() <= 256 else "sha384"
            rarities += _drawn(Signer(curve, rng, _NONCES, covering), keys, self.size // 10)

        made = [("constructed", each) for each in rarities[: self.size]]
        for key in rng.choices(keys, k=self.size - len(made)):
            signed = signer.sign(key, rng.randbytes(rng.getrandbits(8)))
            is_altered = rng.random() < 0.25
            made.append(("altered", _altered(signer, signed)) if is_altered else ("valid", signed))
        rng.shuffle(made)
        if rng.random() < 0.1:
            return [(kind, signed.compressed()) for kind, signed in made]
        return made


def chunks_of(count: int, seed: int) -> list[Chunk]:
    """So many signatures in all. A smaller count has the same full chunks, only fewer."""
    totals = {curve: count * share // sum(SHARES.values()) for curve, share in SHARES.items()}
    totals["P-256"] += count - sum(totals.values())
    chunks = []
    for curve, total in totals.items():
        bounds = itertools.pairwise([0, *range(_FIRST_CHUNK, total, _CHUNK), total])
        chunks += [Chunk(curve, i, b - a, seed) for i, (a, b) in enumerate(bounds) if b > a]
    return sorted(chunks, key=lambda chunk: chunk.number)


def _altered(signer: Signer, signed: Signed) -> Signed:
    rng, curve = signer.rng, signer.curve
    way = rng.randrange(5)
    if way == 0:
        return signed.altered()
    if way == 1:
        y = curve.p - int.from_bytes(signed.key[1 + len(signed.key) // 2 :])
        width = len(signed.key) // 2
        return signed._replace(key=signed.key[:-width] + y.to_bytes(width), is_valid=False)
    r, s = decode_dss_signature(signed.signature)
    bit = 1 << rng.randrange(curve.n.bit_length())
    r, s = [(r ^ bit, s), (r, s ^ bit), (s, r) if rng.random() < 0.5 else (r, s + curve.n)][way - 2]
    return signed._replace(signature=encode_dss_signature(r, s), is_valid=False)


def _named(signer: Signer) -> Iterator[Signed]:
    for name, case in constructed(signer.curve, signer.rng).items():
        is_digest, is_valid = case.message is None, name.startswith("valid")
        content = case.digest if is_digest else case.message
        signature = encode_dss_signature(int(case.r), int(case.s))
        yield Signed(case.public_key, case.hash, content, is_digest, signature, is_valid)


def _drawn(signer: Signer, keys: list[Key], count: int) -> list[Signed]:
    """Rare cases with random details, a quarter of them altered."""
    rng = signer.rng
    # Under these keys, the multiples of Q that a sum meets are also among those of G.
    powers = [1 << rng.randrange(1, bits) for bits in (17, signer.curve.n.bit_length() - 1)]
    related = [signer.key_of(secret) for secret in (1, -1, powers[0], -powers[1])]
    families = [
        lambda key: rare.with_u1(signer, key, _patterned(signer)),
        lambda key: rare.with_u2(signer, key, _patterned(signer)),
        lambda key: rare.equal_halves(signer, key, _patterned(signer)),
        lambda key: rare.with_u1(signer, key, _patterned(signer) * key.secret),
        lambda key: rare.equal_halves(signer, key),
        lambda key: rare.opposite_halves(signer, key),
        lambda key: rare.zero_digest(signer, key),
    ]
    made = rare.wrapped_x(signer, min(count, len(keys)) // 4)
    for family in rng.choices(families, weights=[3, 3, 3, 1, 1, 1, 1], k=count - len(made)):
        made.append(family(rng.choice(rng.choice([keys, related]))))
    return [each.altered() if rng.random() < 0.25 else each for each in made]


def _patterned(signer: Signer) -> int:
    """A scalar whose digits are mostly zero or carry far, in windows or in the teeth of a comb."""
    rng, bits = signer.rng, signer.curve.n.bit_length()
    low, high = sorted([rng.randrange(bits), rng.randrange(bits)])
    run, stride = (2 << high) - (1 << low), rng.randrange(2, 65)
    teeth = ((1 << stride * (bits // stride + 1)) - 1) // ((1 << stride) - 1) << rng.randrange(
        stride
    )
    noise = signer.scalar()
    shapes = [1 << low | 1 << high, run, noise & run, noise & ~run, teeth & run, noise & teeth]
    return rng.choice([1, -1]) * rng.choice(shapes) % signer.n or 1
