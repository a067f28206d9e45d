"""The native batch equations against the reference, group by group, and ECDSA*'s hints."""

from dataclasses import replace
from functools import cache
from random import Random

import pytest

from sigfleet import _kernel
from sigfleet.common.keyring import make_reader
from sigfleet.common.settings import Settings
from sigfleet.pipeline.sources.files import batch_of_lines
from sigfleet.worker.reference.batch import verify_batch
from sigfleet.worker.reference.group import GROUP_ALGORITHMS, check_group
from tests.support.constructions import (
    constructed,
    degenerate_groups,
    forged_from_public_key,
    forged_with_secret,
    twist_group,
    wrapped_x_group,
)
from tests.support.records import Device, lines, outcome
from tests.support.signatures import CURVES, honest, signatures_of

each_backend = pytest.mark.parametrize("backend", _kernel.BACKENDS)
each_algorithm = pytest.mark.parametrize("algorithm", GROUP_ALGORITHMS)
each_curve = pytest.mark.parametrize("curve", ["P-192", "P-224", "P-256", "secp256k1"])


def parsed(cases):
    return make_reader(Settings(), None).read_batch(
        batch_of_lines(lines(case.record() for case in cases), 0), 0
    )


@cache
def groups_on(curve_name):
    """Groups by size, each with whether all its signatures are valid."""
    curve, rng = CURVES[curve_name], Random(curve_name)
    groups = [(group, True) for group in degenerate_groups(curve, rng).values()]
    groups += [(forge(curve, rng), False) for forge in (forged_with_secret, forged_from_public_key)]
    for size in range(2, 6):
        for signers in (1, size):
            good = honest(curve, size, signers, rng)
            groups += [(good, True), ([good[0].altered(), *good[1:]], False)]
            groups += [([*good[:-1], good[-1].altered()], False)]
    sizes = {len(group) for group, _ in groups}
    return {size: [each for each in groups if len(each[0]) == size] for size in sizes}


def both_answers(backend, algorithm, groups, multipliers, *, as_published):
    """All the groups go through the kernel side by side, so none may disturb another."""
    batch = parsed(case for group, _ in groups for case in group)
    native = _kernel.Verifier(backend, 1 << 30).group_answers(
        batch, algorithm, [z.to_bytes(20) for z in multipliers], as_published
    )
    reference = [check_group(algorithm, signatures_of(group), multipliers) for group, _ in groups]
    return native, [answer.name.lower() for answer in reference]


@each_backend
@each_algorithm
@each_curve
@pytest.mark.parametrize("as_published", [True, False], ids=["plain", "halved"])
def test_both_forms_agree_under_random_multipliers(backend, algorithm, curve, as_published):
    rng = Random(1)
    for size, groups in groups_on(curve).items():
        multipliers = [1, *(rng.getrandbits(129 + size) | 1 for _ in range(size - 1))]
        answers = both_answers(backend, algorithm, groups, multipliers, as_published=as_published)
        assert answers[0] == answers[1] == ["accept" if valid else "fail" for _, valid in groups]


@each_backend
@each_algorithm
@each_curve
def test_both_forms_agree_as_published(backend, algorithm, curve):
    seen = set()
    for size, groups in groups_on(curve).items():
        native, reference = both_answers(backend, algorithm, groups, [1] * size, as_published=True)
        assert native == reference
        seen |= {(answer, valid) for answer, (_, valid) in zip(native, groups, strict=True)}
    assert seen >= {("accept", True), ("fail", False), ("undecided", True), ("accept", False)}


@each_backend
@each_algorithm
@pytest.mark.parametrize("group_of", [wrapped_x_group, twist_group])
def test_both_forms_keep_the_same_signatures_out_of_groups(backend, algorithm, group_of):
    cases = group_of(CURVES["P-256"], Random(2)) + honest(CURVES["P-256"], 1, 1, Random(3))
    native = _kernel.Verifier(backend, 0).verify(parsed(cases), algorithm, 8)
    assert native == verify_batch(algorithm, signatures_of(cases), 8)
    assert native[1:] == (1, 0)


@each_backend
@each_algorithm
def test_the_largest_group_is_verified_and_a_larger_refused(backend, algorithm):
    size = _kernel.largest_group(algorithm)
    verifier, batch = (
        _kernel.Verifier(backend, 0),
        parsed(honest(CURVES["P-192"], size, 2, Random(4))),
    )
    assert verifier.verify(batch, algorithm, size) == (b"\1" * size, 1, 0)
    with pytest.raises(ValueError, match=f"{algorithm} has no groups of {size + 1}"):
        verifier.verify(batch, algorithm, size + 1)


@each_backend
@each_curve
def test_exactly_one_hint_lets_a_valid_signature_pass_the_equation(backend, curve):
    verifier = _kernel.Verifier(backend, 0)
    (companion,) = honest(CURVES[curve], 1, 1, Random(5))
    for name, case in constructed(CURVES[curve], Random(6)).items():
        is_valid, passes = name.startswith("valid"), 0
        for hint in range(4):
            batch = parsed([replace(case, hint=hint), companion])
            holds, groups, fallbacks = verifier.verify(batch, "ecdsa-star", 2)
            assert holds == bytes([is_valid, True]), (name, hint)
            passes += (groups, fallbacks) == (1, 0)
        assert passes == is_valid, name


@pytest.mark.parametrize("hint", [4, -1, 1.5, "one", "1", "", True, [0], {}, 10**30], ids=repr)
def test_a_hint_that_makes_no_sense_changes_no_verdict(hint):
    record = Device("meter").carrying() | {"recovery_id": hint}
    assert outcome(record, algorithm="ecdsa-star") == "valid"
