"""Several signed values in one stretch of input: arrays, OCPP frames and the transparency XML."""

import bz2
import io
import json
import tarfile
from random import Random
from xml.etree import ElementTree

import pytest

import sigfleet
from sigfleet.common.settings import Settings
from sigfleet.pipeline.sources.files import batches_in
from tests.support.commands import read_json, verify
from tests.support.envelopes import compact_jws
from tests.support.meters import (
    alfen,
    b64,
    edl,
    forged,
    frame,
    pcdf,
    reading,
    signed_16,
    signed_201,
    xml,
    xml_value,
)
from tests.support.records import Device, write_lines

METER, SMALL, STRANGER = Device("meter"), Device("small", "P-192"), Device("stranger")
KEYS = [METER.entry(), SMALL.entry()]
GOOD, BAD, RAW = reading(METER), forged(METER), {"value": "1.5", "format": "Raw"}
HEARTBEAT = '[2,"h","Heartbeat",{}]'


@pytest.fixture
def read(tmp_path):
    def read(data, keys=KEYS, **options):
        (path := tmp_path / "input").write_bytes(data.encode() if isinstance(data, str) else data)
        return sigfleet.verify(path, keys, **options)

    return read


def reasons(verdicts):
    return [each.reason or "valid" for each in verdicts]


def indented(text):
    return json.dumps(json.loads(text), indent=2)


def cases(table):
    return pytest.mark.parametrize(("data", "expected"), table.values(), ids=table)


@cases(
    {
        "each element": ({"v": [{"d": GOOD}, {"d": b64(BAD)}]}, "valid bad_signature"),
        "a stripped signature": (
            {"v": [{"d": GOOD}, {}, {"d": None}, 1]},
            "valid" + " missing_field" * 3,
        ),
        "an empty value": ({"v": [{"d": ""}]}, "bad_envelope"),
        "no elements": ({"v": []}, "missing_field"),
        "no array": ({"v": {"d": GOOD}}, "missing_field"),
        "no path": ({"w": 1}, "missing_field"),
        "an array in base64": ({"v": b64(json.dumps([{"d": GOOD}]))}, "valid"),
        "an array in text": ({"v": json.dumps([{"d": GOOD}])}, "valid"),
        "the array twice": (f'{{"v":[],"v":{json.dumps([{"d": GOOD}])}}}', "repeated_field"),
        "the value twice": (f'{{"v":[{{"d":"","d":{json.dumps(GOOD)}}}]}}', "repeated_field"),
        "a damaged record": (json.dumps({"v": [{"d": GOOD}]})[:-1], "bad_json"),
        "too much to repeat": ({"id": "x" * 10**5, "v": [{"d": ""}] * 1000}, "too_long"),
    }
)
def test_a_path_with_a_star(data, expected, read):
    line, fields = data if isinstance(data, str) else json.dumps(data), {"ocmf": "v[*].d"}
    assert reasons(read(line, fields=fields, format="jsonl")) == expected.split()
    assert reasons(sigfleet.verify([line] * 2, KEYS, fields=fields)) == expected.split() * 2


def test_nested_arrays_share_their_outer_fields_and_name_their_places(read):
    def group(device, *texts):
        return {"key": device.name, "all": [device.named(text, key_id=None) for text in texts]}

    record = {"id": 5, "groups": [group(METER, "a", "b"), group(METER), group(SMALL, "c")]}
    names = {name: f"groups[*].all[*].{name}" for name in ("message", "signature")}
    verdicts = read(json.dumps(record, indent=2), fields={"key_id": "groups[*].key", **names})
    assert [(each.index, each.id, each.key_id, each.place, each.verdict) for each in verdicts] == [
        (0, 5, "meter", "groups[0].all[0]", "valid"),
        (1, 5, "meter", "groups[0].all[1]", "valid"),
        (2, 5, None, "groups[1].all", "malformed"),
        (3, 5, "small", "groups[2].all[0]", "valid"),
    ]


def test_arrays_side_by_side_go_in_step_and_none_may_be_longer(read):
    record = {
        "key_id": "meter",
        "m": ["a", "b", "c"],
        "s": [METER.sign(m).hex() for m in (b"a", b"b")],
    }
    verdicts = read(json.dumps(record), fields={"message": "m[*]", "signature": "s[*]"})
    assert reasons(verdicts) == ["valid", "valid", "missing_field"]


def test_an_array_in_a_csv_cell(read):
    cell = json.dumps([GOOD, BAD]).replace('"', '""')
    assert reasons(read(f'id,Signed\n1,"{cell}"\n', fields={"ocmf": "Signed[*]"})) == [
        "valid",
        "bad_signature",
    ]


@pytest.mark.parametrize(
    ("index", "reason"), [(-1, "valid"), (-2, "bad_signature"), (-3, "missing_field")]
)
def test_a_negative_index_counts_from_the_end(index, reason, read):
    assert reasons(read(json.dumps({"v": [BAD, GOOD]}), fields={"ocmf": f"v[{index}]"})) == [reason]


@pytest.mark.parametrize(
    "path", ["a[", "a[*", "a]", "a[]", "a[x].b", "a.b[x]", "a..b", "a[0]b", "a[1:2].b", "a[**]"]
)
def test_a_path_that_cannot_be_parsed_is_refused(path):
    with pytest.raises(sigfleet.SigfleetError, match="cannot map a field: the path"):
        sigfleet.Verifier(fields={"ocmf": path})


@pytest.mark.parametrize(
    "title", ["Value [hex]", "form[data][value]", "value[hex] raw", "Val.[hex]", "Value..."]
)
def test_a_title_may_have_brackets_and_dots(title, read):
    assert reasons(read(f"id;{title}\n1;{GOOD.encode().hex()}\n", fields={"ocmf": title})) == [
        "valid"
    ]


@pytest.mark.parametrize("around", ["{}", "[{}]"])
def test_a_file_of_indented_frames(around, read):
    text = indented(around.format(frame(signed_16(GOOD), signed_16(BAD))))
    assert reasons(read(f"{text}\n" * 3)) == ["valid", "bad_signature"] * 3


def test_a_path_enters_a_jws_but_only_to_pick_the_key(read):
    claims = json.dumps({"sub": "meter"}).encode()
    tokens = [compact_jws(device, claims, kid=None) for device in (METER, STRANGER)]
    expected = ["valid", "bad_signature"]
    assert reasons(read("\n".join(tokens), fields={"key_id": "payload.sub"})) == expected
    for path in ("payload.sub", "all[*].payload.sub"):
        assert (
            reasons(read(json.dumps({"all": tokens}), fields={"jws": "all[*]", "key_id": path}))
            == expected
        )
    members = dict(zip(("protected", "payload", "signature"), tokens[0].split("."), strict=True))
    assert read(json.dumps(members), fields={"key_id": "payload.sub"})


@cases(
    {
        "as text, in hex and as an object": (
            frame(
                *map(
                    signed_16,
                    [GOOD, BAD.encode().hex(), json.dumps({"signedMeterData": b64(GOOD)})],
                ),
                RAW,
            ),
            "valid bad_signature valid",
        ),
        "2.0.1": (frame(RAW, signed_201(GOOD), action="TransactionEvent"), "valid"),
        "a carried key": (
            frame(
                *(
                    signed_201(GOOD, b64(f"oca:base16:asn1:{d.spki.hex()}"))
                    for d in (METER, STRANGER)
                )
            ),
            "valid key_mismatch",
        ),
        "a log's prefix": (
            f'[INFO ] [2,"tag"] [box=1] Received: {frame(signed_16(GOOD))}',
            "valid",
        ),
        "no format": (frame({"value": BAD}), "bad_signature"),
        "empty": (
            frame(signed_16(""), signed_16(None), signed_201(""), {"signedMeterValue": {}}),
            "missing_field " * 4,
        ),
        "two values": (frame(signed_201(GOOD) | {"value": BAD}), "conflicting_fields"),
        "a repeated name": (
            frame(signed_16(GOOD)).replace('"value"', '"value":"","value"'),
            "repeated_field",
        ),
        "cut short": (frame(signed_16(GOOD))[:-3], "bad_json"),
        "cut very short": ('sent [2,"m', "bad_json"),
        "two on a line": (HEARTBEAT + frame(signed_16(BAD)), "bad_signature"),
        "an array": (f"[{frame(signed_16(GOOD))},{frame(signed_16(BAD))}]", "valid bad_signature"),
        "text after it": (f"{{box5}} {frame(signed_16(GOOD))} (12ms)\x1b[0m", "valid"),
        "a value after it": (f"{frame(signed_16(GOOD))} {b64(BAD)}", "bad_envelope"),
        "indented": (indented(frame(signed_16(GOOD), signed_16(BAD))), "valid bad_signature"),
        "indented and cut": (indented(frame(signed_16(GOOD)))[:-1], "bad_json"),
        "EDL without a format": (frame({"value": edl(SMALL, b"1")}), "bad_signature"),
        "other names": (
            frame(signed_16(GOOD), {"Value": BAD, "Format": "SignedData"}),
            "valid bad_signature",
        ),
        "in a vendor's data": (
            json.dumps([2, "x", "DataTransfer", {"data": [BAD, json.dumps(signed_201(BAD))]}]),
            "bad_signature bad_signature",
        ),
        "Alfen in a line of text": (f"Meter value: {alfen(SMALL)}", "bad_envelope"),
        "base64 alone": (b64(pcdf(METER)), "bad_envelope"),
        "hex in Python's repr": (
            repr(json.loads(frame({"value": BAD.encode().hex()}))),
            "bad_envelope",
        ),
        "without its start": (frame(signed_16(BAD))[3:], "bad_envelope"),
        "another record": (json.dumps(METER.named()), "bad_envelope"),
    }
)
def test_ocpp_frames(data, expected, read):
    log = ["Connection opened"] * 150 + [HEARTBEAT, data, '[3,"h",{}]']
    verdicts = read("\r\n".join(log))
    assert reasons(verdicts) == expected.split()
    assert {each.line for each in verdicts} == {152}


@cases(
    {
        "each format": (
            [*map(xml_value, [GOOD, b64(GOOD), alfen(SMALL), pcdf(METER), edl(SMALL), edl(METER)])],
            "valid " * 6,
        ),
        "each altered": (
            [
                *map(
                    xml_value,
                    [
                        BAD,
                        alfen(SMALL, b"1" * 82),
                        pcdf(METER).replace("11.9", "91.9"),
                        edl(SMALL, b"1"),
                    ],
                )
            ],
            "bad_signature " * 4,
        ),
        "keys": (
            [xml_value(GOOD, each.spki.hex(" ", 2)) for each in (METER, STRANGER)],
            "valid key_mismatch",
        ),
        "a stranger": ([xml_value(pcdf(STRANGER))], "unknown_key"),
        "CDATA and a comment": (
            [f"<value><signedData>\n <![CDATA[{GOOD}]]><!-- x --></signedData></value>"],
            "valid",
        ),
        "no data": (
            ["<value/>", "<value><signedData/></value>", "<note>x</note>"],
            "missing_field missing_field",
        ),
        "data twice": (
            [xml_value(GOOD).replace("</value>", "<signedData/></value>")],
            "repeated_field",
        ),
        "other names": ([f"<Value><Data>{BAD}</Data></Value>"], "missing_field"),
        "hidden data": ([f"<group>{xml_value(BAD)}</group>"], "bad_envelope"),
        "an unknown entity": (
            [xml_value(GOOD).replace("RD", "&x;"), xml_value(GOOD)],
            "bad_envelope valid",
        ),
    }
)
def test_the_transparency_xml(data, expected, read):
    assert reasons(read(xml(*data))) == expected.split()


@pytest.mark.parametrize(
    ("declared", "saved"),
    [
        ("ISO-8859-1", "latin-1"),
        ("ISO-8859-1", "utf-8-sig"),
        ("UTF-16", "utf-16"),
        ("UTF-8", "utf-8"),
    ],
)
def test_xml_is_hashed_as_its_characters(declared, saved, read):
    value = xml_value(
        reading(Device("Zähler <1> & 2"), ensure_ascii=False, indent=1),
        Device("Zähler <1> & 2").spki.hex(),
    )
    assert reasons(
        read(xml(value, encoding=declared).replace("\n", "\r\n").encode(saved), None)
    ) == ["valid"]


@cases(
    {
        "a DOCTYPE": (
            '<!DOCTYPE values [<!ENTITY x SYSTEM "file:///absent">]><values/>',
            "DOCTYPE",
        ),
        "another root": ("<html>\n<p>Sign in</p></html>", "root <html>"),
        "cut in a value": (xml(xml_value(GOOD))[:-30], "cut short"),
        "cut after a value": (xml(xml_value(GOOD)).replace("</values>", ""), "never closed"),
        "a huge value": (xml(xml_value("x" * (2 << 20))), "--max-record-bytes"),
        "a table": ("time,celsius\n1,2\n3,4\n", "a table.*--field"),
        "a table with quotes": ('a,b,c\n1,"x,y",3\n1,"x\n{",3\n', "a table.*--field"),
        "a table with a title": ("sep=;\na;b\n1;2\n3;4\n", "a table.*--field"),
        "bz2": (bz2.compress(Random(1).randbytes(999)), "bz2 archive; unpack it"),
        "a picture": (
            b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + Random(1).randbytes(9999),
            "a picture.*--signature",
        ),
        "noise": (Random(2).randbytes(9999), "binary data"),
    }
)
def test_a_file_that_cannot_be_read_is_one_error(data, expected, read):
    with pytest.raises(sigfleet.SigfleetError, match=expected):
        read(data)


def test_a_tar_archive_of_records_is_not_read_as_records(read, tmp_path):
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w") as tar:
        tar.add(write_lines(tmp_path / "records", [METER.named()] * 30))
    with pytest.raises(sigfleet.SigfleetError, match="tar archive"):
        read(archive.getvalue())


@cases(
    {
        "Alfen": ([alfen(SMALL), alfen(SMALL)[:-1], alfen(SMALL, b"")], "valid valid bad_envelope"),
        "PCDF": (
            [pcdf(METER), f"\2{pcdf(METER)}\3", pcdf(METER) + "(RV:9)"],
            "valid valid bad_envelope",
        ),
        "EDL": ([edl(SMALL), edl(SMALL, b"1")], "valid bad_signature"),
        "base64": ([b64(GOOD), b64(BAD)], "valid bad_signature"),
        "hex": ([alfen(SMALL).encode().hex()], "valid"),
        "indented OCMF": (
            [reading(METER, indent=2), forged(METER, indent=0), GOOD],
            "valid bad_signature valid",
        ),
        "indented among lines": ([GOOD] * 20 + [reading(METER, indent=2)], "valid " * 21),
        "indented and cut": (
            [reading(METER, indent=2)[:40], reading(METER, indent=2)],
            "bad_envelope valid",
        ),
        "indented and cut, before base64": (
            [reading(METER, indent=2)[:26], b64(GOOD), b64(BAD)],
            "bad_envelope valid bad_signature",
        ),
        "a cut line": ([GOOD[:20], "junk", GOOD], "bad_envelope bad_envelope valid"),
    }
)
def test_files_of_meter_values(data, expected, read):
    assert reasons(read("\n".join(data))) == expected.split()


def log_of(count):
    """Its lines, and for each whether its signed values are valid."""
    rng = Random(count)
    truths = [rng.choices([True, False], [5, 1], k=rng.randrange(4)) for _ in range(count)]
    samples = ([*(signed_16(GOOD if each else BAD) for each in truth), RAW] for truth in truths)
    return [f"{number} {frame(*each)}" for number, each in enumerate(samples)], truths


@pytest.mark.parametrize("options", [["--threads", 1], ["--threads", 2], ["-n", 3]])
def test_any_engine_and_batch_size_count_the_same(options, tmp_path):
    log, truths = log_of(400)
    files = [write_lines(tmp_path / "log", log), "--keys", write_lines(tmp_path / "keys", KEYS)]
    ended = verify(*files, *options, "--batch-size", 7, "--report", tmp_path / "report")
    assert [(each["index"], each["line"], each["verdict"] == "valid") for each in ended.lines] == [
        (index, *each)
        for index, each in enumerate((n, it) for n, truth in enumerate(truths, 1) for it in truth)
    ]
    assert read_json(tmp_path / "report")["unsigned"] == 400
    assert "400 frames or entries" in ended.stderr


@pytest.mark.parametrize("batch_size", [1, 2, 1000])
def test_a_container_is_copied_whole_and_is_valid_only_if_all_its_values_are(batch_size, tmp_path):
    log, truths = log_of(60)
    files = [write_lines(tmp_path / "log", log), "--keys", write_lines(tmp_path / "keys", KEYS)]
    copies = ["--valid-out", tmp_path / "True", "--rejected-out", tmp_path / "False"]
    assert verify(*files, *copies, "--batch-size", batch_size).status == 1
    for is_valid in (True, False):
        wanted = [
            line
            for line, truth in zip(log, truths, strict=True)
            if truth and all(truth) == is_valid
        ]
        assert (tmp_path / str(is_valid)).read_text().splitlines() == wanted


def test_the_valid_values_of_xml_are_xml(tmp_path, read):
    (path := tmp_path / "bill").write_text(
        xml(xml_value(GOOD), "<note/>", xml_value(BAD), xml_value(GOOD))
    )
    copy = verify(path, "--keys", write_lines(tmp_path / "keys", KEYS), "--valid-out", "-").stdout
    assert len(ElementTree.fromstring(copy)) == 2
    assert reasons(read(copy)) == ["valid", "valid"]


def test_a_log_without_any_signature_is_no_success(tmp_path):
    assert "only 2 frames" in verify(write_lines(tmp_path / "log", [HEARTBEAT] * 2)).error


def test_a_long_document_is_cut_into_batches():
    batches = batches_in(xml(*[xml_value(GOOD)] * 5000).encode(), "auto", Settings(), 2000, 0)
    assert [batch.records for batch in batches] == [2000, 2000, 1000]
