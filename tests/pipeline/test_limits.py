"""Input that is far too large is refused by name, within a cap on memory and CPU time."""

import gzip
import json
import os
import resource
import subprocess
from collections.abc import Iterable
from contextlib import suppress

import pytest

import sigfleet
from tests.support.commands import SIGFLEET, Ended, verify
from tests.support.records import MEBIBYTE, Device, line, outcome, write_lines

METER = Device("meter")
GOOD = METER.carrying()
MAX_BYTES, MAX_CPU_SECONDS = 300_000_000, 60


def capped(pieces: Iterable[bytes]) -> Ended:
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([SIGFLEET, "verify"], bufsize=0, **pipes) as process:
        resource.prlimit(process.pid, resource.RLIMIT_CPU, (MAX_CPU_SECONDS,) * 2)
        peak = 0
        with suppress(BrokenPipeError), process.stdin:
            for piece in pieces:
                os.write(process.stdin.fileno(), piece)
                # Not its `rusage`, which starts from the peak of this process.
                with open(f"/proc/{process.pid}/status") as status:
                    peaks = [int(row.split()[1]) * 1024 for row in status if "VmHWM" in row]
                peak = max([peak, *peaks])
        stdout, stderr = process.stdout.read(), process.stderr.read().decode()
    assert 0 < peak < MAX_BYTES
    return Ended(process.returncode, stdout, stderr)


def test_a_line_of_two_gigabytes():
    ended = capped([b'{"message":"', *[b"x" * MEBIBYTE] * 2048, b'"}\n', line(GOOD)])
    assert ended.column("reason") == ["too_long", None]


def test_a_huge_item_of_an_array():
    pieces = [b'[{"message":"', *[b"]" * MEBIBYTE] * 320, b'"},', line(GOOD), b"]"]
    assert capped(pieces).column("reason") == ["too_long", None]


@pytest.mark.parametrize("filler", [b"\0", b"\n"], ids=["zeros", "newlines"])
def test_a_gzip_bomb(filler):
    member = gzip.compress(filler * (8 * MEBIBYTE))
    ended = capped([gzip.compress(line(GOOD)), *[member] * 10_000])
    assert ended.column("verdict")[0] == "valid"
    assert "gzip bomb" in ended.error


def test_a_gzip_bomb_as_a_keyring(tmp_path):
    (tmp_path / "keys").write_bytes(gzip.compress(b"\n" * (8 * MEBIBYTE)) * 1000)
    assert "--max-gzip-ratio" in verify("--keys", tmp_path / "keys", input=line(GOOD)).error


@pytest.mark.parametrize(
    ("start", "reason"), [(b"", "bad_json"), (b'{"a":', "too_deep"), (b'{"jws":{"a":', "too_deep")]
)
def test_a_hundred_thousand_open_brackets(start, reason):
    ended = verify(input=start + b"[" * 100_000 + b"\n" + line(GOOD))
    assert ended.column("reason") == [reason, None]


def test_the_limits_are_adjustable(tmp_path):
    long = METER.carrying("x" * MEBIBYTE)
    deep = f'{json.dumps(GOOD)[:-1]}, "a": {"[" * 999}{"]" * 999}}}'
    path = write_lines(tmp_path / "records", [long, deep])
    assert verify(path).column("reason") == ["too_long", "too_deep"]
    assert verify(path, "--max-record-bytes", 2 * MEBIBYTE, "--max-nesting", 1000).status == 0
    assert outcome(GOOD, max_record_bytes=100) == "malformed: too_long"
    assert "from 1 to 1000" in verify(path, "--max-nesting", 100_000).error

    path.write_bytes(gzip.compress(line(GOOD) + b" " * (30 * MEBIBYTE)))
    assert sigfleet.verify(path, max_gzip_ratio=2000)[0]
