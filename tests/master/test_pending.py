import pytest

from sigfleet.common.errors import SigfleetError
from sigfleet.master.pending import PendingFutures
from tests.support.simulation import batch_of, echo

REPLY = echo(batch_of(1))


def test_a_reply_reaches_only_its_own_future():
    pending = PendingFutures()
    (_, first), (number, second) = pending.add(), pending.add()
    pending.resolve(number, REPLY)
    assert second.result(timeout=0) == REPLY
    assert not first.done()


def test_after_a_failure_nothing_waits():
    pending, failure = PendingFutures(), SigfleetError("lost")
    _, future = pending.add()
    pending.fail(failure)
    assert future.exception(timeout=0) is failure
    for action in (pending.add, pending.check):
        with pytest.raises(SigfleetError, match="lost"):
            action()
