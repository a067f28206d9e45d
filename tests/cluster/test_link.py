import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from sigfleet.cluster.link import Link


@pytest.fixture
def sockets():
    near, far = socket.socketpair()
    with near, far:
        yield near, far


def test_messages_from_several_threads_arrive_whole(sockets):
    near, far = map(Link, sockets)
    sent = [bytes([number]) * (number * 100_000) for number in range(12)]
    with ThreadPoolExecutor(4) as pool:
        pool.map(near.send, sent)
        assert sorted(far.receive() for _ in sent) == sent


def test_half_a_message_is_an_error(sockets):
    sockets[0].sendall((100).to_bytes(8, "little") + b"too short")
    sockets[0].close()
    with pytest.raises(ConnectionError):
        Link(sockets[1]).receive()


def test_hanging_up_ends_the_wait_at_both_ends(sockets):
    links = list(map(Link, sockets))
    with ThreadPoolExecutor(2) as pool:
        waits = [pool.submit(link.receive) for link in links]
        links[0].hang_up()
        assert all(isinstance(wait.exception(), ConnectionError) for wait in waits)
