"""Flags that have no effect beside the others given. They get a note, and no error."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from sigfleet.common.settings import GROUP_SIZES


class _Rule(NamedTuple):
    """When some flags are unused, and how to say so."""

    flags: str
    # Takes the command's arguments by name. One that the command lacks is None.
    is_unused: Callable[[Mapping[str, Any]], object]
    why: str


_RULES = [
    _Rule(
        "--group-size",
        lambda given: given["algorithm"] not in (None, *GROUP_SIZES),
        "unless --algorithm is a1, a2, a3 or ecdsa-star",
    ),
    _Rule("--at --allow", lambda given: not (given["keys"] or given["ca"]), "without --keys"),
    _Rule("--key-field --ignore-key-field", lambda given: not given["keys"], "without --keys"),
    _Rule("--interface", lambda given: not given["hostfile"], "without --hostfile"),
    _Rule(
        "--mpiexec",
        lambda given: (
            given["per_host"] is False and not ((given["ranks"] or 1) > 1 or given["hostfile"])
        ),
        "in one process",
    ),
    _Rule(
        "--skip-valid --output-format",
        lambda given: not given["output"] and "-" in (given["valid_out"], given["rejected_out"]),
        "without -o, since standard output has the records",
    ),
    _Rule("--first", lambda given: given["indices"], "with --index"),
    _Rule("--deadline", lambda given: given["whole"], "with --whole"),
    _Rule(
        "--mqtt-in --mqtt-out",
        lambda given: (given["url"] or "").lower().startswith("http"),
        "over HTTP",
    ),
]


def notes_on_unused(flags: Iterable[str], arguments: Mapping[str, Any]) -> Iterator[str]:
    given = defaultdict(lambda: None, arguments)
    for flag in flags:
        for rule in _RULES:
            if flag in rule.flags.split() and rule.is_unused(given):
                yield f"{flag} has no effect {rule.why}"
