"""How authorities, CRLs, keyrings and records work together."""

import base64
import gzip
from concurrent.futures import ThreadPoolExecutor

import cbor2
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding

import sigfleet
from sigfleet.schemes.certificates.authorities import Authorities
from tests.support.certificates import authority, holder, pem_of, year
from tests.support.commands import SIGFLEET, in_process_and_on_ranks, read_json, run, verify
from tests.support.envelopes import compact_jws, cose, cose_sign1, jwk
from tests.support.records import Device, lines, outcome, verdict_for, write_lines

ROOT = authority("root")
MIDDLE = authority("middle", ROOT)
METER, STOLEN = holder("meter", MIDDLE), holder("stolen", MIDDLE)
DIRECT = holder("direct", ROOT)
OLD = holder("old", MIDDLE, years=(2021, 2023))
STRANGER = holder("stranger", authority("another root"))
CRL = MIDDLE.crl(STOLEN)
TRUST = {"ca": ROOT.pem, "crl": CRL}


def der_of(pem):
    return base64.b64decode(b"".join(pem.splitlines()[1:-1]))


def in_cose(device, protected=None, unprotected=None, kid=None):
    items = cose_sign1(device, cbor2.dumps({1: -7, **(protected or {})}))
    items[1] = (unprotected or {}) | ({4: kid} if kid else {})
    return {"cose": cose(items, 18).hex()}


def carrying(each):
    ders = [link.der for link in each.chain]
    return [
        each.record(),
        each.record(key_id=each.device.name),
        each.record(public_key=pem_of(each.chain).decode().replace("\n", "\\n")),
        each.record(public_key=base64.b64encode(b"".join(ders)).decode()),
        each.record(public_key=pem_of([*each.chain, ROOT, STRANGER]).decode()),
        {"jws": compact_jws(each.device, x5c=each.x5c)},
        {"jws": compact_jws(each.device, x5c=each.x5c, kid=None, jwk=jwk(each.device))},
        in_cose(each.device, {33: ders, 2: [33]}),
        in_cose(each.device, None, {33: ders if ders[1:] else ders[0]}, each.device.name.encode()),
    ]


@pytest.mark.parametrize(
    ("each", "reason"), [(METER, None), (DIRECT, None), (STOLEN, "revoked_certificate")]
)
def test_every_way_to_carry_a_chain(each, reason):
    verdicts = sigfleet.verify(lines(carrying(each)).splitlines(), **TRUST)
    assert {(v.key_id, v.reason) for v in verdicts} == {(each.device.name, reason)}


def test_a_record_cannot_name_another_device_or_key():
    other = Device("other")
    for record in [
        METER.record(key_id="direct"),
        METER.record(key_id="Meter"),
        {"jws": compact_jws(METER.device, x5c=METER.x5c, kid="direct")},
        {"jws": compact_jws(METER.device, x5c=METER.x5c), "key_id": "direct"},
        {"jws": compact_jws(other, x5c=METER.x5c, kid=None, jwk=jwk(other))},
        {"jws": compact_jws(other, x5c=METER.x5c, kid=None), "public_key": other.pem},
        in_cose(DIRECT.device, {33: DIRECT.der}, kid=b"meter"),
        METER.record(scheme="ktp"),
    ]:
        assert outcome(record, **TRUST) == "untrusted: key_mismatch"
    borrowed = other.carrying(public_key=pem_of(METER.chain).decode())
    assert outcome(borrowed, **TRUST) == "invalid: bad_signature"


def test_a_listed_key_has_one_id_however_a_record_names_it():
    keys = [METER.device.entry(key_id="asset", public_key=pem_of(METER.chain).decode())]
    named = METER.device.named(key_id="asset")
    records = [named, *(METER.record(key_id=name) for name in (None, "meter", "asset"))]
    verdicts = sigfleet.verify(records, keys, **TRUST)
    assert {(each.verdict, each.key_id) for each in verdicts} == {("valid", "asset")}


def test_a_keyring_may_revoke_an_issuer():
    listed = STOLEN.device.entry(public_key=pem_of(STOLEN.chain).decode())
    keys = [MIDDLE.device.entry(status="revoked"), listed]
    records = [METER.record(), STOLEN.device.named(), DIRECT.record()]
    verdicts = sigfleet.verify(records, keys, ca=ROOT.pem)
    assert [each.reason for each in verdicts] == ["revoked_key", "revoked_key", None]


def test_a_new_key_that_the_old_one_certified_can_be_revoked():
    def by(identifier):
        return x509.AuthorityKeyIdentifier(identifier, None, None)

    old = authority("root", None, x509.SubjectKeyIdentifier(b"old"))
    new = authority(
        "root", old, x509.SubjectKeyIdentifier(b"new"), by(b"old"), device=Device("new")
    )
    record, ca = holder("meter", new, by(b"new")).record(), old.pem + new.pem
    assert outcome(record, ca=ca, crl=old.crl() + new.crl()) == "valid"
    assert outcome(record, ca=ca, crl=old.crl(new) + new.crl()) == "untrusted: revoked_certificate"


def test_the_latest_crl_must_be_fresh_whatever_an_older_one_promised():
    crls = MIDDLE.crl(years=(2020, 2099)) + MIDDLE.crl(years=(2021, 2022))
    assert verdict_for(METER.record(), ca=ROOT.pem, crl=crls).reason == "stale_crl"


@pytest.mark.parametrize("x5c", [[], "text", ["AAAA"], ROOT.x5c])
def test_one_key_file_serves_a_jws_whatever_its_chain(x5c):
    token = compact_jws(METER.device, x5c=x5c, kid=None)
    assert verdict_for({"jws": token}, METER.device.pem.encode())


def test_a_binary_id_matches_its_hex():
    device = holder("00FF1234", ROOT)
    record = in_cose(device.device, {33: device.der}, kid=bytes.fromhex("00ff1234"))
    verdict = verdict_for(record, **TRUST)
    assert (verdict.verdict, verdict.key_id) == ("valid", "00FF1234")


def test_an_authority_counts_as_a_keyring():
    assert outcome(METER.device.carrying(), **TRUST) == "untrusted: unknown_key"
    assert outcome(METER.device.named(), **TRUST) == "untrusted: unknown_key"
    sha1 = METER.record(signed_with="sha1", hash="sha1")
    assert outcome(sha1, **TRUST) == "untrusted: sha1_not_allowed"
    assert outcome(sha1, allow="sha1", **TRUST) == "valid"
    digest = METER.record(message=None, digest_hex="00" * 32)
    assert outcome(digest, **TRUST) == "untrusted: digest_not_allowed"


def test_without_an_authority_only_the_key_of_a_chain_is_read():
    for keys in (None, [OLD.device.entry()], [OLD.device.entry(public_key=OLD.pem.decode())]):
        assert all(sigfleet.verify(lines(carrying(OLD)).splitlines(), keys))
    for x5c in ("junk", ["?"], STRANGER.x5c):
        assert outcome({"jws": compact_jws(OLD.device, x5c=x5c)}, [OLD.device.entry()]) == "valid"
    assert outcome({"jws": compact_jws(OLD.device, x5c=["?"])}, **TRUST) == "malformed: bad_key"


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ([METER.device.entry(status="revoked")], "revoked_key"),
        ([METER.device.entry(key_id="another", status="revoked")], "revoked_key"),
        (b"# " + lines([METER.device.entry(status="revoked")]), "revoked_key"),
        ({"keys": [jwk(METER.device, use="enc", status="revoked")]}, "revoked_key"),
        ([METER.device.entry(not_after="2021-01-01")], "expired_key"),
        ([STOLEN.device.entry(key_id="meter", status="revoked")], None),
        (b"key_id,public_key,status\n", None),
    ],
)
def test_the_keyrings_limits_hold_for_a_certified_key(keys, reason):
    assert verdict_for(METER.record(), keys, **TRUST).reason == reason


def test_certificates_in_the_keyring_must_pass_too():
    holders = [METER, STOLEN, OLD, STRANGER]
    reasons = [None, "revoked_certificate", "expired_certificate", "unknown_issuer"]
    records = [each.device.named() for each in holders]
    table = [each.device.entry(public_key=pem_of(each.chain).decode()) for each in holders]
    jwks = {"keys": [jwk(each.device, kid=each.device.name, x5c=each.x5c) for each in holders]}
    for keys in (table, jwks):
        assert [each.reason for each in sigfleet.verify(records, keys, **TRUST)] == reasons
        assert all(sigfleet.verify(records, keys))
    assert outcome(records[1], pem_of(STOLEN.chain), **TRUST) == "untrusted: revoked_certificate"
    with pytest.raises(sigfleet.SigfleetError, match="x5c is of another key"):
        sigfleet.Verifier({"keys": [jwk(STOLEN.device, x5c=METER.x5c)]}, **TRUST)


def test_listed_keys_serve_beside_an_authority():
    keys = [each.device.entry() for each in (STRANGER, STOLEN)]
    keys += [Device(f"key {number}").entry(key_id="stranger") for number in range(3)]
    records = [STRANGER.device.named(), STRANGER.record(key_id="stranger"), STRANGER.record()]
    records += [STRANGER.record(key_id="stranger", message="altered"), STOLEN.record()]
    reasons = [each.reason for each in sigfleet.verify(records, keys, **TRUST)]
    assert reasons == [None, None, None, "bad_signature", "revoked_certificate"]


def test_certificates_go_by_the_time_of_receipt_and_crls_by_the_runs():
    def reasons(each, **options):
        records = [each.record(at=f"{number}-06-01") for number in (2020, 2022, 2024)]
        return [v.reason for v in sigfleet.verify(records, time_field="at", **TRUST | options)]

    assert reasons(OLD) == ["certificate_not_yet_valid", None, "expired_certificate"]
    assert (
        reasons(STOLEN, crl=MIDDLE.crl(STOLEN, years=(2023, 2099))) == ["revoked_certificate"] * 3
    )
    stale = MIDDLE.crl(years=(2020, 2025))
    assert reasons(METER, crl=stale) == ["stale_crl"] * 3
    assert reasons(METER, crl=stale, at=year(2024)) == [None] * 3
    roots = [authority("root", years=years).pem for years in [(2010, 2021), (2023, 2099)]]
    for ca in (roots, roots[::-1]):
        assert [each is None for each in reasons(METER, ca=ca)] == [True, False, True]


def test_each_part_of_a_partitioned_crl_must_be_fresh():
    def part(number, *revoked, **options):
        name = x509.UniformResourceIdentifier(f"http://crl.invalid/{number}")
        scope = x509.IssuingDistributionPoint([name], None, False, False, None, False, False)
        return MIDDLE.crl(*revoked, extensions=[scope], **options)

    for second, reason in [
        (part(2), None),
        (part(2, METER), "revoked_certificate"),
        (part(2, years=(2020, 2021)), "stale_crl"),
    ]:
        assert verdict_for(METER.record(), ca=ROOT.pem, crl=[part(1), second]).reason == reason


@pytest.fixture
def examined(monkeypatch):
    chains, examine = [], Authorities.examine
    monkeypatch.setattr(Authorities, "examine", lambda s, c: chains.append(c) or examine(s, c))
    return chains


def test_a_chain_is_examined_once_for_all_threads_and_times(examined):
    verifier = sigfleet.Verifier(**TRUST)
    records = [OLD.record(), METER.record(), STRANGER.record()] * 100
    with ThreadPoolExecutor(4) as threads:
        runs = threads.map(lambda at: verifier.verify(records, at=year(at)), [2022, 2030] * 4)
        assert [sum(verdicts.valid) for verdicts in runs] == [200, 100] * 4
    assert len(examined) == 3


@pytest.mark.parametrize("keys", [None, [DIRECT.device.entry(public_key=DIRECT.pem.decode())]])
def test_an_interruption_is_no_verdict(monkeypatch, keys):
    errors, examine = [KeyboardInterrupt], Authorities.examine

    def interrupted(self, chain):
        if errors:
            raise errors.pop()
        return examine(self, chain)

    monkeypatch.setattr(Authorities, "examine", interrupted)
    verifier = sigfleet.Verifier(keys, **TRUST)
    records = [DIRECT.device.named() if keys else DIRECT.record(), METER.record()]
    with pytest.raises(KeyboardInterrupt):
        verifier.verify(records)
    assert all(verifier.verify(records))


@pytest.mark.parametrize(
    "saved",
    [
        der_of,
        gzip.compress,
        lambda pem: pem.decode().replace("\n", "\r\n").encode("utf-16"),
        lambda pem: b"\xef\xbb\xbfsubject=CN = root\n" + pem + b"\n" + pem,
    ],
)
def test_files_as_people_save_them(saved):
    records = [METER.record(), STOLEN.record()]
    assert list(sigfleet.verify(records, ca=saved(ROOT.pem), crl=saved(CRL)).valid) == [1, 0]


def test_a_crl_among_the_authorities_counts_and_no_certificate_among_the_crls_does():
    assert outcome(STOLEN.record(), ca=ROOT.pem + CRL) == "untrusted: revoked_certificate"
    crl = CRL + STRANGER.issuer.pem
    assert outcome(STRANGER.record(), ca=ROOT.pem, crl=crl) == "untrusted: unknown_issuer"


UNKNOWN = x509.UnrecognizedExtension(x509.ObjectIdentifier("1.2.3.4"), b"\5\0")
INDIRECT = x509.IssuingDistributionPoint(None, None, False, False, None, True, False)
OF_AUTHORITIES = x509.IssuingDistributionPoint(None, None, False, True, None, False, False)


def crl_that_names_sha1():
    """`cryptography` will not sign one, so the algorithm's identifier is changed afterwards."""
    builder = x509.CertificateRevocationListBuilder(
        MIDDLE.certificate.subject, year(2020), year(2099)
    )
    der = builder.sign(rsa.generate_private_key(65537, 2048), hashes.SHA256()).public_bytes(
        Encoding.DER
    )
    pkcs1 = bytes.fromhex("2a864886f70d0101")
    return der.replace(pkcs1 + b"\x0b", pkcs1 + b"\x05")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"ca": b""}, "authority given: it holds no certificate"),
        ({"ca": []}, "ca is empty"),
        ({"ca": None}, "a CRL needs the authority"),
        ({"ca": "absent.pem"}, "authority absent.pem: No such file"),
        ({"ca": ROOT.device.pem.encode()}, "no certificate, only PUBLIC KEY"),
        ({"ca": ROOT.der[:-1]}, "damaged"),
        ({"crl": ROOT.pem}, "no CRL, only CERTIFICATE"),
        ({"crl": ROOT.der}, "no CRL in PEM or DER"),
        ({"crl": CRL + CRL[:-40]}, "cut short"),
        ({"crl": authority("root", device=Device("thief")).crl()}, "not signed by the authority"),
        ({"crl": ROOT.crl(extensions=[x509.DeltaCRLIndicator(1)])}, "delta CRL"),
        ({"crl": ROOT.crl(extensions=[INDIRECT])}, "indirect"),
        ({"crl": ROOT.crl(extensions=[UNKNOWN])}, "1.2.3.4 is not understood"),
        ({"crl": ROOT.crl(DIRECT, of_entries=[UNKNOWN])}, "extension 1.2.3.4 is not"),
        ({"crl": crl_that_names_sha1()}, "signed with sha1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_used_is_refused_with_the_cause(changes, cause):
    with pytest.raises(sigfleet.SigfleetError, match=cause):
        sigfleet.Verifier(**TRUST | changes)


@pytest.fixture
def flags(tmp_path):
    files = {"root": ROOT.der, "other": STRANGER.issuer.pem, "crl": CRL}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    return ["--ca", tmp_path / "root", "--ca", tmp_path / "other", "--crl", tmp_path / "crl"]


@in_process_and_on_ranks
def test_the_command(tmp_path, flags, ranks):
    records = [each.record(text='{"seq":1}') for each in (METER, STOLEN, STRANGER, OLD, METER)]
    flags += ["--counter-field", "seq", "--state", tmp_path / "state", "--report", tmp_path / "r"]
    ended = verify(write_lines(tmp_path / "day", records), *flags, *ranks)
    reasons = [None, "revoked_certificate", None, "expired_certificate", "seen_before"]
    assert (ended.status, ended.column("reason")) == (1, reasons)
    assert ended.column("key_id") == ["meter", "stolen", "stranger", "old", "meter"]
    assert "revokes the certificate of CN=stolen" in ended.lines[1]["detail"]
    assert "the authority 'CN=root' has no CRL" in ended.stderr
    assert read_json(tmp_path / "r")["keyring"] is True


def test_explain_shows_the_certificate(tmp_path, flags):
    records = [{"jws": compact_jws(OLD.device, x5c=OLD.x5c)}, METER.record(text="1", message="1\n")]
    ended = run(SIGFLEET, "explain", write_lines(tmp_path / "day", records), *flags)
    said = " ".join(ended.stdout.decode().split())
    assert "subject CN=old issuer CN=middle, serial" in said
    assert "dates 2021-01-01T00:00:00Z to 2023-01-01T00:00:00Z" in said
    assert "a certificate in its chain has expired" in said
    assert "No cause was found" not in said


def test_a_job_is_not_resumed_under_another_crl_nor_written_over_one(tmp_path, flags):
    day = write_lines(tmp_path / "day", [METER.record()])
    assert "also being read" in verify(day, *flags, "-o", tmp_path / "crl").error
    # The second input ends the run, and leaves it unfinished.
    (tmp_path / "cut.gz").write_bytes(gzip.compress(lines([METER.record()]))[:-9])
    job = [day, tmp_path / "cut.gz", *flags, "-o", tmp_path / "verdicts"]
    assert verify(*job).status == 2
    (tmp_path / "crl").write_bytes(MIDDLE.crl(METER))
    assert "an authority or a CRL" in verify(*job, "--resume").stderr


@pytest.mark.parametrize(("scope", "is_noted"), [([], False), ([OF_AUTHORITIES], True)])
def test_a_crl_of_authorities_alone_is_none_for_devices(tmp_path, scope, is_noted):
    (tmp_path / "ca").write_bytes(ROOT.pem + ROOT.crl(extensions=scope))
    ended = verify("--ca", tmp_path / "ca", input=lines([DIRECT.record()]))
    assert (ended.status, "has no CRL" in ended.stderr) == (0, is_noted)
