"""Homomorphic signatures through the commands: readings and sums."""

import json

import pytest

from tests.support.commands import SIGFLEET, gateway, in_process_and_on_ranks, run, verify
from tests.support.mklhs import BLS, BN, Sensor, program_of
from tests.support.records import Device, changed, lines, parse_lines, write_lines
from tests.support.service import Served

NORTH, SOUTH = Sensor("north"), Sensor("south")
READINGS = [NORTH.record(1, 20.5), NORTH.record(2, 21), SOUTH.record(1, -3)]
PROGRAM = program_of(
    {"key_id": "north", "tags": [1, 2]}, {"key_id": "south", "tag": 1, "weight": 0.5}
)


def aggregate(*arguments, **options):
    return run(SIGFLEET, "aggregate", *arguments, **options)


def given(folder, *entries, program=PROGRAM):
    """The options that name a program and a keyring."""
    (folder / "total.json").write_text(json.dumps(program))
    keys = write_lines(folder / "keys.jsonl", entries or [NORTH.entry(), SOUTH.entry()])
    return "--program", folder / "total.json", "--keys", keys


@pytest.fixture(scope="module")
def total(tmp_path_factory):
    others = ["junk", Device("north").named(), changed(READINGS[2], message='{"seq":1,"value":9}')]
    ended = aggregate(*given(tmp_path_factory.mktemp("sum")), input=lines([*others, *READINGS]))
    assert (ended.status, ended.stderr) == (0, "Combined 3 of 6 records.\n")
    (record,) = ended.lines
    assert json.loads(record["message"])["sum"] == 40
    return record


@pytest.mark.parametrize(("curve", "ranks"), [(BLS, 7), (BN, 1)])
def test_the_gateways_tampered_readings_get_the_truths_verdicts(tmp_path, curve, ranks):
    keys, truth, readings = (tmp_path / name for name in ("keys", "truth", "readings"))
    made = gateway(
        *("--scheme", "mklhs", "--curve", curve, "--sensors", 4, "--readings", 120),
        *("--attack", "tamper=0.05", "--attack", "replay=0.05", "--attack", "sybil=0.05"),
        *("--keys-out", keys, "--truth", truth, "-o", readings),
    )
    assert made.status == 0
    replay = "--counter-field", "seq", "--state", tmp_path / "state"
    ended = verify(readings, "--keys", keys, "-n", ranks, *replay)
    expected = [each["verdict"] for each in parse_lines(truth.read_bytes())]
    assert ended.column("verdict") == expected
    assert set(expected) == {"valid", "invalid", "replayed", "untrusted"}


@in_process_and_on_ranks
def test_sums_are_verified_among_other_records(tmp_path, total, ranks):
    meter = Device("meter")
    expected = [
        (total, None),
        (READINGS[0], None),
        (meter.named('{"seq":1}'), None),
        (changed(total, message=total["message"].replace("40", "41")), "bad_signature"),
        (changed(total, signature=total["signature"][:-2]), "bad_signature_encoding"),
        (changed(total, key_id="north"), "bad_signature_encoding"),
        (changed(total, key_id="another"), "unknown_key"),
        (changed(total, scheme="ktp"), "key_mismatch"),
        (changed(READINGS[1], scheme="ktp"), "key_mismatch"),
        (total, "seen_before"),
    ]
    options = given(tmp_path, NORTH.entry(), SOUTH.entry(), meter.entry())
    replay = "--counter-field", "seq", "--state", tmp_path / "state"
    ended = verify(*options, *replay, *ranks, input=lines(record for record, _ in expected))
    assert ended.column("reason") == [reason for _, reason in expected]


@pytest.mark.parametrize(
    ("entries", "reason"),
    [
        ([SOUTH.entry(status="revoked")], "revoked_key"),
        ([SOUTH.entry(), SOUTH.entry(key_id="stolen", status="revoked")], "revoked_key"),
        ([SOUTH.entry(not_after="2020-01-01")], "expired_key"),
        ([SOUTH.entry(not_before="2999-01-01")], "key_not_yet_valid"),
        ([Device("south").entry()], "unknown_key"),
    ],
)
def test_a_signer_whose_key_is_not_in_force_does_not_count(tmp_path, total, entries, reason):
    options = given(tmp_path, NORTH.entry(), *entries)
    (verdict,) = verify(*options, input=lines([total])).lines
    assert (verdict["verdict"], verdict["reason"]) == ("untrusted", reason)
    assert "'south'" in verdict["detail"]


def test_dates_are_held_against_the_verifiers_time(tmp_path, total):
    options = given(tmp_path, NORTH.entry(), SOUTH.entry(not_after="2020-01-01"))
    assert verify(*options, "--at", "2019-06-01", input=lines([total])).status == 0
    assert "'south' has no key in force" in aggregate(*options, input=lines(READINGS)).error


def test_the_service_stops_trusting_a_sum_once_a_signer_is_revoked(tmp_path, total):
    body = lines([total, READINGS[0]])
    with Served(*given(tmp_path)) as service:
        assert service.post(body).column("verdict") == ["valid", "valid"]
        write_lines(tmp_path / "keys.jsonl", [NORTH.entry(), SOUTH.entry(status="revoked")])
        service.wait_for("keyring_reloaded")
        assert service.post(body).column("reason") == ["revoked_key", None]


def test_a_record_cannot_bring_its_own_program(total):
    carrying = changed(total, key_id=None, public_key=b"sfpgtotal".hex())
    assert verify(input=lines([total, carrying])).column("reason") == ["unknown_key", "bad_key"]


def test_a_sum_that_lacks_a_reading_is_not_written(tmp_path):
    ended = aggregate(*given(tmp_path), "-o", tmp_path / "sum", input=lines(READINGS[1:]))
    assert (
        ended.error == "cannot aggregate 'total': there is no valid reading for tag '1' of 'north'"
    )
    assert not (tmp_path / "sum").exists()


@pytest.mark.parametrize("command", [verify, aggregate])
def test_a_program_that_cannot_be_used_is_named(tmp_path, command):
    def error(*options):
        return command(*options, input=lines(READINGS)).error

    options = given(tmp_path)
    assert "--keys" in error(*options[:2])
    assert "also being read" in error(*options, "-o", options[1])
    assert "total.json: it has format version 2" in error(*given(tmp_path, program={"version": 2}))


def test_a_program_must_exist_and_have_a_name_of_its_own(tmp_path):
    options = given(tmp_path, program=PROGRAM | {"name": "north"})
    assert "has the name of a key" in verify(*options, input=lines(READINGS)).error
    assert "cannot read the program absent.json" in verify("--program", "absent.json").error


def test_the_help_says_that_keys_are_needed():
    said = " ".join(aggregate("--help").stdout.decode().split())
    assert "signers. [required]" in said
    assert "own keys" not in said


def test_explain_knows_a_sum_from_a_reading(tmp_path, total):
    def pages(*options):
        records = [total, changed(total, message="{}"), changed(READINGS[0], message="{}")]
        records += [changed(READINGS[0], scheme=name) for name in ("ktp", "ecdsa")]
        ended = run(
            SIGFLEET, "explain", *options, *(f"--index={n}" for n in range(5)), input=lines(records)
        )
        return [" ".join(page.split()) for page in ended.stdout.decode().split("\n\n")]

    options = given(tmp_path)
    valid, altered, reading, *misnamed, _ = pages(*options)
    assert "program total" in valid
    assert valid.endswith("The signature holds as it is.")
    assert "does not hold for this program's inputs" in altered
    assert "key north in the keyring, mklhs" in reading
    assert "No cause was found" in reading
    for page, name in zip(misnamed, ["ktp", "ecdsa"], strict=True):
        assert f"names the scheme {name}, but its key is of mklhs" in page
    assert "--program" in pages(*options[2:])[0]
