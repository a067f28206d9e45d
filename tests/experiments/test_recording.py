"""What runs `verify` for the demonstration and the benchmarks would notice a wrong verdict."""

import pytest

from sigfleet.common.errors import SigfleetError
from sigfleet.experiments.recording import Recording, require_truth
from sigfleet.gateway.network import Network
from tests.support.records import write_lines

A, B = {"id": "a", "verdict": "valid"}, {"id": "b", "verdict": "invalid"}


@pytest.mark.parametrize(
    ("verdicts", "index"),
    [([A, B | {"verdict": "valid"}], 1), ([A], 1), ([], 0), ([A, B, B], 2), ([B, A], 0)],
    ids=["wrong", "missing", "none", "extra", "out of order"],
)
def test_any_departure_from_the_truth_is_an_error(verdicts, index, tmp_path):
    truth = write_lines(tmp_path / "truth", [A, B])
    require_truth(truth, truth)
    with pytest.raises(SigfleetError, match=f"record {index} "):
        require_truth(write_lines(tmp_path / "verdicts", verdicts), truth)


def test_a_recording_is_compared_with_its_truth(tmp_path):
    recording = Recording.of(Network(3, "P-256", 0, {"tamper": 0.3}), 20, tmp_path)
    assert "20 records" in recording.verify().summary
    # The verdicts of the run before are still there, and must not pass for this one's.
    with pytest.raises(SigfleetError, match="failed"):
        recording.verify("--no-such-flag")
    recording.truth.write_text(recording.truth.read_text().replace('"invalid"', '"valid"', 1))
    with pytest.raises(SigfleetError, match="but the truth is"):
        recording.verify()
