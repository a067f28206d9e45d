"""Linear systems over F_p."""

from collections.abc import Sequence

from sigfleet.common.arithmetic.modular import inverse


class SingularError(ArithmeticError):
    """The rank is below the number of unknowns."""


class InconsistentError(ArithmeticError):
    """The rank is full, but the equations contradict each other."""


def solve(equations: Sequence[Sequence[int]], p: int) -> list[int]:
    """Solve by Gaussian elimination. The row [a₁, …, aₘ, b] says a₁x₁ + … + aₘxₘ = b."""
    rows = [[entry % p for entry in equation] for equation in equations]
    unknowns = len(rows[0]) - 1

    # Each round sets one equation aside and removes its first unknown from all the others.
    pivots = []
    for _ in range(unknowns):
        index = next((index for index, row in enumerate(rows) if row[0] != 0), None)
        if index is None:
            raise SingularError
        leading, *rest = rows.pop(index)
        scale = inverse(leading, p)
        pivot = [entry * scale % p for entry in rest]
        pivots.append(pivot)
        rows = [
            [(entry - factor * above) % p for entry, above in zip(row, pivot, strict=True)]
            for factor, *row in rows
        ]

    # The spare equations now read 0 = b.
    if any(b != 0 for (b,) in rows):
        raise InconsistentError

    solution: list[int] = []
    for *coefficients, b in reversed(pivots):
        known = sum(a * x for a, x in zip(coefficients, solution, strict=True))
        solution.insert(0, (b - known) % p)
    return solution
