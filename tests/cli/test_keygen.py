"""`sigfleet keygen`, and the files that hold private keys."""

import os
import stat

import pytest

from sigfleet.common.errors import SigfleetError
from sigfleet.schemes.framing import VERSION
from sigfleet.schemes.keyfiles import read_private_key, write_private_key
from sigfleet.schemes.registry import scheme_named
from tests.support.commands import SIGFLEET, run, shell
from tests.support.schemes import PLAIN_SCHEMES


def keygen(*arguments, **options):
    return run(SIGFLEET, "keygen", *arguments, **options)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_a_key_is_private_pkcs8_and_only_its_entry_is_printed(tmp_path):
    path = tmp_path / "sensor-7.pem"
    ended = keygen("-o", path, "--curve", "secp384r1", umask=0)
    assert (ended.status, ended.stderr, mode(path)) == (0, "", 0o600)
    assert path.read_text().startswith("-----BEGIN PRIVATE KEY-----\n")
    spki = run("openssl", "pkey", "-in", path, "-pubout", "-outform", "DER").stdout
    assert ended.lines == [{"key_id": "sensor-7", "public_key": spki[-97:].hex(), "curve": "P-384"}]
    assert keygen("--from", path, "--key-id", "b").lines == [ended.lines[0] | {"key_id": "b"}]


def test_a_key_is_replaced_only_when_asked(tmp_path):
    (path := tmp_path / "key.pem").write_text("precious")
    path.chmod(0o644)
    refused = keygen("-o", path)
    assert "exists; --force replaces it" in refused.error
    assert (refused.stdout, path.read_text()) == (b"", "precious")

    with path.open() as held_open:
        assert keygen("-o", path, "--force").status == 0
        assert held_open.read() == "precious"
    assert (mode(path), os.listdir(tmp_path)) == (0o600, ["key.pem"])


@pytest.mark.parametrize("replace", [False, True])
def test_the_mode_holds_from_creation(replace, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fchmod", lambda *_: None)
    before = os.umask(0)
    try:
        write_private_key(str(tmp_path / "key"), scheme_named("ecdsa").generate(), replace=replace)
    finally:
        os.umask(before)
    assert mode(tmp_path / "key") == 0o600


@pytest.mark.parametrize("replace", [False, True])
def test_no_key_is_written_through_a_link(replace, tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(SigfleetError):
        write_private_key(str(tmp_path / "link"), scheme_named("ecdsa").generate(), replace=replace)
    assert os.listdir(tmp_path) == ["link"]


def test_a_failed_write_keeps_the_old_key_and_leaves_no_part_of_the_new(tmp_path):
    (tmp_path / "key").write_text("precious")
    ended = shell("trap '' XFSZ; ulimit -f 0; sigfleet keygen -o key --force", tmp_path)
    assert "cannot write key" in ended.error
    assert (os.listdir(tmp_path), (tmp_path / "key").read_text()) == (["key"], "precious")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-o", "-"], "it is never printed"),
        (["-o", "k", "--curve", "secp192k1"], "cryptography, which lacks secp192k1"),
        (["-o", "k", "--scheme", "ktp", "--curve", "P-521"], "it has P-256, secp256k1"),
        (["-o", "k", "--key-id", ""], "--key-id is empty"),
        (["-o", "k", "--key-id", "\a"], "is not printable text"),
        (["-o", "k", "--from", "j"], "--from makes no key"),
    ],
)
def test_bad_usage_writes_nothing(arguments, cause, tmp_path):
    assert cause in keygen(*arguments, cwd=tmp_path).error
    assert os.listdir(tmp_path) == []


def test_a_research_scheme_says_so(tmp_path):
    assert "ktp is a research scheme" in keygen("-o", tmp_path / "k", "--scheme", "ktp").stderr


@pytest.mark.parametrize("name", ["ecdsa", *PLAIN_SCHEMES])
def test_keys_are_fresh_survive_their_file_and_never_show(name, tmp_path):
    key = scheme_named(name).generate()
    write_private_key(str(tmp_path / "key"), key, replace=False)
    assert read_private_key(str(tmp_path / "key")) == key != scheme_named(name).generate()
    assert "secret" not in repr(key)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("openssl genpkey -algorithm ed448", "is not a key of ecdsa, ed25519"),
        ("openssl ecparam -genkey -name secp192k1", "is not a key of ecdsa, ed25519"),
        ("openssl ecparam -genkey -name P-256 | openssl pkey -pubout", "holds only a public key"),
        (
            "openssl ecparam -genkey -name P-256 | openssl pkey -aes128 -passout pass:abcd",
            "encrypt",
        ),
        ("openssl ecparam -genkey -name P-256 -noout | sed 3d", "is not a private key"),
        ("true", "is not a private key"),
    ],
)
def test_an_unfit_key_is_named_and_not_quoted(command, cause, tmp_path):
    text = shell(f"{command} | tee key", tmp_path).stdout.decode()
    with pytest.raises(SigfleetError, match=cause) as refusal:
        read_private_key(str(tmp_path / "key"))
    assert not any(line in str(refusal.value) for line in text.splitlines())


def test_a_damaged_or_newer_key_of_our_own_is_refused_by_name(tmp_path, monkeypatch):
    path, key = tmp_path / "key", scheme_named("ktp").generate()
    with monkeypatch.context() as later:
        later.setattr("sigfleet.schemes.framing.VERSION", VERSION + 1)
        write_private_key(str(path), key, replace=False)
    newer = path.read_text()
    for text, cause in [
        (newer, "has format version 2"),
        (newer[:60], "is cut short"),
        (newer.replace("\n", "\n?", 1), "is damaged"),
    ]:
        path.write_text(text)
        with pytest.raises(SigfleetError, match=cause):
            read_private_key(str(path))
