"""The keyring decides which keys may vouch for a record."""

import hashlib
import json
from datetime import datetime

import pytest

import sigfleet
from tests.support.engines import each_engine
from tests.support.records import Device, outcome, verdict_for, write_lines

METER, OTHER, STRANGER = Device("meter"), Device("other"), Device("stranger")
SUCCESSOR = Device("successor", "P-384")
KEYS = [METER.entry(), OTHER.entry()]
DIGEST = {"message": None, "digest_hex": hashlib.sha256(b"21.5").hexdigest()}


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        (METER.named(), "valid"),
        (METER.named(message="altered"), "invalid: bad_signature"),
        (OTHER.named(key_id="meter"), "invalid: bad_signature"),
        (STRANGER.named(), "untrusted: unknown_key"),
        (METER.named(key_id="METER"), "untrusted: unknown_key"),
        (METER.carrying(), "valid"),
        (METER.carrying(public_key=METER.pem), "valid"),
        (METER.carrying(public_key=METER.compressed.hex()), "valid"),
        (METER.carrying(key_id="meter"), "valid"),
        (METER.carrying(key_id="nobody"), "untrusted: unknown_key"),
        (OTHER.carrying(key_id="meter"), "untrusted: key_mismatch"),
        (STRANGER.carrying(), "untrusted: unknown_key"),
        (STRANGER.carrying(key_id="meter"), "untrusted: key_mismatch"),
        (METER.named(public_key=STRANGER.point.hex()), "untrusted: key_mismatch"),
        (METER.named(curve="secp256r1"), "valid"),
        (METER.named(curve="secp256k1"), "untrusted: key_mismatch"),
        (METER.named(signed_with="sha512", hash="sha512"), "valid"),
    ],
)
def test_named_and_carried_keys(record, expected):
    assert outcome(record, KEYS) == expected


def test_a_carried_key_takes_its_name_from_the_keyring():
    assert verdict_for(OTHER.carrying(), KEYS).key_id == "other"


def test_without_a_keyring_only_carried_keys_count():
    assert outcome(STRANGER.carrying(key_id="meter")) == "valid"
    assert outcome(METER.named()) == "untrusted: unknown_key"


def test_a_key_id_may_be_a_number():
    assert outcome(METER.named(key_id=7), [METER.entry(key_id="7")]) == "valid"
    assert outcome(METER.named(key_id="7"), [METER.entry(key_id=7)]) == "valid"


def test_a_record_cannot_override_the_hash_of_its_entry():
    keys = [METER.entry(hash="sha384")]
    assert outcome(METER.named(signed_with="sha384"), keys) == "valid"
    assert outcome(METER.named(), keys) == "invalid: bad_signature"
    assert outcome(METER.named(hash="sha256"), keys) == "untrusted: key_mismatch"


@each_engine()
def test_rotation_tries_every_key_of_an_id(engine):
    keys = [METER.entry(), SUCCESSOR.entry(key_id="meter"), OTHER.entry(key_id="meter")]
    records = [each.named(key_id="meter") for each in (METER, STRANGER, SUCCESSOR, OTHER)] * 3
    assert sigfleet.verify(records, keys, **engine.options).valid == [True, False, True, True] * 3


def test_rotation_across_curves_with_fixed_width_signatures():
    keys = [METER.entry(), SUCCESSOR.entry(key_id="meter")]
    for device in (METER, SUCCESSOR):
        signature = b"".join(each.to_bytes(device.width) for each in device.r_and_s(b"21.5"))
        assert outcome(device.named(key_id="meter", signature=signature.hex()), keys) == "valid"


@pytest.mark.parametrize(
    ("retirement", "reason"),
    [
        ({"status": "revoked"}, "revoked_key"),
        ({"not_after": "2001-01-01"}, "expired_key"),
        ({"not_before": "2999-01-01"}, "key_not_yet_valid"),
    ],
)
def test_a_key_out_of_force_vouches_for_nothing(retirement, reason):
    retired, current = METER.entry(**retirement), OTHER.entry(key_id="meter", status="active")
    for keys in ([retired], [retired, current], [current, retired]):
        assert outcome(METER.named(), keys) == f"untrusted: {reason}"
        assert outcome(METER.carrying(), keys) == f"untrusted: {reason}"
    assert outcome(OTHER.named(key_id="meter"), [retired, current]) == "valid"
    assert outcome(STRANGER.named(key_id="meter"), [retired, current]) == "invalid: bad_signature"


@pytest.mark.parametrize("name", ["meter", "alias"])
def test_revocation_follows_the_key_under_any_name_and_form(name):
    revoked = METER.entry(key_id=name, public_key=METER.pem, status="revoked")
    for keys in ([METER.entry(), revoked], [revoked, METER.entry()]):
        assert outcome(METER.named(), keys) == "untrusted: revoked_key"


@pytest.mark.parametrize("restriction", [{"Status": "REVOKED"}, {"notAfter": "2001-01-01"}])
def test_a_restriction_in_another_spelling_still_restricts(restriction):
    assert verdict_for(METER.named(), [METER.entry(**restriction)]).verdict == "untrusted"


@pytest.mark.parametrize(
    ("start", "end"),
    [
        ("2030-01-01", "2030-01-31"),
        ("2030-01-01T00:00:00Z", "2030-01-31T23:59:59Z"),
        ("2030-01-01 00:00:00", "2030-01-31 23:59:59"),
        ("2030-01-01T02:00:00+02:00", "2030-01-31T18:59:59-05:00"),
        (1893456000, 1896134399),
    ],
)
def test_validity_includes_both_its_ends(start, end):
    keys = [METER.entry(not_before=start, not_after=end)]
    expected = {
        "2029-12-31T23:59:59Z": "untrusted: key_not_yet_valid",
        "2030-01-01T00:00:00Z": "valid",
        "2030-01-31T23:59:59Z": "valid",
        "2030-02-01T00:00:00Z": "untrusted: expired_key",
    }
    found = {at: outcome(METER.named(), keys, at=datetime.fromisoformat(at)) for at in expected}
    assert found == expected


def test_a_device_cannot_state_the_time():
    record = METER.named('{"time":"2000-01-01"}', time="2000-01-01", not_after="2999-01-01")
    assert outcome(record, [METER.entry(not_after="2001-01-01")]) == "untrusted: expired_key"


@pytest.mark.parametrize(
    ("form", "other_form", "changes"),
    [("digest", "sha1", DIGEST), ("sha1", "digest", {"signed_with": "sha1", "hash": "sha1"})],
)
def test_weak_forms_need_permission_under_a_keyring(form, other_form, changes):
    record = METER.carrying(**changes)
    assert outcome(record) == "valid"
    assert outcome(record, KEYS) == f"untrusted: {form}_not_allowed"
    assert outcome(record, KEYS, allow=[other_form]) == f"untrusted: {form}_not_allowed"
    assert outcome(record, KEYS, allow=[form]) == "valid"


def test_an_entry_that_states_sha1_needs_permission_too():
    record, keys = METER.named(signed_with="sha1"), [METER.entry(hash="sha1")]
    assert outcome(record, keys) == "untrusted: sha1_not_allowed"
    assert outcome(record, keys, allow=["sha1"]) == "valid"


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("{", "the line ends"),
        (OTHER.entry(key_id=None), "no key_id"),
        (OTHER.entry(public_key=None), "no public_key"),
        (OTHER.entry(public_key="04" + "11" * 64), "not a point"),
        (OTHER.entry(curve="P-384"), "P-384"),
        (OTHER.entry(hash="md5"), "md5"),
        (OTHER.entry(scheme="rot13"), "rot13"),
        (OTHER.entry(status="revokd"), "revokd"),
        (OTHER.entry(status=False), "status"),
        (OTHER.entry(not_after="01/02/2030"), "not_after"),
        (OTHER.entry(not_after="2030-02-30"), "not_after"),
        (OTHER.entry(not_after=1893456000000), "not_after"),
        (OTHER.entry(not_before=2030), "not_before"),
        (json.dumps(OTHER.entry(status="revoked"))[:-1] + ', "status": "active"}', "twice"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_one_bad_entry_refuses_the_keyring(entry, cause, tmp_path):
    path = write_lines(tmp_path / "keys.jsonl", [METER.entry(), "", entry])
    with pytest.raises(sigfleet.SigfleetError, match=f"keys.jsonl: line 3: .*{cause}"):
        sigfleet.Verifier(path)


@pytest.mark.parametrize("keys", [[], {}])
def test_an_empty_keyring_is_not_taken_for_none(keys):
    with pytest.raises(sigfleet.SigfleetError, match="no keys"):
        sigfleet.verify([STRANGER.carrying()], keys)


def test_a_key_under_two_names_takes_the_name_whose_terms_it_meets():
    keys = [METER.entry(key_id="a", hash="sha384"), METER.entry(key_id="b", hash="sha256")]
    verdicts = sigfleet.verify([METER.carrying(), METER.carrying(signed_with="sha384")], keys)
    assert [(each.verdict, each.key_id) for each in verdicts] == [("valid", "b"), ("valid", "a")]


def test_a_long_history_of_keys_hides_none_that_is_in_force():
    retired = [Device(f"old-{number}") for number in range(10)]
    keys = [METER.entry(), *(old.entry(key_id="meter", status="revoked") for old in retired)]
    assert outcome(METER.named(), keys) == "valid"
    assert outcome(retired[-4].named(key_id="meter"), keys) == "untrusted: revoked_key"
    assert outcome(retired[-5].named(key_id="meter"), keys) == "invalid: bad_signature"


@pytest.mark.parametrize(
    "field",
    [
        *[{"revoked": True}, {"is_revoked": 1}, {"state": "REVOKED"}, {"enabled": False}],
        *[{"revocation_date": "2001-01-01"}, {"revocation_url": "revoked"}],
        *[{name: "2001-01-01"} for name in ("expires", "expirationDate", "exp", "valid_to")],
    ],
    ids=str,
)
def test_a_limit_on_trust_under_another_name_is_not_ignored(field):
    with pytest.raises(sigfleet.SigfleetError, match=f"{next(iter(field))} would be ignored"):
        sigfleet.Verifier([METER.entry(**field)])


def test_other_fields_that_limit_nothing_are_ignored():
    theirs = {"revoked": False, "is_revoked": 0, "expires": "never", "enabled": True, "floor": 0}
    theirs |= {"revocable": True, "Revocation URL": "https://example.org/fleet.crl"}
    entry = METER.entry(**theirs, state="Bavaria", site={"status": "ok", "revocations": []})
    assert outcome(METER.named(), [entry]) == "valid"
