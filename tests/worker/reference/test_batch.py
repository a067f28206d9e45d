"""`verify_batch` gives the oracle's verdicts, and counts its groups and fallbacks exactly."""

from dataclasses import replace
from functools import cache
from random import Random

import pytest

from sigfleet.worker.reference import batch
from sigfleet.worker.reference.batch import ALGORITHMS, verify_batch
from sigfleet.worker.reference.group import GROUP_ALGORITHMS
from tests.support.constructions import constructed
from tests.support.signatures import CURVES, Case, honest, oracle, signatures_of

P192, P256 = CURVES["P-192"], CURVES["P-256"]


@cache
def rare_cases(curve_name: str) -> dict[str, Case]:
    return constructed(CURVES[curve_name], Random(curve_name))


def built_valid(name: str) -> bool:
    return name.startswith("valid: ")


@pytest.mark.parametrize("curve_name", CURVES)
def test_the_oracle_finds_constructed_cases_as_they_were_built(curve_name):
    cases = rare_cases(curve_name)
    assert [name for name, case in cases.items() if oracle(case) != built_valid(name)] == []


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("curve_name", CURVES)
def test_constructed_cases(curve_name, algorithm):
    cases = rare_cases(curve_name)
    # Valid ones first, so that they are accepted by an equation and not by its fallback.
    names = sorted(cases, key=built_valid, reverse=True)
    if curve_name not in ("P-192", "P-256"):
        # To save time, the algorithms share out the cases of the other curves.
        names = names[ALGORITHMS.index(algorithm) :: len(ALGORITHMS)]
    verdicts, _, _ = verify_batch(algorithm, [cases[name].signature() for name in names], 3)
    assert dict(zip(names, verdicts, strict=True)) == {name: built_valid(name) for name in names}


@pytest.mark.parametrize("algorithm", GROUP_ALGORITHMS)
def test_valid_constructed_cases_never_fall_back(algorithm):
    cases = [case for name, case in rare_cases("P-192").items() if built_valid(name)]
    verdicts, groups, fallbacks = verify_batch(algorithm, signatures_of(cases), 4)
    assert (all(verdicts), groups > 20, fallbacks) == (True, True, 0)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_shuffled_curves_and_keys_agree_with_the_oracle(algorithm):
    rng = Random(algorithm)
    cases = []
    for curve in CURVES.values():
        spoiled, *valid = honest(curve, 6, 2, rng)
        cases += [spoiled.altered(), replace(spoiled, s=0), *valid]
    rng.shuffle(cases)

    counts = (2 * len(CURVES), len(CURVES)) if algorithm not in ("lanes", "individual") else (0, 0)
    assert verify_batch(algorithm, signatures_of(cases), 3) == (bytes(map(oracle, cases)), *counts)


@pytest.mark.parametrize("signers", [1, 5])
@pytest.mark.parametrize(
    ("algorithm", "size"),
    [(algorithm, size) for algorithm in GROUP_ALGORITHMS for size in range(2, 7)]
    + [("a1", 7), ("a1", 8)],
)
def test_honest_groups_are_accepted(algorithm, size, signers):
    signatures = signatures_of(honest(P256, 2 * size, signers, Random(size)))
    assert verify_batch(algorithm, signatures, size) == (b"\1" * 2 * size, 2, 0)


@pytest.mark.parametrize(
    ("count", "size", "groups"), [(0, 4, 0), (1, 4, 0), (3, 4, 1), (5, 4, 1), (6, 4, 2), (3, 1, 0)]
)
def test_a_remainder_is_a_group_unless_it_is_one_signature(count, size, groups):
    signatures = signatures_of(honest(P192, count, 1, Random(count)))
    assert verify_batch("a3", signatures, size) == (b"\1" * count, groups, 0)


def test_an_invalid_remainder_of_one_is_no_fallback():
    *valid, last = honest(P192, 3, 1, Random(1))
    assert verify_batch("a1", signatures_of([*valid, last.altered()]), 2) == (b"\1\1\0", 1, 0)


@pytest.mark.parametrize("position", [3, 4, 5])
@pytest.mark.parametrize("algorithm", GROUP_ALGORITHMS)
def test_a_bad_signature_costs_only_its_own_group(algorithm, position, monkeypatch):
    cases = honest(P192, 9, 2, Random(position))
    cases[position] = cases[position].altered()
    signatures = signatures_of(cases)
    verified_singly, verify = [], batch.individual.verify
    monkeypatch.setattr(
        batch.individual, "verify", lambda each: verified_singly.append(each) or verify(each)
    )

    verdicts = bytes(i != position for i in range(9))
    assert verify_batch(algorithm, signatures, 3) == (verdicts, 3, 1)
    assert verified_singly == signatures[3:6]


@pytest.mark.parametrize("algorithm", GROUP_ALGORITHMS)
@pytest.mark.parametrize(
    "name",
    [
        "invalid: r = 0",
        "invalid: s = n",
        "invalid: r is no x coordinate",
        "invalid: r below p - n",
        "valid: x(R) = r + n",
        "valid: x(R) = r, just below p - n",
    ],
)
def test_a_group_closes_around_a_signature_that_cannot_join(algorithm, name):
    first, last = honest(P192, 2, 1, Random(name))
    signatures = signatures_of([first, rare_cases("P-192")[name], last])
    assert verify_batch(algorithm, signatures, 2) == (bytes([1, built_valid(name), 1]), 1, 0)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_values_beyond_any_encoding_are_invalid(algorithm):
    (valid,) = signatures_of(honest(P192, 1, 1, Random(2)))
    shifts = (-P192.n, P192.n, P192.n << 600)
    signatures = [valid._replace(r=valid.r + shift) for shift in shifts]
    signatures += [valid._replace(s=valid.s + shift) for shift in shifts]
    assert verify_batch(algorithm, [*signatures, valid], 2) == (bytes(6) + b"\1", 0, 0)


def test_bad_arguments_are_refused():
    with pytest.raises(ValueError, match="'a4' is not one of"):
        verify_batch("a4", [], 4)
    with pytest.raises(ValueError, match="group size"):
        verify_batch("a1", [], 0)
