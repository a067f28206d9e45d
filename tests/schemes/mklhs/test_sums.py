import json
from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sigfleet.common.errors import SigfleetError
from sigfleet.common.settings import Settings
from sigfleet.schemes.keyrings import programs_of
from sigfleet.schemes.mklhs import readings
from sigfleet.schemes.mklhs.fixed_point import MAX_DIGITS
from sigfleet.schemes.mklhs.groups import CURVES
from sigfleet.schemes.mklhs.programs import MAX_INPUTS, Program
from sigfleet.schemes.mklhs.trust import Listed
from tests.support.mklhs import BLS, BN, Sensor, combined, program, program_of, ring, sum_result

NORTH, SOUTH = Sensor("north"), Sensor("south")
RING = ring(NORTH, SOUTH)
BOTH = program({"key_id": "north", "tags": [1, 2]}, {"key_id": "south", "tag": 1})
READINGS = [NORTH.reading(1, 20), NORTH.reading(2, 21.5), SOUTH.reading(1, -3)]
MESSAGE, SIGNATURE = combined(BOTH, RING, READINGS)
ORDER, UNIT = CURVES[BLS].order, 10**6


def scalars(*numbers):
    return b"".join((number % ORDER).to_bytes(32) for number in numbers)


def test_a_sum_is_a_point_and_each_signers_share():
    assert MESSAGE == b'{"version":1,"seq":1,"dataset":"","field":"value","sum":38.5,"weight":3}'
    assert SIGNATURE[48:] == scalars(41_500_000, -3_000_000)
    assert sum_result(BOTH, RING, MESSAGE, SIGNATURE) is True


def numbers(places, size):
    return st.decimals(-size, size, places=places, allow_nan=False)


@pytest.mark.parametrize(("curve", "share_bytes"), [(BLS, 32), (BN, 48)])
@settings(max_examples=12)
@given(
    st.lists(
        st.tuples(st.sampled_from("abc"), numbers(6, 10**20), numbers(3, 999).filter(bool)),
        min_size=1,
        max_size=4,
    )
)
def test_weighted_sums_of_signed_decimals_are_exact(curve, share_bytes, terms):
    sensors = {name: Sensor(name, curve) for name, _, _ in terms}
    inputs = [
        {"key_id": name, "tag": tag, "weight": float(w)} for tag, (name, _, w) in enumerate(terms)
    ]
    claims = [sensors[name].reading(tag, value) for tag, (name, value, _) in enumerate(terms)]
    total, keys = program(*inputs), ring(*sensors.values())
    message, signature = combined(total, keys, claims)
    stated = json.loads(message, parse_float=Fraction)
    assert stated["sum"] == sum(Fraction(value) * Fraction(weight) for _, value, weight in terms)
    assert stated["weight"] == sum(Fraction(weight) for _, _, weight in terms)
    assert len(signature) == 48 + share_bytes * len(sensors)
    assert sum_result(total, keys, message, signature) is True


def test_no_sum_can_wrap():
    assert min(each.order for each in CURVES.values()) // 2 > MAX_INPUTS * 10 ** (2 * MAX_DIGITS)
    value, weight = Decimal("-" + "9" * 24 + ".999999"), 10**18 - 1
    total = program({"key_id": "north", "tag": 1, "weight": weight})
    message, signature = combined(total, RING, [NORTH.reading(1, value)])
    assert json.loads(message, parse_float=Fraction)["sum"] == Fraction(value) * weight
    assert sum_result(total, RING, message, signature) is True


def test_the_stated_sum_must_be_that_of_the_shares():
    for edit in [(b"38.5", b"39.5"), (b'"weight":3', b'"weight":2'), (b"}", b',"unit":"K"}')]:
        assert sum_result(BOTH, RING, MESSAGE.replace(*edit), SIGNATURE) is False


def test_shares_cannot_be_changed_or_moved():
    raised = SIGNATURE[:48] + scalars(42_500_000, -3_000_000)
    moved = SIGNATURE[:48] + scalars(42_500_000, -4_000_000)
    assert sum_result(BOTH, RING, MESSAGE.replace(b"38.5", b"39.5"), raised) is False
    assert sum_result(BOTH, RING, MESSAGE, moved) is False


def test_there_must_be_one_canonical_share_for_each_signer(monkeypatch):
    unreduced = SIGNATURE[:48] + (41_500_000 + ORDER).to_bytes(32) + SIGNATURE[80:]
    monkeypatch.setattr(CURVES[BLS], "pairing", None)  # Nor does the refusal cost arithmetic.
    for signature in (unreduced, SIGNATURE + scalars(0), SIGNATURE[:80], SIGNATURE[:-1], b""):
        assert sum_result(BOTH, RING, MESSAGE, signature) == "bad_signature_encoding"


@pytest.mark.parametrize(
    ("inputs", "fields", "edit"),
    [
        ([("north", [1, 3]), ("south", [1])], {}, (b"", b"")),
        ([("south", [1, 2]), ("north", [1])], {}, (b"", b"")),
        ([("north", [1, 2]), ("south", [1])], {"dataset": "x"}, (b'""', b'"x"')),
        ([("north", [1, 2]), ("south", [1])], {"field": "rh"}, (b"value", b"rh")),
        ([("north", [1, 2]), ("south", [1])], {"decimals": 5}, (b"38.5", b"385")),
    ],
    ids=["tag", "signer", "dataset", "field", "scale"],
)
def test_a_sum_holds_for_no_other_program(inputs, fields, edit):
    other = program(*({"key_id": name, "tags": tags} for name, tags in inputs), **fields)
    assert sum_result(other, RING, MESSAGE.replace(*edit), SIGNATURE) is False


def forged_sum(dataset, tag, value, gamma):
    total = program({"key_id": "north", "tag": tag}, dataset=dataset)
    stated = (
        f'{{"version":1,"seq":1,"dataset":"{dataset}","field":"value","sum":{value},"weight":1}}'
    )
    signature = NORTH.curve.pairing.compress_g1(gamma) + scalars(value * UNIT)
    return sum_result(total, RING, stated.encode(), signature)


def gamma_of(dataset, tag, value):
    return readings.decode(NORTH.reading(tag, value, dataset=dataset)).gamma


def test_three_labels_do_not_yield_a_fourth():
    """They would, were the dataset and the tag hashed apart and added."""
    terms = [(1, gamma_of("a", 2, 5)), (1, gamma_of("b", 1, 7)), (-1, gamma_of("a", 1, 3))]
    assert forged_sum("b", 2, 9, gamma_of("b", 2, 9)) is True
    assert forged_sum("b", 2, 9, NORTH.curve.sum(terms)) is False


def test_the_parts_of_a_label_do_not_run_together():
    claim = NORTH.signed(b'{"seq":1,"alue":5}', dataset="av", **{"value-field": "alue"})
    assert forged_sum("a", 1, 5, readings.decode(claim).gamma) is False


def test_two_values_under_one_label_would_let_anyone_forge():
    """This is what the signer's ledger prevents."""
    leak = NORTH.curve.sum([(1, gamma_of("a", 1, 4)), (-1, gamma_of("a", 1, 3))])
    forged = NORTH.curve.sum([(1, gamma_of("b", 2, 20)), (79, leak)])
    assert forged_sum("b", 2, 99, forged) is True
    with pytest.raises(SigfleetError, match="two values are signed under tag '1' of 'north'"):
        combined(BOTH, RING, [*READINGS, NORTH.reading(1, 19)])


@pytest.mark.parametrize(
    "idle",
    [
        [{"key_id": "south", "tag": 1, "weight": 0}],
        [{"key_id": "south", "tag": 1}, {"key_id": "south", "tag": "1", "weight": -1}],
        [{"key_id": "south", "tag": 1}, {"key_id": "alias", "tag": 1, "weight": -1}],
    ],
    ids=["zero", "cancelling", "cancelling under two ids"],
)
def test_a_signer_without_inputs_cannot_shift_the_sum(idle):
    total, keys = program({"key_id": "north", "tag": 1}, *idle), RING | {"alias": RING["south"]}
    message, signature = combined(total, keys, READINGS)
    assert (len(signature), sum_result(total, keys, message, signature)) == (80, True)

    curve = SOUTH.curve
    gamma = curve.sum([(1, curve.read_point(signature[:48])), (SOUTH.secret * UNIT, curve.g1)])
    forged = curve.pairing.compress_g1(gamma) + signature[48:] + scalars(UNIT)
    assert sum_result(total, keys, message.replace(b"20", b"21"), forged) is not True


def test_a_repeated_label_counts_twice():
    total = program({"key_id": "north", "tags": [1, 1, 2]})
    assert b'"sum":61.5,"weight":3' in combined(total, RING, READINGS)[0]


def test_a_program_must_keep_an_input_once_its_keys_are_known():
    total = program({"key_id": "south", "tag": 1}, {"key_id": "alias", "tag": 1, "weight": -1})
    assert sum_result(total, RING | {"alias": RING["south"]}, b"", b"") == "key_mismatch"


def test_a_reload_does_not_read_the_programs_again():
    settings = Settings(
        programs=(("total.json", json.dumps(program_of({"key_id": "a", "tag": 1}))),)
    )
    assert programs_of(settings) is programs_of(settings)
    assert programs_of(Settings()) is None


def test_signers_must_share_a_curve():
    assert sum_result(BOTH, ring(NORTH, Sensor("south", BN)), MESSAGE, SIGNATURE) == "key_mismatch"


def test_of_several_keys_the_one_in_force_or_the_one_named_counts():
    other = Sensor("another").key
    rotated = RING | {"south": [*RING["south"], Listed(other, "expired_key")]}
    overlapping = RING | {"south": [Listed(other, None), *RING["south"]]}
    pinned = {"key_id": "south", "tag": 1, "public_key": SOUTH.key.hex()}
    chosen = program({"key_id": "north", "tags": [1, 2]}, pinned)
    assert sum_result(BOTH, rotated, MESSAGE, SIGNATURE) is True
    assert sum_result(BOTH, overlapping, MESSAGE, SIGNATURE) == "key_mismatch"
    assert sum_result(chosen, overlapping, MESSAGE, SIGNATURE) is True
    replaced = RING | {"south": [Listed(other, None)]}
    assert sum_result(chosen, replaced, MESSAGE, SIGNATURE) == "unknown_key"


def test_the_aggregator_passes_over_forgeries_and_names_what_it_lacks():
    forged = READINGS[2]._replace(message=READINGS[2].message.replace(b"-3", b"30"))
    junk = READINGS[0]._replace(signature=b"?")
    assert combined(BOTH, RING, [forged, junk, *READINGS, *READINGS]) == (MESSAGE, SIGNATURE)
    with pytest.raises(SigfleetError, match="for tag '1' of 'south', only an invalid one"):
        combined(BOTH, RING, [*READINGS[:2], forged])
    with pytest.raises(SigfleetError, match=r"nor for 2 more; .* 6 decimals, .* 2 decimals"):
        combined(BOTH, RING, [NORTH.reading(1, 20, decimals="2")])


ONE = {"key_id": "north", "tag": 1}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        (program_of(), "at least one input"),
        (program_of(ONE | {"weight": 0}), "all come to zero"),
        (program_of(ONE, ONE | {"weight": -1}), "all come to zero"),
        (program_of(ONE, version=2, novelty=1), "format version 2"),
        (program_of(ONE, version=None), "version is missing"),
        (program_of(ONE, name=""), "name is empty"),
        (program_of(ONE, decimals=19), "decimals must be"),
        (program_of(ONE, seq=-1), "seq is not"),
        (program_of(ONE, decimal=2), "field 'decimal' is not one of"),
        (program_of(ONE, ONE | {"wieght": 2}), "input 2: field 'wieght'"),
        (program_of(ONE | {"weight": 1e18}), r"weight is not below 10\^18"),
        (program_of(ONE | {"weight": 1 / 3}), "more than 12 decimals"),
        (program_of(ONE | {"tags": [1]}), "either tag or tags"),
        (program_of(ONE | {"public_key": 5}), "not in hex"),
        (program_of({"tag": 1}), "key_id is missing"),
        (program_of({"key_id": "a", "tags": []}), "tags must be"),
        (program_of({"key_id": "a", "tags": {"from": 2, "to": 1}}), "backwards"),
        (program_of({"key_id": "a", "tags": {"from": 1, "to": 10**25}}), "1,000,000 tags"),
    ],
)
def test_a_bad_program_is_refused_with_its_cause(fields, cause):
    with pytest.raises(ValueError, match=cause):
        Program.read(json.dumps(fields).encode())
