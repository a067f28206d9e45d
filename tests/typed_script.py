"""A user's script, for `mypy --strict`. Each `type: ignore` marks a mistake that it must find."""

from datetime import datetime
from pathlib import Path
from typing import assert_type

import sigfleet
from sigfleet import SigfleetError, Verdict, Verdicts, Verifier


def use(pem: bytes, lines: list[str], records: list[dict[str, str]], at: datetime) -> None:
    verdicts = sigfleet.verify(Path("readings.csv"), keys="keys.jsonl", format="csv", low_s=True)
    assert_type(verdicts, Verdicts)
    assert_type(verdicts[:2], Verdicts)
    assert_type(verdicts.counts, dict[str, int])
    assert_type(verdicts.valid, list[bool])
    for verdict in verdicts:
        assert_type(verdict, Verdict)
        assert_type(verdict.reason, str | None)
    assert_type(sigfleet.__version__, str)

    sigfleet.verify(lines, pem, allow=["sha1"], programs=[Path("mean.json")], at=at)
    sigfleet.verify((line.encode() for line in lines), records, fields={"key_id": "device"})
    try:
        verifier = Verifier({"meter": pem}, algorithm="a2", group_size=3, table_bytes=0)
    except SigfleetError:
        return
    assert_type(verifier.verify(records, at=at), Verdicts)
    assert_type(verifier.verify_columns(messages=[b""], signatures=[b""], key_ids=["a"]), Verdicts)

    sigfleet.verify(lines, low_S=True)  # type: ignore[call-arg]
    sigfleet.verify(lines, low_s="yes")  # type: ignore[arg-type]
    sigfleet.verfy(lines)  # type: ignore[attr-defined]
    verifier.verify(lines, at="today")  # type: ignore[arg-type]
    verdicts[0].verdict = "valid"  # type: ignore[misc]
