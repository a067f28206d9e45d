//! A1: take the square roots, and search the signs. Comparing x alone matches T and −T at once, so
//! the first sign stays fixed.

use super::{Equations, Search};
use crate::field::column::Rows;
use crate::field::{Field, Lanes, lanes_where};
use crate::int::Int;
use crate::point::{Affine, Coefficient, Jacobian};

pub fn check<F: Field>(equations: &Equations<F>, search: Search) -> Rows {
    let Equations { xs, ys, a, .. } = equations;
    let check_vector = |(vector, target): (usize, &Affine<F>)| {
        let points: Vec<_> = xs
            .iter()
            .zip(ys)
            .map(|(x, y)| Affine { x: x.vectors()[vector], y: y.vectors()[vector] })
            .collect();
        match search {
            Search::AsPublished => try_every_sign(&points, target, a),
            Search::Halved => meet_in_the_middle(&points, target, a),
        }
    };
    Rows(equations.targets().iter().enumerate().map(check_vector).collect())
}

/// 2^(t−1) additions, in Gray-code order: each step changes one sign, by adding ∓2R.
fn try_every_sign<F: Field>(points: &[Affine<F>], target: &Affine<F>, a: &Coefficient<F>) -> Lanes {
    let mut sum = Jacobian::from(points[0]);
    let mut doubles = Vec::new();
    for point in &points[1..] {
        sum = sum.plus(point, a);
        let mut double = Jacobian::from(*point);
        double.double_repeatedly(1, a);
        doubles.push(double);
    }
    let mut flips = Jacobian::normalize_all(&doubles);

    let every_lane = Lanes::MAX >> (Lanes::BITS as usize - F::LANES);
    let mut found = sum.lanes_with_x(&target.x);
    for step in 1..1usize << flips.len() {
        if found == every_lane {
            break;
        }
        let flip = &mut flips[step.trailing_zeros() as usize];
        *flip = flip.negate();
        sum = sum.plus(flip, a);
        found |= sum.lanes_with_x(&target.x);
    }
    found
}

/// About 2^(t/2 + 2) additions: is some R₁ ± … ± Rₕ equal or opposite to some T ± Rₕ₊₁ ± … ± Rₜ?
fn meet_in_the_middle<F: Field>(
    points: &[Affine<F>],
    target: &Affine<F>,
    a: &Coefficient<F>,
) -> Lanes {
    let (first_half, second_half) = points.split_at(points.len() / 2 + 1);
    let mut sums = signed_sums(&first_half[0], &first_half[1..], a);
    let from_first_half = sums.len();
    sums.extend(signed_sums(target, second_half, a));

    let (sums, infinite) = Jacobian::normalize_any(sums);
    let mut xs = Vec::with_capacity(sums.len() * F::LANES);
    for sum in &sums {
        // No x is as large as the one that stands for infinity.
        sum.x.to_ints(|x| {
            xs.push(if infinite.contains::<F>(xs.len()) { Int::MAX } else { x }.to_words())
        });
    }
    let (left, right) = xs.split_at(from_first_half * F::LANES);
    lanes_where((0..F::LANES).map(|lane| {
        let mut known: Vec<_> = right.iter().skip(lane).step_by(F::LANES).collect();
        known.sort_unstable();
        left.iter().skip(lane).step_by(F::LANES).any(|x| known.binary_search(&x).is_ok())
    }))
}

fn signed_sums<F: Field>(
    start: &Affine<F>,
    points: &[Affine<F>],
    a: &Coefficient<F>,
) -> Vec<Jacobian<F>> {
    points.iter().fold(vec![Jacobian::from(*start)], |sums, point| {
        let both = [*point, point.negate()];
        sums.iter().flat_map(|sum| both.iter().map(|point| sum.plus(point, a))).collect()
    })
}
