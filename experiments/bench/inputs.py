"""The benchmark's inputs. Each generator gives one workload a round, and signs only on demand."""

import itertools
from collections.abc import Callable, Iterator
from random import Random

from sigfleet.common.batches import DEFAULT_BATCH_SIZE
from sigfleet.experiments.bench.fleet import SEED, Fleet, ecdsa_signer
from sigfleet.experiments.bench.workloads import Workload
from sigfleet.experiments.signers import rare
from sigfleet.experiments.signers.ecdsa import Key, Signed, Signer
from sigfleet.experiments.signers.ed25519 import ED25519, EdwardsSigner


def repeating(curve: str, keys: int, count: int, invalid: float = 0) -> Iterator[Workload]:
    yield from itertools.repeat(Fleet(curve, keys, invalid).send(count))


def zipf(keys: int, skew: float, count: int) -> Iterator[Workload]:
    """Always new traffic: if it were played again, its rare keys would become frequent."""
    yield from map(Fleet("P-256", keys, skew=skew).send, itertools.repeat(count))


def ordinary(signer: Signer, key: Key) -> Signed:
    return signer.sign(key, signer.rng.randbytes(64))


def never_seen(
    count: int,
    sign: Callable[[Signer, Key], Signed] = ordinary,
    *,
    curve: str = "P-256",
    uses: int = 1,
    batch_size: int = DEFAULT_BATCH_SIZE,
) -> Iterator[Workload]:
    """Each key signs in `uses` successive batches, and never again."""
    signer = ecdsa_signer(curve, nonces=count)
    while True:
        keys = signer.keys(count // uses)
        signatures = [sign(signer, key) for key in keys * uses]
        yield Workload.carrying_keys(curve, signatures, min(batch_size, len(keys)))


def never_seen_ed25519(count: int) -> Iterator[Workload]:
    signer = EdwardsSigner(Random(SEED), count)
    while True:
        signatures = [signer.sign(key, signer.rng.randbytes(64)) for key in signer.keys(count)]
        yield Workload.carrying_keys(ED25519, signatures)


def wrapped_x(count: int) -> Iterator[Workload]:
    signer = ecdsa_signer("P-256", nonces=1)
    while True:
        yield Workload.carrying_keys("P-256", rare.wrapped_x(signer, count))


def one_signer(
    count: int, sign: Callable[[Signer, Key], Signed] = ordinary, secret: int | None = None
) -> Iterator[Workload]:
    signer = ecdsa_signer("P-256", nonces=count)
    key = signer.key_of(secret or signer.scalar())
    signatures = [sign(signer, key) for _ in range(count)]
    yield from itertools.repeat(Workload.carrying_keys("P-256", signatures))
