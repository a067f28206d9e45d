"""Inverses, square roots and the group law."""

from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sigfleet.common.arithmetic.modular import square_root, to_gmp
from sigfleet.common.arithmetic.points import INFINITY, points_of
from tests.support.signatures import CURVES, multiple_of_g

replayable = settings(derandomize=True, deadline=None, max_examples=60)


@pytest.mark.parametrize("curve_name", ["P-224", "P-256"])
@replayable
@given(root=st.integers(0, 2**256))
def test_the_root_of_a_square_is_found(curve_name, root):
    p = to_gmp(CURVES[curve_name].p)
    assert square_root(root * root % p, p) in (root % p, -root % p)


@pytest.mark.parametrize("p", [3, 5, 7, 13, 17, 41, 97, 257])
def test_every_residue_of_a_small_prime(p):
    squares = {x * x % p for x in range(p)}
    for value in range(p):
        if value in squares:
            assert square_root(value, p) ** 2 % p == value
        else:
            with pytest.raises(ValueError, match="not a square"):
                square_root(value, p)


@pytest.mark.parametrize("curve", CURVES.values(), ids=CURVES)
def test_multiples_match_an_independent_implementation(curve):
    points, rng = points_of(curve), Random(curve.name)
    g = curve.gx, curve.gy
    d, u, v = (rng.randrange(1, curve.n) for _ in range(3))
    q = multiple_of_g(curve, d)
    assert points.sum_of_multiples([(u, g), (v, q), (0, q)]) == multiple_of_g(curve, u + v * d)
    assert points.x_of_multiple(v, q[0]) == multiple_of_g(curve, v * d)[0]
    assert points.lift(q[0]) in (q, multiple_of_g(curve, -d))
    assert points.multiply(curve.n, q) is INFINITY
    with pytest.raises(ValueError, match="infinity"):
        points.x_of_multiple(curve.n, q[0])
