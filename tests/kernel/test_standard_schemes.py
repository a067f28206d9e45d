"""Ed25519, RSA and ML-DSA beside ECDSA: keys and signatures are OpenSSL's."""

import hashlib
import json

import cbor2
import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ed25519, mldsa, padding, rsa
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
)

import sigfleet
from sigfleet.experiments.signers.ed25519 import P, encoded
from tests.compare.edwards import TORSION
from tests.support.commands import SIGFLEET, run, shell, verify
from tests.support.envelopes import b64url, jwk
from tests.support.records import Device, write_lines

EC, ED = Device("ec"), ed25519.Ed25519PrivateKey.generate()
RSA, ML = rsa.generate_private_key(65537, 2048), mldsa.MLDSA44PrivateKey.generate()
SHA256, PKCS1 = hashes.SHA256(), padding.PKCS1v15()


def public(key, encoding=Encoding.DER, form=PublicFormat.SubjectPublicKeyInfo):
    written = key.public_key().public_bytes(encoding, form)
    return written.decode() if encoding in (Encoding.PEM, Encoding.OpenSSH) else written.hex()


def pss(hash=SHA256, salt=32):
    return padding.PSS(padding.MGF1(hash), salt)


def rsa_jwk(key):
    n = key.public_key().public_numbers().n
    return {"kty": "RSA", "n": b64url(n.to_bytes(key.key_size // 8)), "e": "AQAB"}


ED_JWK = {"kty": "OKP", "crv": "Ed25519", "x": b64url(ED.public_key().public_bytes_raw())}
KEYS = [
    EC.entry(),
    *(
        {"key_id": id, "public_key": public(key)}
        for id, key in [("ed", ED), ("rsa", RSA), ("ml", ML)]
    ),
]
SIGN = {
    "ec": EC.sign,
    "ed": ED.sign,
    "rsa": lambda data: RSA.sign(data, PKCS1, SHA256),
    "ml": ML.sign,
}


def record(id, signature=None, message="21.5", **fields):
    signature = signature or SIGN[id](message.encode())
    return {"key_id": id, "message": message, "signature": signature.hex(), **fields}


def reasons(records, keys=KEYS):
    return [each.reason or "valid" for each in sigfleet.verify(records, keys)]


def token(alg, kid, sign):
    signed = f"{b64url({'alg': alg, 'kid': kid})}.{b64url(b'21.5')}"
    return {"jws": f"{signed}.{b64url(sign(signed.encode()))}"}


def sign1(alg, kid, sign):
    protected = cbor2.dumps({1: alg})
    signature = sign(cbor2.dumps(["Signature1", protected, b"", b"21.5"]))
    return {"cose": cbor2.dumps([protected, {4: kid.encode()}, b"21.5", signature]).hex()}


@pytest.mark.parametrize("options", [["--threads", 2], ["-n", 3]], ids=str)
def test_one_stream_with_replay_protection(options, tmp_path):
    genuine = [record(id, message=json.dumps({"seq": seq})) for seq in range(20) for id in SIGN]
    altered = [each | {"message": '{"seq":99}'} for each in genuine[:4]]
    records = write_lines(tmp_path / "records", [*altered, *genuine, *genuine[-4:]])
    keys = write_lines(tmp_path / "keys", KEYS)
    ended = verify(
        records,
        "--keys",
        keys,
        "--counter-field",
        "seq",
        "--state",
        tmp_path / "state",
        "--batch-size",
        7,
        *options,
    )
    assert ended.column("reason") == ["bad_signature"] * 4 + [None] * 80 + ["seen_before"] * 4


@pytest.mark.parametrize(
    ("id", "key"),
    [
        ("ed", public(ED, Encoding.Raw, PublicFormat.Raw)),
        ("ed", public(ED, Encoding.PEM)),
        ("ed", public(ED, Encoding.OpenSSH, PublicFormat.OpenSSH) + " gateway@roof"),
        ("ed", ED_JWK),
        ("rsa", public(RSA, Encoding.PEM, PublicFormat.PKCS1)),
        ("rsa", public(RSA, Encoding.OpenSSH, PublicFormat.OpenSSH)),
        ("rsa", rsa_jwk(RSA)),
        ("ml", public(ML, Encoding.Raw, PublicFormat.Raw)),
    ],
    ids=range(8),
)
def test_every_form_is_the_same_key(id, key):
    entry = {"key_id": id, "public_key": key}
    assert reasons([record(id)], [entry]) == ["valid"]
    assert reasons([record(id, public_key=key)]) == ["valid"]
    revoked = entry | {"key_id": "other", "status": "revoked"}
    assert reasons([record(id)], [*KEYS, revoked]) == ["revoked_key"]


@pytest.mark.parametrize(
    "key",
    [*map(encoded, TORSION), encoded((1, 1)), encoded((0, P + 3)), encoded((0, 2))],
    ids=bytes.hex,
)
def test_an_ed25519_key_that_is_weak_or_no_point_is_refused(key):
    carrying = {"public_key": key.hex(), "message": "21.5", "signature": "00" * 64}
    assert reasons([carrying], None) == ["bad_key"]


def test_nothing_makes_a_key_serve_another_scheme():
    names = {"ec": "ecdsa", "ed": "ed25519", "rsa": "rsa-pkcs1", "ml": "ml-dsa"}
    algs = {"ec": "ES256", "ed": "EdDSA", "rsa": "RS256"}
    for id, sign in SIGN.items():
        claims = [record(id, scheme=name) for other, name in names.items() if other != id]
        claims += [token(alg, id, sign) for other, alg in algs.items() if other != id]
        assert set(reasons(claims)) == {"key_mismatch"}, id


def test_envelopes():
    def sign_pss(data):
        return RSA.sign(data, pss(hashes.SHA384(), 48), hashes.SHA384())

    tokens = [token(alg, "ed", ED.sign) for alg in ("EdDSA", "Ed25519")]
    tokens += [token("RS256", "rsa", SIGN["rsa"]), token("PS384", "rsa", sign_pss)]
    tokens += [sign1(alg, "ed", ED.sign) for alg in (-8, -19)]
    tokens += [sign1(-257, "rsa", SIGN["rsa"]), sign1(-38, "rsa", sign_pss)]
    assert reasons(tokens) == ["valid"] * 8
    assert reasons([token("PS256", "rsa", SIGN["rsa"])]) == ["bad_signature"]


@pytest.mark.parametrize(
    ("scheme", "expected"),
    [(None, [True] * 4), ("rsa-pkcs1", [True] + [False] * 3), ("rsa-pss", [False] + [True] * 3)],
)
def test_an_rsa_key_serves_either_padding_unless_its_entry_names_one(scheme, expected):
    paddings = [PKCS1, *(pss(salt=salt) for salt in (0, 32, padding.PSS.MAX_LENGTH))]
    records = [record("rsa", RSA.sign(b"21.5", each, SHA256)) for each in paddings]
    assert sigfleet.verify(records, [KEYS[2] | {"scheme": scheme}]).valid == expected


def test_a_jwk_set_loads_with_keys_that_are_not_read(tmp_path):
    weak = rsa_jwk(rsa.generate_private_key(65537, 1024))
    keys = [jwk(EC), ED_JWK, weak, ED_JWK | {"crv": "X25519"}, ED_JWK | {"x": b64url(bytes(32))}]
    listed = [
        key | {"kid": id} for key, id in zip(keys, ["ec", "ed", "rsa", "x", "zero"], strict=True)
    ]
    path = write_lines(tmp_path / "keys", [{"keys": listed}])
    assert reasons([record(id) for id in ("ec", "ed", "rsa")], path) == [
        "valid",
        "valid",
        "unknown_key",
    ]


@pytest.mark.parametrize("id", ["ed", "rsa", "ml"])
def test_explain_finds_a_newline(id, tmp_path):
    records = write_lines(tmp_path / "records", [record(id, SIGN[id](b"21.5\n"))])
    ended = run(SIGFLEET, "explain", records, "--keys", write_lines(tmp_path / "keys", KEYS))
    assert b"had a trailing newline" in ended.stdout


def explained(record, folder):
    """Under the keyring, unless the record carries its key."""
    keys = [] if "public_key" in record else ["--keys", write_lines(folder / "keys", KEYS)]
    ended = run(SIGFLEET, "explain", write_lines(folder / "records", [record]), *keys)
    return " ".join(ended.stdout.decode().split())


@pytest.mark.parametrize("carries_key", [False, True])
@pytest.mark.parametrize(
    ("id", "expected"),
    [
        ("ec", ["byte order", "another curve", "r and s", "another hash"]),
        ("rsa", ["another padding", "another hash"]),
        ("ed", []),
        ("ml", []),
    ],
)
def test_explain_names_only_the_mistakes_of_the_scheme(id, expected, carries_key, tmp_path):
    (entry,) = (each for each in KEYS if each["key_id"] == id)
    said = explained(record(id, SIGN[id](b"99.9")) | (entry if carries_key else {}), tmp_path)
    tried = said.partition("None of the usual mistakes")[2]
    assert "a trailing newline" in tried
    some = ["byte order", "another curve", "r and s", "another padding", "another hash"]
    assert [name for name in some if name in tried] == expected


@pytest.mark.parametrize("id", SIGN)
def test_explain_advises_sha256d_only_for_ecdsa(id, tmp_path):
    said = explained(record(id, SIGN[id](hashlib.sha256(b"21.5").digest())), tmp_path)
    assert "hashed twice" in said
    assert ("hash to sha256d" in said) == (id == "ec")


def test_explain_finds_the_other_padding(tmp_path):
    assert "Set scheme to rsa-pkcs1" in explained(record("rsa", scheme="rsa-pss"), tmp_path)


@pytest.mark.parametrize("length", [1312, 1952, 2592])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_table_is_no_key_whatever_its_length(length, encoding, tmp_path):
    table = f"key_id,public_key,status,Zähler\nold,{EC.point.hex()},revoked,1\n"
    (tmp_path / "revoked").write_bytes(table.encode(encoding).ljust(length))
    records, keys = (
        write_lines(tmp_path / "records", [record("ec")]),
        write_lines(tmp_path / "keys", KEYS),
    )
    ended = verify(records, "--keys", keys, "--keys", tmp_path / "revoked")
    assert ended.column("reason") == ["revoked_key"]


@pytest.mark.parametrize(
    "withdrawal", [{"kty": "RSA", "kid": "rsa"}, rsa_jwk(RSA) | {"kid": "old", "hash": "md5"}]
)
def test_a_jwk_that_is_passed_over_still_revokes(withdrawal, tmp_path):
    keys = [withdrawal | {"status": "revoked"}, rsa_jwk(RSA) | {"kid": "rsa"}]
    path = write_lines(tmp_path / "keys", [{"keys": keys}])
    assert reasons([record("rsa")], path) == ["revoked_key"]
    write_lines(path, [{"keys": keys[:1]}])
    records, table = (
        write_lines(tmp_path / "records", [record("rsa")]),
        write_lines(tmp_path / "table", KEYS),
    )
    assert verify(records, "--keys", table, "--keys", path).column("reason") == ["revoked_key"]


@pytest.mark.parametrize("algorithm", ["ed25519", "RSA", "RSA-PSS"])
def test_a_key_of_openssl_signs_for_its_public_key(algorithm, tmp_path):
    script = f"""openssl genpkey -algorithm {algorithm} -out key
        openssl pkey -in key -pubout -out public
        echo 21.5 | sigfleet sign --key key | sigfleet verify --keys public"""
    assert shell(script, tmp_path).column("verdict") == ["valid"]


def test_a_key_of_openssh_signs(tmp_path):
    (tmp_path / "key").write_bytes(
        ED.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption())
    )
    signed = shell("echo 21.5 | sigfleet sign --key key --key-id ed", tmp_path)
    assert reasons(signed.lines) == ["valid"]
