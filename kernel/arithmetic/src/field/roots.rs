//! Powers, and square roots by Tonelli and Shanks.
//!
//! Write p − 1 = odd·2ˢ. Then v^((odd + 1)/2) is a root of v, up to an error that is a 2ˢ-th root
//! of unity. Where p ≡ 3 mod 4 that is all, and where p ≡ 5 mod 8, Atkin's formula corrects it.
//! On P-224, s = 96, and the error's logarithm is found by halving, down to digits that a table
//! knows. The steps are the same for every value.

use std::sync::OnceLock;

use foldhash::HashMap;

use super::traits::{Field, MAX_LANES, Sum};
use crate::int::{Int, bits_at};

/// A root of each lane that has one. The others get any value.
pub fn square_root<F: Field>(value: F) -> F {
    if const { F::MODULUS.bit_vartime(1) } {
        power(value, const { &F::MODULUS.shr_vartime(2).wrapping_add(&Int::ONE) })
    } else if const { F::MODULUS.bit_vartime(2) } {
        // 2 is no square here, so i = (2v)^((p − 1)/4) is a root of −1, and (i − 1)² = −2i.
        let twice = F::compiled(
            #[inline(always)]
            || (value + value).reduce(),
        );
        let t = power(twice, const { &F::MODULUS.shr_vartime(3) });
        let i = twice.product(t.product(t));
        value.product(t).product(F::compiled(
            #[inline(always)]
            || (i - F::one()).reduce(),
        ))
    } else {
        let half_power = power(value, const { &F::MODULUS.shr_vartime(TWOS + 1) });
        let near_root = value.product(half_power);
        // near_root² = value·error, and error·g^k = 1 with k even, so g^(k/2) corrects it.
        let unity = Unity::of::<F>();
        let k = unity.cancelling_exponents(near_root.product(half_power), PLACES);
        unity.times_power(near_root, &k.map(|k| k / 2), 0, PLACES)
    }
}

/// A loop of its own, in which the value stays in registers.
#[inline(never)]
pub fn square_repeatedly<F: Field>(value: &F, times: usize) -> F {
    F::compiled(
        #[inline(always)]
        move || {
            let mut value = *value;
            for _ in 0..times {
                value = value.square();
            }
            value
        },
    )
}

/// These exponents are mostly long runs of ones. A run of k ones stands for base^(2ᵏ − 1), and two
/// such make one of 2k. So the exponent is read in runs of 1, 2, 4, … ones, at a product each.
pub fn power<F: Field>(base: F, exponent: &Int) -> F {
    let mut bits_left = exponent.bit_width_vartime() as usize;
    let longest = ones_below(exponent, bits_left).ilog2();
    let (mut power, mut runs) = (base, Vec::with_capacity(longest as usize + 1));
    runs.push(base);
    for size in 0..longest {
        power = square_repeatedly(&power, 1 << size).product(power);
        runs.push(power);
    }
    bits_left -= 1 << longest;

    let mut zeros = 0;
    while bits_left > 0 {
        if let Some(size) = ones_below(exponent, bits_left).min(1 << longest).checked_ilog2() {
            power = square_repeatedly(&power, zeros + (1 << size)).product(runs[size as usize]);
            (bits_left, zeros) = (bits_left - (1 << size), 0);
        } else {
            (bits_left, zeros) = (bits_left - 1, zeros + 1);
        }
    }
    square_repeatedly(&power, zeros)
}

/// The length of the run of ones that goes down from bit `end` − 1.
#[inline]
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
/// Wider digits need fewer products, but their table no longer stays in the cache.
const DIGIT_BITS: usize = 8;
const RADIX: usize = 1 << DIGIT_BITS;
const PLACES: usize = TWOS as usize / DIGIT_BITS;

/// One for each lane.
type Exponents = [u128; MAX_LANES];

/// Powers of a g of order 2ˢ, in a form that suits every backend.
struct Unity {
    /// The words of g^(digit·RADIX^place), by place and digit.
    powers: Vec<u64>,
    /// The digit of each power in the last place, by its lowest word.
    digits: HashMap<u64, usize>,
}

impl Unity {
    fn of<F: Field>() -> &'static Self {
        static UNITY: OnceLock<(Int, Unity)> = OnceLock::new();
        let (p, unity) = UNITY.get_or_init(|| (F::MODULUS, Self::new::<F>()));
        assert_eq!(p.as_words(), F::MODULUS.as_words(), "only one p may be 1 mod 8");
        unity
    }

    fn new<F: Field>() -> Self {
        let mut base = power(F::splat(&NON_SQUARE), &F::MODULUS.shr_vartime(TWOS));
        let mut powers = Vec::new();
        for _ in 0..PLACES {
            let mut power = F::one();
            for _ in 0..RADIX {
                powers.extend_from_slice(&power.first_lane().as_words()[..F::WORDS]);
                power = power.product(base);
            }
            base = power;
        }
        let last_place = powers.iter().step_by(F::WORDS).skip((PLACES - 1) * RADIX);
        let digits: HashMap<_, _> = last_place.copied().zip(0..).collect();
        assert!(digits.len() == RADIX && base.first_lane() == Int::ONE, "g has order 2^{TWOS}");
        Self { powers, digits }
    }

    /// For each lane, the k of `places` digits with value·h^k = 1, where
    /// h = g^(RADIX^(PLACES − `places`)). Zero has none, and gets any.
    fn cancelling_exponents<F: Field>(&self, value: F, places: usize) -> Exponents {
        let mut k = Exponents::default();
        if places == 1 {
            let mut words = Vec::with_capacity(F::LANES * F::WORDS);
            value.push_words(&mut words);
            for (k, lowest) in k.iter_mut().zip(words.iter().step_by(F::WORDS)) {
                *k = ((RADIX - self.digits.get(lowest).unwrap_or(&0)) % RADIX) as u128;
            }
            return k;
        }
        let (lower, upper) = (places.div_ceil(2), places / 2);
        let low = self.cancelling_exponents(square_repeatedly(&value, upper * DIGIT_BITS), lower);
        let rest = self.times_power(value, &low, PLACES - places, lower);
        let high = self.cancelling_exponents(rest, upper);
        for lane in 0..F::LANES {
            k[lane] = high[lane] << (lower * DIGIT_BITS) | low[lane];
        }
        k
    }

    /// value·g^(k·RADIX^`first`) in each lane, for its k of `places` digits.
    fn times_power<F: Field>(&self, value: F, k: &Exponents, first: usize, places: usize) -> F {
        let mut factors: [&[u64]; MAX_LANES] = Default::default();
        (0..places).fold(value, |product, place| {
            for lane in 0..F::LANES {
                let digit = (k[lane] >> (place * DIGIT_BITS)) as usize % RADIX;
                factors[lane] = &self.powers[((first + place) * RADIX + digit) * F::WORDS..];
            }
            product.product(F::from_words(&factors[..F::LANES]))
        })
    }
}
