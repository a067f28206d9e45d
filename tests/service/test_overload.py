"""More work than the service can do."""

import pytest

from sigfleet.common.errors import SigfleetError
from sigfleet.experiments.recording import Recording
from sigfleet.experiments.serving.overload import RECORDS_A_REQUEST, flat_peaks, overload
from sigfleet.gateway.network import Network


def test_under_overload_a_record_is_answered_rightly_or_not_verified(tmp_path):
    network = Network(20, "P-256", 1, {"tamper": 0.1})
    recording = Recording.of(network, RECORDS_A_REQUEST, tmp_path)
    # The queue holds one request, and a dozen clients compete for it. It raises at any fault.
    finding = overload(recording, ["--max-queue", 1], seconds=2)
    assert " 0 records were accepted" not in finding


def test_memory_that_keeps_growing_fails_the_trial():
    assert flat_peaks([size << 20 for size in (300, 800, 850, 820)]) == "300, 800, 850, 820"
    with pytest.raises(SigfleetError, match="memory grew"):
        flat_peaks([size << 20 for size in (700, 800, 900, 1000)])
