"""Reads an Open MPI hostfile, and assigns ranks to its hosts."""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from sigfleet.common.errors import SigfleetError, explained

_SLOTS = re.compile(r"\sslots\s*=\s*([0-9]{1,9})\b")


@dataclass(frozen=True)
class Host:
    """One line of a hostfile."""

    name: str
    # 1 if the line gives no number.
    slots: int
    # The rest of the line, such as `port=2222`, which is passed on to Open MPI.
    options: str = ""

    @classmethod
    def parse(cls, line: str) -> Self:
        stated = _SLOTS.search(line)
        name, *options = _SLOTS.sub("", line).split()
        return cls(name, int(stated[1]) if stated else 1, " ".join(options))


@dataclass(frozen=True)
class Hostfile:
    """The hosts that a job may use. The first is this machine."""

    hosts: tuple[Host, ...]

    @classmethod
    def read(cls, path: str) -> Self:
        with explained(f"read the hostfile {path}"):
            text = Path(path).read_text(errors="replace")
        hosts: dict[str, Host] = {}
        lines = (line.partition("#")[0].strip() for line in text.splitlines())
        for host in map(Host.parse, filter(None, lines)):
            if host.name.startswith("-"):  # ssh would take it for an option.
                raise SigfleetError(f"{host.name} in the hostfile {path} is no host name")
            earlier = hosts[host.name].slots if host.name in hosts else 0
            hosts[host.name] = replace(host, slots=earlier + host.slots)
        if not (offering := tuple(host for host in hosts.values() if host.slots)):
            raise SigfleetError(f"the hostfile {path} offers no slot on any host")
        return cls(offering)

    @property
    def slots(self) -> int:
        return sum(host.slots for host in self.hosts)

    def text(self) -> str:
        return "".join(f"{host.name} slots={host.slots} {host.options}\n" for host in self.hosts)

    def rank_hosts(self) -> Iterator[Host]:
        """The host of each rank, in rank order: round robin, while a host has free slots."""
        turns = range(max(host.slots for host in self.hosts))
        return (host for turn in turns for host in self.hosts if turn < host.slots)

    def for_ranks(self, ranks: int) -> Self:
        """The hosts that get some of `ranks` ranks, each with one slot for each of its ranks."""
        counts = Counter(itertools.islice(itertools.cycle(self.rank_hosts()), ranks))
        return type(self)(tuple(replace(host, slots=count) for host, count in counts.items()))

    def with_one_worker_each(self) -> Self:
        """The first host gets a worker beside the master if it has a second slot, or is alone."""
        first, *others = self.hosts
        slots = min(first.slots, 2) if others else 2
        return type(self)((replace(first, slots=slots), *(replace(h, slots=1) for h in others)))

    def without(self, names: Collection[str]) -> Self:
        """Drops the named hosts. If only one is left, it gets a slot for a worker too."""
        hosts = [host for host in self.hosts if host.name not in names]
        if len(hosts) == 1:
            hosts = [replace(hosts[0], slots=max(hosts[0].slots, 2))]
        return type(self)(tuple(hosts))
