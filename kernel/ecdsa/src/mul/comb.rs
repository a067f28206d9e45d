//! Signed combs (Lim and Lee, 1994; Hamburg, 2012): a scalar as a few digits that index a table.
//!
//! Any k is Σ ±2ⁱ mod n over i < N, if 2ᴺ > n: the signs are the bits of (k + 2ᴺ − 1)/2 mod n. A digit
//! takes the signs of `teeth` places that lie `spacing` apart, and a table has an entry for each
//! choice of them. The digit one place higher uses the same entries, doubled. So k·P costs
//! `rows`·`spacing` additions and `spacing` − 1 doublings, and no digit is zero.

use crate::field::Field;
use crate::field::column::Column;
use crate::int::{self, Int};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Comb {
    pub teeth: usize,
    pub rows: usize,
    pub spacing: usize,
}

/// An entry of a row, or its negative. The last tooth of every entry is positive.
#[derive(Clone, Copy)]
pub struct Digit(u16);

impl Digit {
    #[inline(always)]
    pub fn index(self) -> usize {
        usize::from(self.0 >> 1)
    }

    #[inline(always)]
    pub fn is_negative(self) -> bool {
        self.0 & 1 == 1
    }
}

impl Comb {
    /// For any scalar below n if `bits` is the length of n, else for odd ones of up to `bits`.
    pub fn new(teeth: usize, rows: usize, bits: usize) -> Self {
        assert!((2..=16).contains(&teeth));
        Self { teeth, rows, spacing: bits.div_ceil(teeth * rows) }
    }

    pub fn entries_per_row(self) -> usize {
        1 << (self.teeth - 1)
    }

    fn places(self) -> usize {
        self.rows * self.teeth * self.spacing
    }

    /// The digits of the first `count` scalars: `count` for each offset below `spacing` and, within
    /// it, each row. Every loop runs across the scalars, so the compiler makes vectors of it.
    pub fn digits<F: Field>(self, scalars: &Column<F>, count: usize) -> Vec<Digit> {
        let pieces = self.signs(scalars, count);
        let mut digits = vec![Digit(0); self.spacing * self.rows * count];
        F::compiled(
            #[inline(always)]
            || {
                for (number, digits) in digits.chunks_mut(count).enumerate() {
                    let (offset, row) = (number / self.rows, number % self.rows);
                    for tooth in 0..self.teeth {
                        let place = (row * self.teeth + tooth) * self.spacing + offset;
                        let pieces = &pieces[place / 16 * count..];
                        for (Digit(signs), piece) in digits.iter_mut().zip(pieces) {
                            *signs |= (piece >> (place % 16) & 1) << tooth;
                        }
                    }
                    let index_mask = self.entries_per_row() as u16 - 1;
                    for Digit(signs) in digits {
                        let is_negative = *signs >> (self.teeth - 1) ^ 1;
                        let index = (*signs ^ is_negative.wrapping_neg()) & index_mask;
                        *signs = index << 1 | is_negative;
                    }
                }
            },
        );
        digits
    }

    /// The signs in pieces of 16, lowest first: `count` for each piece.
    fn signs<F: Field>(self, scalars: &Column<F>, count: usize) -> Vec<u16> {
        let all_ones = int::power_of_two(self.places(), &F::MODULUS).wrapping_sub(&Int::ONE);
        let half = F::MODULUS.shr_vartime(1).wrapping_add(&Int::ONE);
        let signs = scalars.shifted_and_scaled(&all_ones, &half).to_ints(count);

        let mut pieces = vec![0; self.places().div_ceil(16) * count];
        for (number, pieces) in pieces.chunks_mut(count).enumerate().take(4 * F::WORDS) {
            for (piece, signs) in pieces.iter_mut().zip(&signs) {
                *piece = (signs.as_words()[number / 4] >> (number % 4 * 16)) as u16;
            }
        }
        pieces
    }
}
