"""Symbolic results are what numbers would give, for every choice of the roots' signs."""

from itertools import product
from math import prod
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sigfleet.common.arithmetic.points import points_of
from sigfleet.worker.reference.symbolic import ONE, Ring, SymbolicSum
from tests.support.signatures import CURVES, multiple_of_g

# The field is small so that elements often vanish for some signs.
P = 13
ROOTS = (2, 5, 6)
RING = Ring(P, [root * root % P for root in ROOTS])
SIGNED_ROOTS = list(product(*((root, -root) for root in ROOTS)))

replayable = settings(derandomize=True, deadline=None)
elements = st.dictionaries(st.integers(0, 7), st.integers(-P, P)).map(RING.element)


def evaluate(element, ys):
    terms = (
        coefficient * prod(y for i, y in enumerate(ys) if monomial >> i & 1)
        for monomial, coefficient in element.terms.items()
    )
    return sum(terms) % element.ring.p


def vanishes_somewhere(element):
    return any(evaluate(element, ys) == 0 for ys in SIGNED_ROOTS)


@replayable
@given(elements, elements)
def test_operations_commute_with_evaluation(a, b):
    for ys in SIGNED_ROOTS:
        x, y = evaluate(a, ys), evaluate(b, ys)
        results = [evaluate(element, ys) for element in (a + b, a - b, a * b)]
        assert results == [(x + y) % P, (x - y) % P, x * y % P]


@replayable
@given(elements)
def test_an_element_has_an_inverse_unless_it_vanishes_somewhere(element):
    if vanishes_somewhere(element):
        with pytest.raises(ZeroDivisionError):
            element.inverse()
    else:
        assert element * element.inverse() == RING.constant(1)


@replayable
@given(elements)
def test_elimination_ends_in_zero_exactly_if_the_element_vanishes_somewhere(element):
    remainder = element
    for _ in ROOTS:
        if not remainder.is_constant():
            remainder = remainder.eliminate_last_variable()
    assert remainder.is_constant()
    assert (remainder.coefficient(ONE) == 0) == vanishes_somewhere(element)


@pytest.mark.parametrize("size", [1, 2, 3, 4])
def test_the_symbolic_sum_is_every_signed_sum(size):
    curve, rng = CURVES["brainpoolP256r1"], Random(size)
    nonces = [rng.randrange(1, curve.n) for _ in range(size)]
    total = SymbolicSum(points_of(curve), [multiple_of_g(curve, k)[0] for k in nonces])
    for signed in product(*((k, -k) for k in nonces)):
        ys = [multiple_of_g(curve, k)[1] for k in signed]
        assert (evaluate(total.x, ys), evaluate(total.y, ys)) == multiple_of_g(curve, sum(signed))
