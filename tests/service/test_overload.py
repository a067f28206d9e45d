"""More work than the service can do."""

from sigfleet.experiments.commands import Recording
from sigfleet.experiments.serving.overload import RECORDS_A_REQUEST, overload
from sigfleet.gateway.network import Network


def test_under_overload_a_record_is_answered_rightly_or_not_judged(tmp_path):
    network = Network(20, "P-256", 1, {"tamper": 0.1})
    recording = Recording.of(network, RECORDS_A_REQUEST, tmp_path)
    # The queue holds one request, and a dozen clients compete for it. It raises at any fault.
    finding = overload(recording, ["--max-queue", 1], seconds=2)
    assert " 0 records were accepted" not in finding
