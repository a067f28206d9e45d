"""The supervisor's connection to one launch of the ranks."""

import threading
from collections.abc import Callable

from sigfleet.cluster import messages
from sigfleet.cluster.handshake import host_of
from sigfleet.cluster.launch import Launch
from sigfleet.cluster.messages import Crash, Finish, Finished, Message
from sigfleet.cluster.world import MASTER
from sigfleet.master.recovery.channel import Channel


class RankGroup:
    """The ranks of one launch. `on_message` gets rank 0's messages, and a `Crash` if it is gone."""

    def __init__(self, launch: Launch, on_message: Callable[["RankGroup", Message], None]) -> None:
        self.launch, self._on_message = launch, on_message
        self._is_finishing = False
        self._channel = Channel(launch.link)
        self._listener = threading.Thread(target=self._listen, name="listener", daemon=True)
        self._listener.start()

    def send(self, message: Message) -> None:
        self._channel.send(message)

    def finish(self) -> None:
        if not self._is_finishing:
            self._is_finishing = True
            self.send(Finish())

    def close(self) -> None:
        self.launch.link.hang_up()
        self._channel.close()
        self._listener.join()
        self.launch.close()

    def _listen(self) -> None:
        message: Message | None = None
        try:
            # Check the version: the package may have been upgraded while the service was running.
            host_of(MASTER, self.launch.link.receive())
            while not isinstance(message, Finished):
                message = self._channel.receive()
                self._on_message(self, message)
        except ConnectionError:
            self._on_message(self, Crash(""))
        except BaseException as error:
            self._on_message(self, messages.ending_in(error))
