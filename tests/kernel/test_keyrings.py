"""Every form of keyring and key file."""

import base64
import gzip
import hashlib
import json
from datetime import UTC, datetime

import pytest
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat

import sigfleet
from sigfleet import _kernel
from tests.support.envelopes import b64url, certificate, jwk
from tests.support.records import Device, lines, outcome, verdict_for

METER, OTHER, ISSUER = Device("meter"), Device("other"), Device("issuer", "P-384")
CERTIFICATE = certificate(METER, ISSUER)
CHAIN = b"".join(
    each.public_bytes(Encoding.PEM) for each in (CERTIFICATE, certificate(ISSUER, ISSUER))
)
KEY_FILES = {
    "pem": METER.pem,
    "utf16.pem": METER.pem.replace("\n", "\r\n").encode("utf-16"),
    "der": METER.spki,
    "hex": METER.point[1:].hex(":").upper() + "\n",
    "b64": base64.encodebytes(METER.spki),
    "bin": METER.point,
    "jwk": json.dumps(jwk(METER, kid="unrelated"), indent=2),
    "crt": CERTIFICATE.public_bytes(Encoding.PEM),
    "cer": CERTIFICATE.public_bytes(Encoding.DER),
    "chain.pem": CHAIN,
    "pem.gz": gzip.compress(METER.pem.encode()),
}


def save(path, contents):
    path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return path


def refusal(path) -> str:
    with pytest.raises(sigfleet.SigfleetError) as raised:
        sigfleet.Verifier(path)
    return str(raised.value)


@pytest.mark.parametrize("form", KEY_FILES)
def test_one_key_file_serves_every_record(form, tmp_path):
    path = save(tmp_path / "key", KEY_FILES[form])
    fingerprint = f"sha256:{hashlib.sha256(METER.spki).hexdigest()}"
    for record in (METER.named(key_id="any"), METER.named(key_id=None), METER.carrying()):
        verdict = verdict_for(record, path)
        assert (verdict.verdict, verdict.key_id) == ("valid", fingerprint)
    assert outcome(OTHER.named(), path) == "invalid: bad_signature"
    assert outcome(OTHER.carrying(), path) == "untrusted: key_mismatch"


@pytest.mark.parametrize("form", KEY_FILES)
def test_a_folder_names_keys_by_their_files(form, tmp_path):
    save(
        tmp_path / f"10.0.0.7.{form.replace('utf16', 'pub').replace('chain', 'pub')}",
        KEY_FILES[form],
    )
    save(tmp_path / "other", OTHER.pem)
    save(tmp_path / ".DS_Store", b"\0")
    assert outcome(METER.named(key_id="10.0.0.7"), tmp_path) == "valid"
    assert outcome(OTHER.named(), tmp_path) == "valid"
    assert outcome(METER.named(key_id="other"), tmp_path) == "invalid: bad_signature"


@pytest.mark.parametrize(
    "name",
    [
        "meter.pem.bak",
        "meter.pem~",
        "#meter.pem#",
        "#meter.pem",
        "meter.OLD",
        "meter.pem.1",
        "meter.crt-2029",
    ],
)
def test_a_key_that_was_set_aside_in_a_folder_is_not_trusted(name, tmp_path):
    save(tmp_path / name, METER.pem)
    save(tmp_path / "old.key.example.pem", OTHER.pem)
    assert outcome(METER.named(key_id=name), tmp_path) == "untrusted: unknown_key"
    assert outcome(METER.carrying(), tmp_path) == "untrusted: unknown_key"
    assert outcome(OTHER.named(key_id="old.key.example"), tmp_path) == "valid"


def test_a_key_stays_set_aside_when_it_is_packed(tmp_path):
    save(tmp_path / "meter.pem.1.gz", METER.pem)
    save(tmp_path / "other.pem.gz", OTHER.pem)
    assert outcome(METER.carrying(), tmp_path) == "untrusted: unknown_key"
    assert outcome(OTHER.named(key_id="other"), tmp_path) == "valid"


def test_an_empty_path_is_not_the_current_folder(tmp_path, monkeypatch):
    save(tmp_path / "meter.pem", METER.pem)
    monkeypatch.chdir(tmp_path)
    assert "cannot read the keyring" in refusal("")


def test_a_folder_names_its_bad_file(tmp_path):
    save(tmp_path / "a.pem", METER.pem)
    save(tmp_path / "b.pem", METER.private_bytes(Encoding.PEM, PrivateFormat.PKCS8))
    assert "b.pem: public_key is a private key" in refusal(tmp_path)


ENTRIES = [METER.entry(status="active"), OTHER.entry(status="revoked")]
JWKS = [jwk(METER, kid="meter", use="sig"), jwk(OTHER, kid="other", status="revoked")]
RINGS = {
    "CSV": f"key_id,public_key,status\nmeter,{METER.point.hex()},\n"
    f"other,{OTHER.spki.hex()},revoked",
    "a spreadsheet's": "\ufeffFleet keys;;\r\n;;\r\nStatus;Key ID;Public Key\r\n"
    f'Active;meter;"{METER.pem}"\r\n;;\r\nRevoked ; other ;{OTHER.point.hex()}\r\n',
    "tabs in UTF-16": f"KEY_ID\tPUBLIC_KEY\tSTATUS\nmeter\t{json.dumps(jwk(METER))}\t\n"
    f"other\t{OTHER.point.hex()}\trevoked\n".encode("utf-16"),
    "returns, then a line feed": f"key_id,public_key,status\rother,{OTHER.point.hex()},revoked\n"
    f"meter,{METER.point.hex()},\n",
    "and under a title": f"Keys\nkey_id,public_key,status\rother,{OTHER.point.hex()},revoked\n"
    f"meter,{METER.point.hex()},\n",
    "an array": json.dumps(ENTRIES, indent=2),
    "gzip": gzip.compress(lines(ENTRIES)),
    "a JWK set": json.dumps({"keys": [{"kty": "RSA", "kid": "meter"}, *JWKS]}, indent=2),
    "JWKs": lines(JWKS),
}


@pytest.mark.parametrize("form", RINGS)
def test_keyrings_as_people_save_them(form, tmp_path):
    records = [METER.named(), OTHER.named(), METER.named(key_id="stranger")]
    verdicts = sigfleet.verify(records, save(tmp_path / "ring", RINGS[form]))
    assert [each.reason for each in verdicts] == [None, "revoked_key", "unknown_key"]


@pytest.mark.parametrize(
    "table",
    [
        f'key_id,public_key\nmeter,"{METER.pem}"',
        lines([METER.entry()]),
        json.dumps({"keys": JWKS[:1]}),
        json.dumps(jwk(METER, KEY_ID="meter")),
    ],
    ids=["CSV", "JSON", "a JWK set", "a JWK with an id"],
)
def test_a_table_with_one_key_does_not_serve_every_record(table, tmp_path):
    assert (
        outcome(METER.named(key_id="x"), save(tmp_path / "ring", table)) == "untrusted: unknown_key"
    )


def test_a_jwk_in_a_record_as_text_or_parsed():
    assert outcome(METER.carrying(public_key=jwk(METER))) == "valid"
    assert sigfleet.verify([METER.carrying(public_key=jwk(METER))])
    assert sigfleet.verify([METER.named()], {"keys": JWKS})


def element(tag: int, contents: bytes) -> bytes:
    """With a longer length than DER allows, as some firmware writes it."""
    return bytes([tag, 0x82]) + len(contents).to_bytes(2) + contents


def test_der_with_long_lengths_is_the_same_key():
    algorithm = element(6, METER.spki[6:13]) + element(6, METER.spki[15:23])
    spki = element(0x30, element(0x30, algorithm) + element(3, b"\0" + METER.point))
    signed = element(0x30, element(2, b"\7") + element(0x30, b"") * 4 + spki)
    # Only the length of the curve's name is long here.
    one_fault = b"\x30\x5a\x30\x14" + METER.spki[4:14] + b"\x81" + METER.spki[14:]
    for key in (spki, element(0x30, signed), one_fault):
        assert outcome(METER.carrying(public_key=key.hex()), [METER.entry()]) == "valid"
        assert outcome(METER.named(), key) == "valid"


def test_the_algorithm_of_a_jwk_states_its_hash():
    keys = [jwk(METER, kid="meter", alg="ES256")]
    assert (
        outcome(METER.named(signed_with="sha512", hash="sha512"), keys) == "untrusted: key_mismatch"
    )


SECRET = METER.key.private_numbers().private_value.to_bytes(32)
X, Y = METER.point[1:33], METER.point[33:]
REFUSED = {
    "a private JWK": (json.dumps(jwk(METER, d=b64url(SECRET))), "is a private key"),
    "one in a set": (
        json.dumps({"keys": [jwk(METER, d=b64url(SECRET))]}),
        "key 1: public_key is a private",
    ),
    "private DER": (METER.private_bytes(Encoding.DER, PrivateFormat.PKCS8), "is a private key"),
    "and with long lengths": (
        element(0x30, element(2, b"\1") + element(4, SECRET)),
        "is a private key",
    ),
    # Half of all secrets are also public keys of Ed25519. This one is not.
    "a bare secret": ("02" + "00" * 31, "or a private key"),
    "a secret as a date": (lines([METER.entry(not_after=SECRET.hex())]), "not_after"),
    "little-endian": ((X[::-1] + Y[::-1]).hex(), "byte order"),
    "reversed": ((X + Y)[::-1].hex(), "byte order"),
    "for encryption": (json.dumps(jwk(METER, use="enc")), "not for signatures"),
    "RSA": ('{"kty":"RSA"}', "lacks n or e"),
    "two keys in one file": (METER.pem + OTHER.pem, "one PEM block"),
    "no header": (f"meter,{METER.point.hex()}\nother,{OTHER.point.hex()}", "no CSV header"),
    "no header, and PEM": (f'meter,"{METER.pem}",revoked', "line 1"),
    "a row above the header": (
        f"a,{METER.point.hex()}\nkey_id,public_key\nb,{OTHER.point.hex()}",
        "above the header",
    ),
    "a rounded id": (
        f"key_id,public_key\n8.61234E+14,{METER.point.hex()}",
        "line 2: key_id was destroyed",
    ),
    "a column that revokes": (
        f"key_id,public_key,Revoked\na,{METER.point.hex()},TRUE",
        "would be ignored",
    ),
    "a column with no name": (f"key_id,public_key,\na,{METER.point.hex()},revoked", "no name"),
    "a title with a unit": (
        f"key_id,public_key,Not After (UTC)\na,{METER.point.hex()},2001-01-01",
        "line 2: Not After (UTC) would be ignored",
    ),
    "nested terms": (lines([METER.entry(validity={"not_after": "2001-01-01"})]), "not_after would"),
    "terms within the key": (lines([METER.entry(public_key=jwk(METER, exp=1))]), "exp would"),
    "a list beside a set": (json.dumps({"keys": JWKS, "revoked": ["meter"]}), "revoked would"),
    "PEM first in a row": (METER.pem.replace("\n", "") + ",meter,revoked", "line 1"),
    "spaces for separators": ("meter " + METER.pem.replace("\n", ""), "line 1"),
    "a workbook": (b"PK\3\4" + bytes(40), "save it as CSV"),
    "an unclosed quote": (
        f'key_id,public_key\n"a,{METER.point.hex()}\n',
        "line 2: a quote is not closed",
    ),
}


@pytest.mark.parametrize(("contents", "cause"), REFUSED.values(), ids=REFUSED)
def test_a_bad_keyring_is_refused_by_its_cause(contents, cause, tmp_path):
    said = refusal(save(tmp_path / "ring", contents))
    assert cause in said
    assert SECRET.hex()[:12] not in said
    assert b64url(SECRET)[:12] not in said


@pytest.mark.parametrize(
    ("text", "hour"),
    [
        *[(day, 0) for day in ["2030/1/31", "20300131", "31.01.2030", "31/01/2030", "1/31/2030"]],
        *[(day, 0) for day in ["31 Jan 2030", "January 31st, 2030", "31-Jan-2030", "2030.01.31"]],
        ("2030-01-31 13:00:00 UTC", 13),
        ("1/31/2030 1:00 PM", 13),
        ("1/31/2030 12:00:00 AM", 0),
        ("31.01.2030 9:00", 9),
        ("Jan 31 13:00:00 2030 GMT", 13),
        ("2030-01-31 +02:00 15:00", 13),
        ("Thu, 31 Jan 2030 14:00:00 +0100", 13),
    ],
)
def test_spellings_of_dates(text, hour):
    assert _kernel.parse_time(text) == datetime(2030, 1, 31, hour, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("01/02/2030", "day or its month first"),
        ("31/01/30", "four digits"),
        ("47514", "spreadsheet's day number"),
        ("2030-01-31 12:00 EST", "must be a date"),
        ("2030-01-31T12:00[America/New_York]", "must be a date"),
        ("12:00:00.5 01/02/2030", "day or its month first"),
        ("31/31/2030", "must be a date"),
        ("2030-01-31 12:00 +02:00 +03:00", "must be a date"),
        ("2030-01-31 UTC - 05:00", "must be a date"),
        ("2030-01-31 +02:00 PM", "must be a date"),
        ("2030-01-31 1:00 AM PM", "must be a date"),
        ("2030-01 +02", "must be a date"),
        ("31 Jan -0500", "must be a date"),
    ],
)
def test_a_date_is_never_guessed(text, cause):
    with pytest.raises(ValueError, match=cause):
        _kernel.parse_time(text)


@pytest.mark.parametrize(
    "never", ["9999-12-31", "9999-12-31T23:59:59Z", "Dec 31 23:59:59 9999 GMT"]
)
def test_the_last_day_of_the_calendar(never):
    assert (
        outcome(METER.named(), [METER.entry(not_before="0001-01-01", not_after=never)]) == "valid"
    )


@pytest.mark.parametrize(
    ("day", "offset"),
    [
        ("2030-01-31 +02:00", "+02:00"),
        ("2030-01-31 -05:00", "-05:00"),
        ("31.01.2030 +0530", "+05:30"),
        ("31 Jan 2030 UTC +02", "+02:00"),
    ],
)
def test_a_date_with_an_offset_covers_its_whole_day_there(day, offset):
    keys = [METER.entry(not_before=day, not_after=day)]
    expected = {
        "01-30T23:59:59": "untrusted: key_not_yet_valid",
        "01-31T00:00:00": "valid",
        "01-31T23:59:59": "valid",
        "02-01T00:00:00": "untrusted: expired_key",
    }
    times = {at: datetime.fromisoformat(f"2030-{at}{offset}") for at in expected}
    assert {at: outcome(METER.named(), keys, at=times[at]) for at in expected} == expected
