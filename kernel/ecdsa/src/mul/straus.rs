//! A sum of a few multiples, by Straus's method with complete formulas: right for any points and
//! scalars. It shares no digits and no tables with the batched methods.

use crate::field::Field;
use crate::int::{Int, bits_at};
use crate::point::{Affine, Coefficient, Jacobian};

const NAF_WIDTH: usize = 5;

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

fn odd_multiples<F: Field>(point: Jacobian<F>, a: &Coefficient<F>) -> Vec<Jacobian<F>> {
    let twice = point.double(a);
    let multiples = std::iter::successors(Some(point), |last| Some(last.add_complete(&twice, a)));
    multiples.take(1 << (NAF_WIDTH - 2)).collect()
}

/// Σ scalar·point. For fields of one lane.
pub fn sum<F: Field>(terms: &[(&Int, Affine<F>)], a: &Coefficient<F>) -> Jacobian<F> {
    let length = F::MODULUS.bit_width_vartime() as usize + 1;
    let terms: Vec<_> = terms
        .iter()
        .map(|&(scalar, point)| (non_adjacent_form(scalar, length), odd_multiples(point.into(), a)))
        .collect();
    let mut sum = Jacobian::infinity();
    for place in (0..length).rev() {
        sum = sum.double(a);
        for (digits, multiples) in &terms {
            let digit = digits[place];
            if digit != 0 {
                let multiple = multiples[usize::from(digit.unsigned_abs() / 2)];
                sum = sum.add_complete(&if digit < 0 { multiple.negate() } else { multiple }, a);
            }
        }
    }
    sum
}
