"""The repaired scheme against `ecdsa`'s curve arithmetic, and against the paper's faults."""

from hashlib import sha256
from random import Random

import pytest
from ecdsa import NIST256p
from ecdsa.ellipticcurve import INFINITY
from hypothesis import given, settings
from hypothesis import strategies as st

from sigfleet.common.arithmetic.points import points_of
from sigfleet.experiments.schemes import ktp_printed as printed
from sigfleet.experiments.schemes.ktp_printed import CURVE, numbers_of, with_numbers
from sigfleet.schemes import screening
from sigfleet.schemes.interface import Claim
from sigfleet.schemes.ktp.kglp import kglp
from tests.support.schemes import Sender, flipped

G, N = NIST256p.generator, CURVE.n


@pytest.fixture
def sender():
    return Sender("ktp")


def digest(data):
    return int.from_bytes(sha256(data).digest())


def affine(point):
    return None if point == INFINITY else (point.x(), point.y())


def challenge(key, message, r, beta):
    return digest(b"sigfleet ktp 1\0" + key + r.to_bytes(32) + beta.to_bytes(32) + message)


def signed_as_documented(sender, *, parity=0, beta=77, r=None, k=None):
    """With a nonce point whose y has this parity, unless k is given."""
    if k is None:
        k = 12345 if (12345 * G).y() % 2 == parity else N - 12345
    r = (k * G).x() if r is None else r
    d, c = int.from_bytes(sender.private.secret), challenge(sender.key, b"21.5", r, beta)
    s = (k - beta * digest(b"21.5") + c * d) % N
    return with_numbers(Claim(sender.key, b"21.5", b""), r, s, beta)


def alone_and_in_a_group(sender, claim):
    return [*sender.results(claim), sender.results(claim, *sender.claims(2))[0]]


scalars = st.integers(0, N) | st.sampled_from([0, 1, N - 1])


@settings(max_examples=25)
@given(st.lists(st.tuples(scalars, st.integers(-2, 2)), max_size=14), st.integers(1, 6))
def test_kglp_sums_equal_opposite_and_infinite_points(terms, per_table):
    points = [(scalar, affine(multiple % N * G)) for scalar, multiple in terms]
    total = sum(scalar * multiple for scalar, multiple in terms) % N
    assert kglp(points_of(CURVE), points, per_table) == affine(total * G)


def test_the_documented_equation_holds_in_both_directions(sender):
    assert alone_and_in_a_group(sender, signed_as_documented(sender)) == [True, True]
    key = int.from_bytes(sender.private.secret) * G
    assert sender.key == b"sfpk\1\x09ktp/P-256" + key.to_bytes("raw")
    for claim in sender.claims(6):
        r, s, beta = numbers_of(claim)
        c = challenge(claim.key, claim.message, r, beta)
        nonce = (s + beta * digest(claim.message)) * G + -c % N * key
        assert (nonce.x(), nonce.y() % 2) == (r, 0)


@pytest.mark.parametrize(
    "flaw",
    [
        {"parity": 1},
        {"beta": 0},
        {"beta": N},
        {"k": 0, "r": CURVE.gx},
        {"r": 1},
        {"r": CURVE.p + 5},
    ],
    ids=["odd y", "no β", "β of n", "infinity", "r off the curve", "r above p"],
)
def test_a_signers_own_flaws_fail_alone_and_in_a_group(flaw, sender):
    assert alone_and_in_a_group(sender, signed_as_documented(sender, **flaw)) == [False, False]


@pytest.mark.parametrize(("r", "s"), [(5, 0), (5, N), (CURVE.p + 5, 1)])
def test_numbers_out_of_range_reach_no_equation(r, s, sender):
    claim = Claim(sender.key, b"", b"")
    assert sender.scheme.decode(with_numbers(claim, r, s, 1)) is None
    assert sender.scheme.decode(with_numbers(claim, 5, 1, 1))


def test_each_key_of_a_group_has_its_own_term():
    senders = [Sender("ktp", name=name) for name in "abcdefg"]
    outcome = senders[0].scheme.verify([claim for each in senders for claim in each.claims(2)])
    assert (outcome.results, outcome.groups, outcome.fallbacks) == ([True] * 14, 1, 0)


@pytest.mark.parametrize("move", [printed.moved_by_s, printed.moved_by_beta])
def test_a_signature_does_not_move_to_a_message_of_equal_weight(move, sender):
    (claim,) = sender.claims(1)
    other = printed.of_equal_weight(claim.message, Random(0))
    r, s, beta = numbers_of(claim)
    s, beta = move(s, beta, digest(claim.message), digest(other))
    assert sender.results(with_numbers(claim._replace(message=other), r, s, beta)) == [False]


def test_s_and_beta_cannot_be_traded_for_each_other(sender):
    (claim,) = sender.claims(1)
    r, s, beta = numbers_of(claim)
    traded = with_numbers(claim, r, (s - digest(claim.message)) % N, beta + 1)
    assert sender.results(traded) == [False]


def test_errors_cancel_only_without_multipliers(sender, monkeypatch):
    claims = printed.with_cancelling_errors(*sender.claims(2), error=9)
    assert sender.results(*claims) == [False, False]
    monkeypatch.setattr(screening, "draw_multipliers", lambda count: [1] * count)
    assert sender.results(*claims) == [True, True]


def test_a_key_off_the_curve_or_unreduced_is_refused(sender):
    x, y = map(int, points_of(CURVE).lift(5))
    for body in (
        flipped(sender.key_body, -1),
        bytes(64),
        (x + CURVE.p).to_bytes(32) + y.to_bytes(32),
    ):
        claim = sender.claims(1)[0]._replace(key=sender.key_with(body))
        assert sender.results(claim) == ["bad_key: public_key is not a point on P-256"]
