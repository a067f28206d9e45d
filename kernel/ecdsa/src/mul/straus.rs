//! A sum of a few multiples, by Straus's method with complete formulas: right for any points and
//! scalars. It shares no digits and no tables with the batched methods.

use crate::field::Field;
use crate::int::{Int, bits_at};
use crate::point::{Affine, Coefficient, Jacobian};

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

/// P, 3P, …, 15P for each point in turn. They are made affine, since each is added many times.
fn odd_multiples<F: Field>(points: &[Affine<F>], a: &Coefficient<F>) -> Vec<Affine<F>> {
    let mut doubles: Vec<Jacobian<F>> = points.iter().map(|&point| point.into()).collect();
    doubles.iter_mut().for_each(|point| point.double_repeatedly(1, a));
    let mut multiples = Vec::with_capacity(points.len() * MULTIPLES);
    for (&point, twice) in points.iter().zip(Jacobian::normalize_all(&doubles)) {
        let next = |last: &Jacobian<F>| Some(last.plus(&twice, a));
        multiples.extend(std::iter::successors(Some(point.into()), next).take(MULTIPLES));
    }
    Jacobian::normalize_all(&multiples)
}

/// Σ scalar·point.
pub fn sum<F: Field>(terms: &[(&Int, Affine<F>)], a: &Coefficient<F>) -> Jacobian<F> {
    let length = F::MODULUS.bit_width_vartime() as usize + 1;
    let (digits, points): (Vec<_>, Vec<_>) =
        terms.iter().map(|&(scalar, point)| (non_adjacent_form(scalar, length), point)).unzip();
    let multiples = odd_multiples(&points, a);
    let mut sum = Jacobian::infinity();
    for place in (0..length).rev() {
        sum.double_repeatedly(1, a);
        for (digits, multiples) in digits.iter().zip(multiples.chunks(MULTIPLES)) {
            let digit = digits[place];
            if digit != 0 {
                let multiple = multiples[usize::from(digit.unsigned_abs() / 2)];
                sum = sum.plus(&if digit < 0 { multiple.negate() } else { multiple }, a);
            }
        }
    }
    sum
}
