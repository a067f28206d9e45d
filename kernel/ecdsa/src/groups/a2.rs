//! A2: add the points symbolically, and find their y coordinates by linear algebra.
//!
//! X = α is linear in the 2^(t−1) − 1 monomials of even degree, if each is taken for an unknown of
//! its own. Multiplying it by each of them gives the other equations.

use sigfleet_arithmetic::int::Int;
use sigfleet_arithmetic::{Affine, Jacobian};
use sigfleet_arithmetic::{Column, Rows};

use super::equations::Equations;
use super::linear;
use super::symbolic::Polynomial::{self, Constant};
use super::symbolic::SymbolicPoint;

pub fn check(equations: &Equations, undecided: &mut Rows) -> Rows {
    let Equations { xs, ys: squares, target: Affine { x: alpha, y: beta }, .. } = equations;
    let points = SymbolicPoint::all(xs, squares);
    let sum = points[0].plus_all(&points[1..], undecided);
    let phi = &sum.x - &Constant(alpha.clone());

    // The unknowns, and last the monomial 1.
    let even: Vec<usize> =
        (0..1usize << xs.len()).rev().filter(|m| m.count_ones() % 2 == 0).collect();
    let zero = alpha.filled(&Int::ZERO);
    let coefficients = |polynomial: &Polynomial| -> Vec<Column> {
        even.iter()
            .map(|&monomial| polynomial.coefficient(monomial).unwrap_or(&zero).clone())
            .collect()
    };
    let times_monomial = |monomial: usize| {
        let factors = points.iter().enumerate().filter(|(i, _)| monomial >> i & 1 == 1);
        match factors.map(|(_, point)| point.y.clone()).reduce(|product, y| &product * &y) {
            Some(monomial) => &phi * &monomial,
            None => phi.clone(),
        }
    };
    let rows = even.iter().map(|&monomial| coefficients(&times_monomial(monomial))).collect();
    let (values, mut accepted) = linear::solve(rows, undecided);

    // Y = β settles the one sign that X = α leaves open: y₀ = (y₀Y)/β, then yᵢ = (y₀yᵢ)/y₀.
    let times_y0 =
        |odd: &Polynomial| linear::evaluate(&coefficients(&(&points[0].y * odd)), &values);
    let y0 = &times_y0(&sum.y) * &beta.reciprocal();
    // Where y₀ = 0, the check on its square fails.
    let y0_inverse = y0.inverse(&mut undecided.clone());
    let value_of =
        |monomial| &values[even.iter().position(|&m| m == monomial).expect("it is even")];
    let others = (1..xs.len()).map(|i| value_of(1 | 1 << i) * &y0_inverse);
    let ys: Vec<_> = std::iter::once(y0.clone()).chain(others).collect();

    // The monomials were solved for as if unrelated, so see that they describe real points.
    for (y, square) in ys.iter().zip(squares) {
        accepted.restrict_to(&y.square().equal_rows(square));
    }
    accepted.restrict_to(&rows_summing_to_target(equations, &ys));
    accepted
}

fn rows_summing_to_target(equations: &Equations, ys: &[Column]) -> Rows {
    let mut sums = Jacobian::from(equations.target.negate());
    for (x, y) in equations.xs.iter().zip(ys) {
        equations.ops.add(&mut sums, &Affine { x: x.clone(), y: y.clone() });
    }
    sums.infinite_rows()
}
