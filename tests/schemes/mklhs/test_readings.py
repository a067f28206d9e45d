from dataclasses import replace
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sigfleet.common.errors import SigfleetError
from sigfleet.schemes.mklhs import readings
from tests.support.mklhs import BLS, BN, MKLHS, Sensor, results

on_both_curves = pytest.mark.parametrize("curve", [BLS, BN])
NORTH = Sensor("north")


def shifted(sensor, claim, gamma=0, beta=0):
    """With these multiples of g1 added to its points."""
    curve, signed = sensor.curve, readings.decode(claim)
    moved = (
        curve.sum([(1, p), (k, curve.g1)]) for p, k in [(signed.gamma, gamma), (signed.beta, beta)]
    )
    points = b"".join(map(curve.pairing.compress_g1, moved))
    return claim._replace(signature=points + claim.signature[96:])


@on_both_curves
def test_the_signature_covers_every_byte_of_the_message(curve):
    claim = Sensor("north", curve).reading(1, -20.5)
    edits = [(b"20.5", b"20.6"), (b"20.5", b"20.50"), (b":1", b":2"), (b"40", b"41"), (b"}", b"} ")]
    edits += [
        (b"-20.5", b"null"),
        (b"}", b""),
        (b"20.5", b"1e99999999999999999999"),
        (b"{", b"\xff"),
    ]
    altered = [claim._replace(message=claim.message.replace(*edit)) for edit in edits]
    altered.append(claim._replace(message=b"[" * 100_000))
    assert results(claim, *altered) == [True] + [False] * len(altered)


def test_the_part_that_adds_up_must_hold_too():
    first, second = NORTH.reading(1, 20), NORTH.reading(2, 20)
    spliced = first._replace(signature=second.signature[:48] + first.signature[48:])
    assert results(spliced) == [False]
    assert results(spliced, second) == [False, True]


def test_the_layout_and_the_key_cannot_be_swapped():
    claim = NORTH.signed(b'{"seq":1,"num":1,"value":20}', dataset="a")
    edits = [(b"\x01a", b"\x01b"), (b"\x03seq", b"\x03num"), (b"\x06\x01", b"\x05\x01")]
    layouts = [claim.signature[96:].replace(*edit) for edit in edits]
    altered = [claim._replace(signature=claim.signature[:96] + layout) for layout in layouts]
    assert results(claim, *altered, claim._replace(key=Sensor("south").key)) == [True] + [False] * 4


@on_both_curves
def test_errors_that_would_cancel_in_a_plain_sum_are_found(curve):
    sensor = Sensor("north", curve)
    first, second = sensor.reading(1, 20), sensor.reading(2, 21)
    assert (
        results(shifted(sensor, first, gamma=1), shifted(sensor, second, gamma=-1)) == [False] * 2
    )
    assert results(shifted(sensor, first, beta=1), shifted(sensor, second, beta=-1)) == [False] * 2
    assert results(shifted(sensor, first, gamma=1, beta=-1), second) == [False, True]


def test_honest_groups_need_no_fallback():
    sensors = [Sensor("a"), Sensor("b"), Sensor("c", BN)]
    outcome = MKLHS.verify([each.reading(tag, -tag) for tag in range(3) for each in sensors])
    assert (outcome.results, outcome.groups, outcome.fallbacks) == ([True] * 9, 2, 0)


@cache
def pool():
    """Claims of every kind, with what each gets alone."""
    claims = []
    for sensor in (NORTH, Sensor("south"), Sensor("east", BN)):
        good = [sensor.reading(tag, tag - 1.5) for tag in range(4)]
        claims += good * 3
        claims += [shifted(sensor, good[0], gamma=k) for k in (1, -1)]
        claims += [good[1]._replace(message=good[2].message), good[1]._replace(signature=b"")]
    alone = {claim: results(claim)[0] for claim in set(claims)}
    assert set(alone.values()) == {True, False, "bad_signature_encoding"}
    return claims, alone


@settings(max_examples=15)
@given(st.lists(st.integers(0, 47), min_size=2, max_size=30))
def test_batch_verdicts_equal_single_ones(choices):
    claims, alone = pool()
    batch = [claims[choice] for choice in choices]
    assert results(*batch) == [alone[claim] for claim in batch]


def test_a_signature_of_the_wrong_form_is_refused_before_any_arithmetic(monkeypatch):
    claim = NORTH.reading(1, 20)
    points, layout = claim.signature[:96], claim.signature[96:]
    cuts = [claim.signature[:length] for length in range(len(claim.signature))]
    odd = [
        claim.signature + bytes(1 << 20),
        points + b"\xff" + layout[1:],
        points + b"\0\1\xff\0\0",
    ]
    monkeypatch.setattr(NORTH.curve, "pairing", None)
    found = results(*(claim._replace(signature=each) for each in cuts + odd))
    assert set(found) == {"bad_signature_encoding"}


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ("20.5", "not a JSON object"),
        ("warm", "not JSON"),
        ('{"seq":1,"value":1,"note":"]]\\"]","deep":' + "[" * 64 + "]" * 64 + "}", "64 deep"),
        ('{"seq":1}', "value 'value' is missing"),
        ('{"value":1}', "tag 'seq' is missing"),
        ('{"seq":1.5,"value":1}', "not a whole number"),
        ('{"seq":"\\ud800","value":1}', "not text"),
        ('{"seq":1,"value":"1"}', "not a number"),
        ('{"seq":1,"value":true}', "not a number"),
        ('{"seq":1,"value":NaN}', "not a number"),
        ('{"seq":1,"value":1,"value":2}', "a field twice"),
        ('{"seq":1,"value":0.30000000000000004}', "more than 6 decimals"),
        ('{"seq":1,"value":1e-999999999}', "more than 6 decimals"),
        ('{"seq":1,"value":-1e24}', r"not below 10\^24"),
        ('{"seq":1,"value":1e999999999}', r"not below 10\^24"),
    ],
)
def test_a_message_without_one_exact_value_is_not_signed(message, cause):
    with pytest.raises(SigfleetError, match=cause):
        NORTH.signed(message.encode())


@pytest.mark.parametrize(
    "options", [{"decimals": "19"}, {"decimals": "-1"}, {"decimals": "two"}, {"dataset": "x" * 256}]
)
def test_unusable_options_are_named(options):
    with pytest.raises(SigfleetError, match=next(iter(options))):
        NORTH.reading(1, 20, **options)


@pytest.mark.parametrize("secret", [NORTH.private.secret[:3], bytes(32), b"\xff" * 32])
def test_a_damaged_private_key_does_not_sign(secret):
    with pytest.raises(SigfleetError, match="damaged"):
        MKLHS.signer(replace(NORTH.private, secret=secret), seed=b"")
