"""The batch equations as published (all multipliers 1) and in their sound form."""

import random
from random import Random

import pytest

from sigfleet.common.arithmetic.points import points_of
from sigfleet.worker.reference import a3
from sigfleet.worker.reference.answer import Answer
from sigfleet.worker.reference.batch import verify_batch
from sigfleet.worker.reference.group import GROUP_ALGORITHMS, check_group, draw_multipliers
from tests.support.constructions import (
    degenerate_groups,
    forged_from_public_key,
    forged_with_secret,
    other_root_case,
    twist_group,
    wrapped_x_group,
)
from tests.support.signatures import CURVES, honest, oracle, signatures_of

ACCEPT, FAIL, UNDECIDED = Answer.ACCEPT, Answer.FAIL, Answer.UNDECIDED
P256 = CURVES["P-256"]

# The answers of the published A1, A2 and A3.
DEGENERATE = {
    "duplicate, adjacent": [ACCEPT, UNDECIDED, UNDECIDED],
    "equal r, adjacent": [ACCEPT, UNDECIDED, UNDECIDED],
    "duplicate, apart": [ACCEPT, ACCEPT, ACCEPT],
    "negated s, adjacent": [ACCEPT, UNDECIDED, UNDECIDED],
    "negated s, apart": [ACCEPT, UNDECIDED, ACCEPT],
    "subset sums to zero": [ACCEPT, UNDECIDED, ACCEPT],
    "third nonce is the sum": [ACCEPT, UNDECIDED, UNDECIDED],
    "nonces sum to zero": [UNDECIDED, UNDECIDED, UNDECIDED],
}


def published(cases):
    group = signatures_of(cases)
    return [check_group(algorithm, group, [1] * len(group)) for algorithm in GROUP_ALGORITHMS]


def sound(cases):
    """What `verify_batch` makes of the cases as one group, if all algorithms agree."""
    group = signatures_of(cases)
    (outcome,) = {verify_batch(algorithm, group, len(group)) for algorithm in GROUP_ALGORITHMS}
    return outcome


@pytest.mark.parametrize("curve_name", ["P-224", "secp192k1"])
def test_related_nonces_trouble_only_the_published_form(curve_name):
    groups = degenerate_groups(CURVES[curve_name], Random(curve_name))
    assert {name: published(cases) for name, cases in groups.items()} == DEGENERATE
    for name, cases in groups.items():
        assert all(map(oracle, cases)), name
        assert sound(cases) == (b"\1" * len(cases), 1, 0), name


def test_a_valid_signature_whose_x_exceeds_n_stays_out_of_the_equation():
    cases = wrapped_x_group(P256, Random(1))
    assert all(map(oracle, cases))
    assert published(cases) == [UNDECIDED] * 3
    assert sound(cases) == (b"\1\1\1", 1, 0)


def test_twist_points_that_would_fool_a3_never_reach_it():
    cases = twist_group(P256, Random(2))
    assert list(map(oracle, cases)) == [True, False, False, False]
    curve, xs = points_of(P256), [case.r for case in cases]
    assert a3.check(curve, xs, curve.lift(xs[0])) is ACCEPT

    assert published(cases) == [UNDECIDED] * 3
    assert sound(cases) == (b"\1\0\0\0", 0, 0)


@pytest.mark.parametrize("curve_name", ["P-256", "secp256k1"])
def test_a_group_of_one_compares_x_and_not_just_y(curve_name):
    curve, rng = CURVES[curve_name], Random(curve_name)
    case = other_root_case(curve, rng)
    assert not oracle(case)
    assert published([case]) == [FAIL] * 3
    assert sound([case]) == (b"\0", 0, 0)
    assert published(honest(curve, 1, 1, rng)) == [ACCEPT] * 3


@pytest.mark.parametrize("forge", [forged_with_secret, forged_from_public_key])
@pytest.mark.parametrize("curve_name", CURVES)
def test_cancelling_errors_pass_only_the_published_form(curve_name, forge):
    cases = forge(CURVES[curve_name], Random(curve_name))
    assert not any(map(oracle, cases))
    assert published(cases) == [ACCEPT] * 3
    assert sound(cases) == (b"\0\0", 1, 1)


@pytest.mark.parametrize("forge", [forged_with_secret, forged_from_public_key])
def test_forgeries_cannot_hide_among_valid_signatures(forge):
    rng = Random(3)
    valid, forged = honest(P256, 2, 2, rng), forge(P256, rng)
    cases = [valid[0], forged[0], valid[1], forged[1]]
    assert published(cases) == [ACCEPT] * 3
    assert sound(cases) == (b"\1\0\1\0", 1, 1)


@pytest.mark.parametrize("algorithm", GROUP_ALGORITHMS)
def test_every_choice_of_signs_is_found(algorithm):
    cases = honest(CURVES["P-192"], 4, 1, Random(4))
    for signs in range(16):
        group = [case.negated() if signs >> i & 1 else case for i, case in enumerate(cases)]
        assert check_group(algorithm, signatures_of(group), [1, 2, 3, 5]) is ACCEPT, signs


def test_an_invalid_signature_fails_its_group():
    *valid, last = honest(P256, 4, 2, Random(5))
    assert published([*valid, last.altered()]) == [FAIL] * 3


@pytest.mark.parametrize("size", [2, 8])
def test_multipliers_are_wide_and_fresh_whatever_the_seed(size):
    state, drawn = random.getstate(), []
    for _ in range(200):
        random.setstate(state)
        first, *others = draw_multipliers(size)
        assert (first, len(others)) == (1, size - 1)
        drawn += others
    assert len(set(drawn)) == len(drawn)
    assert max(drawn).bit_length() == 128 + size


def test_malformed_groups_are_refused():
    group = signatures_of(honest(P256, 2, 1, Random(6)))
    stranger = honest(CURVES["P-192"], 1, 1, Random(6))[0].signature()
    with pytest.raises(ValueError, match="'lanes' is not one of"):
        check_group("lanes", group, [1, 1])
    for mixed in ([], [group[0], stranger]):
        with pytest.raises(ValueError, match="exactly one curve"):
            check_group("a1", mixed, [1] * len(mixed))
    # A multiplier ≡ 0 would leave its signature unchecked.
    for multipliers in ([1], [1, 0], [1, P256.n]):
        with pytest.raises(ValueError, match="one multiplier"):
            check_group("a1", group, multipliers)
