"""`sigfleet keys`"""

import base64
import csv
import gzip
import hashlib
import json
from concurrent.futures import ThreadPoolExecutor

import gmpy2
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat, PublicFormat

import sigfleet
from sigfleet.common.settings import Settings
from sigfleet.schemes.upkeep.editing import add_key, revoke_key
from tests.support.certificates import authority, holder, pem_of
from tests.support.commands import SIGFLEET, run
from tests.support.envelopes import jwk
from tests.support.records import Device, line, lines, outcome, write_lines

A, B, C = (Device(name) for name in "abc")
HEX_A, HEX_B = A.point.hex(), B.point.hex()
KEY_C = base64.b64encode(C.spki).decode()


def keys(*arguments):
    return run(SIGFLEET, "keys", *arguments)


def fingerprint(device):
    return f"sha256:{hashlib.sha256(device.spki).hexdigest()}"


def spki(key):
    return key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo).hex()


@pytest.fixture
def key_file(tmp_path):
    return write_lines(tmp_path / "c.pub", [C.pem])


def test_list(tmp_path):
    entries = [B.entry(status="revoked"), A.entry(not_after="2030-01-31", hash="sha384")]
    path = write_lines(tmp_path / "keys", entries)
    both = {"scheme": "ecdsa", "curve": "P-256"}
    first, second = keys("list", "--keys", path, "--at", "2030-01-31 12:00").lines
    assert first == both | {
        "key_id": "a",
        "hash": "sha384",
        "fingerprint": fingerprint(A),
        "not_after": "2030-01-31T23:59:59Z",
        "in_force": True,
    }
    revoked = {"fingerprint": fingerprint(B), "in_force": False, "reason": "revoked_key"}
    assert second == both | revoked | {"key_id": "b"}
    assert keys("list", "--keys", path, "--at", "2030-02-01").lines[0]["reason"] == "expired_key"


def test_check(tmp_path):
    prime = int(gmpy2.next_prime(3 << 1022))
    moduli = {"close": prime * int(gmpy2.next_prime(prime)), "factor": 7 * prime * (prime + 2)}
    sound = [
        A.entry(not_after="2030-03-01"),
        *(Device("renewed").entry(not_after=end) for end in ("2030-01-10", "9999-12-31")),
        Device("rotated").entry(not_after="2029-01-01"),
        Device("successor").entry(key_id="rotated"),
        {"key_id": "rsa", "public_key": spki(rsa.generate_private_key(65537, 2048).public_key())},
    ]
    faulty = [
        B.entry(not_after="2030-01-20"),
        *(C.entry(key_id=name) for name in ("twin 1", "twin 2")),
        Device("short", "P-192").entry(curve="P-192"),
        Device("sha1").entry(hash="sha1"),
        {
            "key_id": "one",
            "public_key": spki(ec.derive_private_key(1, ec.SECP384R1()).public_key()),
        },
        *(
            {"key_id": name, "public_key": spki(rsa.RSAPublicNumbers(65537, n).public_key())}
            for name, n in moduli.items()
        ),
        Device("gone").entry(status="revoked", hash="sha1"),
        Device("early").entry(not_before="2031-01-01"),
    ]
    check = ["check", "--at", "2030-01-01", "--keys", write_lines(tmp_path / "sound", sound)]
    assert ((ended := keys(*check)).status, ended.stdout) == (0, b"")
    assert keys(*check, "--days", 90).column("key_id") == ["a"]
    check += ["--keys", write_lines(tmp_path / "faulty", faulty)]
    ended = keys(*check)
    assert ended.status == 1
    assert [(each["finding"], each["key_id"]) for each in ended.lines] == [
        ("expires_soon", "b"),
        *(("shared_key", name) for name in ("twin 1", "twin 2")),
        *(("weak_key", name) for name in ("close", "factor", "one", "sha1", "short")),
        *(("no_key_in_force", name) for name in ("early", "gone")),
    ]
    assert "weak_key" not in keys(*check, "--skip", "weak_key").column("finding")


def test_a_certificate_keeps_its_chain_and_counts_under_an_authority(tmp_path):
    root = authority("root")
    meter = holder("meter", authority("middle", root), years=(2020, 2031))
    ring, ca = tmp_path / "keys.csv", write_lines(tmp_path / "ca", [root.pem])
    chain = write_lines(tmp_path / "chain", [pem_of(meter.chain)])
    assert keys("add", "--keys", ring, "--key-id", "meter", chain).status == 0
    check = ["check", "--keys", ring, "--at", "2030-12-20"]
    assert keys(*check).status == 0
    (found,) = keys(*check, "--ca", ca).lines
    assert (
        found["detail"] == "it ends at 2031-01-01T00:00:00Z, and no other key of this id takes over"
    )


@pytest.mark.parametrize("name", ["keys.jsonl", "keys.csv"])
def test_a_keyring_from_nothing(tmp_path, key_file, name):
    ring, key_id = tmp_path / name, '#7, "Süd"\\'
    edit = ["--keys", ring, "--key-id", key_id]
    assert keys("add", *edit, key_file, "--not-after", "Jan 31, 2099").status == 0
    with ring.open(newline="") as file:
        (entry,) = csv.DictReader(file) if "csv" in name else map(json.loads, file)
    assert (entry["key_id"], entry["not_after"]) == (key_id, "Jan 31, 2099")
    assert "listed already" in keys("add", *edit, key_file, "--not-after", "2099-01-31").stderr
    assert keys("add", *edit, write_lines(tmp_path / "next", [A.pem])).status == 0
    records = [each.named(key_id=key_id) for each in (C, A)]
    assert all(sigfleet.verify(records, ring))
    assert keys("revoke", *edit, "--fingerprint", fingerprint(C)).status == 0
    assert [each.reason for each in sigfleet.verify(records, ring)] == ["revoked_key", None]
    assert "revokes that key for good" in keys("add", *edit, key_file).error
    assert keys("revoke", *edit).status == 0
    assert not any(sigfleet.verify(records, ring))
    assert {each.name for each in tmp_path.iterdir()} == {name, "c.pub", "next"}


JWK_A = json.dumps(jwk(A, kid="a"))
PEM_A = A.pem.strip()
# In each, «old|new» marks what revoking `a` and adding `c` change.
EDITS = [
    f'# ours\n\n{{ "key_id": "a", "public_key": "{HEX_A}", "site": 1.50 «|,"status":"revoked"»}}\n'
    f'{{"key_id":"b","public_key":"{HEX_B}"}}«|\n{{"key_id":"c","public_key":"{KEY_C}"}}\n»',
    f'\ufeff{{"Status" : «null|"revoked"», "key_id":"a","public_key":"{HEX_A}"}}\r\n'
    f'{JWK_A[:-1]}«|,"status":"revoked"»}}\r\n«|{{"key_id":"c","public_key":"{KEY_C}"}}\r\n»',
    f'\ufeffOur fleet\r\n\r\nSite;Key ID;Public Key«|;status»\r\n"x;y";a;"{PEM_A}"«|;revoked»\r\n'
    f"# a;b\r\n;b;{HEX_B}«|;»\r\n«|;c;{KEY_C};\r\n»",
    f'status\tkey_id\tpublic_key\tnote\n«"active"|revoked»\ta\t{HEX_A}\nactive\tb\t{HEX_B}\t007\n'
    f"«|\tc\t{KEY_C}\t\n»",
    f"key_id, public_key, note, status\ra, {HEX_A}«|, , revoked»\r«|c, {KEY_C}, , \r»",
]


def side_of(edit, side):
    before, *changes = edit.split("«")
    pieces = (each.split("»") for each in changes)
    return (before + "".join(both.split("|")[side] + rest for both, rest in pieces)).encode()


@pytest.mark.parametrize("edit", EDITS, ids=range(len(EDITS)))
def test_every_other_byte_stays(tmp_path, key_file, edit):
    (ring := tmp_path / "keys").write_bytes(side_of(edit, 0))
    revoke_key(str(ring), "a", None, Settings())
    add_key(str(ring), str(key_file), {"key_id": "c"}, Settings())
    assert ring.read_bytes() == side_of(edit, 1)


def test_a_registers_export_is_changed_under_its_own_names(tmp_path, key_file):
    ring = write_lines(tmp_path / "assets.csv", ["Serial,Key,State", f"a,{HEX_A},Installed"])
    flags = ["--keys", ring, "--key-field=key_id=Serial", "--key-field=public_key=Key"]
    flags.append("--key-field=status=State")
    assert keys("revoke", *flags, "--key-id", "a").status == 0
    assert keys("add", *flags, "--key-id", "c", key_file).status == 0
    assert ring.read_text() == f"Serial,Key,State\na,{HEX_A},revoked\nc,{KEY_C},\n"


def test_the_entry_of_any_scheme_is_a_key_file(tmp_path):
    ring = tmp_path / "keys.csv"
    for scheme in ("rsa-pss", "ktp"):
        entry = run(SIGFLEET, "keygen", "--scheme", scheme, "-o", tmp_path / scheme).stdout
        key_file = write_lines(tmp_path / "entry", [entry])
        assert keys("add", "--keys", ring, "--key-id", scheme, key_file).status == 0
    assert keys("list", "--keys", ring).column("scheme") == ["ktp", "rsa-pss"]


def test_a_link_and_permissions_stay_and_other_ids_of_the_key_are_named(tmp_path):
    real = write_lines(tmp_path / "real", [A.entry(), A.entry(key_id="twin")])
    real.chmod(0o640)
    (link := tmp_path / "link").symlink_to(real)
    assert "also revoked as twin" in keys("revoke", "--keys", link, "--key-id", "a").stderr
    assert link.is_symlink()
    assert real.stat().st_mode & 0o777 == 0o640
    assert outcome(A.named(key_id="twin"), real) == "untrusted: revoked_key"


def test_edits_at_the_same_time_all_count(tmp_path):
    ring, devices = tmp_path / "keys", [Device(f"d{number}") for number in range(24)]

    def enrol(device):
        key_file = write_lines(tmp_path / device.name, [device.pem])
        add_key(str(ring), str(key_file), {"key_id": device.name}, Settings())
        if device in devices[::2]:
            revoke_key(str(ring), device.name, None, Settings())

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(enrol, devices))
    verdicts = sigfleet.verify([each.named() for each in devices], ring)
    assert [each.reason for each in verdicts] == ["revoked_key", None] * 12


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lines([A.entry(), B.entry(public_key="04")]), "line 2: public_key"),
        (line({"keys": [jwk(A, kid="a")]}), "only a keyring in JSON Lines or CSV"),
        (json.dumps([A.entry()], indent=1).encode(), "only a keyring in JSON Lines or CSV"),
        (A.pem.encode(), "only a keyring in JSON Lines or CSV"),
        (gzip.compress(line(A.entry())), "packed or in UTF-16"),
    ],
    ids=range(5),
)
def test_a_keyring_that_cannot_be_changed_stays_as_it_is(tmp_path, key_file, content, cause):
    (ring := tmp_path / "keys").write_bytes(content)
    assert cause in keys("add", "--keys", ring, "--key-id", "c", key_file).error
    assert cause in keys("revoke", "--keys", ring, "--key-id", "a").error
    assert ring.read_bytes() == content


def test_mistakes_change_nothing(tmp_path, key_file):
    ring, new = write_lines(tmp_path / "keys", [A.entry()]), tmp_path / "new.csv"
    secret = write_lines(tmp_path / "secret", [C.private_bytes(Encoding.PEM, PrivateFormat.PKCS8)])
    for arguments, cause in [
        (["add", "--keys", new, "--key-id", "c", secret], "secret: public_key is a private key"),
        (["add", "--keys", new, "--key-id", " c", key_file], "would not be read back"),
        (["add", "--keys", new, "--key-id", "c", key_file, "--not-after", "1/2/2030"], "month"),
        (["add", "--keys", tmp_path, "--key-id", "c", key_file], "Is a directory"),
        (["revoke", "--keys", new, "--key-id", "a"], "No such file"),
        (["revoke", "--keys", ring, "--key-id", "A"], 'does not list the key id "A"'),
        (["revoke", "--keys", ring, "--key-id", "a", "--fingerprint", "0"], "does not list that"),
        (["revoke", "--keys", new, "--keys", ring, "--key-id", "a"], "give --keys once"),
    ]:
        assert cause in keys(*arguments).error
    assert (ring.read_bytes(), new.exists()) == (line(A.entry()), False)


def test_a_key_may_last_one_day_but_not_less(tmp_path, key_file):
    add = ["add", "--keys", tmp_path / "keys", "--key-id", "c", key_file, "--not-after=2030-01-31"]
    assert "end before it starts" in keys(*add, "--not-before=2030-02-01").error
    assert not (tmp_path / "keys").exists()
    assert keys(*add, "--not-before=2030-01-31").status == 0
