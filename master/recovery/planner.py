"""Decides on which hosts the supervisor launches, and when it relaunches to regain workers."""

import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from sigfleet.cluster.hostfile import Host, Hostfile
from sigfleet.cluster.ssh import unusable_hosts
from sigfleet.common.events import Event, OnEvent
from sigfleet.common.nodes import Node
from sigfleet.master.recovery.retries import Retries


class LaunchPlanner:
    """Tracks which hosts are usable, by their heartbeats and by probes over ssh.

    After a loss it plans a launch on the surviving hosts. A *repair* is a relaunch of a working
    cluster, to bring missing workers back.
    """

    def __init__(self, ranks: int, hostfile: Hostfile | None, on_event: OnEvent) -> None:
        self.retries = Retries(ranks)
        # Whether a relaunch would now bring missing workers back.
        self.is_repair_due = False
        self._ranks, self._on_event = ranks, on_event
        self._hostfile = hostfile.for_ranks(ranks) if hostfile else None
        self._other_hosts = self._hostfile.hosts[1:] if self._hostfile else ()
        self._lost_hosts: set[str] = set()
        # They answer again, but count as lost until a launch with them has succeeded.
        self._returning_hosts: set[str] = set()
        # The host of each rank of the launch, and the hosts on which no rank is up.
        self._rank_hosts: list[str] = []
        self._silent_hosts: set[str] = set()
        self._has_ever_started = self._has_started = False
        self._first_failures: list[Event] = []
        self._launched_at = 0.0
        self._degraded_since: float | None = None
        self._prober = ThreadPoolExecutor(2, thread_name_prefix="prober")
        # `_probe` looks for hosts that have returned, and `_loss_probe` for those that failed.
        self._probe: Future[dict[str, str]] | None = None
        self._loss_probe: Future[dict[str, str]] | None = None

    def next_launch(self) -> tuple[int, Hostfile | None]:
        self.is_repair_due = self._has_started = False
        self._launched_at, self._degraded_since, self._probe = time.monotonic(), None, None
        if self._hostfile is None:
            return self._ranks, None
        survivors = self._hostfile.without(self._lost_hosts - self._returning_hosts)
        self._rank_hosts = [host.name for host in survivors.rank_hosts()]
        return survivors.slots, survivors

    def on_heartbeat(self, nodes: list[Node]) -> None:
        if not self._has_started:
            self._started(nodes)
        heard = {host for host, node in zip(self._rank_hosts, nodes, strict=False) if node.up}
        self._silent_hosts = set(self._rank_hosts) - heard
        if all(node.up for node in nodes) and not self._lost_hosts:
            self._degraded_since = self._probe = None
        elif not self.is_repair_due:
            self._look_for_repair([node.up for node in nodes[1:]])

    def probe_after_loss(self) -> None:
        """Starts the probe that `lost` waits for, so that it runs while the ranks are stopped."""
        if self._has_ever_started and self._loss_probe is None:
            in_use = [host for host in self._other_hosts if host.name not in self._lost_hosts]
            self._loss_probe = self._begin_probe(in_use)

    def lost(self, cause: str) -> None:
        """Records a lost cluster. Raises if it is time to give up."""
        event = Event("cluster_lost", cause)
        # Held back until a launch succeeds: if none does, the final error is enough.
        (self._on_event if self._has_ever_started else self._first_failures.append)(event)
        if self._has_started:
            self.retries.lost(time.monotonic(), cause)
        else:
            self.retries.failed_to_start(cause)
            # MPI may use another network than ssh, so a probe can pass a host that is cut off.
            self._mark_lost(
                dict.fromkeys(
                    self._silent_hosts, "its ranks fell silent, and have not answered since"
                )
            )
        self._returning_hosts = set()
        self.probe_after_loss()
        if self._loss_probe:
            self._mark_lost(self._loss_probe.result())
            self._loss_probe = None

    def _started(self, nodes: list[Node]) -> None:
        now = time.monotonic()
        self.retries.started(now, now - self._launched_at)
        for host in sorted(self._returning_hosts):
            self._on_event(Event("host_returned", "it gets work again", host=host))
        self._lost_hosts -= self._returning_hosts
        self._returning_hosts = set()
        for event in self._first_failures:
            self._on_event(event)
        if self._has_ever_started or self._first_failures:
            self._on_event(Event("relaunched", f"{len(nodes)} of {self._ranks} ranks"))
        self._has_ever_started, self._has_started, self._first_failures = True, True, []

    def _look_for_repair(self, are_up: list[bool]) -> None:
        now, most_are_down = time.monotonic(), 2 * sum(are_up) < len(are_up)
        self._degraded_since = self._degraded_since or now
        if self._probe is None:
            if now >= self._degraded_since + self.retries.seconds_to_repair(now, most_are_down):
                self._probe = self._begin_probe(self._other_hosts)
        elif self._probe.done():
            unusable, self._degraded_since, self._probe = self._probe.result(), None, None
            self._returning_hosts = self._lost_hosts - unusable.keys()
            if self._returning_hosts or not all(are_up):
                self._mark_lost(unusable)
                self.retries.repaired(now)
                self.is_repair_due = True

    def _begin_probe(self, hosts: Sequence[Host]) -> Future[dict[str, str]]:
        return self._prober.submit(unusable_hosts, hosts, self.retries.seconds_to_answer())

    def _mark_lost(self, unusable: dict[str, str]) -> None:
        for host in sorted(unusable.keys() - self._lost_hosts):
            self._lost_hosts.add(host)
            self._on_event(Event("host_lost", unusable[host], host=host))
