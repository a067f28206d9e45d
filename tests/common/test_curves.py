import pytest

from sigfleet.common.curves import curve_named
from tests.support.signatures import CURVES


@pytest.mark.parametrize("name", CURVES)
def test_parameters_are_those_of_the_ecdsa_package(name):
    assert curve_named(name) == CURVES[name]
