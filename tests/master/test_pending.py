import pytest

from sigfleet.common.batches import Reply
from sigfleet.common.errors import SigfleetError
from sigfleet.master.pending import PendingFutures

REPLY = Reply(b"{}\n", b"\0")


def test_a_reply_reaches_only_its_own_ticket():
    tickets = PendingFutures()
    (_, first), (number, second) = tickets.issue(), tickets.issue()
    tickets.redeem(number, REPLY)
    assert second.result(timeout=0) == REPLY
    assert not first.done()


def test_after_a_failure_nothing_waits():
    tickets, failure = PendingFutures(), SigfleetError("lost")
    _, future = tickets.issue()
    tickets.fail(failure)
    assert future.exception(timeout=0) is failure
    for action in (tickets.issue, tickets.check):
        with pytest.raises(SigfleetError, match="lost"):
            action()
