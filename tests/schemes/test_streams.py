"""The schemes behind `verify` and `serve`, mixed with one another and with ECDSA."""

import sys
from dataclasses import replace
from random import Random

import pytest

import sigfleet
from sigfleet.common.errors import SigfleetError
from sigfleet.gateway.network import Network
from sigfleet.schemes.framing import frame_private
from sigfleet.schemes.registry import SCHEMES
from tests.support.commands import read_json, run, shell, verify
from tests.support.records import Device, changed, lines, outcome, verdict_for, write_lines
from tests.support.schemes import PLAIN_SCHEMES, Sender
from tests.support.service import Served

# Runs the command as if the extra were not installed.
WITHOUT_FALCON = "import sys; sys.modules['py_fn_dsa'] = None; import sigfleet.__main__"


@pytest.fixture(scope="module")
def mixed():
    """The gateway's keyrings and tampered readings of every scheme, shuffled into one stream."""
    keyring, readings = [], []
    for name in SCHEMES:
        network = Network(2, None, 1, {"tamper": 0.2}, scheme_name=name)
        entries = (sensor.keyring_entry() for sensor in network.sensors)
        keyring += [entry | {"key_id": f"{name} {entry['key_id']}"} for entry in entries]
        own = [replace(each, key_id=f"{name} {each.key_id}") for each in network.readings(24)]
        assert {reading.truth for reading in own} == {"valid", "invalid"}
        readings += own
    Random(0).shuffle(readings)
    return keyring, readings


@pytest.mark.parametrize("ranks", [1, 7])
def test_a_mixed_stream_gets_the_verdicts_of_the_truth(ranks, mixed, tmp_path):
    keyring, readings = mixed
    keys, report = write_lines(tmp_path / "keys", keyring), tmp_path / "report"
    records = lines(reading.record() for reading in readings)
    ended = verify("--keys", keys, "-n", ranks, "--report", report, input=records)
    assert (ended.status, ended.column("verdict")) == (1, [each.truth for each in readings])
    nodes = read_json(report)["nodes"]
    assert len(nodes) == ranks
    assert 0 < sum(node["fallbacks"] for node in nodes) < sum(node["groups"] for node in nodes)


def test_the_service_verifies_a_mixed_stream_and_then_knows_its_replay(mixed, tmp_path):
    keyring, readings = mixed
    keys, truth = write_lines(tmp_path / "keys", keyring), [each.truth for each in readings]
    records = lines(reading.record() for reading in readings)
    protection = ["--counter-field", "seq", "--state", tmp_path / "state"]
    with Served("--keys", keys, *protection) as service:
        assert service.post(records).column("verdict") == truth
        again = service.post(records).column("verdict")
    assert again == ["replayed" if verdict == "valid" else verdict for verdict in truth]


@pytest.mark.parametrize("name", PLAIN_SCHEMES)
def test_from_keygen_through_sign_to_verify(name, tmp_path):
    ended = shell(
        f"sigfleet keygen --scheme {name} -o a.pem > keys && seq 3 | sigfleet sign --key a.pem"
        " --key-id a",
        tmp_path,
    )
    records = [*ended.lines, ended.lines[0] | {"message": "4"}]
    assert sigfleet.verify(records, keys=tmp_path / "keys").valid == [True, True, True, False]


def entry_and_record(name):
    sender = Sender(name)
    (claim,) = sender.claims(1)
    record = {"message": claim.message.decode(), "signature": claim.signature.hex()}
    return sender.scheme.keyring_entry("a", sender.private), record | {
        "key_id": "a",
        "scheme": name,
    }


@pytest.mark.parametrize("name", PLAIN_SCHEMES)
def test_the_keyring_and_its_trust_rules_are_those_of_ecdsa(name):
    entry, record = entry_and_record(name)
    other = "elgamal" if name == "ktp" else "ktp"
    rotated = Sender(name, name="b")
    assert outcome(record, [rotated.scheme.keyring_entry("a", rotated.private), entry]) == "valid"
    assert outcome(changed(record, scheme=None), [entry]) == "valid"
    assert outcome(record, [entry | {"status": "revoked"}]) == "untrusted: revoked_key"
    assert outcome(record, [Device("a").entry()]) == "untrusted: key_mismatch"
    for wrong in other, "ecdsa":
        assert outcome(record | {"scheme": wrong}, [entry]) == "untrusted: key_mismatch"

    carrying = changed(record, key_id=None, public_key=entry["public_key"])
    assert outcome(carrying) == "valid"
    for wrong in other, "ecdsa":
        assert outcome(carrying | {"scheme": wrong}) == "malformed: bad_key"
    cut = verdict_for(record | {"signature": record["signature"][:-2]}, [entry])
    assert (cut.verdict, cut.reason) == ("malformed", "bad_signature_encoding")
    assert cut.detail.startswith("signature ")


def test_a_bad_key_refuses_the_keyring_and_is_not_quoted():
    entry, _ = entry_and_record("ktp")
    secret = frame_private(Sender("ktp").private).hex()
    with pytest.raises(SigfleetError, match="the key 'a': public_key is a private key") as refusal:
        sigfleet.Verifier(keys=[entry | {"public_key": secret}])
    assert secret[-16:] not in str(refusal.value)


def test_a_missing_extra_stops_a_keyring_and_leaves_a_record_unchecked(tmp_path):
    entry, record = entry_and_record("merkle-falcon")
    command = [sys.executable, "-c", WITHOUT_FALCON, "verify"]
    keys = write_lines(tmp_path / "keys", [entry])
    advice = "pip install 'sigfleet[pq]'"
    assert advice in run(*command, "--keys", keys, input=lines([record])).error

    carrying = changed(record, key_id=None, public_key=entry["public_key"])
    ended = run(*command, input=lines([carrying, Device("b").carrying()]))
    assert (ended.status, ended.column("verdict")) == (2, ["unchecked", "valid"])
    assert ended.lines[0]["reason"] == "scheme_unavailable"
    assert advice in ended.lines[0]["detail"]
    assert run(*command[:-1], "explain", input=lines([carrying])).status == 2


def test_ecdsa_alone_imports_no_scheme_and_none_of_their_libraries(tmp_path):
    device = Device("a")
    keys = write_lines(tmp_path / "keys", [device.entry()])
    command = [sys.executable, "-X", "importtime", "-m", "sigfleet", "verify", "--keys", keys]
    ended = run(*command, input=lines([device.named()]))
    imported = {line.rpartition("|")[2].strip() for line in ended.stderr.splitlines()}
    assert ended.status == 0
    assert not imported & {"gmpy2", "cryptography", "pqcrypto", "py_fn_dsa"}
    ours = {name for name in imported if name.startswith("sigfleet.schemes.")}
    assert ours == {"sigfleet.schemes.registry", "sigfleet.schemes.keyrings"}
