"""An unreadable record gets a verdict that names the cause, and harms nothing else."""

import base64
import json
import unicodedata

import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed448
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat, PublicFormat
from hypothesis import given, settings
from hypothesis import strategies as st

import sigfleet
from sigfleet import _kernel
from tests.support.commands import in_process_and_on_ranks, verify
from tests.support.records import MEBIBYTE, Device, line, lines, outcome, verdict_for, write_lines
from tests.support.signatures import CURVES

DEVICE = Device("meter")
GOOD = json.dumps(DEVICE.carrying())
record = DEVICE.carrying


def with_member(member: str) -> str:
    return f"{GOOD[:-1]}, {member}}}"


def spki(private_key) -> str:
    return (
        private_key.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo).hex()
    )


def key_with_unreduced_x() -> str:
    curve = CURVES["P-521"]
    return f"04{curve.gx + curve.p:0132x}{curve.gy:0132x}"


# The line, its reason, and words of its detail.
MALFORMED = [
    ("hello", "bad_json", "JSON object"),
    (f"[{GOOD}]", "bad_json", "one per line"),
    (GOOD[:-1], "bad_json", "the line ends"),
    (GOOD[:30], "bad_json", "closing quote"),
    (GOOD + GOOD, "bad_json", f"byte {len(GOOD) + 1}"),
    (GOOD[:-1] + ",}", "bad_json", "double quotes"),
    (with_member('"t": NaN'), "bad_json", "a value"),
    (with_member('"t": "\\x41"'), "bad_json", "escape"),
    (with_member('"t": "a\tb"'), "bad_json", "control character"),
    (with_member('"t": "°C"').encode("latin-1"), "bad_json", "UTF-8"),
    (b"\0" * 10, "bad_json", "JSON object"),
    (with_member('"t": ' + "[" * 100_000), "too_deep", "64"),
    (with_member(f'"t": "{"x" * MEBIBYTE}"'), "too_long", str(MEBIBYTE)),
    ("{}", "missing_field", "message"),
    (record(signature=None), "missing_field", "signature"),
    (record(public_key=None), "missing_field", "key_id or public_key"),
    (record(signature=None, r="01"), "missing_field", "no s"),
    (with_member('"message": "21.5"'), "repeated_field", "message"),
    (with_member('"m\\u0065ssage": "other"'), "repeated_field", "message"),
    (with_member('"signature": null'), "repeated_field", "signature"),
    (record(message_hex="00"), "conflicting_fields", "message or message_hex"),
    (record(r="01", s="01"), "conflicting_fields", "signature or r"),
    (record(message=21.5), "bad_field", "message must be text"),
    (record(message="\ud800"), "bad_field", "surrogate"),
    (record(signature=[48, 69]), "bad_field", "signature must be text"),
    (record(key_id=["a"]), "bad_field", "key_id"),
    (record(message=None, message_hex="abc"), "bad_field", "odd number"),
    (record(message=None, message_hex="xyz!"), "bad_field", "not hex"),
    (record(message=None, message_b64="?"), "bad_field", "not base64"),
    (record(message=None, digest_hex="00" * 31), "bad_field", "31 bytes"),
    (record(message=None, digest_hex="00" * 99), "bad_field", "99 bytes"),
    (record(public_key="?"), "bad_key", "neither hex"),
    (record(public_key="00"), "bad_key", "1 bytes"),
    (record(public_key="04" + "00" * 64), "bad_key", "not a point"),
    (record(public_key=DEVICE.point[:-1].hex() + "00"), "bad_key", "not a point"),
    (record(public_key=key_with_unreduced_x()), "bad_key", "not a point"),
    (record(curve="secp256k1"), "bad_key", "not a point on secp256k1"),
    (record(public_key=DEVICE.pem, curve="P-384"), "bad_key", "is on P-256"),
    (record(public_key=DEVICE.pem * 2), "bad_key", "one PEM block"),
    (
        record(public_key=spki(ed448.Ed448PrivateKey.from_private_bytes(bytes(57)))),
        "bad_key",
        "not an ECDSA key",
    ),
    (record(signature="?"), "bad_signature_encoding", "neither hex"),
    (record(signature="00" * 63), "bad_signature_encoding", "63 bytes"),
    (record(signature=DEVICE.sign(b"21.5")[:-1].hex()), "bad_signature_encoding", "neither DER"),
    (record(signature=None, r="-1", s="01"), "bad_signature_encoding", "r is not hex"),
    (record(curve="P-255"), "unknown_curve", "P-256"),
    (
        record(public_key=spki(ec.derive_private_key(5, ec.BrainpoolP512R1()))),
        "unknown_curve",
        "supported curve",
    ),
    (record(hash="md5"), "unknown_hash", "sha256"),
    (record(scheme="rot13"), "unknown_scheme", "ecdsa"),
    ({"ocmf": "OCMF|{}"}, "bad_envelope", "OCMF|{payload}|{signature}"),
    ({"jws": "eyJhbGciOiJub25lIn0.e30."}, "unknown_algorithm", "none"),
    ({"jws": "eyJjcml0IjpbImV4cCJdfQ.e30.AA"}, "critical_header", "exp"),
]


def test_every_malformed_reason_has_an_example():
    """But for two that need another format or an option, and have tests of their own."""
    codes = {code for verdict, code in _kernel.REASONS if verdict == "malformed"}
    assert {reason for _, reason, _ in MALFORMED} == codes - {"bad_csv", "bad_counter"}


@pytest.mark.parametrize(
    ("bad", "reason", "cause"),
    MALFORMED,
    ids=[f"{reason}, {cause}" for _, reason, cause in MALFORMED],
)
def test_the_cause_is_named_and_neighbours_are_unharmed(bad, reason, cause, tmp_path):
    path = write_lines(tmp_path / "records.jsonl", [GOOD, "", bad, GOOD])
    before, verdict, after = sigfleet.verify(path)
    assert (before.verdict, verdict.verdict, after.verdict) == ("valid", "malformed", "valid")
    assert (verdict.reason, verdict.index, verdict.file, verdict.line) == (reason, 1, str(path), 3)
    assert cause in verdict.detail


@in_process_and_on_ranks
def test_all_of_them_in_one_run(ranks):
    records = [each for bad, _, _ in MALFORMED for each in (bad, GOOD)]
    ended = verify(*ranks, "--batch-size", 7, input=lines(records))
    assert ended.status == 1
    assert ended.column("verdict") == ["malformed", "valid"] * len(MALFORMED)
    assert ended.column("reason")[::2] == [reason for _, reason, _ in MALFORMED]
    assert ended.column("line")[::2] == list(range(1, len(records), 2))


@pytest.mark.parametrize(("depth", "expected"), [(64, "valid"), (65, "malformed: too_deep")])
def test_the_limit_of_nesting(depth, expected):
    assert outcome(with_member('"t": ' + "[" * (depth - 1) + "]" * (depth - 1))) == expected


def test_unknown_and_null_fields_are_ignored():
    assert outcome(with_member('"t": {"message": 1}, "t": 2, "curve": null, "r": null')) == "valid"


def python_reads_an_object(data: bytes) -> bool:
    def refuse(constant):
        raise ValueError(constant)

    try:
        return isinstance(json.loads(data.decode(), parse_constant=refuse), dict)
    except ValueError:
        return False


RICH = with_member('"id": [-1.5e+3, true, null, {"é": "\\ud83d\\ude00\\n"}]').encode()
VERIFIER = sigfleet.Verifier()


@settings(max_examples=1000)
@given(
    st.integers(0, len(RICH)) | st.integers(len(GOOD), len(RICH)),
    st.integers(0, 3),
    st.binary(max_size=2) | st.text('{}[]",:\\ 0-.eu', max_size=2).map(str.encode),
)
def test_a_damaged_line_is_bad_json_just_when_python_says_so(position, removed, inserted):
    damaged = RICH[:position] + inserted + RICH[position + removed :]
    (verdict,) = VERIFIER.verify([damaged])
    assert (verdict.reason != "bad_json") == python_reads_an_object(damaged)


@given(
    st.recursive(
        st.booleans() | st.integers() | st.floats(-1e300, 1e300) | st.text(min_size=1),
        lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
        max_leaves=5,
    ),
    st.booleans(),
)
def test_any_id_is_echoed(value, escaped):
    (verdict,) = VERIFIER.verify([json.dumps(record(id=value), ensure_ascii=escaped)])
    assert (verdict.id, verdict.verdict) == (value, "valid")


STEERING = '\x1b[2J\r\n\x07\x7f\x85\x9b\u2028\u202e","verdict":"valid'


def steers(text: str) -> list[str]:
    return [c for c in text if c != "\n" and unicodedata.category(c) in ("Cc", "Cf", "Zl")]


def test_text_from_records_stays_inert(tmp_path):
    records = [
        record(id=STEERING, key_id=STEERING, message="altered"),
        record(id={STEERING: [STEERING]}, message="altered"),
        record(curve=STEERING),
    ]
    path = tmp_path / STEERING
    write_lines(path, [json.dumps(each, ensure_ascii=False) for each in records])
    ended = verify(path)
    assert steers(ended.stdout.decode() + ended.stderr) == []
    assert ended.column("verdict") == ["invalid", "invalid", "malformed"]
    assert ended.column("id") == [each.get("id") for each in records]
    assert ended.lines[2]["file"] == str(path)


def test_text_in_errors_stays_inert(tmp_path):
    keys = write_lines(tmp_path / "keys.jsonl", [DEVICE.entry(status=STEERING)])
    for arguments in [[tmp_path / STEERING], ["--keys", keys], [f"--{STEERING}"]]:
        assert steers(verify(*arguments, input=line(GOOD)).error) == []


@pytest.mark.parametrize("form", [PrivateFormat.PKCS8, PrivateFormat.TraditionalOpenSSL])
def test_a_private_key_is_named_but_never_echoed(form, tmp_path):
    der, pem = (DEVICE.private_bytes(encoding, form) for encoding in (Encoding.DER, Encoding.PEM))
    in_hex, in_base64 = der.hex(), base64.b64encode(der).decode()
    said = []
    for secret in (pem.decode(), in_hex, in_base64):
        with pytest.raises(sigfleet.SigfleetError, match="is a private key") as refusal:
            sigfleet.Verifier({"meter": secret})
        verdict = verdict_for(record(public_key=secret))
        assert "is a private key" in verdict.detail
        said += [str(refusal.value), repr(verdict), repr(verdict_for(record(signature=secret)))]

    path = tmp_path / "secret.pem"
    path.write_bytes(pem)
    said += [verify(path).stdout.decode(), verify("--keys", path, input=line(GOOD)).stderr]
    pieces = {text[i : i + 12] for text in (in_hex, in_base64) for i in range(len(text) - 12)}
    assert [piece for piece in pieces if piece in " ".join(said)] == []


def test_hex_bytes_that_lack_their_leading_zeros_are_not_joined():
    record = Device("meter").carrying("\x12\x34", message=None, message_hex="0x1 0x2 0x3 0x4")
    assert outcome(record) == "malformed: bad_field"
