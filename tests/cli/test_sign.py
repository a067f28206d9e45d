"""`sigfleet sign`, with the `openssl` command as the oracle for ECDSA."""

import base64
import os

import pytest

import sigfleet
from sigfleet.schemes.keyfiles import write_private_key
from sigfleet.schemes.registry import scheme_named
from tests.support.commands import SIGFLEET, Running, run, shell
from tests.support.records import MEBIBYTE, outcome

CURVES_AND_HASHES = [
    ("prime192v1", "sha256"),
    ("secp224r1", "sha224"),
    ("prime256v1", "sha256"),
    ("secp384r1", "sha384"),
    ("secp521r1", "sha512"),
    ("secp256k1", "sha3_256"),
    ("brainpoolP256r1", "sha512_256"),
]


def sign(*arguments, **options):
    return run(SIGFLEET, "sign", *arguments, **options)


def new_key(path, scheme="ecdsa", variant=None):
    key = scheme_named(scheme).generate(variant)
    write_private_key(str(path), key, replace=False)
    return scheme_named(scheme).keyring_entry("a", key)


@pytest.fixture
def key(tmp_path):
    new_key(tmp_path / "key.pem")
    return tmp_path / "key.pem"


def content(record):
    if "message" in record:
        return record["message"].encode()
    return base64.b64decode(record["message_b64"])


def openssl_verifies(record, folder, hash="sha256"):
    (folder / "signature").write_bytes(bytes.fromhex(record["signature"]))
    check = f"openssl dgst -{hash.replace('_', '-')} -prverify key.pem -signature signature data"
    return shell(check, folder).status == 0


@pytest.mark.parametrize(("curve", "hash"), CURVES_AND_HASHES)
def test_openssl_verifies_what_we_sign_and_we_what_it_signs(curve, hash, tmp_path):
    entry = new_key(tmp_path / "key.pem", variant=curve)
    (tmp_path / "data").write_bytes(data := bytes(range(256)))
    (record,) = sign("data", "--whole", "--key", "key.pem", "--hash", hash, cwd=tmp_path).lines
    assert (record["id"], content(record), outcome(record)) == ("data", data, "valid")
    assert openssl_verifies(record, tmp_path, hash)

    theirs = shell(f"openssl dgst -{hash.replace('_', '-')} -sign key.pem data", tmp_path).stdout
    record = {"key_id": "a", "hash": hash, "signature": theirs.hex()}
    assert outcome(record | {"message_hex": data.hex()}, [entry]) == "valid"
    assert outcome(record | {"message_hex": data[1:].hex()}, [entry]) == "invalid: bad_signature"


@pytest.mark.parametrize(
    "command",
    [
        "openssl ecparam -genkey -name secp256k1",
        "openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-521",
        "openssl ecparam -genkey -name P-256 | openssl pkey -outform DER",
    ],
    ids=["SEC 1 after its parameters", "PKCS 8", "DER"],
)
def test_keys_that_openssl_made_sign(command, tmp_path):
    script = f"{command} > key.pem; printf 21.5 | tee data | sigfleet sign --key <(cat key.pem)"
    (record,) = shell(script, tmp_path).lines
    assert openssl_verifies(record, tmp_path)
    (tmp_path / "data").write_text("21.6")
    assert not openssl_verifies(record, tmp_path)


def test_no_byte_of_a_line_is_altered(tmp_path):
    entry = new_key(tmp_path / "key.pem")
    messages = [
        *(b'\xef\xbb\xbf{ "t" : 21.50 }', b"ends in CR\r", b" \t", b"\0\x1b\x7f", b"\xff\xfe"),
        *("é\u2028😀".encode(), b"\xed\xa0\x80", b'\\n"', b"x" * 200_000, b"no newline"),
    ]
    ended = sign("--key", tmp_path / "key.pem", "--key-id", "a", input=b"\n\n\r\n".join(messages))
    assert list(map(content, ended.lines)) == messages
    assert "public_key" not in ended.lines[0]
    assert sigfleet.verify(ended.stdout.splitlines(), [entry]).valid == [True] * len(messages)


def tree_size(record):
    return int.from_bytes(bytes.fromhex(record["signature"])[16:18])


def test_a_tree_closes_by_size_and_at_the_end(tmp_path):
    new_key(tmp_path / "key", "merkle-ecdsa")
    ended = sign("--key", tmp_path / "key", "--deadline", 600, input=b"x\n" * 70)
    assert list(map(tree_size, ended.lines)) == [32] * 64 + [6] * 6


@pytest.mark.parametrize(
    "closing", [["--deadline", 0.05], ["--deadline", 600, "--batch-size", 3]], ids=["time", "size"]
)
def test_a_tree_closes_while_the_input_stays_open(closing, tmp_path):
    new_key(tmp_path / "key", "merkle-ecdsa")
    with Running([SIGFLEET, "sign", "--key", tmp_path / "key", *closing]) as running:
        running.send(b"a\nb\nc\nunfini")
        assert [tree_size(running.next_verdict()) for _ in range(3)] == [3, 3, 3]
        running.send(b"shed")
        assert running.finish().column("message") == ["unfinished"]


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("sigfleet sign --key key.pem --whole key.pem", "it is the private key"),
        ("cat key.pem | sigfleet sign --key key.pem", "line 1: it holds a private key"),
        ('echo a | sigfleet sign --key "$(cat key.pem)"', "not the key itself"),
        ("echo a | sigfleet sign --key key.pem -o key.pem", "it is also being read"),
        ("echo a | sigfleet sign --key <(cat key.pem) -o key.pem", "it holds a private key"),
    ],
)
def test_a_private_key_is_neither_echoed_nor_overwritten(script, cause, key):
    before = key.read_text()
    ended = shell(script, key.parent)
    assert cause in ended.error
    assert (ended.stdout, key.read_text()) == (b"", before)
    assert before.splitlines()[1] not in ended.stderr


@pytest.mark.parametrize("line", [b"x" * 2 * MEBIBYTE, b"\0" * 200_000], ids=["raw", "escaped"])
def test_a_record_that_verify_would_refuse_is_not_made(line, key):
    (data := key.parent / "data").write_bytes(b"first\n" + line)
    ended = sign(data, "--key", key, "--batch-size", 5)
    assert "line 2: its record would exceed the limit of 1,048,576 bytes" in ended.error
    assert ended.column("message") == ["first"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--hash", "sha1"], "hash 'sha1' is not one of"),
        (["--deadline", "nan"], "'--deadline': 'nan' is not a number from 0"),
        (["-", "absent"], "cannot read absent"),
        ([os.devnull], "there are no lines to sign"),
    ],
)
def test_bad_usage_writes_nothing(arguments, cause, key):
    assert cause in sign("--key", key, "-o", "out", *arguments, input=b"a", cwd=key.parent).error
    assert not (key.parent / "out").exists()


def test_an_option_of_another_scheme_is_refused(tmp_path):
    new_key(tmp_path / "key", "ktp")
    ended = sign("--key", tmp_path / "key", "--hash", "sha384", input=b"a")
    assert ended.error == "--hash does not apply to a key of ktp"
