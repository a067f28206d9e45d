"""`sigfleet gateway`: repeatable, and truthful as `cryptography` sees it."""

import json
from collections import Counter, defaultdict
from typing import NamedTuple

import pytest
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec

from sigfleet.common.keyring import KeyringData
from sigfleet.common.settings import Settings
from sigfleet.gateway.network import ATTACKS, Network
from sigfleet.pipeline.sources.files import batch_of_lines
from sigfleet.schemes.registry import ECDSA, SCHEMES, scheme_named
from sigfleet.worker.verifier import BatchVerifier
from tests.support.commands import gateway, shell, verify
from tests.support.records import lines, parse_lines
from tests.support.signatures import OPENSSL_CURVES


class Recorded(NamedTuple):
    """The three files that one run of the gateway wrote."""

    records: list[dict]
    keys: list[dict]
    truth: list[dict]


@pytest.fixture
def simulate(tmp_path):
    def simulate(*options, sensors=5, readings=60):
        files = [tmp_path / "keys", tmp_path / "truth"]
        sizes = ["--sensors", sensors, "--readings", readings]
        ended = gateway(*sizes, "--keys-out", files[0], "--truth", files[1], *options)
        assert (ended.status, ended.stderr) == (0, "")
        return Recorded(ended.lines, *(parse_lines(path.read_bytes()) for path in files))

    return simulate


def openssl_verdict(record: dict, entry: dict) -> str:
    curve, point = OPENSSL_CURVES[entry["curve"]], bytes.fromhex(entry["public_key"])
    key = ec.EllipticCurvePublicKey.from_encoded_point(curve, point)
    signature = bytes.fromhex(record["signature"])
    try:
        key.verify(signature, record["message"].encode(), ec.ECDSA(hashes.SHA256()))
    except InvalidSignature:
        return "invalid"
    return "valid"


@pytest.mark.parametrize("curve", OPENSSL_CURVES)
def test_the_truth_is_what_openssl_finds(curve, simulate):
    records, keys, truth = simulate("--curve", curve, "--attack", "tamper=0.3")
    entries = {entry["key_id"]: entry for entry in keys}
    assert {entry["curve"] for entry in keys} == {curve}
    assert {each["verdict"] for each in truth} == {"valid", "invalid"}
    assert truth == [
        {"id": record["id"], "verdict": openssl_verdict(record, entries[record["key_id"]])}
        for record in records
    ]


def test_every_sensor_has_its_own_key_and_counts_its_readings(simulate):
    records, keys, _ = simulate(sensors=7, readings=2500)
    counters = defaultdict(list)
    for record in records:
        assert set(record) == {"id", "key_id", "message", "signature"}
        counters[record["key_id"]].append(json.loads(record["message"])["seq"])
    assert len({record["id"] for record in records}) == len(records) == 2500
    assert len({entry["public_key"] for entry in keys}) == len(counters) == 7
    assert all(seqs == list(range(1, len(seqs) + 1)) for seqs in counters.values())


def test_the_seed_fixes_everything(simulate):
    first, again, other = (
        simulate("--seed", seed, "--attack", "tamper=0.2") for seed in (1, 1, -1)
    )
    assert first == again
    assert all(mine != theirs for mine, theirs in zip(first, other, strict=True))


def test_an_attack_changes_only_its_victims(simulate):
    calm, attacked = simulate(), simulate("--attack", "tamper=0.5")
    assert calm.keys == attacked.keys
    is_unchanged = [a == b for a, b in zip(calm.records, attacked.records, strict=True)]
    assert is_unchanged == [each["verdict"] == "valid" for each in attacked.truth]


@pytest.mark.parametrize(("rate", "least", "most"), [(0, 0, 0), (0.1, 60, 140), (1, 1000, 1000)])
def test_the_rate_of_tampering(rate, least, most):
    readings = Network(5, None, 0, {"tamper": rate}).readings(1000)
    assert least <= sum(each.truth == "invalid" for each in readings) <= most


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--sensors 0", "--sensors"),
        ("--curve P-255", "P-256"),
        ("--scheme rot13", "ecdsa"),
        ("--attack tamper", "KIND=RATE"),
        ("--attack tamper=5", "from 0 to 1"),
        ("--attack tamper=nan", "from 0 to 1"),
        ("--attack meteor=0.1", "tamper"),
        ("--loss 2", "the rate of loss must be from 0 to 1"),
        ("--delay inf", "the delay must be from 0 to 3600 seconds"),
        ("--scheme ktp --hints", "only ecdsa has hints"),
        ("--rate nan", "--rate"),
        ("--verdicts-out file", "--verdicts-out needs --to"),
        ("-o same --truth same", "also being written"),
        ("--keys-out absent/keys", "cannot write absent/keys"),
    ],
)
def test_refusals(options, cause, tmp_path):
    assert cause in shell(f"sigfleet gateway --sensors 2 --readings 2 {options}", tmp_path).error
    assert list(tmp_path.iterdir()) == []


def test_a_closed_pipe_ends_the_simulation(tmp_path):
    script = "set -o pipefail; sigfleet gateway --sensors 1 --readings 1000000000 | head -n 1"
    assert "standard output" in shell(script, tmp_path).error


@pytest.mark.parametrize("curve", ["P-192", "P-224", "P-256", "P-521", "secp256k1"])
def test_hints_are_right(curve):
    network = Network(3, curve, 0, {}, hints=True)
    keyring = KeyringData("ring", lines(sensor.keyring_entry() for sensor in network.sensors))
    verifier = BatchVerifier(Settings(algorithm="ecdsa-star"), keyring)
    records = lines(reading.record() for reading in network.readings(30))
    assert verifier.verify(batch_of_lines(records, 0)).verdicts.reasons == bytes(30)
    assert (verifier.node(0).groups, verifier.node(0).fallbacks) == (1, 0)


def verified_by_the_command(tmp_path, *options):
    """The records' ids and verdicts, which must be the truth's."""
    keys, truth, records = (tmp_path / name for name in ("keys", "truth", "records"))
    ended = gateway("--keys-out", keys, "--truth", truth, "-o", records, *options)
    assert (ended.status, ended.stderr) == (0, "")
    ended = verify(records, "--keys", keys, "--counter-field", "seq", "--state", tmp_path / "state")
    got = [{"id": each.get("id"), "verdict": each["verdict"]} for each in ended.lines]
    assert got == parse_lines(truth.read_bytes())
    return Counter(each.get("reason", "valid") for each in ended.lines)


def attacking(rate, kinds=ATTACKS):
    return [f"--attack={kind}={rate}" for kind in kinds]


def test_the_truth_is_what_verify_finds_under_every_attack_and_a_bad_radio(tmp_path):
    radio = ["--loss", 0.05, "--delay", 30, "--duplicates", 0.05]
    sizes = ["--sensors", 60, "--readings", 1500]
    assert set(verified_by_the_command(tmp_path, *sizes, *radio, *attacking(0.1))) == {
        *("valid", "bad_signature", "seen_before", "unknown_key", "bad_json", "missing_field")
    }


def test_the_truth_knows_that_a_lost_reading_can_be_too_old(tmp_path):
    options = ["--sensors", 1, "--readings", 5000, "--loss", 0.5, "--attack", "replay=0.3"]
    assert verified_by_the_command(tmp_path, *options)["too_old"] > 20


def test_a_stream_of_junk_alone_is_read(tmp_path):
    options = ["--sensors", 1, "--readings", 300, *attacking(1, ["flood", "blackhole"])]
    assert set(verified_by_the_command(tmp_path, *options)) == {"bad_json", "missing_field"}


@pytest.mark.parametrize("scheme", [name for name in SCHEMES if name != ECDSA])
def test_every_scheme_gets_the_truth(scheme, tmp_path):
    # One sensor's readings fill a Merkle tree, and then part of another.
    options = [
        "--scheme",
        scheme,
        "--sensors",
        1,
        "--readings",
        scheme_named(scheme).batch_size + 3,
    ]
    attacks = ["--attack=tamper=0.4", "--attack=replay=1", "--attack=sybil=0.1"]
    reasons = verified_by_the_command(tmp_path, *options, *attacks, "--seed", 1)
    assert {"valid", "bad_signature", "seen_before"} <= set(reasons)


def test_when_nothing_arrives_the_files_are_emptied(tmp_path):
    script = "sigfleet gateway --sensors 2 --readings 9 --loss 1 -o records --truth truth"
    assert shell(f"echo old | tee records truth; {script}", tmp_path).status == 0
    assert (tmp_path / "records").read_text() == (tmp_path / "truth").read_text() == ""
