"""A Mosquitto broker of our own, on a free loopback port."""

import os
import pwd
import shutil
import socket
import subprocess
from pathlib import Path
from typing import Self

from sigfleet.common.errors import SigfleetError
from sigfleet.experiments.serving.waiting import wait_until


def find_mosquitto() -> str | None:
    return shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin:/usr/local/sbin")


class Mosquitto:
    """A running broker, with the settings that docs/service.md advises and any that are given."""

    def __init__(self, folder: Path, *settings: str) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port: int = probe.getsockname()[1]
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self._configuration, self._log = folder / "mosquitto.conf", folder / "mosquitto.log"
        chosen = {
            "user": pwd.getpwuid(os.geteuid()).pw_name,
            "listener": f"{self.port} 127.0.0.1",
            "allow_anonymous": "true",
            "persistence": "true",
            "persistence_location": f"{folder}/",
            "max_queued_messages": "1000000",
            "max_inflight_messages": "1000",
            "set_tcp_nodelay": "true",
        } | dict(setting.split(" ", 1) for setting in settings)
        self._configuration.write_text("".join(f"{n} {value}\n" for n, value in chosen.items()))
        self.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    def start(self) -> None:
        if not (program := find_mosquitto()):
            raise SigfleetError("there is no mosquitto; on Debian: apt install mosquitto")
        with self._log.open("ab") as log:
            command = [program, "-c", str(self._configuration)]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        wait_until(self._is_listening, "the broker listens")

    def stop(self) -> None:
        """As a service manager would. It saves its sessions first."""
        self.process.terminate()
        self.process.wait()

    def restart(self) -> None:
        self.stop()
        self.start()

    def _is_listening(self) -> bool:
        if self.process.poll() is not None:
            raise SigfleetError(f"mosquitto ended: {self._log.read_text()[-400:]}")
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
