//! A sum of a few multiples, by Straus's method with complete formulas: right for any points and
//! scalars. It shares no digits and no tables with the batched methods.

use std::cmp::Reverse;

use crate::int::{Int, bits_at};
use crate::ops::CurveOps;
use crate::point::forms::{Affine, Jacobian};
use crate::point::loops::Step;

/// The best width of digits where the multiples serve one sum only.
pub const WIDTH_FOR_ONE_SUM: usize = 5;
const MAX_WIDTH: usize = 16;

/// P, 3P, …, (2^(`width` − 1) − 1)P of some points. They are affine, as each is added often.
pub struct OddMultiples {
    width: usize,
    /// Those of each point in turn.
    addends: Affine,
}

impl OddMultiples {
    /// For each vector of `points`.
    pub fn of(ops: &CurveOps, points: &Affine, width: usize) -> Self {
        // The multiples must be below nP, even on a toy curve.
        assert!((2..=MAX_WIDTH.min(ops.curve.bits())).contains(&width));
        Self { width, addends: ops.odd_multiples(points, 1 << (width - 2)).normalize().0 }
    }
}

/// The place and value of each digit of the non-adjacent form that is not zero. They are odd, and
/// below 2^(`width` − 1) in size.
fn non_adjacent_form(scalar: &Int, width: usize) -> impl Iterator<Item = (usize, isize)> {
    // What is left to write is ⌊scalar/2^place⌋ + carry.
    let (length, mut place, mut carry) = (scalar.bit_width_vartime() as usize, 0, 0);
    std::iter::from_fn(move || {
        while place <= length {
            let ahead = bits_at(scalar, place, 2 * MAX_WIDTH) as isize + carry;
            let zeros = (ahead.trailing_zeros() as usize).min(MAX_WIDTH);
            place += zeros;
            if zeros < MAX_WIDTH {
                let window = ahead >> zeros & ((1 << width) - 1);
                (place, carry) = (place + width, window >> (width - 1));
                return Some((place - width, window - (carry << width)));
            }
        }
        None
    })
}

/// Σ scalar·point, where `points` has a vector for each of the `scalars`.
pub fn sum(ops: &CurveOps, scalars: &[Int], points: &Affine) -> Jacobian {
    sum_prepared(ops, &[(scalars, &OddMultiples::of(ops, points, WIDTH_FOR_ONE_SUM))])
}

/// The same for several sets of points whose multiples are known, each with its scalars.
pub fn sum_prepared(ops: &CurveOps, terms: &[(&[Int], &OddMultiples)]) -> Jacobian {
    // At first, a step's `doublings` are all those that follow it.
    let mut steps = Vec::with_capacity(ops.curve.bits() / 2);
    for &(scalars, OddMultiples { width, addends }) in terms {
        for (point, scalar) in scalars.iter().enumerate() {
            steps.extend(non_adjacent_form(scalar, *width).map(|(place, digit)| {
                let position = (point << (width - 2)) + digit.unsigned_abs() / 2;
                Step { doublings: place, addends, position, is_negative: digit < 0 }
            }));
        }
    }
    steps.sort_by_key(|step| Reverse(step.doublings));
    let mut place = steps.first().map_or(0, |step| step.doublings);
    for step in &mut steps {
        (step.doublings, place) = (place - step.doublings, step.doublings);
    }

    let mut sum = ops.infinity();
    ops.chain(&mut sum, &steps);
    ops.double(&mut sum, place);
    sum
}

/// Each row's point times its scalar, one after another, in a field of one lane.
pub fn multiples(ops: &CurveOps, scalars: &[Int], points: &Affine) -> Jacobian {
    let multiple = |row: usize| {
        sum(&ops.slice(row..row + 1), &scalars[row..row + 1], &points.slice(row..row + 1))
    };
    Jacobian::concat(&(0..scalars.len()).map(multiple).collect::<Vec<_>>())
}
