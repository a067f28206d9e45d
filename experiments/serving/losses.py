"""Trials that look for a wrong or lost verdict or reading. Each raises if it finds one."""

import http.client
import json
import re
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from pathlib import Path
from typing import Protocol

from sigfleet.common.errors import SigfleetError
from sigfleet.experiments.recording import Recording
from sigfleet.experiments.serving.mosquitto import Mosquitto
from sigfleet.experiments.serving.peer import Peer
from sigfleet.experiments.serving.served import FILTER, Served, protection
from sigfleet.experiments.serving.waiting import wait_for_count

_RECORDS_A_REQUEST = 1000
_OUTPUTS = _OUT, _VALID, _REJECTED = "sigfleet/out", "sigfleet/valid", "sigfleet/rejected"


class Broker(Protocol):
    """A running broker that keeps its sessions through a restart."""

    port: int
    url: str

    def restart(self) -> None: ...


class Trials:
    """Trials of the service on one recording. Each takes a new folder for its state and broker."""

    def __init__(
        self,
        recording: Recording,
        options: Sequence[object],
        start_broker: Callable[[Path], AbstractContextManager[Broker]] = Mosquitto,
    ) -> None:
        self._recording, self._options, self._start_broker = recording, options, start_broker
        with recording.truth.open() as lines:
            self._truth = [json.loads(line)["verdict"] for line in lines]

    def over_http(self, folder: Path) -> str:
        with self._serve(folder) as service:
            bodies = self._recording.bodies(16 * _RECORDS_A_REQUEST)
            self._recording.check_answers(service.post(body).verdicts() for body in bodies)
        return f"{len(self._truth):,} verdicts over HTTP equal the truth"

    def over_mqtt(self, folder: Path) -> str:
        bodies = self._recording.bodies(1)
        with (
            self._start_broker(folder) as broker,
            self._serve(folder, broker),
            _consumer(broker) as peer,
        ):
            for number, body in enumerate(bodies):
                peer.send(_topic_for(number, body), body)
            peer.wait_for(2 * len(bodies))
        self._recording.check_answers(lines for _, lines in peer.below(_OUT))
        genuine = [number for number, truth in enumerate(self._truth) if truth == "valid"]
        if self._require_filtered(peer, bodies) != genuine:
            raise SigfleetError("the filter repeated or reordered readings, with no fault at all")
        return (
            f"{len(bodies):,} verdicts over MQTT, a message each, equal the truth, and the filter "
            f"passed exactly the {len(genuine):,} genuine readings"
        )

    def over_http_with_a_kill(self, folder: Path) -> str:
        """The client sends each request until it is answered, and at the end all of them again."""
        bodies = self._recording.bodies(min(_RECORDS_A_REQUEST, len(self._truth) // 50 + 1))
        answers: list[bytes] = []

        def send_the_rest(service: Served) -> None:
            with suppress(OSError, http.client.HTTPException):
                for body in bodies[len(answers) :]:
                    answers.append(service.post(body).verdicts())

        with self._serve(folder) as service:
            client = threading.Thread(target=send_the_rest, args=[service])
            client.start()
            wait_for_count(lambda: len(answers), len(bodies) // 3, "requests are answered")
            service.kill()
            client.join()
        with self._serve(folder) as service:
            send_the_rest(service)
            again = [line for body in bodies for line in service.post(body).column("verdict")]
        verdicts = [{json.loads(line)["verdict"]} for line in b"".join(answers).splitlines()]
        self._require_no_loss(verdicts)
        repeats = again.count("valid")
        if repeats > len(self._truth) // 4:
            raise SigfleetError(f"after SIGKILL, {repeats:,} old readings were valid again")
        return (
            f"SIGKILL under HTTP: every genuine reading was valid; of all {len(again):,} sent "
            f"again, {again.count('replayed'):,} were replayed and {repeats:,} valid once more"
        )

    def over_mqtt_with_faults(self, folder: Path) -> str:
        """The broker restarts after a third of the readings, and SIGKILL comes after two."""
        bodies = self._recording.bodies(1)
        with ExitStack() as running:
            broker = running.enter_context(self._start_broker(folder))
            service = running.enter_context(self._serve(folder, broker))
            peer = running.enter_context(_consumer(broker))
            for number, body in enumerate(bodies):
                peer.send(_topic_for(number, body), body)
                if number == len(bodies) // 3:
                    peer.wait_for(number // 2)
                    broker.restart()
                elif number == 2 * len(bodies) // 3:
                    peer.wait_for(6 * number // 5)
                    service.kill()
            running.enter_context(self._serve(folder, broker))
            peer.wait_for(2 * len(bodies))
            wait_for_count(lambda: len(dict(peer.below(_OUT))), len(bodies), "topics are answered")
        verdicts = defaultdict(set)
        for topic, line in (answers := peer.below(_OUT)):
            verdicts[_number_in(topic)].add(json.loads(line)["verdict"])
        self._require_no_loss([verdicts[number] for number in range(len(bodies))])
        repeats = len(self._require_filtered(peer, bodies)) - self._truth.count("valid")
        return (
            f"A broker's restart and SIGKILL under MQTT: all {len(bodies):,} were answered, with "
            f"{len(answers) - len(bodies):,} repeats; the filter passed every genuine reading, "
            f"with {repeats:,} repeats, and no other"
        )

    def _serve(self, folder: Path, broker: Broker | None = None) -> Served:
        options = [*self._options, *protection(folder / "state")]
        options += ["--mqtt", broker.url, *FILTER] if broker else []
        return Served("--keys", self._recording.keyring, *options)

    def _require_filtered(self, peer: Peer, bodies: Sequence[bytes]) -> list[int]:
        """Returns the numbers of the messages that were passed as valid."""
        copies = peer.below(_VALID) + peer.below(_REJECTED)
        if any(payload != bodies[_number_in(topic)] for topic, payload in copies):
            raise SigfleetError("the filter changed a record")
        if len({_number_in(topic) for topic, _ in copies}) < len(bodies):
            raise SigfleetError("a record was neither passed nor rejected")
        passed = [_number_in(topic) for topic, _ in peer.below(_VALID)]
        genuine = {number for number, truth in enumerate(self._truth) if truth == "valid"}
        if lost := genuine.difference(passed):
            raise SigfleetError(f"the filter lost the genuine record {min(lost)}")
        # After a crash, an exact copy of a genuine reading may pass as a repeat of it.
        if {bodies[number] for number in passed} != {bodies[number] for number in genuine}:
            raise SigfleetError("the filter passed a record that is not genuine")
        return passed

    def _require_no_loss(self, verdicts: Sequence[set[str]]) -> None:
        """After a crash a `valid` may be repeated, also for a copy; it may never be missing."""
        if len(verdicts) != len(self._truth):
            raise SigfleetError(f"{len(self._truth):,} records got {len(verdicts):,} verdicts")
        for index, (got, truth) in enumerate(zip(verdicts, self._truth, strict=True)):
            allowed = {"valid", "replayed"} if truth in ("valid", "replayed") else {truth}
            if not (got and got <= allowed) or (truth == "valid" and "valid" not in got):
                raise SigfleetError(f"record {index} got {sorted(got)}, but the truth is {truth}")


def _consumer(broker: Broker) -> Peer:
    return Peer(broker.port, *(f"{prefix}/#" for prefix in _OUTPUTS))


def _topic_for(number: int, body: bytes) -> str:
    """An attacker sends under the name that its record claims."""
    claimed = re.search(rb'"key_id":"([^"]+)"', body)
    return f"sigfleet/in/{claimed[1].decode() if claimed else 'nobody'}/{number}"


def _number_in(topic: str) -> int:
    return int(topic.rpartition("/")[2])
