"""`python -m tests.stored.write` adds a folder of samples for each format version that has none.

A released folder is never written again: later versions must open it as it is.
"""

import json
import os
from collections.abc import Callable
from pathlib import Path

from sigfleet.experiments.reporting import folder as findings_folder
from sigfleet.experiments.reporting.findings import Findings, Table
from sigfleet.pipeline import journal, report
from sigfleet.pipeline.replay import state
from sigfleet.schemes import framing
from sigfleet.schemes.keyfiles import write_private_key
from sigfleet.schemes.mklhs import ledger, programs
from sigfleet.schemes.registry import SCHEMES, scheme_named
from tests.support.commands import read_json, shell
from tests.support.records import Device, write_lines

KEYRING_VERSION = 1
# Git keeps no times, and a journal holds its input's.
INPUT_TIME = (1_000_000_000, 1_000_000_000)
JOB = "sigfleet verify records.jsonl --keys keys.jsonl -o verdicts.jsonl --batch-size 2"
WARNING = b"A TEST KEY, made from a public seed. Never trust it.\n"
METER = Device("meter")


def do(script: str, folder: Path, status: int = 0) -> None:
    ended = shell(f"set -e\n{script}", folder, patience=300)
    assert ended.status == status, ended.stderr


def add_key(folder: Path, name: str, scheme: str, variant: str | None = None) -> str:
    path = folder / f"{name}.test-key.pem"
    write_private_key(
        str(path), scheme_named(scheme).generate(variant, name.encode()), replace=False
    )
    path.write_bytes(WARNING + path.read_bytes())
    do(f"sigfleet keygen --from {path.name} --key-id {name} >> keys.jsonl", folder)
    return f"sigfleet sign --key {path.name} --key-id {name}"


def readings(folder: Path, counters: list[int]) -> None:
    write_lines(folder / "keys.jsonl", [METER.entry()])
    write_lines(folder / "records.jsonl", [METER.named(f'{{"seq":{n}}}') for n in counters])


def keyring(folder: Path) -> None:
    terms = {
        "active": {"curve": "P-256", "hash": "sha256", "scheme": "ecdsa", "status": "active"},
        "revoked": {"status": "revoked"},
        "expired": {"not_after": "2001-01-01"},
        "early": {"not_before": "2999-01-01T00:00:00Z", "sigfleet_keyring": KEYRING_VERSION},
    }
    entries = [Device(name).entry(**limits) for name, limits in terms.items()]
    columns = list(dict.fromkeys(name for entry in entries for name in entry))
    rows = [columns, *([str(entry.get(name, "")) for name in columns] for entry in entries)]
    write_lines(folder / "keys.jsonl", entries)
    write_lines(folder / "keys.csv", map(",".join, rows))
    (folder / "keys").mkdir()
    (folder / "keys" / "active.pem").write_text(Device("active").pem)
    write_lines(folder / "records.jsonl", [Device(name).named() for name in terms])


def keys(folder: Path) -> None:
    kinds = {name: (name, None) for name in SCHEMES}
    kinds |= {"mklhs-bn": ("mklhs", "BN-382"), "merkle-n32": ("merkle-ecdsa", "P-256-n32")}
    for name, (scheme, variant) in kinds.items():
        sign = add_key(folder, name, scheme, variant)
        script = f"""printf '{{"seq":%s,"value":21.5}}\\n' 1 2 3 | XDG_STATE_HOME=$PWD {sign}"""
        do(f"{script} | tail -n 1 >> records.jsonl; rm -rf sigfleet", folder)


def labels(folder: Path) -> None:
    sign = add_key(folder, "north", "mklhs")
    do(f"""echo '{{"seq":1,"value":21.5}}' | {sign} --labels labels.db; rm keys.jsonl""", folder)


def program(folder: Path) -> None:
    for name in ("north", "south"):
        sign = f"{add_key(folder, name, 'mklhs')} --labels labels.db --dataset greenhouse"
        script = f"""printf '{{"seq":%s,"value":2.5}}\\n' 1 2 | {sign} >> readings.jsonl"""
        do(f"{script}; rm labels.db *.pem", folder)
    inputs = [
        {"key_id": "north", "tags": {"from": 1, "to": 2}},
        {"key_id": "south", "tag": 2, "weight": -0.5},
    ]
    total = {"version": programs.VERSION, "name": "total", "dataset": "greenhouse", "seq": 7}
    write_lines(folder / "program.json", [total | {"inputs": inputs}])
    do(
        "sigfleet aggregate readings.jsonl --program program.json --keys keys.jsonl > sum.jsonl",
        folder,
    )


def replay_state(folder: Path) -> None:
    readings(folder, [1990, 2000])
    do(
        "sigfleet verify records.jsonl --keys keys.jsonl --counter-field seq --state state.db",
        folder,
    )
    (folder / "records.jsonl").unlink()


def unfinished_job(folder: Path) -> None:
    readings(folder, [1, 2, 3, 4])
    with (folder / "records.jsonl").open("a") as records:
        records.write("junk\n")
    os.utime(folder / "records.jsonl", INPUT_TIME)
    do(f"{JOB} --rejected-out /dev/full", folder, status=2)
    # As after a crash between the last batch's verdicts and their entry.
    notes = folder / "verdicts.jsonl.resume"
    write_lines(notes, notes.read_bytes().splitlines()[:-1])


def run_report(folder: Path) -> None:
    readings(folder, [1])
    write_lines(folder / "junk.jsonl", ["junk"])
    job = "sigfleet verify records.jsonl junk.jsonl --keys keys.jsonl -n 2 --report report.json"
    do(f"{job} > verdicts.jsonl", folder, status=1)
    written = read_json(folder / "report.json")
    written["nodes"] = [node | {"host": "example"} for node in written["nodes"]]
    (folder / "report.json").write_text(json.dumps(written, indent=2) + "\n")


def findings(folder: Path) -> None:
    table = Table("sample", "A sample", "Made up.", ["size", "ms"], [[2, 0.5], [4, None]])
    found = Findings("nodes", "Stored findings", ["A note."], [], [table], {"CPU": "none"})
    findings_folder.Folder(str(folder)).add(found, footer="")
    do("rm *.csv *.md *.tex", folder)


WRITERS: dict[str, Callable[[Path], None]] = {
    f"keyring-{KEYRING_VERSION}": keyring,
    f"keys-{framing.VERSION}": keys,
    f"labels-{ledger.VERSION}": labels,
    f"program-{programs.VERSION}": program,
    f"state-{state.FORMAT_VERSION}": replay_state,
    f"journal-{journal.FORMAT_VERSION}": unfinished_job,
    f"report-{report.FORMAT_VERSION}": run_report,
    f"findings-{findings_folder.FORMAT_VERSION}": findings,
}

if __name__ == "__main__":
    for name, write in WRITERS.items():
        if not (place := Path(__file__).parent / name).exists():
            place.mkdir()
            write(place)
