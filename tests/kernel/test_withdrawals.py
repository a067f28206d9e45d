"""However a keyring withdraws a key, it is not trusted; and what is not read is said."""

import csv
import io
import json

import pytest
from cryptography.hazmat.primitives.serialization import Encoding

import sigfleet
from sigfleet.common.keyring import KeyringData
from sigfleet.common.settings import Settings
from sigfleet.schemes.keyrings import load_reader
from tests.support.commands import SIGFLEET, in_process_and_on_ranks, read_json, run, verify
from tests.support.envelopes import certificate, jwk
from tests.support.records import Device, line, lines, outcome, write_lines
from tests.support.service import Served

METER, OTHER, STRANGER = Device("meter"), Device("other"), Device("stranger")
CHAIN = "".join(
    certificate(each, OTHER).public_bytes(Encoding.PEM).decode() for each in (METER, OTHER)
)
LIMITS = [
    ({"status": "revoked"}, "revoked_key"),
    ({"not_after": "2001-01-01"}, "expired_key"),
    ({"not_before": "2999-01-01"}, "key_not_yet_valid"),
]


def table(*entries: dict) -> bytes:
    writer = csv.DictWriter(text := io.StringIO(), entries[0])
    writer.writeheader()
    writer.writerows(entries)
    return text.getvalue().encode()


def jwk_set(*keys: dict, **members: object) -> bytes:
    return json.dumps({**members, "keys": keys}).encode()


def notes(keyring: bytes) -> list[str]:
    said = load_reader(Settings(), KeyringData("k", keyring)).notes
    return [note.removeprefix("keyring k: ") for note in said]


@pytest.fixture
def under(tmp_path):
    """Runs `verify` with one --keys for each keyring."""

    def verify_under(records, *keyrings, options=()):
        for number, keyring in enumerate(keyrings):
            (tmp_path / f"ring{number}").write_bytes(keyring)
        keys = [f"--keys={tmp_path}/ring{number}" for number in range(len(keyrings))]
        return verify(*keys, *options, input=lines(records))

    return verify_under


def reasons(ended) -> list[str | None]:
    return [verdict.get("reason") for verdict in ended.lines]


@pytest.mark.parametrize(("limit", "reason"), LIMITS)
def test_the_terms_of_a_set_hold_for_its_keys(limit, reason):
    key = jwk(METER, kid="meter", status="active", not_before="2000-01-01", not_after="3000-01-01")
    assert outcome(METER.named(), jwk_set(key, **limit)) == f"untrusted: {reason}"


def test_a_set_may_be_in_force_or_have_a_status_of_another_kind():
    key = jwk(METER, kid="meter")
    for members in ({"status": "active", "not_after": "2999-01-01"}, {"status": "ok"}):
        assert outcome(METER.named(), jwk_set(key, **members)) == "valid"
    with pytest.raises(sigfleet.SigfleetError, match="status would be ignored"):
        sigfleet.Verifier(jwk_set(key, status="inactive"))


@pytest.mark.parametrize(("limit", "reason"), [*LIMITS, ({"revoked": True}, "revoked_key")])
@pytest.mark.parametrize(
    "purpose", [{"key_ops": []}, {"alg": "none"}, {"use": "enc"}, {"kty": "ec"}]
)
def test_a_jwk_for_another_purpose_still_withdraws_its_key(purpose, limit, reason):
    listed = jwk(METER, kid="meter"), jwk(OTHER, kid="other")
    keys = jwk_set(*listed, jwk(METER) | purpose | limit, jwk(OTHER) | purpose)
    assert outcome(METER.named(), keys) == f"untrusted: {reason}"
    assert outcome(OTHER.named(), keys) == "valid"


def test_a_revoking_jwk_must_say_which_key():
    listed, revoking = jwk(METER, kid="meter"), {"kid": "meter", "key_ops": [], "status": "revoked"}
    with pytest.raises(sigfleet.SigfleetError, match=r"key 2: .*lacks crv, x or y"):
        sigfleet.Verifier(jwk_set(listed, revoking | {"kty": "EC"}))
    assert outcome(METER.named(), jwk_set(listed, revoking | {"kty": "RSA"})) == "valid"


@pytest.mark.parametrize("form", [table, lambda entry: lines([entry])], ids=["CSV", "JSON"])
@pytest.mark.parametrize(
    "field",
    [
        *[{name: "yes"} for name in ("blocked", "Compromised", "is_suspended", "deleted")],
        *[
            {name: "2001-01-01"}
            for name in ("retired_at", "End Date", "date_end", "decommissioned on")
        ],
        *[{"state": "Inactive"}, {"remark": "stolen"}, {"in_service": "no"}],
        {"history": json.dumps([{"state": "new"}, {"state": "revoked"}])},
        {"tags": json.dumps(["roof", "compromised"])},
        {"meta": json.dumps({"inner": json.dumps({"not_after": "2001-01-01"})})},
        {"public_key": json.dumps(jwk(METER, status="revoked"))},
    ],
    ids=lambda field: next(iter(field)),
)
def test_a_limit_that_is_not_read_refuses_the_keyring_unless_the_key_is_revoked(form, field):
    with pytest.raises(sigfleet.SigfleetError, match="would be ignored"):
        sigfleet.Verifier(form(METER.entry(**field)))
    revoked = form(METER.entry(**field, status="revoked"))
    assert outcome(METER.named(), revoked) == "untrusted: revoked_key"


def test_a_limit_is_found_within_arrays():
    with pytest.raises(sigfleet.SigfleetError, match="state would be ignored"):
        sigfleet.Verifier([METER.entry(history=[[{"on": 1}, {"state": "revoked"}]])])


def test_fields_that_only_resemble_limits_are_accepted():
    theirs = {"blocked": "no", "deleted_at": "NULL", "end_date": "0000-00-00", "unblocked": "yes"}
    theirs |= {
        "blocked_ports": "22",
        "display": "inactive",
        "remark": "[sic] replaces a retired one",
    }
    assert outcome(METER.named(), table(METER.entry(**theirs))) == "valid"


@pytest.mark.parametrize("mark", [b"#", b"# ", b" #", b"//"])
@pytest.mark.parametrize("form", [table, lambda *entries: lines(entries)], ids=["CSV", "JSON"])
def test_a_row_that_is_commented_out_trusts_nothing(form, mark):
    *rows, last = form(OTHER.entry(), METER.entry()).splitlines(keepends=True)
    keys = b"".join([*rows, mark, last])
    assert outcome(METER.carrying(), keys) == "untrusted: unknown_key"
    assert outcome(OTHER.named(), keys) == "valid"
    assert notes(keys) == [f"line {len(rows) + 1} is commented out"]


def test_of_a_commented_row_only_a_revocation_still_holds():
    keys = table(
        METER.entry(key_id="#1", status="revoked", not_after=""),
        OTHER.entry(key_id="#2", not_after="2001-01-01"),
        METER.entry(),
        OTHER.entry(),
    )
    assert outcome(METER.named(), keys) == "untrusted: revoked_key"
    assert outcome(OTHER.named(), keys) == "valid"


def test_an_id_that_starts_with_the_mark_must_be_quoted():
    keys = table(METER.entry(key_id="#7"))
    with pytest.raises(sigfleet.SigfleetError, match="no keys; line 2 is commented out"):
        sigfleet.Verifier(keys)
    assert outcome(METER.named(key_id="#7"), keys.replace(b"#7", b'"#7"')) == "valid"


@pytest.mark.parametrize(
    ("scheme", "body"),
    [("merkle-ecdsa", METER.point), ("ktp", METER.point[1:])],
    ids=["04xy", "xy"],
)
def test_revocation_follows_a_key_into_other_schemes(scheme, body):
    label = f"{scheme}/P-256".encode()
    framed = b"sfpk\1" + bytes([len(label)]) + label + body
    twin = {"key_id": "twin", "scheme": scheme, "public_key": framed.hex()}
    for revoked, listed in ((twin, METER.entry()), (METER.entry(), twin)):
        keys = KeyringData("k", lines([listed, revoked | {"status": "revoked"}, OTHER.entry()]))
        found = {entry[0]: entry[-1] for entry in load_reader(Settings(), keys).entries(0)}
        assert found == {"meter": "revoked_key", "twin": "revoked_key", "other": None}


@pytest.mark.parametrize(("limit", "reason"), LIMITS)
@pytest.mark.parametrize("order", [1, -1])
def test_a_limit_in_one_keyring_holds_for_the_others(order, limit, reason, under):
    limiting = table(METER.entry(key_id="alias", **limit), STRANGER.entry())
    keyrings = [limiting, jwk_set(jwk(METER, kid="meter"), jwk(OTHER, kid="other"))][::order]
    records = [METER.named(), OTHER.named(), STRANGER.named()]
    assert reasons(under(records, *keyrings)) == [reason, None, None]


def test_a_second_entry_in_the_same_keyring_is_a_renewal(under):
    renewed = lines([METER.entry(not_after="2001-01-01"), METER.entry(not_after="2999-01-01")])
    assert reasons(under([METER.named()], renewed, lines([METER.entry()]))) == [None]


def test_key_files_among_other_keyrings_serve_every_record(under):
    records = [METER.named(key_id=None), OTHER.named(key_id="any"), STRANGER.named()]
    keyrings = METER.pem.encode(), OTHER.spki, lines([STRANGER.entry()])
    assert reasons(under(records, *keyrings)) == [None, None, None]
    ended = under(
        [*records, STRANGER.named(key_id="any")], *keyrings, table(OTHER.entry(status="revoked"))
    )
    assert reasons(ended) == [None, "revoked_key", None, "bad_signature"]


def test_one_of_several_keyrings_may_list_no_keys_but_not_be_empty_or_bad(under):
    records, keys = [METER.named()], lines([METER.entry()])
    assert under(records, keys, b"key_id,public_key,status\n").status == 0
    assert "ring1: it holds no keys" in under(records, keys, b"").error
    assert "ring1: line 2: " in under(records, keys, keys + b"{\n").error


def test_each_field_that_is_not_read_is_named_once():
    entries = [each.entry(site="roof", gesperrt="ja", status="active") for each in (METER, OTHER)]
    for keys in (lines(entries), table(*entries)):
        assert notes(keys) == ['these fields are not read: "gesperrt", "site"']
    keys = jwk_set(jwk(METER, kid="a", use="sig", x5t="?"), {"kty": "RSA", "n": "?"}, issuer="me")
    fields, passed_over = notes(keys)
    assert fields == 'these fields are not read: "issuer", "x5t"'
    assert passed_over.startswith("key 2 (public_key is a JWK that lacks n or e) is passed over")
    assert notes(lines([METER.entry(sigfleet_keyring=1, Status="active")])) == []


def test_notes_are_bounded_and_cannot_steer_a_terminal():
    theirs = {f"{number}\x1b[2J\n{'é' * 200}": 1 for number in range(300)}
    [note] = notes(lines([METER.entry(**theirs)]))
    assert note.isprintable()
    assert len(note) < 10_000
    assert note.endswith(" and more")


def test_a_chain_of_certificates_is_noted(tmp_path):
    said = "has several certificates, and only the first counts"
    assert notes(CHAIN.encode())[0].endswith(said)
    assert notes(certificate(METER, OTHER).public_bytes(Encoding.PEM)) == []
    for name in ("a.pem", "b.pem"):
        (tmp_path / name).write_text(CHAIN)
    folder = KeyringData.read(str(tmp_path)).data
    assert notes(folder) == [f'the key "a" {said} (and 1 more like it)']


@in_process_and_on_ranks
def test_notes_reach_standard_error_and_the_report(ranks, under, tmp_path):
    options = [*ranks, "--report", report := tmp_path / "report"]
    ended = under(
        [METER.named()], lines([OTHER.entry()]), table(METER.entry(site=1)), options=options
    )
    note = f'keyring {tmp_path}/ring1: these fields are not read: "site"'
    assert (ended.status, ended.stderr.count(note), read_json(report)["notes"]) == (0, 1, [note])


def test_a_report_without_notes_has_no_such_member(under, tmp_path):
    under([METER.named()], lines([METER.entry()]), options=["--report", tmp_path / "report"])
    assert "notes" not in read_json(tmp_path / "report")


def test_explain_merges_keyrings_and_shows_notes(tmp_path):
    first = write_lines(tmp_path / "first", [METER.entry(status="revoked", site=1)])
    second = write_lines(tmp_path / "second", [METER.entry()])
    ended = run(SIGFLEET, "explain", "--keys", first, "--keys", second, input=line(METER.named()))
    assert b"revoked_key" in ended.stdout
    assert '"site"' in ended.stderr


def test_the_service_watches_every_keyring_and_logs_its_notes(tmp_path):
    first = write_lines(tmp_path / "first", [METER.entry(site=1)])
    second = write_lines(tmp_path / "second", [OTHER.entry()])
    with Served("--keys", first, "--keys", second) as service:
        assert '"site"' in service.wait_for("keyring_note")["detail"]
        assert service.post(line(METER.named())).column("verdict") == ["valid"]
        write_lines(second, [METER.entry(status="revoked")])
        service.wait_for("keyring_note", times=2)
        assert service.post(line(METER.named())).column("reason") == ["revoked_key"]


def test_a_listed_key_keeps_its_id_beside_its_key_file(under):
    key_file = METER.entry()["public_key"].encode()
    ended = under([METER.named(), METER.named(key_id="other")], lines([METER.entry()]), key_file)
    assert (ended.status, ended.column("key_id")) == (0, ["meter", "meter"])


def test_an_unreadable_row_that_is_commented_out_revokes_nothing(under):
    keyring = lines([b"#" + line(METER.entry(not_after="soon")), METER.entry()])
    assert reasons(under([METER.named()], keyring)) == [None]


def test_a_count_is_no_limit():
    assert outcome(METER.named(), [METER.entry(lost=12, invalid=3)]) == "valid"
