"""Every public vector gets its expected verdict, however the work is done."""

import pytest

import sigfleet
from tests.support.commands import SIGFLEET, mpiexec, read_json, run, verify
from tests.support.engines import each_engine
from tests.support.records import parse_lines


@pytest.fixture(scope="module")
def files(vectors):
    return sorted([*vectors.glob("records/*.jsonl"), *vectors.glob("more-schemes/*.jsonl")])


@pytest.fixture(scope="module")
def expected(files):
    records = [record for path in files for record in parse_lines(path.read_bytes())]
    assert {record["expect"] for record in records} == {"valid", "not-valid"}
    return [(index, each["id"], each["expect"] == "valid") for index, each in enumerate(records)]


def found(ended):
    return [(each["index"], each["id"], each["verdict"] == "valid") for each in ended.lines]


def assert_seven_ranks_shared_the_work(report, records):
    master, *workers = report["nodes"]
    assert report["complete"] is True
    assert [node["rank"] for node in report["nodes"]] == list(range(7))
    assert master["role"] == "master"
    assert all(node["records"] > 0 for node in workers)
    assert sum(node["records"] for node in workers) == records


@each_engine()
def test_in_one_process(engine, files, expected):
    ended = verify(*files, *engine.flags)
    assert found(ended) == expected
    assert ended.status == 1


@each_engine()
def test_on_seven_ranks(engine, files, expected, tmp_path):
    ended = verify(*files, *engine.flags, "-n", 7, "--report", tmp_path / "report.json")
    assert found(ended) == expected
    assert ended.status == 1
    report = read_json(tmp_path / "report.json")
    assert_seven_ranks_shared_the_work(report, len(expected))
    assert report["algorithm"] == engine.algorithm
    assert {node["backend"] for node in report["nodes"][1:]} == {engine.backend}


def test_under_the_users_own_mpiexec(files, expected, tmp_path):
    report = tmp_path / "report.json"
    ended = run(*mpiexec(7, tmp_path), SIGFLEET, "verify", *files, "--report", report)
    assert found(ended) == expected
    assert b"\r" not in ended.stdout  # Rank 0 writes to a terminal.
    assert ended.status == 1
    assert_seven_ranks_shared_the_work(read_json(report), len(expected))


def test_as_python_dictionaries(files, expected):
    records = [record for path in files for record in parse_lines(path.read_bytes())]
    verdicts = sigfleet.verify(records)
    assert [(each.index, each.id, bool(each)) for each in verdicts] == expected


@pytest.mark.parametrize("folder", ["native", "more-schemes/native"])
def test_files_in_native_formats(folder, vectors):
    native = vectors / folder
    index = parse_lines((native / "index.jsonl").read_bytes())
    assert {each["format"] for each in index} == {"jws", "cose", *["ocmf"] * (folder == "native")}
    for each in index:
        for format in ("auto", each["format"]):
            verdicts = sigfleet.verify(
                native / each["file"], native / each["key_file"], format=format
            )
            assert verdicts.valid == [word == "valid" for word in each["expect"]], each["file"]


def test_a_real_meters_broken_der(vectors):
    meter = vectors / "native/ocmf/ebz_p192"
    arguments = [meter.with_suffix(".ocmf"), "--keys", meter.with_suffix(".key"), "-n", 2]
    assert "--lenient-der" in verify(*arguments).lines[1]["detail"]
    lenient = verify(*arguments, "--lenient-der")
    assert (lenient.status, lenient.column("lenient_der")) == (0, [None, True])
