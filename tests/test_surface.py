"""What users' scripts rely on. Each line of surface.txt is a promise: add to it, never change it.

`python -m tests.test_surface` adds the lines of whatever is new.
"""

import dataclasses
import inspect
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

import click
import pyarrow.parquet
from prometheus_client.parser import text_string_to_metric_families

import sigfleet
from sigfleet import _kernel
from sigfleet.audit.result import MEANINGS
from sigfleet.cli.commands import sigfleet as root
from sigfleet.cli.keys import FINDINGS
from sigfleet.common.events import Kind
from sigfleet.common.settings import Settings
from sigfleet.pipeline.report import Report
from sigfleet.service import log
from sigfleet.service.refusals import CAUSES
from tests.support.commands import read_json, shell
from tests.support.records import Device, line, write_lines
from tests.support.service import Served, mosquitto

PROMISES = Path(__file__).with_name("surface.txt")
METER = Device("meter")
_PROTOCOLS = ("__bool__", "__eq__", "__getitem__", "__len__", "__arrow_c_stream__")


def python_api() -> Iterator[str]:
    yield f"python __version__: {type(sigfleet.__version__).__name__}"
    for name in sigfleet.__all__:
        thing = getattr(sigfleet, name)
        yield f"python {name}"
        if name in ("verify", "Verifier"):  # The others are only ever received.
            yield from _signature(name, thing)
        for member, value in vars(thing).items():
            if not member.startswith("_") or member in _PROTOCOLS:
                yield f"python {name}.{member}"
                if inspect.isfunction(value) and not member.startswith("_"):
                    yield from _signature(f"{name}.{member}", value)
    for field in dataclasses.fields(sigfleet.Verdict):
        yield f"python Verdict.{field.name}: {getattr(field.type, '__name__', field.type)}"


def _signature(name: str, function: object) -> Iterator[str]:
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    needed = [p.name for p in parameters if p.default is p.empty and p.kind != p.VAR_KEYWORD]
    yield f"python {name} requires {needed}"
    for place, each in enumerate(parameters):
        where = f"at {place}" if each.kind == each.POSITIONAL_OR_KEYWORD else "by name"
        yield f"python {name} takes {each.replace(annotation=each.empty)} {where}"


def commands() -> Iterator[str]:
    within_keys = {f"keys {name}": each for name, each in root.commands["keys"].commands.items()}
    for name, command in {"sigfleet": root, **root.commands, **within_keys}.items():
        yield f"command {name} requires {[p.opts[-1] for p in command.params if p.required]}"
        for each in command.params:
            facts = each.to_info_dict()
            is_option = isinstance(each, click.Option)
            spellings = each.opts if is_option else ["ARGUMENT"]
            takes = "nothing" if facts.get("is_flag") else "a value"
            if is_option and each.multiple:  # It can still be given once.
                yield from (f"command {name} {spelling} takes {takes}" for spelling in spellings)
            takes = "values" if each.multiple or each.nargs != 1 else takes
            yield from (f"command {name} {spelling} takes {takes}" for spelling in spellings)
            if facts["default"] is not None and takes == "a value":
                yield f"command {name} {spellings[0]} defaults to {facts['default']}"
            if each.envvar:
                yield f"command {name} {spellings[0]} reads {each.envvar}"
            for choice in facts["type"].get("choices", ()):
                yield f"command {name} {spellings[0]} may be {choice}"


def codes() -> Iterator[str]:
    yield from (f"verdict {verdict} {reason}".strip() for verdict, reason in _kernel.REASONS)
    yield from (f"refusal {code} {status}" for code, (status, _) in CAUSES.items())
    yield from (f"event {kind}" for kind in get_args(Kind))
    yield from (f"log event {name}" for name in get_args(log.Event))
    yield from (f"finding of audit {name}" for name in MEANINGS)
    yield from (f"finding of keys {name}" for name in FINDINGS)


def columns(folder: Path) -> Iterator[str]:
    write_lines(folder / "records", [METER.named()])
    write_lines(folder / "keys", [METER.entry()])
    for command in ("verify --output-format parquet", "audit"):
        assert shell(f"sigfleet {command} records --keys keys -o t.parquet", folder).status == 0
        for field in pyarrow.parquet.read_schema(folder / "t.parquet"):
            yield f"column of {command.split()[0]} {field.name}: {field.type}"


def service(folder: Path) -> Iterator[str]:
    keys = write_lines(folder / "keys", [METER.entry()])
    with mosquitto(folder) as broker, Served("--keys", keys, "--mqtt", broker.url) as served:
        for route, methods in json.loads(served.get("/openapi.json").body)["paths"].items():
            for method, operation in methods.items():
                answer = served.post(line(METER.named())) if method == "post" else served.get(route)
                yield f"route {method.upper()} {route} answers {answer.status}"
                for each in operation.get("parameters", ()):
                    yield (taken := f"route {route} takes the {each['in']} {each['name']}")
                    yield from (f"{taken} as {choice}" for choice in each["schema"].get("enum", ()))
        for family in text_string_to_metric_families(served.get("/metrics").body.decode()):
            for sample in family.samples:
                if sample.name.startswith("sigfleet_"):
                    yield f"metric {sample.name} {family.type} {sorted(sample.labels)}"
                if outcome := sample.labels.get("outcome"):
                    yield f"metric {sample.name} of {sample.labels['transport']} has {outcome}"


def statuses(folder: Path) -> Iterator[str]:
    write_lines(folder / "valid", [METER.carrying()])
    write_lines(folder / "mixed", [METER.carrying(), METER.carrying(message="altered")])
    write_lines(folder / "empty", [])
    for command in ("verify", "explain"):
        for given in ("valid", "mixed", "empty", "--unknown"):
            ended = shell(f"sigfleet {command} {given}", folder)
            yield f"status {command} {given} is {ended.status}"
    write_lines(folder / "keys", [METER.entry()])
    write_lines(folder / "shared", [METER.entry(), METER.entry(key_id="twin")])
    for given in (
        "verify --help-all",
        *(f"audit {records} --keys keys" for records in ("valid", "mixed", "absent")),
        *(f"keys check --keys {keys}" for keys in ("keys", "shared", "absent")),
    ):
        yield f"status {given} is {shell(f'sigfleet {given}', folder).status}"


def report_fields(folder: Path) -> Iterator[str]:
    """Some fields are there only if they have something to say."""
    report = Report(Settings(), has_keyring=True, unsigned=1, notes=["note"], bottleneck="disk")
    report.write(str(folder / "report"))
    yield from (f"field of the report {name}" for name in read_json(folder / "report"))


def promised(*, of_service: bool) -> set[str]:
    every = PROMISES.read_text().splitlines()
    return {each for each in every if each.startswith(("route", "metric")) == of_service}


def compare(promises: set[str], today: set[str]) -> None:
    assert sorted(promises - today) == [], "these promises are broken"
    assert sorted(today - promises) == [], "these are new: see the top of this file"


def test_the_api_and_the_commands_keep_their_promises(tmp_path):
    observed = {*statuses(tmp_path), *columns(tmp_path), *report_fields(tmp_path)}
    compare(promised(of_service=False), {*python_api(), *commands(), *codes(), *observed})


def test_the_service_keeps_its_promises(tmp_path):
    compare(promised(of_service=True), set(service(tmp_path)))


def test_the_api_is_documented_and_can_be_listed():
    assert set(sigfleet.__all__) <= set(dir(sigfleet))
    manual = (PROMISES.parents[1] / "docs" / "python.md").read_text()
    for name in sigfleet.__all__:
        assert inspect.getdoc(getattr(sigfleet, name))
        assert f"`{name}" in manual


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        observed = {
            each for of in (service, statuses, columns, report_fields) for each in of(Path(scratch))
        }
    every = {*PROMISES.read_text().splitlines(), *python_api(), *commands(), *codes(), *observed}
    PROMISES.write_text("".join(f"{each}\n" for each in sorted(every)))
