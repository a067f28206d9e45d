//! Square roots of whole columns, by Tonelli and Shanks.
//!
//! Write p − 1 = odd·2ˢ. Then v^((odd + 1)/2) is a root of v, up to an error that is a 2ˢ-th root
//! of unity. Where p ≡ 3 mod 4 that is all. On P-224, s = 96, and the error's logarithm is found by
//! halving, down to digits that a table knows. The steps are the same for every value.

use std::sync::OnceLock;

use foldhash::HashMap;

use super::column::{Column, Rows};
use super::{Field, Lanes};
use crate::int::{Int, bits_at};

/// A root of each row, and the rows in which it really is one.
pub fn square_roots<F: Field>(values: &Column<F>) -> (Column<F>, Rows) {
    let roots = each_vector(values, |value| {
        if const { F::MODULUS.bit_vartime(1) } {
            return power(value, &F::MODULUS.shr_vartime(2).wrapping_add(&Int::ONE));
        }
        let half_power = power(value, &F::MODULUS.shr_vartime(TWOS + 1));
        let near_root = product(value, half_power);
        // near_root² = value·error, and error·g^k = 1 with k even, so g^(k/2) corrects it.
        let unity = Unity::of::<F>();
        let k = unity.cancelling_exponent(product(near_root, half_power), PLACES);
        unity.times_power(near_root, &k.map(|k| k / 2), 0, PLACES)
    });
    let exact = roots.square().equal_rows(values);
    (roots, exact)
}

/// The rows that are squares other than zero, by Euler's criterion. In vectors that is quicker than
/// a Jacobi symbol.
pub fn square_rows<F: Field>(values: &Column<F>) -> Rows {
    let symbols = each_vector(values, |value| power(value, &F::MODULUS.shr_vartime(1)));
    symbols.equal_rows(&values.filled(&Int::ONE))
}

fn each_vector<F: Field>(values: &Column<F>, result: impl Fn(F) -> F) -> Column<F> {
    values.vectors().iter().copied().map(result).collect::<Vec<F>>().into()
}

#[inline(never)]
fn product<F: Field>(a: F, b: F) -> F {
    F::compiled(
        #[inline(always)]
        || a * b,
    )
}

#[inline(never)]
fn square_repeatedly<F: Field>(mut value: F, times: usize) -> F {
    F::compiled(
        #[inline(always)]
        || {
            for _ in 0..times {
                value = value.square();
            }
            value
        },
    )
}

/// These exponents are mostly long runs of ones. A run of k ones stands for base^(2ᵏ − 1), and two
/// such make one of 2k. So the exponent is read in runs of 1, 2, 4, … ones, at a product each.
fn power<F: Field>(base: F, exponent: &Int) -> F {
    let ones_below = |end: usize| (0..end).rev().take_while(|&bit| bits_at(exponent, bit, 1) == 1);
    let mut bits_left = exponent.bit_width_vartime() as usize;
    let longest = ones_below(bits_left).count().ilog2();
    let (mut power, mut runs) = (base, vec![base]);
    for size in 0..longest {
        power = product(square_repeatedly(power, 1 << size), power);
        runs.push(power);
    }
    bits_left -= 1 << longest;

    let mut zeros = 0;
    while bits_left > 0 {
        if let Some(size) = ones_below(bits_left).take(1 << longest).count().checked_ilog2() {
            power = product(square_repeatedly(power, zeros + (1 << size)), runs[size as usize]);
            (bits_left, zeros) = (bits_left - (1 << size), 0);
        } else {
            (bits_left, zeros) = (bits_left - 1, zeros + 1);
        }
    }
    square_repeatedly(power, zeros)
}

/// s on P-224, the only curve here whose p is 1 mod 4.
const TWOS: u32 = 96;
const NON_SQUARE: Int = Int::from_u64(11);
const DIGIT_BITS: usize = 6;
const RADIX: usize = 1 << DIGIT_BITS;
const PLACES: usize = TWOS as usize / DIGIT_BITS;

/// One for each lane.
type Exponents = [u128; Lanes::BITS as usize];

/// Powers of a g of order 2ˢ, in a form that suits every backend.
struct Unity {
    /// g^(digit·64^place), by place and digit.
    powers: Vec<[Int; RADIX]>,
    /// The digit of each power in the last place, by its lowest word.
    digits: HashMap<u64, usize>,
}

impl Unity {
    fn of<F: Field>() -> &'static Self {
        static UNITY: OnceLock<(Int, Unity)> = OnceLock::new();
        let (p, unity) = UNITY.get_or_init(|| (F::MODULUS, Self::new::<F>()));
        assert_eq!(p.as_words(), F::MODULUS.as_words(), "only one p may be 1 mod 4");
        unity
    }

    fn new<F: Field>() -> Self {
        let mut base = power(F::splat(&NON_SQUARE), &F::MODULUS.shr_vartime(TWOS));
        let mut powers = vec![[Int::ZERO; RADIX]; PLACES];
        for row in &mut powers {
            let mut power = F::one();
            for entry in row {
                (*entry, power) = (power.first_lane(), product(power, base));
            }
            base = power;
        }
        let digits: HashMap<_, _> =
            powers[PLACES - 1].iter().map(|power| power.as_words()[0]).zip(0..).collect();
        assert!(digits.len() == RADIX && base.first_lane() == Int::ONE, "g has order 2^{TWOS}");
        Self { powers, digits }
    }

    /// The k of `places` digits with value·h^k = 1, where h = g^(64^(16 − `places`)).
    /// Zero has none, and gets any.
    fn cancelling_exponent<F: Field>(&self, value: F, places: usize) -> Exponents {
        let mut k = Exponents::default();
        if places == 1 {
            let mut lanes = k.iter_mut();
            value.to_ints(|value| {
                let digit = self.digits.get(&value.as_words()[0]).unwrap_or(&0);
                *lanes.next().expect("one for each lane") = ((RADIX - digit) % RADIX) as u128;
            });
            return k;
        }
        let half = places / 2;
        let low = self.cancelling_exponent(square_repeatedly(value, half * DIGIT_BITS), half);
        let rest = self.times_power(value, &low, PLACES - places, half);
        let high = self.cancelling_exponent(rest, half);
        for lane in 0..F::LANES {
            k[lane] = high[lane] << (half * DIGIT_BITS) | low[lane];
        }
        k
    }

    /// value·g^(k·64^`first`), for a k of `places` digits.
    fn times_power<F: Field>(&self, value: F, k: &Exponents, first: usize, places: usize) -> F {
        self.powers[first..][..places].iter().enumerate().fold(value, |value, (place, row)| {
            let digit = |lane: usize| (k[lane] >> (place * DIGIT_BITS)) as usize % RADIX;
            product(value, F::from_ints(|lane| &row[digit(lane)]))
        })
    }
}
