"""One launch of the ranks, as the supervisor sees it: messages both ways, and no call blocks."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from sigfleet.cluster.launch import Launch
from sigfleet.cluster.roll_call import host_of
from sigfleet.cluster.world import MASTER
from sigfleet.common import messages
from sigfleet.common.messages import Crash, Finish, Finished, Message


class Crew:
    """`on_message` gets what rank 0 says, and a `Crash` if it is gone."""

    def __init__(self, launch: Launch, on_message: Callable[["Crew", Message], None]) -> None:
        self._launch, self._on_message = launch, on_message
        self._is_finishing = False
        self._sender = ThreadPoolExecutor(1, thread_name_prefix="sender")
        self._listener = threading.Thread(target=self._listen, name="listener", daemon=True)
        self._listener.start()

    def room(self) -> memoryview | None:
        return self._launch.link.room()

    def send(self, message: Message) -> None:
        self._sender.submit(self._send, message)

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
        self._sender.shutdown(cancel_futures=True)
        self._listener.join()
        self._launch.close()

    def _send(self, message: Message) -> None:
        with suppress(ConnectionError):  # The listener meets it too.
            self._launch.link.send(*messages.parts_of(message))

    def _listen(self) -> None:
        link = self._launch.link
        message: Message | None = None
        try:
            # The package may have been upgraded under a service that ran for months.
            host_of(MASTER, link.receive())
            while not isinstance(message, Finished):
                message = messages.decode(link.receive())
                self._on_message(self, message)
        except ConnectionError:
            self._on_message(self, Crash(""))
        except BaseException as error:
            self._on_message(self, messages.ending_in(error))
