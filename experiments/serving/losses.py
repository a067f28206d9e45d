"""Trials that look for a wrong or lost verdict. Each raises if it finds one."""

import http.client
import json
import threading
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from sigfleet.common.errors import SigfleetError
from sigfleet.experiments.commands import Recording
from sigfleet.experiments.serving.mosquitto import Mosquitto
from sigfleet.experiments.serving.peer import Peer
from sigfleet.experiments.serving.served import Served, protection
from sigfleet.experiments.serving.waiting import wait_for_count

_RECORDS_A_REQUEST = 1000


class Trials:
    """Trials of the service on one recording. Each takes a new folder for its state and broker."""

    def __init__(self, recording: Recording, options: Sequence[object]) -> None:
        self._recording, self._options = recording, options
        with recording.truth.open() as lines:
            self._truth = [json.loads(line)["verdict"] for line in lines]

    def over_http(self, folder: Path) -> str:
        with self._serve(folder) as service:
            bodies = self._recording.bodies(16 * _RECORDS_A_REQUEST)
            self._recording.check_answers(service.post(body).verdicts() for body in bodies)
        return f"{len(self._truth):,} verdicts over HTTP equal the truth"

    def over_mqtt(self, folder: Path) -> str:
        with Mosquitto(folder) as broker, self._serve(folder, broker), Peer(broker.port) as peer:
            for body in self._recording.bodies(1):
                peer.send("sigfleet/in/field", body)
            peer.wait_for(len(self._truth))
            self._recording.check_answers((lines for _, lines in peer.received))
        return f"{len(self._truth):,} verdicts over MQTT, a message each, equal the truth"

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
            broker = running.enter_context(Mosquitto(folder))
            service = running.enter_context(self._serve(folder, broker))
            peer = running.enter_context(Peer(broker.port))
            for number, body in enumerate(bodies):
                peer.send(f"sigfleet/in/{number}", body)
                if number == len(bodies) // 3:
                    peer.wait_for(number // 4)
                    broker.restart()
                elif number == 2 * len(bodies) // 3:
                    peer.wait_for(3 * number // 5)
                    service.kill()
            running.enter_context(self._serve(folder, broker))
            peer.wait_for(len(bodies))
            wait_for_count(lambda: len(dict(peer.received[:])), len(bodies), "topics are answered")
            verdicts = defaultdict(set)
            for topic, (line,) in (answers := peer.answers(len(bodies))):
                verdicts[int(topic.rpartition("/")[2])].add(line["verdict"])
        self._require_no_loss([verdicts[number] for number in range(len(bodies))])
        return (
            f"A broker's restart and SIGKILL under MQTT: all {len(bodies):,} were answered, with "
            f"{len(answers) - len(bodies):,} repeats, and every genuine reading was valid"
        )

    def _serve(self, folder: Path, broker: Mosquitto | None = None) -> Served:
        options = [*self._options, *protection(folder / "state")]
        options += ["--mqtt", broker.url] if broker else []
        return Served("--keys", self._recording.keyring, *options)

    def _require_no_loss(self, verdicts: Sequence[set[str]]) -> None:
        """After a crash a `valid` may be repeated, also for a copy; it may never be missing."""
        if len(verdicts) != len(self._truth):
            raise SigfleetError(f"{len(self._truth):,} records got {len(verdicts):,} verdicts")
        for index, (got, truth) in enumerate(zip(verdicts, self._truth, strict=True)):
            allowed = {"valid", "replayed"} if truth in ("valid", "replayed") else {truth}
            if not (got and got <= allowed) or (truth == "valid" and "valid" not in got):
                raise SigfleetError(f"record {index} got {sorted(got)}, but the truth is {truth}")
