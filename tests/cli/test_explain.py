"""`sigfleet explain` names the mistake that was made, and no other."""

import hashlib
import itertools
import json

import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, utils
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat

from tests.support.commands import SIGFLEET, run, verify
from tests.support.envelopes import ocmf, raw_signature
from tests.support.records import Device, lines, outcome, write_lines

METER, OTHER, OLD = Device("meter"), Device("other"), Device("old")
DIGEST = hashlib.sha256(b"21.5").digest()
RAW = raw_signature(METER, b"21.5")
R, S = RAW[:32], RAW[32:]
X, Y = METER.point[1:33], METER.point[33:]
# Its compressed key lies on P-256 as well as on its own curve.
KOBLITZ = next(
    device
    for device in (Device(f"k{number}", "secp256k1") for number in itertools.count())
    if outcome(device.carrying(public_key=device.compressed.hex(), curve="P-256")).startswith(
        "invalid"
    )
)
KEYS = [
    *[METER.entry(), OTHER.entry(), OLD.entry(not_after="2001-01-01")],
    KOBLITZ.entry(public_key=KOBLITZ.compressed.hex(), curve="P-256"),
]
REVERSED_DIGEST = METER.key.sign(DIGEST[::-1], ec.ECDSA(utils.Prehashed(hashes.SHA256())))
SLOPPY = b"\x30\x46\x02\x21\0" + R + b"\x02\x21\0" + S
SLOPPY = SLOPPY[:1] + b"\x81" + SLOPPY[1:]
SHORT_TEXT, SHORT = next(
    (text, raw[:32] + raw[33:])
    for text in map(str, itertools.count())
    if (raw := raw_signature(METER, text.encode()))[32] == 0
)


def signed(message: bytes, /, **changes):
    return METER.named(**{"signature": METER.sign(message).hex(), **changes})


CASES = {
    "digest as text": (METER.named(message=DIGEST.hex()), ["The message is the digest"]),
    "digest as bytes": (METER.named(message=None, message_hex=DIGEST.hex()), ["is the digest"]),
    "double hash": (signed(DIGEST), ["hashed twice"]),
    "another hash": (METER.named(signed_with="sha384"), ["The hash is sha384"]),
    "another curve": (KOBLITZ.named(), ["The curve is secp256k1"]),
    "a newline lost": (signed(b"21.5\n"), ["had a trailing newline (\\n)"]),
    "a newline gained": (METER.named(message="21.5\n"), ["gained a trailing newline"]),
    "padded": (METER.named(message=" 21.5 "), ["spaces around it"]),
    "no-break": (signed(b"21.5 C", message="21.5\xa0C"), ["no-break spaces"]),
    "little-endian": (METER.named(signature=(R[::-1] + S[::-1]).hex()), ["each of r and s"]),
    "reversed": (METER.named(signature=RAW[::-1].hex()), ["r‖s as one"]),
    "a little-endian key": (
        METER.carrying(public_key=(X[::-1] + Y[::-1]).hex()),
        ["key has the wrong byte order"],
    ),
    "a little-endian digest": (
        METER.named(signature=REVERSED_DIGEST.hex()),
        ["digest in the wrong byte order"],
    ),
    "swapped": (METER.named(signature=(S + R).hex()), ["r and s are swapped"]),
    "all little-endian": (
        METER.carrying(
            public_key=(X[::-1] + Y[::-1]).hex(),
            signature=b"".join(
                n.to_bytes(32, "little") for n in utils.decode_dss_signature(REVERSED_DIGEST)
            ).hex(),
        ),
        ["key has the wrong", "each of r and s", "digest in the wrong"],
    ),
    "sha256sum": (signed(f"{DIGEST.hex()}  -\n".encode()), ["printed digest"]),
    "hexdump": (METER.named(signature=bytes(RAW[n ^ 1] for n in range(64)).hex()), ["hexdump"]),
    "a status word": (METER.named(signature=RAW.hex() + "9000"), ["90 00"]),
    "a short s": (METER.named(SHORT_TEXT, signature=SHORT.hex()), ["leading zero"]),
    "UTF-16": (signed("21.5".encode("utf-16-le")), ["UTF-16"]),
    "spaces added": (
        signed(b'{"a":0.00,"b":"x, y"}', message='{"a": 0.00, "b": "x, y"}'),
        ["no spaces"],
    ),
    "indents lost": (signed(b'{\n  "a": 1\n}', message='{"a":1}'), ["indented by 2 spaces"]),
    "escapes gained": (
        signed('{"u":"°C"}'.encode(), message='{"u": "\\u00b0C"}'),
        ["no spaces, with no \\u escapes"],
    ),
    "deep JSON": (METER.named(message="[" * 1200 + "]" * 1200), ["None of the usual mistakes"]),
    "spaces in OCMF": ({"ocmf": ocmf(METER).replace('":', '": ')}, ["no spaces"]),
    "hex as text": (METER.named(message="32312e35"), ["message_hex"]),
    "another key": (OTHER.named(key_id="meter"), ["another key of the keyring, other"]),
    "an unknown id": (OTHER.named(key_id="Other"), ["another key of the keyring, other"]),
    "two at once": (
        METER.named("21.5\n", "sha512", message="21.5"),
        ["trailing newline", "sha512"],
    ),
    "expired": (OLD.named(), ["its key has expired"]),
    "sloppy DER": (METER.named(signature=SLOPPY.hex()), ["only its encoding"]),
    "forged": (METER.named(message="99.9"), ["None of the usual mistakes"]),
    "unreadable": ("{", ["cannot be read"]),
}


def explain(*arguments, **options):
    return run(SIGFLEET, "explain", *arguments, **options)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("explain")
    records = write_lines(
        folder / "records", [*(each for each, _ in CASES.values()), METER.named()]
    )
    return [records, "--keys", write_lines(folder / "keys", KEYS)]


@pytest.fixture(scope="module")
def pages(files):
    ended = explain(*files, "--first", 100)
    assert ended.status == 1
    *pages, last = ended.stdout.decode().split("\n\n")
    assert last == f"Not valid: {len(CASES)} of {len(CASES) + 1}.\n"
    return dict(zip(CASES, pages, strict=True))


@pytest.mark.parametrize("name", CASES)
def test_the_mistake_is_named(name, pages):
    findings = [" ".join(each.split()) for each in pages[name].split("→")[1:]]
    for finding, words in zip(findings, CASES[name][1], strict=True):
        assert words in finding


def test_the_verdicts_are_those_of_verify(files, pages):
    for page, verdict in zip(pages.values(), verify(*files).lines, strict=False):
        assert page.splitlines()[0].endswith(f": {verdict['verdict']} ({verdict['reason']})")


def test_each_part_is_shown_as_it_was_read(files):
    page = explain(*files, "--index", len(CASES)).stdout.decode()
    for part in [
        "): valid",
        "P-256",
        X.hex(),
        "4 bytes, '21.5'",
        DIGEST.hex(),
        "DER",
        R.hex(),
        S.hex(),
    ]:
        assert part in page
    assert "there is no index 99" in explain(*files, "--index", 99).error


def test_secrets_are_not_echoed_and_text_stays_text():
    secret = METER.private_bytes(Encoding.DER, PrivateFormat.PKCS8).hex()
    records = [METER.carrying(public_key=secret), METER.carrying(id="\x1b[2J", message="\x1b[2J\n")]
    said = explain(input=lines(map(json.dumps, records))).stdout.decode()
    assert "is a private key" in said
    assert METER.key.private_numbers().private_value.to_bytes(32).hex()[:12] not in said
    assert "\x1b" not in said


def test_ocmf_with_two_serial_numbers_is_shown_once(tmp_path):
    record = {"ocmf": ocmf(METER, '{"GS":"other","MS":"meter"}')}
    keys = write_lines(tmp_path / "keys", KEYS)
    shown = run(SIGFLEET, "explain", "--keys", keys, "--index", 0, input=lines([record])).stdout
    assert (shown.count("→".encode()), b"holds as it is" in shown) == (1, True)


def test_a_large_message_is_tried_within_a_bound_and_nobody_is_accused():
    record = METER.carrying(message=json.dumps(list(range(130_000))))
    shown = b" ".join(run(SIGFLEET, "explain", input=lines([record])).stdout.split())
    assert b"No cause was found" in shown
    assert b"not all were tried in pairs" in shown
    assert b"altered" not in shown
