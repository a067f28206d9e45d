"""Keeps the per-node statistics of a job across relaunches."""

from collections import Counter
from dataclasses import fields, replace

from sigfleet.common.nodes import Node

_COUNTS = {each.name for each in fields(Node) if each.type in (int, float)} - {"rank", "threads"}


class NodeTable:
    """One row for each rank of a job.

    A relaunch on fewer hosts renumbers the ranks. Here each keeps its first number, and its counts
    continue from where they were.
    """

    def __init__(self) -> None:
        # Replaced whole, so that any thread may read it.
        self.nodes: list[Node] = []
        self._earlier: list[Node] = []
        # Keyed by host, and by position among the ranks of that host.
        self._first_ranks: dict[tuple[str, int], int] = {}
        self._first_rank_of: dict[int, int] = {}

    def first_rank(self, rank: int) -> int:
        return self._first_rank_of[rank]

    def update(self, launched: list[Node]) -> None:
        """Takes the rows of the current launch."""
        rows = {node.rank: node for node in self._earlier}
        turns: Counter[str] = Counter()
        for node in launched:
            turns[node.host] += 1
            place = (node.host, turns[node.host])
            rank = self._first_ranks.setdefault(place, len(self._first_ranks))
            self._first_rank_of[node.rank] = rank
            rows[rank] = replace(_continued(rows[rank], node) if rank in rows else node, rank=rank)
        self.nodes = [rows[rank] for rank in sorted(rows)]

    def end_launch(self) -> None:
        self.nodes = self._earlier = [replace(node, up=False) for node in self.nodes]


def _continued(earlier: Node, node: Node) -> Node:
    totals = {name: getattr(earlier, name) + getattr(node, name) for name in _COUNTS}
    backend, threads = node.backend or earlier.backend, node.threads or earlier.threads
    return replace(node, backend=backend, threads=threads, **totals)
