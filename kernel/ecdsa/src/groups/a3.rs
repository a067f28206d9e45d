//! A3: add the points symbolically, and eliminate their y coordinates from X = α.

use sigfleet_arithmetic::Rows;

use super::equations::Equations;
use super::plan::Search;
use super::symbolic::Polynomial::Constant;
use super::symbolic::SymbolicPoint;

pub fn check(equations: &Equations, search: Search, undecided: &mut Rows) -> Rows {
    let points = SymbolicPoint::all(&equations.xs, &equations.ys);
    let target = SymbolicPoint {
        x: Constant(equations.target.x.clone()),
        y: Constant(equations.target.y.clone()),
    };
    // S2′ moves half of the points to T's side. Both sums are then far smaller than the whole.
    let (left, right) = points.split_at(match search {
        Search::AsPublished => points.len(),
        Search::Halved => points.len() / 2 + 1,
    });
    let phi = &left[0].x_plus_all(&left[1..], undecided) - &target.x_plus_all(right, undecided);
    phi.eliminate_all().expect("φ has a constant term").zero_rows()
}
