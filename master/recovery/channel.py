"""Sends and receives messages over a link."""

from concurrent.futures import ThreadPoolExecutor

from sigfleet.cluster import messages
from sigfleet.cluster.link import Link
from sigfleet.cluster.messages import Message


class Channel:
    """A link that carries messages, and sends them from its own thread so that no caller blocks.

    A failed send closes the link, or the other end would wait for that message for ever.
    """

    def __init__(self, link: Link) -> None:
        self._link = link
        self._failure: BaseException | None = None
        self._sender = ThreadPoolExecutor(1, thread_name_prefix="sender")

    def send(self, message: Message) -> None:
        self._sender.submit(self._send, message)

    def receive(self) -> Message:
        """Raises ConnectionError once the other end is gone, or the error of a failed send."""
        try:
            return messages.decode(self._link.receive())
        except ConnectionError as loss:
            raise self._failure or loss from None

    def close(self) -> None:
        """Waits until everything is sent, or the link is hung up."""
        self._sender.shutdown()

    def _send(self, message: Message) -> None:
        try:
            self._link.send(*messages.parts_of(message))
        except ConnectionError:
            pass  # `receive` will report it.
        except BaseException as error:
            self._failure = error
            self._link.hang_up()
