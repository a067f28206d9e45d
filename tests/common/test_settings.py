import pytest

from sigfleet.common.errors import SigfleetError
from sigfleet.common.settings import Settings


@pytest.mark.parametrize(
    ("algorithm", "backend", "largest"),
    [("a1", "auto", 24), ("a1", "reference", 16), ("a2", "portable", 8), ("a3", "reference", 10)],
)
def test_a_group_that_would_not_finish_is_refused_by_name(algorithm, backend, largest):
    assert Settings(algorithm, backend, largest).group_size_in_use() == largest
    with pytest.raises(
        SigfleetError, match=f"group size of {algorithm} must be from 1 to {largest}"
    ):
        Settings(algorithm, backend, largest + 1)
