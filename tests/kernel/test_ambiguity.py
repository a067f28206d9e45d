"""A valid record can be read in only one way, and no record decides how its neighbours are read."""

import csv
import io
import json
from random import Random

import pytest

import sigfleet
from sigfleet import _kernel
from sigfleet.common.settings import Settings
from tests.support.commands import verify
from tests.support.envelopes import (
    b64url,
    compact_jws,
    cose,
    cose_sign1,
    jws_signature,
    ocmf,
    raw_signature,
)
from tests.support.records import Device, lines, outcome, write_lines

METER = Device("meter")
KEYS = [METER.entry()]
PLAIN = METER.named("21.5")
SIGNATURE = PLAIN["signature"]
JWS = {"payload": b64url(b"21.5"), **jws_signature(METER, b64url(b"21.5"))}
SIGNING_INPUT = f"{JWS['protected']}.{JWS['payload']}"
JWS_AS_RECORD = METER.named(
    SIGNING_INPUT, signature=raw_signature(METER, SIGNING_INPUT.encode()).hex()
)
GENUINE = {"ocmf": ocmf(METER), "jws": compact_jws(METER), "cose": cose(cose_sign1(METER)).hex()}
FORGED = {
    "ocmf": GENUINE["ocmf"].replace("0.00", "99.9"),
    "jws": GENUINE["jws"].replace(b64url(b"21.5"), b64url(b"99.9")),
    "cose": GENUINE["cose"].replace(b"21.5".hex(), b"99.9".hex()),
}
FORGED_JWS = {**JWS, "payload": b64url(b"99.9")}


@pytest.fixture
def verified(tmp_path):
    def verified(contents, **options):
        (tmp_path / "f").write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return sigfleet.verify(tmp_path / "f", KEYS, **options)

    return verified


R, S = (f"{number:x}" for number in METER.r_and_s(b"21.5"))
TWO_READINGS = {
    **{f"{name} beside a signature": {**PLAIN, name: FORGED[name]} for name in FORGED},
    "an envelope beside r and s": METER.named(signature=None, r=R, s=S, ocmf=FORGED["ocmf"]),
    "a JWS object beside a signature": {**PLAIN, "jws": FORGED_JWS},
    "a flattened JWS around a record": {**FORGED_JWS, **PLAIN},
    "a general JWS around a record": {**PLAIN, "payload": "OTk", "signatures": [JWS]},
    "a JWS around an envelope": {**FORGED_JWS, "signature": None, "ocmf": GENUINE["ocmf"]},
    "a payload beside what a JWS signs": {**JWS_AS_RECORD, "payload": "OTk"},
    "a header that starts with a space": {
        **FORGED_JWS,
        **PLAIN,
        "protected": b64url(b' {"alg":"ES256"}'),
    },
    "a message within a JWS": {"jws": {**JWS, "message": "99.9"}},
}


@pytest.mark.parametrize("record", TWO_READINGS.values(), ids=TWO_READINGS)
def test_a_second_place_for_the_reading_is_a_conflict(record):
    assert outcome(record, KEYS) == "malformed: conflicting_fields"


@pytest.mark.parametrize(
    "extra", [{"message": "99.9"}, {"message": 99.9}, {"ocmf": FORGED["ocmf"]}]
)
@pytest.mark.parametrize("format", ["auto", "jws"])
def test_a_jws_cannot_carry_a_records_fields(extra, format, verified):
    bad, good = verified(lines([{**JWS, **extra}, JWS]), format=format)
    assert (bad.reason, good.verdict) == ("conflicting_fields", "valid")


def test_a_key_id_beside_a_jws_cannot_name_another_device(verified):
    verdicts = verified(lines({**JWS, "key_id": name} for name in ("heater", "meter")))
    assert [each.reason for each in verdicts] == ["unknown_key", None]


@pytest.mark.parametrize("filler", ["NULL", "NaN", "\\N", "false", "0", "{}", [], {}])
def test_an_exports_filler_is_no_envelope(filler):
    assert outcome({**PLAIN, "ocmf": filler}, KEYS) == "valid"
    assert outcome({"ocmf": filler, "jws": GENUINE["jws"]}, KEYS) == "valid"


def test_a_field_map_does_not_hide_an_envelope():
    record = METER.named(signature=None, sig=SIGNATURE, ocmf=FORGED["ocmf"])
    assert outcome(record, KEYS, fields={"signature": "sig"}) == "malformed: conflicting_fields"


@pytest.mark.parametrize(
    "extra",
    [
        '"ocmf": "", "jws": null, "cose": false',
        '"payload": "AQI=", "protected": "yes", "signatures": [1], "header": {"a": 1}',
        '"payload": 1, "payload": 2, "note": "a\\rb"',
    ],
)
def test_ordinary_extra_fields_do_no_harm(extra):
    assert outcome(f"{json.dumps(PLAIN)[:-1]}, {extra}}}", KEYS) == "valid"


@pytest.mark.parametrize(
    "members",
    [
        '"a": {"b": {"c": "21.5"}}, "a": null',
        '"a": {"b": {"c": "21.5"}, "b": "{\\"c\\": \\"99.9\\", \\"x\\": NaN}"}',
    ],
)
def test_a_name_on_a_path_cannot_be_repeated(members):
    record = f'{{"key_id": "meter", "signature": "{SIGNATURE}", {members}}}'
    assert outcome(record, KEYS, fields={"message": "a.b.c"}) == "malformed: repeated_field"


def test_a_line_that_python_reads_otherwise_is_malformed(verified):
    start = json.dumps(PLAIN)[:-1]
    records = [f'{start}, "x":\r{{"message": "99.9"}}\r}}', f'{start}, "x": {"1" * 4301}}}']
    verdicts = verified(lines([*records, f"\r{start}}}\r\r"]))
    assert [each.reason for each in verdicts] == ["bad_json", "too_long", None]
    assert not verified(GENUINE["jws"][:-9] + "\r" + GENUINE["jws"][-9:] + "\n")
    assert not verified("\f" + json.dumps(JWS), format="jws")
    array = f'["{GENUINE["jws"]}", {GENUINE["jws"]}]'
    assert verified(array, format="jws").valid == [True, False]


@pytest.mark.parametrize(
    ("separator", "note", "message", "cause"),
    [
        (",", "x\rforged", "21.5", "carriage return"),
        (",", '"x"\r', "21.5", "carriage return"),
        (",", "", '"21.5" ', "follows the closing quote"),
        (", ", '"x, 99.9"', "21.5", "a space after each separator"),
        (", ", ' "x', "21.5", "more spaces"),
    ],
)
def test_a_row_that_python_reads_otherwise_is_malformed(separator, note, message, cause, verified):
    rows = [
        ["key_id", "note", "message", "signature"],
        ["meter", note, message, SIGNATURE],
        ["meter", '"a ""note""" ', '"21.5"', SIGNATURE],
    ]
    bad, good = verified("\n".join(map(separator.join, rows)))
    assert (bad.reason, good.verdict) == ("bad_csv", "valid")
    assert cause in bad.detail


@pytest.mark.parametrize(
    "header", ['key_id;message;signature;"note', "message,x;key_id;message;signature"]
)
def test_a_header_that_python_reads_otherwise_is_refused(header, verified):
    with pytest.raises(sigfleet.SigfleetError, match="header"):
        verified(f"{header}\n99.9,x;meter;21.5;{SIGNATURE}\n")


HEADER, ROW = "key_id,message,signature", f"meter,21.5,{SIGNATURE}"
LINE_FILES = {"jsonl": PLAIN, "flattened": JWS, "compact": GENUINE["jws"], "ocmf": GENUINE["ocmf"]}
ODD_LINES = [
    *(FORGED["ocmf"], FORGED["jws"], FORGED_JWS, {**PLAIN, "message": "99.9"}),
    *(FORGED["ocmf"][:20], FORGED["jws"][:50], '{"key_id":', "{", "{}", "[", "[{", "[{}]", '["'),
    *(HEADER, "ocmf", "ocmf\rx", f'{HEADER},"', "junk"),
    *(b"\x84\x40\xa0\x40\x40" * 20, b"\x84\x58\xff", b"\x84\x5a\xff\xff\xff\xff", b"\xff"),
]


@pytest.mark.parametrize("record", LINE_FILES.values(), ids=LINE_FILES)
@pytest.mark.parametrize("count", [2, 20])
def test_no_first_line_decides_for_the_others(record, count, verified):
    for odd in ODD_LINES:
        assert verified(lines([odd, *[record] * count])).valid == [False] + [True] * count, odd


@pytest.mark.parametrize("odd", ['{"key_id":', "{", FORGED["ocmf"], FORGED["jws"], FORGED_JWS])
def test_a_line_like_a_record_above_a_header_gets_a_verdict(odd, verified):
    verdicts = verified(lines(["Title", odd, HEADER, ROW, ROW]))
    assert (verdicts.valid, verdicts[0].line) == ([False, True, True], 2)


@pytest.mark.parametrize("record", LINE_FILES.values(), ids=LINE_FILES)
@pytest.mark.parametrize("start", ["", "OCMF|", '{"message":"'])
def test_an_oversized_first_line_does_not_decide(record, start, verified):
    assert verified(lines([start + "x" * 3_000_000, record, record])).valid == [False, True, True]


@pytest.mark.parametrize("first", [json.dumps(PLAIN, indent=1), json.dumps([PLAIN])])
def test_json_lines_may_follow_an_indented_record_or_an_array(first, verified):
    assert verified(lines([first, *[PLAIN] * 20])).valid == [True] * 21


def test_rows_that_start_and_end_like_ocmf_stay_rows(verified):
    assert verified(lines(["ocmf;meta", *[GENUINE["ocmf"] + ";{}"] * 3])).valid == [True] * 3


def test_records_within_one_record_have_no_vote(verified):
    inner = "\n" + f"{FORGED['jws']}\n" * 20
    assert verified(f'{HEADER}\nmeter,"{inner}",00\n{ROW}\n').valid == [False, True]
    messages = [cose_sign1(METER, payload=inner.encode()), cose_sign1(METER)]
    assert verified(b"".join(map(cose, messages))).valid == [True, True]


def test_documents_whose_lines_are_whole_records_stay_documents(verified):
    assert verified("[\n" + "\n,\n".join([json.dumps(PLAIN)] * 20) + "\n]").valid == [True] * 20
    assert verified(lines(["JWS", *[GENUINE["jws"]] * 3])).valid == [True] * 3


@pytest.mark.parametrize(("odd", "record"), [(FORGED_JWS, PLAIN), ({"message": "1"}, JWS)])
def test_no_first_item_decides_for_an_array(odd, record, verified):
    assert verified(json.dumps([odd, record, record], indent=1)).valid == [False, True, True]


def test_a_comment_above_an_array_does_not_hide_its_records(verified):
    assert verified("// Monday\n" + json.dumps([PLAIN] * 2, indent=1)).valid == [False, True, True]


def test_a_stream_that_pauses_is_decided_by_its_first_whole_record():
    framer = _kernel.Framer(Settings().kernel_options(), "auto", 0, lambda: None)
    framer.push(b'OCMF|{"FV":\n')
    assert framer.cut(10, True) is None
    framer.push(lines([PLAIN]))
    assert framer.cut(10, True)[2][0] == "jsonl"


UNSIGNED = {
    **{name: [GENUINE[name], FORGED[name], ""] for name in GENUINE},
    **{name: [JWS[name], FORGED_JWS[name]] for name in ("payload", "protected")},
    "message": ["21.5", "99.9", SIGNING_INPUT, ""],
    "message_hex": [b"21.5".hex(), SIGNING_INPUT.encode().hex()],
    "signature": [SIGNATURE, JWS["signature"]],
    "signatures": [[JWS]],
    "key_id": ["meter"],
    "r": [R],
    "s": [S],
    "note": ["x", "\r"],
}


@pytest.mark.parametrize(
    ("genuine", "altered"),
    [
        (PLAIN, {**PLAIN, "message": "99.9"}),
        (JWS, FORGED_JWS),
        *(({name: GENUINE[name]}, {name: FORGED[name]}) for name in GENUINE),
    ],
    ids=["plain", "flattened", *GENUINE],
)
def test_no_added_member_or_line_helps_an_altered_record(genuine, altered, verified):
    rng = Random(8259)
    for _ in range(150):
        members = list(altered.items())
        for name in rng.sample(list(UNSIGNED), rng.randint(1, 4)):
            members.insert(rng.randint(0, len(members)), (name, rng.choice(UNSIGNED[name])))
        text = ",".join(f"{json.dumps(name)}:{json.dumps(value)}" for name, value in members)
        records = [genuine] * 3
        for added in (f"{{{text}}}", rng.choice(ODD_LINES)):
            records.insert(rng.randint(0, len(records)), added)
        assert verified(lines(records)).valid == [each is genuine for each in records], records


@pytest.mark.parametrize("separator", [",", ";", ", "])
def test_no_added_cell_helps_an_altered_row_and_copies_read_as_verified(separator, tmp_path):
    rng = Random(4180)
    pieces = ["x", " ", "\r", "\t", separator, "21.5", "99.9", SIGNATURE, '""', '"x"', '"\r"']

    def noise():
        return "".join(rng.choices(pieces, k=rng.choice([0, 0, 0, 1, 2, 3])))

    genuine = separator.join(["", "meter", "", "21.5", SIGNATURE, ""])
    rows = [separator.join(["a", "key_id", "b", "message", "signature", "ocmf"])]
    messages = rng.choices(["21.5", '"21.5"', "99.9"], k=1500)
    for message in messages:
        cells = [noise(), "meter", noise(), message + noise(), SIGNATURE, noise()]
        rows += [separator.join(cells), genuine]
    keys, copy = write_lines(tmp_path / "keys", KEYS), tmp_path / "valid"
    ended = verify("--keys", keys, "--valid-out", copy, input=lines(rows))

    valid = [each == "valid" for each in ended.column("verdict")]
    assert valid[1::2] == [True] * len(messages)
    assert {message for message, ok in zip(messages, valid[::2], strict=True) if ok} == {
        "21.5",
        '"21.5"',
    }
    text = io.StringIO(copy.read_bytes().decode(), newline="")
    copied = csv.DictReader(text, delimiter=separator[0], skipinitialspace=separator == ", ")
    found = [(row["key_id"], row["message"], row["signature"]) for row in copied]
    assert found == [("meter", "21.5", SIGNATURE)] * sum(valid)
