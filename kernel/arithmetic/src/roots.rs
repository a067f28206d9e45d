//! Square roots of whole columns, by Tonelli and Shanks.
//!
//! Write p − 1 = odd·2ˢ. Then v^((odd + 1)/2) is a root of v, up to an error that is a 2ˢ-th root
//! of unity. Where p ≡ 3 mod 4 that is all, and where p ≡ 5 mod 8, Atkin's formula corrects it.
//! On P-224, s = 96, and the error's logarithm is found by
//! halving, down to digits that a table knows. The steps are the same for every value.

use std::sync::OnceLock;

use foldhash::HashMap;

use crate::column::{Column, FieldLoops, Rows};
use crate::counting;
use crate::int::{Int, bits_at};

/// A root of each row, and the rows in which it really is one.
pub fn square_roots(values: &Column) -> (Column, Rows) {
    counting::as_roots(values.rows(), || roots_of(values))
}

fn roots_of(values: &Column) -> (Column, Rows) {
    let p = values.field().modulus();
    let roots = if p.bit_vartime(1) {
        power(values, &p.shr_vartime(2).wrapping_add(&Int::ONE))
    } else if p.bit_vartime(2) {
        // 2 is no square here, so i = (2v)^((p − 1)/4) is a root of −1, and (i − 1)² = −2i.
        let twice = values + values;
        let t = power(&twice, &p.shr_vartime(3));
        let i = &twice * &t.square();
        &(values * &t) * &(&i - &values.filled(&Int::ONE))
    } else {
        let half_power = power(values, &p.shr_vartime(TWOS + 1));
        let near_root = values * &half_power;
        // near_root² = value·error, and error·g^k = 1 with k even, so g^(k/2) corrects it.
        let unity = Unity::of(values.field());
        let k = unity.cancelling_exponents(&(&near_root * &half_power), PLACES);
        unity.times_power(&near_root, &k.iter().map(|k| k / 2).collect::<Vec<_>>(), 0, PLACES)
    };
    let exact = roots.square().equal_rows(values);
    (roots, exact)
}

/// The rows that are squares other than zero, by Euler's criterion. In vectors that is quicker than
/// a Jacobi symbol.
pub fn square_rows(values: &Column) -> Rows {
    let half_order = values.field().modulus().shr_vartime(1);
    let symbols = counting::as_roots(values.rows(), || power(values, &half_order));
    symbols.equal_rows(&values.filled(&Int::ONE))
}

/// These exponents are mostly long runs of ones. A run of k ones stands for base^(2ᵏ − 1), and two
/// such make one of 2k. So the exponent is read in runs of 1, 2, 4, … ones, at a product each.
fn power(base: &Column, exponent: &Int) -> Column {
    let mut bits_left = exponent.bit_width_vartime() as usize;
    let longest = ones_below(exponent, bits_left).ilog2();
    let (mut power, mut runs) = (base.clone(), vec![base.clone()]);
    for size in 0..longest {
        power = &power.square_repeatedly(1 << size) * &power;
        runs.push(power.clone());
    }
    bits_left -= 1 << longest;

    let mut zeros = 0;
    while bits_left > 0 {
        if let Some(size) = ones_below(exponent, bits_left).min(1 << longest).checked_ilog2() {
            power = &power.square_repeatedly(zeros + (1 << size)) * &runs[size as usize];
            (bits_left, zeros) = (bits_left - (1 << size), 0);
        } else {
            (bits_left, zeros) = (bits_left - 1, zeros + 1);
        }
    }
    power.square_repeatedly(zeros)
}

/// The length of the run of ones that goes down from bit `end` − 1.
fn ones_below(value: &Int, end: usize) -> usize {
    let mut start = end;
    while start > 0 {
        let width = start.min(32);
        let ones = (bits_at(value, start - width, width) << (64 - width)).leading_ones() as usize;
        start -= ones;
        if ones < width {
            break;
        }
    }
    end - start
}

/// s on P-224, the only curve here whose p is 1 mod 8.
const TWOS: u32 = 96;
const NON_SQUARE: Int = Int::from_u64(11);
const DIGIT_BITS: usize = 12;
const RADIX: usize = 1 << DIGIT_BITS;
const PLACES: usize = TWOS as usize / DIGIT_BITS;

/// Powers of a g of order 2ˢ, in a form that suits every backend.
struct Unity {
    /// g^(digit·RADIX^place), by place and digit.
    powers: Vec<Vec<Int>>,
    /// The digit of each power in the last place, by its lowest word.
    digits: HashMap<u64, usize>,
}

impl Unity {
    fn of(field: &dyn FieldLoops) -> &'static Self {
        static UNITY: OnceLock<(Int, Unity)> = OnceLock::new();
        let (p, unity) = UNITY.get_or_init(|| (*field.modulus(), Self::new(field)));
        assert_eq!(p.as_words(), field.modulus().as_words(), "only one p may be 1 mod 8");
        unity
    }

    fn new(field: &dyn FieldLoops) -> Self {
        let mut base =
            power(&Column::splat(field, &NON_SQUARE), &field.modulus().shr_vartime(TWOS));
        let mut powers = vec![vec![Int::ONE]; PLACES];
        for row in &mut powers {
            // With n powers known and `base` the next, one product of columns gives n more.
            while row.len() < RADIX {
                let known = Column::of(field, row, |power| power);
                let more = (&known * &base.repeat(known.vector_count())).to_ints(row.len());
                row.extend(more);
                base = base.square();
            }
        }
        let digits: HashMap<_, _> =
            powers[PLACES - 1].iter().map(|power| power.as_words()[0]).zip(0..).collect();
        assert!(digits.len() == RADIX && base.to_ints(1)[0] == Int::ONE, "g has order 2^{TWOS}");
        Self { powers, digits }
    }

    /// For each row, the k of `places` digits with value·h^k = 1, where
    /// h = g^(RADIX^(PLACES − `places`)). Zero has none, and gets any.
    fn cancelling_exponents(&self, values: &Column, places: usize) -> Vec<u128> {
        if places == 1 {
            let digit = |value: &Int| self.digits.get(&value.as_words()[0]).unwrap_or(&0);
            let opposite = |value| ((RADIX - digit(&value)) % RADIX) as u128;
            return values.to_ints(values.rows()).into_iter().map(opposite).collect();
        }
        let half = places / 2;
        let low = self.cancelling_exponents(&values.square_repeatedly(half * DIGIT_BITS), half);
        let rest = self.times_power(values, &low, PLACES - places, half);
        let high = self.cancelling_exponents(&rest, half);
        high.iter().zip(low).map(|(high, low)| high << (half * DIGIT_BITS) | low).collect()
    }

    /// value·g^(k·RADIX^`first`) in each row, for its k of `places` digits.
    fn times_power(&self, values: &Column, k: &[u128], first: usize, places: usize) -> Column {
        let mut product = values.clone();
        for (place, powers) in self.powers[first..][..places].iter().enumerate() {
            let power = |k: &u128| &powers[(k >> (place * DIGIT_BITS)) as usize % RADIX];
            product = &product * &Column::of(values.field(), k, power);
        }
        product
    }
}
