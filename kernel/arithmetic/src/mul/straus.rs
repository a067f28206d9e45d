//! A sum of a few multiples, by Straus's method with complete formulas: right for any points and
//! scalars. It shares no digits and no tables with the batched methods.

use crate::column::Column;
use crate::int::{Int, bits_at};
use crate::ops::CurveOps;
use crate::point::forms::{Affine, Jacobian};
use crate::point::jacobian::Step;

const NAF_WIDTH: usize = 5;
const MULTIPLES: usize = 1 << (NAF_WIDTH - 2);

/// The width-5 non-adjacent form, least significant first: zeros, and odd digits up to ±15.
fn non_adjacent_form(scalar: &Int, length: usize) -> Vec<i8> {
    let mut digits = vec![0; length];
    let (mut place, mut carry) = (0, 0);
    while place < length {
        let window = bits_at(scalar, place, NAF_WIDTH) as i8 + carry;
        if window % 2 == 0 {
            place += 1;
        } else {
            carry = window >> (NAF_WIDTH - 1);
            digits[place] = window - (carry << NAF_WIDTH);
            place += NAF_WIDTH;
        }
    }
    digits
}

/// P, 3P, …, 15P, each a vector for each of the `points`. They are made affine, since each is added
/// many times.
fn odd_multiples(ops: &CurveOps, points: &Affine) -> Affine {
    let mut multiples = vec![Jacobian::from(points.clone())];
    let mut twice = multiples[0].clone();
    ops.double(&mut twice, 1);
    let (twice, _) = twice.normalize();
    for last in 0..MULTIPLES - 1 {
        multiples.push(multiples[last].clone());
        ops.add(&mut multiples[last + 1], &twice);
    }
    Jacobian::concat(&multiples).normalize().0
}

/// Σ scalar·point, where `points` has a vector for each of the `scalars`.
pub fn sum(ops: &CurveOps, scalars: &[Int], points: &Affine) -> Jacobian {
    let length = scalars.iter().map(Int::bit_width_vartime).max().unwrap_or(0) as usize + 1;
    let digits: Vec<_> = scalars.iter().map(|scalar| non_adjacent_form(scalar, length)).collect();
    // The multiples, and then their negatives.
    let Affine { x, y } = odd_multiples(ops, points);
    let addends = Affine { x: x.repeat(2), y: Column::concat([&y, &y.negate()].into_iter()) };

    let (mut steps, mut doublings) = (Vec::with_capacity(length), 0);
    for place in (0..length).rev() {
        doublings += 1;
        for (term, digits) in digits.iter().enumerate().filter(|(_, digits)| digits[place] != 0) {
            let digit = digits[place];
            let multiple =
                usize::from(digit < 0) * MULTIPLES + usize::from(digit.unsigned_abs() / 2);
            let addend = multiple * scalars.len() + term;
            steps.push(Step { doublings: std::mem::take(&mut doublings), addend });
        }
    }
    let mut sum = ops.infinity(1);
    ops.chain(&mut sum, &steps, &addends);
    ops.double(&mut sum, doublings);
    sum
}

/// Each row's point times its scalar, one after another, in a field of one lane.
pub fn multiples(ops: &CurveOps, scalars: &[Int], points: &Affine) -> Jacobian {
    let multiple = |row: usize| {
        sum(&ops.slice(row..row + 1), &scalars[row..row + 1], &points.slice(row..row + 1))
    };
    Jacobian::concat(&(0..scalars.len()).map(multiple).collect::<Vec<_>>())
}
