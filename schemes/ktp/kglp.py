"""KGLP: a sum of many multiples, from tables of subset sums that share one chain of doublings."""

from collections.abc import Sequence

from sigfleet.common.arithmetic.points import INFINITY, EllipticCurve, Point

# The paper has one table for all points. Six to a table take the fewest additions at 256 bits.
POINTS_PER_TABLE = 6


def kglp(
    curve: EllipticCurve, terms: Sequence[tuple[int, Point]], per_table: int = POINTS_PER_TABLE
) -> Point:
    """Return ΣkᵢPᵢ for kᵢ ≥ 0."""
    # Short scalars share tables, which then cost nothing until their first bit.
    terms = sorted(terms, key=lambda term: term[0].bit_length())
    length = terms[-1][0].bit_length() if terms else 0
    addends_at: list[list[Point]] = [[] for _ in range(length)]
    for start in range(0, len(terms), per_table):
        scalars, points = zip(*terms[start : start + per_table], strict=True)
        subset_sums: list[Point] = [INFINITY]
        for point in reversed(points):
            subset_sums += [curve.add(partial, point) for partial in subset_sums]
        rows = [f"{int(scalar):0{length}b}" for scalar in scalars]
        for addends, *column in zip(addends_at, *rows, strict=False):
            if subset := int("".join(column), 2):
                addends.append(subset_sums[subset])

    total: Point = INFINITY
    for addends in addends_at:
        total = curve.sum([total, total, *addends])
    return total
