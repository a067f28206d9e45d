"""The many ways to write one key, signature or message all mean the same."""

import base64
import hashlib
import json
from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sigfleet import _kernel
from tests.support.records import Device, outcome, verdict_for
from tests.support.signatures import CURVES, OPENSSL_CURVES

DEVICE = Device("meter")
N = CURVES["P-256"].n

HEX_FORMS = {
    "hex": bytes.hex,
    "upper-case hex": lambda data: data.hex().upper(),
    "0x": lambda data: "0x" + data.hex(),
    "spaced hex": lambda data: data.hex(" "),
    "colons": lambda data: data.hex(":"),
    "hex and a newline": lambda data: data.hex() + "\n",
}
BASE64_FORMS = {
    "base64": lambda data: base64.b64encode(data).decode(),
    "unpadded base64": lambda data: base64.b64encode(data).decode().rstrip("="),
    "base64url": lambda data: base64.urlsafe_b64encode(data).decode().rstrip("="),
    "base64 in lines": lambda data: base64.encodebytes(data).decode(),
}
TEXT_FORMS = HEX_FORMS | BASE64_FORMS


def der(r: bytes, s: bytes) -> str:
    """Wraps r and s as they are, as careless firmware does."""
    body = b"".join(bytes([2, len(number)]) + number for number in (r, s))
    return (bytes([0x30, len(body)]) + body).hex()


def message_whose_signature(has_property) -> tuple[str, int, int]:
    signed = ((str(number), *DEVICE.r_and_s(str(number).encode())) for number in count())
    return next((text, r, s) for text, r, s in signed if has_property(r, s))


@pytest.mark.parametrize("form", TEXT_FORMS)
@pytest.mark.parametrize("curve", OPENSSL_CURVES)
def test_keys_and_signatures(curve, form):
    device, as_text = Device("meter", curve), TEXT_FORMS[form]
    for key in (device.point, device.point[1:], device.spki):
        assert outcome(device.carrying(public_key=as_text(key))) == "valid"
        assert outcome(device.named(), [device.entry(public_key=as_text(key))]) == "valid"
    assert outcome(device.carrying(public_key=as_text(device.compressed), curve=curve)) == "valid"

    fixed_width = b"".join(number.to_bytes(device.width) for number in device.r_and_s(b"21.5"))
    for signature in (device.sign(b"21.5"), fixed_width):
        assert outcome(device.carrying(signature=as_text(signature))) == "valid"


@pytest.mark.parametrize("newline", ["\n", "\r\n", "", " ", "\\n"], ids=repr)
def test_pem_with_any_line_breaks(newline):
    assert outcome(DEVICE.carrying(public_key=DEVICE.pem.replace("\n", newline))) == "valid"


def test_a_compressed_key_is_never_guessed_among_curves():
    devices = [Device(f"meter-{number}") for number in range(20)]
    verdicts = [verdict_for(each.carrying(public_key=each.compressed.hex())) for each in devices]
    assert {each.verdict for each in verdicts} == {"valid", "malformed"}
    assert all("add a curve field" in each.detail for each in verdicts if not each)


def test_the_sign_of_a_compressed_key_counts():
    negated = bytes([DEVICE.compressed[0] ^ 1]) + DEVICE.compressed[1:]
    record = DEVICE.carrying(public_key=negated.hex(), curve="P-256")
    assert outcome(record) == "invalid: bad_signature"


@pytest.mark.parametrize(
    ("curve", "alias"),
    [
        *(("P-256", alias) for alias in ("secp256r1", "prime256v1", "p256", "NIST P-256")),
        ("P-192", "prime192v1"),
        ("P-521", "secp521r1"),
        ("brainpoolP256r1", "brainpool256r1"),
    ],
)
def test_aliases_of_curves(curve, alias):
    assert outcome(Device("meter", curve).carrying(curve=alias)) == "valid"


@pytest.mark.parametrize(("name", "alias"), [("sha384", "SHA-384"), ("sha512_256", "SHA-512/256")])
def test_aliases_of_hashes(name, alias):
    assert outcome(DEVICE.carrying(signed_with=name, hash=alias)) == "valid"


@pytest.mark.parametrize("message", [b"", b"\0", bytes(range(256))], ids=len)
def test_messages_as_bytes(message):
    signed = {"message": None, "signature": DEVICE.sign(message).hex()}
    for field, forms in {"message_hex": HEX_FORMS, "message_b64": BASE64_FORMS}.items():
        for name, as_text in forms.items():
            assert outcome(DEVICE.carrying(**signed, **{field: as_text(message)})) == "valid", name
    digest = hashlib.sha256(message).hexdigest()
    assert outcome(DEVICE.carrying(**signed, digest_hex=digest)) == "valid"


@given(st.text(), st.booleans())
def test_any_text_is_signed_as_utf8_however_it_is_escaped(text, escaped):
    assert outcome(json.dumps(DEVICE.carrying(text), ensure_ascii=escaped)) == "valid"


def test_an_object_counts_as_its_bytes_in_the_line():
    signed = '{ "t":21.50,\t"unit" : "\\u00b0C", "t":[1e3] }'
    record = json.dumps(DEVICE.carrying(signed, message="PLACE"))
    assert outcome(record.replace('"PLACE"', f"  {signed} ")) == "valid"
    reserialised = json.dumps(json.loads(signed))
    assert outcome(record.replace('"PLACE"', reserialised)) == "invalid: bad_signature"


def test_a_short_r_in_every_form():
    text, r, s = message_whose_signature(lambda r, _: r < 1 << 244)
    assert outcome(DEVICE.carrying(text)) == "valid"
    assert outcome(DEVICE.carrying(text, signature=f"{r:064x}{s:064x}")) == "valid"
    assert outcome(DEVICE.carrying(text, signature=None, r=f"{r:x}", s=hex(s))) == "valid"


@pytest.mark.parametrize("excess", [N, 1 << 256, 1 << 576, 1 << 4096], ids=int.bit_length)
def test_numbers_out_of_range_are_not_reduced(excess):
    r, s = DEVICE.r_and_s(b"21.5")
    for big_r, big_s in [(r + excess, s), (r, s + excess)]:
        record = DEVICE.carrying(signature=None, r=hex(big_r), s=hex(big_s))
        assert outcome(record) == "invalid: bad_signature"


@pytest.mark.parametrize(
    ("padding", "fault"), [(b"", "lacks the 00"), (b"\0\0", "spare leading 00")]
)
def test_sloppy_der_needs_lenience(padding, fault):
    text, r, s = message_whose_signature(lambda r, s: r >> 255 and s >> 254 == 1)
    record = DEVICE.carrying(text, signature=der(padding + r.to_bytes(32), s.to_bytes(32)))

    refused = verdict_for(record)
    assert refused.reason == "bad_signature_encoding"
    assert fault in refused.detail
    assert "--lenient-der" in refused.detail
    forgiven = verdict_for(record, lenient_der=True)
    assert (forgiven.verdict, forgiven.lenient_der) == ("valid", True)
    assert outcome(record | {"message": "other"}, lenient_der=True) == "invalid: bad_signature"


def test_strict_der_is_not_marked_as_lenient():
    verdict = verdict_for(DEVICE.carrying(), lenient_der=True)
    assert (verdict.verdict, verdict.lenient_der) == ("valid", False)


def test_lenience_does_not_extend_to_trailing_data():
    record = DEVICE.carrying(signature=DEVICE.sign(b"21.5").hex() + "01")
    assert outcome(record, lenient_der=True) == "malformed: bad_signature_encoding"


def test_fixed_width_that_starts_like_der():
    text, r, s = message_whose_signature(lambda r, _: r >> 248 == 0x30)
    assert outcome(DEVICE.carrying(text, signature=f"{r:064x}{s:064x}")) == "valid"


def test_high_s_is_valid_unless_refused():
    r, s = DEVICE.r_and_s(b"21.5")
    low, high = (DEVICE.carrying(signature=f"{r:064x}{each:064x}") for each in sorted([s, N - s]))
    assert [outcome(low), outcome(high)] == ["valid", "valid"]
    assert [outcome(low, low_s=True), outcome(high, low_s=True)] == ["valid", "invalid: high_s"]
    assert outcome(high | {"message": "altered"}, low_s=True) == "invalid: bad_signature"


def test_the_size_with_escapes_counts_every_control_character():
    data = bytes(range(256)) * 3 + b"\0" * 1000
    assert _kernel.size_with_escapes(data) == len(data) + 5 * (3 * 34 + 1000)
