//! Square roots of whole columns, by Tonelli and Shanks.
//!
//! Write p − 1 = odd·2ˢ. Then v^((odd + 1)/2) is a root of v, up to an error that is a 2ˢ-th root
//! of unity. Where p ≡ 3 mod 4 that is all. On P-224, s = 96, and the error's logarithm is found by
//! halving, in s·log s steps that are the same for every row.

use super::Field;
use super::column::{Column, Rows};
use crate::int::{Int, bits_at};

/// A root of each row, and the rows in which it really is one.
pub fn square_roots<F: Field>(values: &Column<F>) -> (Column<F>, Rows) {
    let even = F::MODULUS.wrapping_sub(&Int::ONE);
    let twos = even.trailing_zeros_vartime() as usize;
    let odd = even.shr_vartime(twos as u32);

    let roots = if twos == 1 {
        power(values, &odd.shr_vartime(1).wrapping_add(&Int::ONE))
    } else {
        let half_power = power(values, &odd.shr_vartime(1));
        let near_roots = values * &half_power;
        // near_roots² = values·error, and error·g^k = 1 with k even, so g^(k/2) corrects them.
        let unity = roots_of_unity(values, &odd, twos);
        let k = cancelling_exponent(&near_roots * &half_power, &unity);
        times_powers(near_roots, &unity, &k[1..])
    };
    let exact = roots.square().equal_rows(values);
    (roots, exact)
}

/// The rows that are squares other than zero, by Euler's criterion. In vectors that is quicker than
/// a Jacobi symbol.
pub fn square_rows<F: Field>(values: &Column<F>) -> Rows {
    power(values, &F::MODULUS.shr_vartime(1)).equal_rows(&values.filled(&Int::ONE))
}

/// By windows of four bits; zero bits, of which these exponents have many, cost only a squaring.
fn power<F: Field>(base: &Column<F>, exponent: &Int) -> Column<F> {
    let squared = base.square();
    let odd_powers: Vec<_> =
        std::iter::successors(Some(base.clone()), |last| Some(last * &squared)).take(8).collect();
    let mut power = base.filled(&Int::ONE);
    let mut bits_left = exponent.bit_width_vartime() as usize;
    while bits_left > 0 {
        let width = bits_left.min(4);
        let window = bits_at(exponent, bits_left - width, width);
        let starts_with_one = window >> (width - 1) == 1;
        let taken = if starts_with_one { width - window.trailing_zeros() as usize } else { 1 };
        power = square_repeatedly(power, taken);
        if starts_with_one {
            power = &power * &odd_powers[(window >> (width - taken + 1)) as usize];
        }
        bits_left -= taken;
    }
    power
}

fn square_repeatedly<F: Field>(value: Column<F>, times: usize) -> Column<F> {
    (0..times).fold(value, |value, _| value.square())
}

/// g, g², g⁴, …, −1, for a g of order 2^`twos`, in columns as long as `like`.
fn roots_of_unity<F: Field>(like: &Column<F>, odd: &Int, twos: usize) -> Vec<Column<F>> {
    // g is an odd power of a number that is no square, such as 11 on P-224.
    let mut small = (11..).map(|value| Column::of(&[Int::from_u64(value)], |value| value));
    let non_square = small.find(|value| square_rows::<F>(value).is_empty());
    let g = power(&non_square.expect("half of all numbers are none"), odd);
    let powers = std::iter::successors(Some(g), |last| Some(last.square())).take(twos);
    powers.map(|power| vec![power.vectors()[0]; like.vectors().len()].into()).collect()
}

/// The bits of the k with value·h^k = 1, lowest first, where `unity` is h, h², h⁴, …, −1.
fn cancelling_exponent<F: Field>(value: Column<F>, unity: &[Column<F>]) -> Vec<Rows> {
    if let [minus_one] = unity {
        return vec![value.equal_rows(minus_one)];
    }
    let (low, high) = (unity.len() / 2, unity.len().div_ceil(2));
    let mut bits = cancelling_exponent(square_repeatedly(value.clone(), high), &unity[high..]);
    bits.extend(cancelling_exponent(times_powers(value, unity, &bits), &unity[low..]));
    bits
}

/// `value` times each of the `powers` whose bit is set.
fn times_powers<F: Field>(value: Column<F>, powers: &[Column<F>], bits: &[Rows]) -> Column<F> {
    powers
        .iter()
        .zip(bits)
        .fold(value, |value, (power, bit)| Column::select(bit, &(&value * power), &value))
}
