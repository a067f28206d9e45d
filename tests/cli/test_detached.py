"""`--signature`: one file, with its signature in another."""

import base64
import gzip
import json

import pytest

from sigfleet.common.settings import Settings
from sigfleet.pipeline.sources.detached import Detached
from tests.support.commands import SIGFLEET, in_process_and_on_ranks, run, verify
from tests.support.envelopes import raw_signature
from tests.support.records import Device, write_lines

METER, OTHER = Device("meter"), Device("other")
# A file of records would be unpacked, and cut at its line ends.
MESSAGE = gzip.compress(b"21.5\n", mtime=0) + b"\r\n\xff\n"
DER = METER.sign(MESSAGE)
SIGNED = ["message", "--signature", "signature", "--keys", "key"]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "message").write_bytes(MESSAGE)
    (tmp_path / "signature").write_bytes(DER)
    (tmp_path / "key").write_text(METER.point.hex())
    write_lines(tmp_path / "ring", [METER.entry(), OTHER.entry()])
    return tmp_path


WRAPPED = base64.encodebytes(DER).decode()
FORMS = {
    "DER": DER,
    "raw": raw_signature(METER, MESSAGE),
    "hex": f"{DER.hex()}\n".encode(),
    "base64 in lines": WRAPPED.encode(),
    "Notepad": WRAPPED.replace("\n", "\r\n").encode("utf-8-sig"),
    "PowerShell": WRAPPED.replace("\n", "\r\n").encode("utf-16"),
    "dgst -hex": f"EC-SHA2-256(Zähler (2).bin)= {DER.hex()}\n".encode(),
    "dgst -hex -c": f"(stdin)= {DER.hex(':')}\r\n".encode("utf-16"),
    "dgst -hex -r": f"{DER.hex()} *message\n".encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_signature_in_any_form(form, folder):
    (folder / "signature").write_bytes(FORMS[form])
    ended = verify(*SIGNED, cwd=folder)
    assert (ended.status, ended.column("id"), ended.column("verdict")) == (
        0,
        ["message"],
        ["valid"],
    )


@pytest.mark.parametrize("start", [b"\x1f\x8b\x08", b"PK\x03\x04", b"\xff\xfea\0", b"a *"])
def test_a_binary_signature_may_start_like_another_kind_of_file(start, folder):
    signature = start.ljust(64, b"\x81")
    (folder / "signature").write_bytes(signature)
    detached = Detached(str(folder / "message"), str(folder / "signature"), None, None)
    (batch,) = detached.batches(Settings(), None, 0)
    assert json.loads(bytes(batch.data))["signature"] == signature.hex()


@in_process_and_on_ranks
def test_every_byte_of_the_file_counts(ranks, folder):
    assert verify(*SIGNED, *ranks, "-o", "verdict", cwd=folder).status == 0
    (folder / "message").write_bytes(MESSAGE[:-1])
    ended = verify(*SIGNED, *ranks, cwd=folder)
    assert (ended.status, ended.column("reason")) == (1, ["bad_signature"])


def test_an_empty_file_is_a_message(folder):
    (folder / "message").write_bytes(b"")
    (folder / "signature").write_bytes(METER.sign(b""))
    assert verify(*SIGNED, cwd=folder).status == 0


def test_either_may_be_standard_input(folder):
    assert verify(*SIGNED[1:], input=MESSAGE, cwd=folder).status == 0
    assert verify(*SIGNED, "--signature", "-", input=DER, cwd=folder).status == 0


@pytest.mark.parametrize(
    ("key_id", "reason"), [("meter", None), ("other", "bad_signature"), ("none", "unknown_key")]
)
def test_the_keyring_decides(key_id, reason, folder):
    ended = verify(*SIGNED[:3], "--keys", "ring", "--key-id", key_id, cwd=folder)
    assert ended.column("reason") == [reason]


def test_explain_finds_another_hash_and_its_advice_works(folder):
    (folder / "signature").write_bytes(METER.sign(MESSAGE, "sha384"))
    explained = run(SIGFLEET, "explain", *SIGNED, cwd=folder)
    assert explained.status == 1
    assert b"The hash is sha384" in explained.stdout
    assert verify(*SIGNED, "--hash", "sha384", cwd=folder).status == 0


def test_sha1_still_needs_allowing(folder):
    (folder / "signature").write_bytes(METER.sign(MESSAGE, "sha1"))
    assert verify(*SIGNED, "--hash", "sha1", cwd=folder).column("reason") == ["sha1_not_allowed"]


@in_process_and_on_ranks
def test_a_large_file_is_hashed_as_it_is_read(ranks, folder):
    (folder / "message").write_bytes(large := bytes(3_000_001))
    (folder / "signature").write_bytes(METER.sign(large, "sha384"))
    assert verify(*SIGNED, *ranks, "--hash", "SHA-384", cwd=folder).status == 0
    assert verify(*SIGNED, cwd=folder).column("reason") == ["bad_signature"]
    (folder / "ring").write_text(json.dumps(METER.entry(hash="sha384")))
    listed = ["--signature", "signature", "--keys", "ring", "--key-id", METER.name]
    assert verify("-", *listed, cwd=folder, input=large).status == 0
    assert verify("-", *listed, cwd=folder, input=large[:-1] + b"1").status == 1


def test_a_large_file_is_not_taken_for_a_signature(folder):
    (folder / "message").write_bytes(bytes(600_000))
    swapped = verify("signature", "--signature", "message", "--keys", "key", cwd=folder)
    assert "message is too large to be a signature" in swapped.error


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("message --signature signature", "needs --keys"),
        ("message --keys key --hash sha384", "--hash needs --signature"),
        ("message message --signature signature --keys key", "2 are named"),
        ("message --signature absent --keys key", "cannot read absent"),
        (". --signature signature --keys key", "cannot read ."),
        ("--signature - --keys key", "only one of"),
        ("message --signature signature --keys key --format csv", "--format is for records"),
        ("message --signature signature --keys key --valid-out v", "--valid-out is for records"),
        ("message --signature signature --keys key --rejected-out r", "-out is for records"),
        ("message --signature signature --keys key -o signature", "also being read"),
    ],
)
def test_bad_usage_is_named(arguments, cause, folder):
    assert cause in verify(*arguments.split(), cwd=folder).error
    assert (folder / "signature").read_bytes() == DER
