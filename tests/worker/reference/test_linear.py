import pytest

from sigfleet.worker.reference import linear


def test_linear_systems():
    # The first equation lacks the first unknown, so it cannot be the first pivot.
    assert linear.solve([[0, 1, 3], [2, 1, 0], [1, 1, 5]], 7) == [2, 3]
    with pytest.raises(linear.InconsistentError):
        linear.solve([[0, 1, 3], [2, 1, 0], [1, 1, 6]], 7)
    with pytest.raises(linear.SingularError):
        linear.solve([[1, 2, 3], [2, 4, 6], [4, 1, 5]], 7)
