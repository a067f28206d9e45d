"""One launch of the ranks, as the supervisor sees it: messages both ways, and no call blocks."""

import threading
from collections.abc import Callable

from sigfleet.cluster import messages
from sigfleet.cluster.handshake import host_of
from sigfleet.cluster.launch import Launch
from sigfleet.cluster.messages import Crash, Finish, Finished, Message
from sigfleet.cluster.world import MASTER
from sigfleet.master.recovery.channel import Channel


class RankGroup:
    """`on_message` gets what rank 0 says, and a `Crash` if it is gone."""

    def __init__(self, launch: Launch, on_message: Callable[["RankGroup", Message], None]) -> None:
        self._launch, self._on_message = launch, on_message
        self._is_finishing = False
        self._channel = Channel(launch.link)
        self._listener = threading.Thread(target=self._listen, name="listener", daemon=True)
        self._listener.start()

    def input_buffer(self) -> memoryview | None:
        return self._launch.link.input_buffer()

    def send(self, message: Message) -> None:
        self._channel.send(message)

    def finish(self) -> None:
        if not self._is_finishing:
            self._is_finishing = True
            self.send(Finish())

    def last_words(self) -> str:
        return self._launch.last_words()

    def wait(self) -> None:
        self._launch.wait()

    def close(self) -> None:
        self._launch.link.hang_up()
        self._channel.close()
        self._listener.join()
        self._launch.close()

    def _listen(self) -> None:
        message: Message | None = None
        try:
            # The package may have been upgraded under a service that ran for months.
            host_of(MASTER, self._launch.link.receive())
            while not isinstance(message, Finished):
                message = self._channel.receive()
                self._on_message(self, message)
        except ConnectionError:
            self._on_message(self, Crash(""))
        except BaseException as error:
            self._on_message(self, messages.ending_in(error))
