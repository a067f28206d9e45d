//! A1: take the square roots, and search the signs. Comparing x alone matches T and −T at once, so
//! the first sign stays fixed.

use sigfleet_arithmetic::{ADDITIONS_PER_ROUND, Affine, CurveOps, Jacobian, Rows};

use super::equations::Equations;
use super::plan::Search;

pub fn check(equations: &Equations, search: Search) -> Rows {
    let Equations { ops, xs, ys, target } = equations;
    let at_once = match search {
        // It stops at the first match, which other groups would delay.
        Search::AsPublished => 1,
        Search::Halved => ((ADDITIONS_PER_ROUND / ops.lanes()) >> (xs.len() / 2 + 1)).max(1),
    };
    let check_from = |first: usize| {
        let vectors = || first..target.x.vector_count().min(first + at_once);
        let points = xs.iter().zip(ys);
        let points: Vec<_> =
            points.map(|(x, y)| Affine { x: x.slice(vectors()), y: y.slice(vectors()) }).collect();
        match search {
            Search::AsPublished => try_every_sign(ops, &points, &target.slice(vectors())),
            Search::Halved => meet_in_the_middle(ops, &points, &target.slice(vectors())),
        }
    };
    Rows((0..target.x.vector_count()).step_by(at_once).flat_map(check_from).collect())
}

/// 2^(t−1) additions, in Gray-code order: each step changes one sign, by adding ∓2R.
fn try_every_sign(ops: &CurveOps, points: &[Affine], target: &Affine) -> Vec<bool> {
    let mut sum = Jacobian::from(points[0].clone());
    points[1..].iter().for_each(|point| ops.add(&mut sum, point));
    let others: Vec<_> = points[1..].iter().cloned().map(Jacobian::from).collect();
    let mut doubles = Jacobian::concat(&others);
    ops.double(&mut doubles, 1);
    let (doubles, _) = doubles.normalize();
    let both_signs = |i: usize| [doubles.slice(i..i + 1).negate(), doubles.slice(i..i + 1)];
    let mut flips: Vec<_> = (0..others.len()).map(both_signs).collect();

    let mut found = sum.rows_with_x(&target.x);
    for step in 1..1usize << flips.len() {
        if !found.0.contains(&false) {
            break;
        }
        let flip = &mut flips[step.trailing_zeros() as usize];
        ops.add(&mut sum, &flip[0]);
        flip.reverse();
        found.include(&sum.rows_with_x(&target.x));
    }
    found.0
}

/// About 2^(t/2 + 2) additions: is some R₁ ± … ± Rₕ equal or opposite to some T ± Rₕ₊₁ ± … ± Rₜ?
fn meet_in_the_middle(ops: &CurveOps, points: &[Affine], target: &Affine) -> Vec<bool> {
    let (first_half, second_half) = points.split_at(points.len() / 2 + 1);
    let halves =
        [signed_sums(ops, &first_half[0], &first_half[1..]), signed_sums(ops, target, second_half)];
    let (sums, infinite) = Jacobian::concat(&halves).normalize();
    let words = sums.x.to_words();
    let xs = words.chunks(ops.curve.words()).zip(infinite.0);
    let xs: Vec<_> = xs.map(|(x, is_infinite)| (!is_infinite).then_some(x)).collect();

    let (left, right) = xs.split_at(halves[0].x.rows());
    let groups = target.x.rows();
    let has_match = |group| {
        let mut known: Vec<_> = right.iter().skip(group).step_by(groups).collect();
        known.sort_unstable();
        left.iter().skip(group).step_by(groups).any(|x| known.binary_search(&x).is_ok())
    };
    (0..groups).map(has_match).collect()
}

/// For each choice of the signs of the `points` in turn, one row per group.
fn signed_sums(ops: &CurveOps, start: &Affine, points: &[Affine]) -> Jacobian {
    points.iter().fold(start.clone().into(), |sums: Jacobian, point| {
        Jacobian::concat(&[point.clone(), point.negate()].map(|signed| {
            let mut sums = sums.clone();
            let addends = signed.repeat(sums.x.rows() / signed.x.rows());
            ops.add(&mut sums, &addends);
            sums
        }))
    })
}
