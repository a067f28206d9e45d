"""Keys, signatures and ids as chips, vaults and firmware print them."""

import base64
import hashlib
import json

import pytest

import sigfleet
from tests.support.commands import verify
from tests.support.envelopes import b64url, cose, cose_sign1, jwk, raw_signature
from tests.support.meters import b64
from tests.support.records import Device, outcome, verdict_for, write_lines

METER, WIDE, OTHER = Device("meter"), Device("wide", "P-384"), Device("other")
DER, RAW = METER.sign(b"21.5"), raw_signature(METER, b"21.5")


def c_array(data: bytes) -> str:
    return "{\n  " + ", ".join(f"0x{byte:02X}" for byte in data) + ",\n};"


def sized(data: bytes) -> bytes:
    return len(data).to_bytes(2) + data


def tpm_key(device: Device, scheme: str = "0010") -> bytes:
    curve = {32: "0003", 48: "0004"}[device.width]
    x, y = device.point[1 : 1 + device.width], device.point[1 + device.width :]
    return sized(
        bytes.fromhex(f"0023 000b 00040072 0000 0010 {scheme} {curve} 0010") + sized(x) + sized(y)
    )


KEY_FORMS = {
    "C array": c_array(METER.point[1:]),
    "C declaration": f"const uint8_t key[65] = {c_array(METER.point)}",
    "xxd -i": f"unsigned char key[] = {c_array(METER.spki)}\nunsigned int key_len = 91;\n",
    "C with comments": c_array(METER.point).replace(", ", ", /* X, Y */ // both\n", 1),
    "OCPP, base16": b64(f"oca:base16:asn1:0x{METER.spki.hex(' ').upper()}"),
    "OCPP, base64": b64(f"oca:base64:asn1:{b64(METER.spki)}"),
    "OCPP, bare hex": b64(METER.spki.hex()),
    "OCPP, as text": f"oca:base16:asn1:{METER.spki.hex()}",
    "OPTIGA": "034200" + METER.point.hex(),
    "TPM": tpm_key(METER).hex(),
    "TPM with a scheme": b64(tpm_key(METER, "0018 000b")),
    "Azure": json.dumps(jwk(METER, kty="EC-HSM", key_ops=["sign", "verify"])),
}


@pytest.mark.parametrize("key", KEY_FORMS.values(), ids=KEY_FORMS)
def test_a_key_in_a_record_a_keyring_a_file_and_a_folder(key, tmp_path):
    assert outcome(METER.carrying(public_key=key)) == "valid"
    (tmp_path / "meter.pub").write_text(key)
    for keys in ([METER.entry(public_key=key)], tmp_path / "meter.pub", tmp_path):
        assert outcome(METER.named(), keys) == "valid"
        assert outcome(OTHER.named(key_id="meter"), keys) == "invalid: bad_signature"


@pytest.mark.parametrize("device", [METER, WIDE])
def test_a_tpms_binary_key_file_is_not_taken_for_utf16(device, tmp_path):
    (path := tmp_path / f"{device.name}.pub").write_bytes(tpm_key(device))
    assert [outcome(device.named(), keys) for keys in (path, tmp_path)] == ["valid", "valid"]


def tpm_signature(hash: str, number: str) -> str:
    raw = raw_signature(METER, b"21.5", hash)
    return f"0018{number}{sized(raw[:32]).hex()}{sized(raw[32:]).hex()}"


@pytest.mark.parametrize(
    "signature",
    [
        c_array(RAW),
        c_array(DER),
        DER[2:].hex(),
        tpm_signature("sha256", "000b"),
        tpm_signature("sha384", "000c"),
    ],
)
def test_forms_of_a_signature(signature):
    assert outcome(METER.carrying(signature=signature)) == "valid"
    assert outcome(METER.carrying("21.6", signature=signature)) == "invalid: bad_signature"


def test_a_tpms_own_hash_is_subject_to_the_policy():
    record = METER.named(signature=tpm_signature("sha384", "000c"))
    assert outcome(record, [METER.entry(hash="sha256")]) == "untrusted: key_mismatch"


def test_only_zero_bytes_may_follow_der_and_only_if_lenient():
    padded, junk = (METER.carrying(signature=(DER + end).hex()) for end in (b"\0\0", b"\0\1"))
    assert "--lenient-der" in verdict_for(padded).detail
    assert verdict_for(padded, lenient_der=True).lenient_der
    assert outcome(junk, lenient_der=True) == "malformed: bad_signature_encoding"


def test_sha256d():
    twice = METER.named(signature=METER.sign(hashlib.sha256(b"21.5").digest()).hex())
    keys = [METER.entry(hash="SHA-256d")]
    assert [outcome(each, keys) for each in (twice, METER.named())] == [
        "valid",
        "invalid: bad_signature",
    ]


@pytest.mark.parametrize("curve", ["P-224", "P-384"])
def test_a_compressed_key_needs_no_curve_beside_the_rare_curves_of_its_size(curve):
    devices = [Device(str(number), curve) for number in range(12)]
    keys = [each.entry(public_key=each.compressed.hex()) for each in devices]
    assert sigfleet.verify([each.named() for each in devices], keys)


@pytest.mark.parametrize("kid", [b"\xfb\xff\0\1\2", b"printable"])
@pytest.mark.parametrize("write", [b64url, b64, bytes.hex])
def test_a_binary_kid_is_found_in_base64_or_hex(kid, write):
    record = {"cose": cose(cose_sign1(METER, unprotected={4: kid})).hex()}
    verdict = verdict_for(record, [METER.entry(key_id=write(kid))])
    assert (verdict.verdict, verdict.key_id) == ("valid", write(kid))


@pytest.mark.parametrize(
    ("kid", "expected"), [(b"meter", "valid"), (b"other", "invalid: bad_signature")]
)
def test_of_a_kid_in_both_headers_the_protected_one_counts(kid, expected):
    message = cose_sign1(METER, protected={1: -7, 4: kid}, unprotected={4: b"meter"})
    assert outcome({"cose": cose(message).hex()}, [METER.entry(), OTHER.entry()]) == expected


@pytest.mark.parametrize("write", [bytes.hex, lambda data: base64.b64encode(data).decode()])
def test_lines_of_cose_need_no_format(write, tmp_path):
    path = write_lines(
        tmp_path / "lines", [write(cose(cose_sign1(METER), *tags)) for tags in ([], [18])]
    )
    assert sigfleet.verify(path, [METER.entry()]).valid == [True, True]


def test_a_key_on_a_foreign_curve_is_passed_over_and_named(tmp_path):
    keys = {"keys": [jwk(OTHER, kid="odd", crv="SM2"), jwk(METER, kid="meter")]}
    records = write_lines(tmp_path / "records", [METER.named()])
    ended = verify(records, "--keys", write_lines(tmp_path / "keys", [keys]))
    assert (ended.status, 'key 1 ("odd") is passed over' in ended.stderr) == (0, True)


@pytest.mark.parametrize(
    "written", ["zähler 1", "Zähler1 ", "Za\u0308hler\u00a01", "Zähler \uff11"]
)
def test_an_id_that_only_looks_like_a_listed_one_is_named_but_not_trusted(written):
    keys = [METER.entry(key_id="Zähler 1")]
    verdict = verdict_for(METER.named(key_id=written), keys)
    assert (verdict.reason, '"Zähler 1"' in verdict.detail) == ("unknown_key", True)
    assert verdict_for(METER.named(key_id="Zahler 1"), keys).detail is None
