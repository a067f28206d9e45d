import re

import pytest

from sigfleet.common.errors import SigfleetError
from sigfleet.experiments.bench import master_cost, scale
from sigfleet.experiments.bench.fleet import Fleet


def test_a_small_run_shows_what_passes_through_the_master():
    size = scale.Size(records=40_000, clusters=((2, 3),), simulated_seconds=0.5)
    text = scale.run(size, announce=lambda _: None)
    rows = re.findall(r"^(-.*?) +[\d.]+ +([\d.]+) +[\d,]+$", text, re.MULTILINE)
    in_parts, skipping, with_counters, _, one_file = (float(size) for _, size in rows)
    # Most of the first two is the keyring, which a longer run would outweigh.
    assert max(in_parts, skipping) < 10
    assert in_parts + 4 < with_counters < in_parts + 16
    assert one_file > 60
    assert re.search(r"^Simulated.*^2 × 3 +[\d.]+ +[\d,]+ +\d+%$", text, re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("skips_valid", [False, True])
def test_a_wrong_verdict_spoils_the_measurement(skips_valid, tmp_path):
    recording = Fleet("P-256", 3).record(20, tmp_path)
    recording.truth.write_text(recording.truth.read_text().replace('"valid"', '"invalid"', 1))
    with pytest.raises(SigfleetError, match="the truth is"):
        master_cost.measure(recording, master_cost.Mode("", skips_valid=skips_valid))
