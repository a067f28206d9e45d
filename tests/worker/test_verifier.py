"""What a verifier counts, under every algorithm that checks groups."""

from dataclasses import replace
from random import Random

from sigfleet.common.verdicts import Verdicts
from sigfleet.pipeline.sources.files import batch_of_lines
from sigfleet.worker.verifier import BatchVerifier
from tests.support.constructions import forged_from_public_key, forged_with_secret
from tests.support.engines import GROUP_ENGINES, each_engine
from tests.support.records import lines
from tests.support.signatures import CURVES, honest

P256 = CURVES["P-256"]


def verified(cases, engine, group_size=None) -> tuple[list[bool], int, int]:
    """Which are valid, the groups, and the fallbacks."""
    verifier = BatchVerifier(replace(engine.settings, group_size=group_size), None)
    reply = verifier.verify(batch_of_lines(lines(case.record() for case in cases), 0))
    return Verdicts([reply.verdicts]).valid, verifier.node(0).groups, verifier.node(0).fallbacks


@each_engine(GROUP_ENGINES)
def test_only_groups_with_a_bad_signature_fall_back(engine):
    cases = honest(P256, 48, 5, Random(1))
    valid, groups, fallbacks = verified(cases, engine)
    assert (valid, groups > 0, fallbacks) == ([True] * 48, True, 0)

    cases[5], cases[40] = cases[5].altered(), cases[40].altered()
    assert verified(cases, engine, 4) == ([n not in (5, 40) for n in range(48)], 12, 2)


@each_engine(GROUP_ENGINES)
def test_a_forged_pair_falls_back_and_an_honest_one_does_not(engine):
    rng = Random(2)
    for forge in (forged_with_secret, forged_from_public_key):
        assert verified(forge(P256, rng), engine, 2) == ([False, False], 1, 1)
    assert verified(honest(P256, 2, 1, rng), engine, 2) == ([True, True], 1, 0)
