//! Reduction modulo a prime of `N` words, by the cheapest way that its shape allows.

use std::marker::PhantomData;

use crate::field::traits::Modulus;
use crate::field::words::{self, Multiplier, Plain, Wide};
use crate::int::{self, Int};

pub const fn limbs<const N: usize>(value: &Int) -> [u64; N] {
    *value.as_words().first_chunk().expect("no wider than Int")
}

#[derive(Clone, Copy)]
enum Shape {
    /// 2ᵏ − 1, as on P-521. R is 1.
    Mersenne,
    /// 2ᵏ − c with c below 2⁴⁸, and k = 64N as on secp256k1, or 64N − 1 as on Ed25519. R is 1.
    Crandall,
    /// In p + 1, words 0, 2, 4, … are zero, as on P-256. R is 2^(64N).
    Sparse,
    /// R is 2^(64N).
    Other,
}

impl Shape {
    const fn of<const N: usize>(p: &Int) -> Self {
        let above = p.wrapping_add(&Int::ONE);
        let bits = p.bit_width_vartime();
        let complement = Int::ONE.unbounded_shl_vartime(bits).wrapping_sub(p);
        let mut word = 0;
        while word < N && above.as_words()[word] == 0 {
            word += 2;
        }
        if above.trailing_zeros_vartime() == bits {
            Self::Mersenne
        } else if N > 2 && bits + 1 >= 64 * N as u32 && complement.bit_width_vartime() <= 48 {
            Self::Crandall
        } else if word == N {
            Self::Sparse
        } else {
            Self::Other
        }
    }
}

/// The constants and the reduction of one modulus.
pub struct Prime<M, const N: usize>(PhantomData<M>);

impl<M: Modulus, const N: usize> Prime<M, N> {
    pub const P: [u64; N] = limbs(&M::VALUE);
    pub const R: [u64; N] = limbs(&int::power_of_two(Self::R_BITS, &M::VALUE));
    pub const R_SQUARED: [u64; N] = limbs(&int::power_of_two(2 * Self::R_BITS, &M::VALUE));
    /// Short, and chosen for its easy reduction: no curve's order is.
    pub const IS_CHEAP: bool =
        N <= 4 && (matches!(Self::SHAPE, Shape::Crandall) || matches!(Self::P[0], 1 | u64::MAX));

    const SHAPE: Shape = Shape::of::<N>(&M::VALUE);
    const R_BITS: usize = match Self::SHAPE {
        Shape::Mersenne | Shape::Crandall => 0,
        Shape::Sparse | Shape::Other => 64 * N,
    };
    const P_PLUS_ONE: [u64; N] = limbs(&M::VALUE.wrapping_add(&Int::ONE));
    const MINUS_INVERSE: u64 = int::negated_inverse_word(&M::VALUE);
    const SPARE_BITS: u32 = Self::P[N - 1].leading_zeros();

    /// `product`/R mod p, for a `product` below p·2^(bits of p).
    #[inline(always)]
    pub fn reduce(multiplier: impl Multiplier, product: Wide<N>) -> [u64; N] {
        match Self::SHAPE {
            Shape::Mersenne => Self::fold_bits(product),
            Shape::Crandall => Self::fold_words(multiplier, product),
            Shape::Sparse | Shape::Other => Self::montgomery(multiplier, product),
        }
    }

    /// Reduces `limbs` + `carry`·2^(64N), which is below 2p.
    #[inline(always)]
    pub fn reduce_once(limbs: [u64; N], carry: u8) -> [u64; N] {
        if Self::P[N - 1].leading_ones() < 32 {
            return Self::subtract_if_able(limbs, carry);
        }
        // p is so near 2^(64N) that the carry nearly always decides.
        let p_if_carried = words::masked(Self::P, u64::from(carry).wrapping_neg());
        Self::reduce_rarely(words::subtract(limbs, p_if_carried).0, 0)
    }

    /// The same, where chance nearly never gives p or more.
    #[inline(always)]
    fn reduce_rarely(limbs: [u64; N], carry: u8) -> [u64; N] {
        if carry == 0 && limbs[N - 1] < Self::P[N - 1] {
            return limbs;
        }
        rarely();
        Self::subtract_if_able(limbs, carry)
    }

    #[inline(always)]
    fn subtract_if_able(limbs: [u64; N], carry: u8) -> [u64; N] {
        let (less_p, borrow) = words::subtract(limbs, Self::P);
        let (was_below_p, _) = words::subtract_with_borrow(carry.into(), 0, borrow);
        words::add(less_p, words::masked(Self::P, was_below_p)).0
    }

    /// 2ᵏ ≡ 1, so the bits from k up are added to those below.
    #[inline(always)]
    fn fold_bits(product: Wide<N>) -> [u64; N] {
        let from_top = &product.as_flattened()[N - 1..];
        let high = std::array::from_fn(|i| {
            from_top[i] >> (64 - Self::SPARE_BITS) | from_top[i + 1] << Self::SPARE_BITS
        });
        let mut low = product[0];
        low[N - 1] &= Self::P[N - 1];
        Self::reduce_once(words::add(low, high).0, 0)
    }

    /// 2ᵏ ≡ c, so the high half times c·2^(64N − k) is added to the low. What that leaves above
    /// bit k fits a word, and is folded likewise.
    #[inline(always)]
    fn fold_words(multiplier: impl Multiplier, [low, high]: Wide<N>) -> [u64; N] {
        let c = Self::P[0].wrapping_neg();
        let (lowest, upper) = multiplier.add_scaled(low, &high, c << Self::SPARE_BITS);
        let (mut kept, mut excess) = (words::shift_up(upper, lowest), upper[N - 1]);
        if Self::SPARE_BITS == 1 {
            excess = excess << 1 | kept[N - 1] >> 63;
            kept[N - 1] &= u64::MAX >> 1;
        }
        let mut folded = [0; N];
        [folded[0], folded[1]] = multiplier.word_product(excess, c);
        let (sum, carry) = words::add(kept, folded);
        Self::reduce_rarely(sum, carry)
    }

    /// Each turn adds the m·p that clears the lowest word, and drops that word. Of the low half,
    /// at most p is left; the high half is below p.
    #[inline(always)]
    fn montgomery(multiplier: impl Multiplier, [mut low, high]: Wide<N>) -> [u64; N] {
        for _ in 0..N {
            low = match Self::SHAPE {
                Shape::Sparse => {
                    words::add(words::shift_down(low, 0), Self::spread(multiplier, low[0])).0
                }
                _ => {
                    let m = low[0].wrapping_mul(Self::MINUS_INVERSE);
                    multiplier.add_scaled(low, &Self::P, m).1
                }
            };
        }
        let (sum, carry) = words::add(low, high);
        // With spare bits, the high half is tiny beside p.
        if Self::SPARE_BITS >= 16 {
            Self::reduce_rarely(sum, 0)
        } else {
            Self::reduce_once(sum, carry)
        }
    }

    /// m·(p + 1)/2⁶⁴ for a sparse p, whose words' products do not overlap. As p ≡ −1 mod 2⁶⁴, m is
    /// the lowest word itself, and this is that word plus m·p, over 2⁶⁴.
    #[inline(always)]
    fn spread(multiplier: impl Multiplier, m: u64) -> [u64; N] {
        let mut words = [0; N];
        for (i, pair) in words.as_chunks_mut().0.iter_mut().enumerate() {
            *pair = match Self::P_PLUS_ONE[2 * i + 1] {
                // The compiler makes shifts of this.
                word if word.is_power_of_two() => Plain.word_product(m, word),
                word => multiplier.word_product(m, word),
            };
        }
        words
    }
}

/// Tells the compiler to keep a branch, and to expect the other way.
#[cold]
fn rarely() {}
