"""Tries the same inputs on KTP as printed and as repaired."""

import math
from collections.abc import Callable
from hashlib import sha256
from random import Random

from sigfleet.experiments.reporting.findings import Cell, Table
from sigfleet.experiments.schemes import ktp_printed as printed
from sigfleet.experiments.schemes.workloads import all_valid
from sigfleet.experiments.trials.forms import UNSOUND
from sigfleet.schemes.interface import Claim
from sigfleet.schemes.ktp.signatures import all_hold, scheme

HONEST_PAIR, PRINTED = "2 honest signatures", f"KTP {UNSOUND}"
_SCHEME = scheme()
# How many signed messages an attacker is taken to have seen.
_OVERHEARD = 100

Move = Callable[[int, int, int, int], tuple[int, int]]


def faults_table(trials: int, rng: Random) -> Table:
    cases: dict[str, Callable[[], tuple[bool, bool]]] = {
        "1 honest signature": lambda: _honest(1, rng),
        HONEST_PAIR: lambda: _honest(2, rng),
        "4 honest signatures": lambda: _honest(4, rng),
        "16 honest signatures": lambda: _honest(16, rng),
        "moved to another message, by s": lambda: _moved(printed.moved_by_s, rng),
        "moved to another message, by beta": lambda: _moved(printed.moved_by_beta, rng),
        "2 errors that cancel": lambda: _cancelling(rng),
    }
    rows: list[list[Cell]] = []
    for name, trial in cases.items():
        unsound, repaired = zip(*(trial() for _ in range(trials)), strict=True)
        rows.append([name, trials, sum(unsound), sum(repaired)])
    weights = {printed.weight(rng.randbytes(16)) for _ in range(_OVERHEARD)}
    covered = sum(math.comb(256, weight) for weight in weights) / 2**256
    caption = (
        "Batches accepted. A signature moves to any message whose digest has the same weight: "
        f"{_OVERHEARD} random ones covered {covered:.0%} of all messages. As the printed batch "
        "check accepts nothing, the last row uses the repaired one without its multipliers."
    )
    columns = ["signatures", "trials", PRINTED, "KTP repaired"]
    return Table("ktp-faults", "Faults", caption, columns, rows)


def _both(count: int, rng: Random) -> tuple[list[printed.Signed], list[Claim]]:
    """The same messages under the same key, in both forms."""
    key = _SCHEME.generate(seed=rng.randbytes(32))
    messages = [rng.randbytes(16) for _ in range(count)]
    public_key, signer = _SCHEME.public_key(key), _SCHEME.signer(key, seed=rng.randbytes(32))
    return (
        [printed.sign(int.from_bytes(key.secret), message, rng) for message in messages],
        [Claim(public_key, *pair) for pair in zip(messages, signer.sign(messages), strict=True)],
    )


def _honest(count: int, rng: Random) -> tuple[bool, bool]:
    signed, claims = _both(count, rng)
    return printed.accepts(signed), all_valid(_SCHEME.verify(claims))


def _moved(move: Move, rng: Random) -> tuple[bool, bool]:
    (signed,), (claim,) = _both(1, rng)
    messages = claim.message, (other := printed.of_equal_weight(claim.message, rng))
    s, beta = move(signed.s, signed.beta, *map(int.from_bytes, messages))
    is_accepted = printed.accepts([signed._replace(message=other, s=s, beta=beta)])

    r, s, beta = printed.numbers_of(claim)
    s, beta = move(s, beta, *(int.from_bytes(sha256(each).digest()) for each in messages))
    moved = printed.with_numbers(claim._replace(message=other), r, s, beta)
    return is_accepted, _SCHEME.verify([moved]).results == [True]


def _cancelling(rng: Random) -> tuple[bool, bool]:
    one, two = _both(2, rng)[1]
    claims = printed.with_cancelling_errors(one, two, rng.getrandbits(200))
    decoded = [signature for signature in map(_SCHEME.decode, claims) if signature]
    return all_hold(decoded, [1, 1]), True in _SCHEME.verify(claims).results
