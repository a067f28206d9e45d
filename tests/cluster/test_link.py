import resource
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from sigfleet.cluster.link import Link
from sigfleet.cluster.slots import BODY_BYTES, HEAD_BYTES, SLOTS_PER_END, Slots

LARGE = 100_000


@pytest.fixture(params=["shared memory", "the socket alone"])
def links(request, tmp_path_factory, monkeypatch):
    if request.param == "the socket alone":
        monkeypatch.setattr(Slots, "make", lambda: None)
    path = str(tmp_path_factory.mktemp("link") / "socket")
    with (
        socket.create_server(path, family=socket.AF_UNIX) as listener,
        ThreadPoolExecutor() as pool,
    ):
        far = pool.submit(Link.connect, path)
        with listener.accept()[0] as connection:
            yield Link.accepted(connection), far.result()


def carry(near: Link, far: Link, *parts: bytes) -> memoryview:
    with ThreadPoolExecutor(1) as pool:
        pool.submit(near.send, *parts)
        return far.receive()


def test_messages_from_several_threads_arrive_whole(links):
    near, far = links
    sent = [bytes([number]) * (number * LARGE) for number in range(12)]
    with ThreadPoolExecutor(4) as pool:
        pool.map(near.send, sent)
        assert sorted(bytes(far.receive()) for _ in sent) == sent


def test_no_message_is_overwritten_while_a_part_of_it_is_in_use(links):
    kept = [
        carry(*ends, b"head", bytes([number]) * LARGE)[-5:]
        for number in range(2 * SLOTS_PER_END)
        for ends in (links, links[::-1])
    ]
    assert kept == [bytes([number // 2]) * 5 for number in range(4 * SLOTS_PER_END)]


def test_a_message_may_be_larger_than_a_slot(links):
    parts = [b"a" * BODY_BYTES, b"b"]
    assert bytes(carry(*links, *parts)) == b"".join(parts)


def test_a_slot_is_used_again_once_neither_end_has_a_view_of_it():
    slots = Slots.make()
    lent = slots.input_buffer()[:3]
    place = slots.put([b"head", lent])
    taken = slots.take(place, 7)[1:]
    del lent
    assert slots.put([b"other"]).slot != place.slot
    del taken
    lent = slots.input_buffer()[:3]
    assert slots.put([b"other"]).slot != place.slot
    del lent
    assert slots.put([b"other"]).slot == place.slot


@pytest.mark.parametrize("head", [b"", b"head", b"h" * (HEAD_BYTES + 1)], ids=len)
def test_any_part_of_a_buffer_may_be_sent_any_number_of_times(head):
    slots = Slots.make()
    buffer = slots.input_buffer()
    buffer[:6] = b"abcdef"
    sent = [(head, buffer[2:4]), (head, buffer[:6]), (b"again", buffer[:4]), (head, buffer[:0])]
    taken = [slots.take(slots.put(parts), sum(map(len, parts))) for parts in sent]
    assert list(map(bytes, taken)) == [head + b"cd", head + b"abcdef", b"againabcd", head]
    assert buffer[:6] == b"abcdef"


def test_no_slots_are_mapped_under_a_limit_on_address_space():
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (1 << 46, before[1]))
    try:
        assert Slots.make() is None
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)


def test_half_a_message_is_an_error():
    near, far = socket.socketpair()
    with near, far:
        Link(near, None).send(b"a whole message")
        near.sendall(far.recv(100)[:-1])
        near.close()
        with pytest.raises(ConnectionError):
            Link(far, None).receive()


def test_hanging_up_ends_the_wait_at_both_ends(links):
    with ThreadPoolExecutor(2) as pool:
        waits = [pool.submit(link.receive) for link in links]
        links[0].hang_up()
        assert all(isinstance(wait.exception(), ConnectionError) for wait in waits)
