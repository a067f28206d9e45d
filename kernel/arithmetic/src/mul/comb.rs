//! Signed combs (Lim and Lee, 1994; Hamburg, 2012): a scalar as a few digits that index a table.
//!
//! Any k is Σ ±2ⁱ mod n over i < N, if 2ᴺ > n: the signs are the bits of (k + 2ᴺ − 1)/2 mod n. A digit
//! takes the signs of `teeth` places that lie `spacing` apart, and a table has an entry for each
//! choice of them. The digit one place higher uses the same entries, doubled. So k·P costs
//! `rows`·`spacing` additions and `spacing` − 1 doublings, and no digit is zero.

use crate::backend::Backend;
use crate::column::Column;
use crate::int::{self, Int};
use crate::point::entries::Member;

/// The shape of a table, and so of the digits that index it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Comb {
    pub teeth: usize,
    pub rows: usize,
    pub spacing: usize,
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

    /// The entries that each scalar picks: a column of them for each offset below `spacing` and,
    /// within it, each row. Every loop runs across the scalars, so the compiler makes vectors of it.
    pub(super) fn digits(self, backend: Backend, scalars: &Column) -> Vec<Member> {
        let (count, pieces) = (scalars.rows(), self.signs(scalars));
        let mut digits = Vec::with_capacity(self.spacing * self.rows * count);
        let mut signs = vec![0u16; count];
        backend.compiled(
            #[inline(always)]
            || {
                for number in 0..self.spacing * self.rows {
                    let (offset, row) = (number / self.rows, number % self.rows);
                    signs.fill(0);
                    for tooth in 0..self.teeth {
                        let place = (row * self.teeth + tooth) * self.spacing + offset;
                        for (signs, piece) in signs.iter_mut().zip(&pieces[place / 16 * count..]) {
                            *signs |= (piece >> (place % 16) & 1) << tooth;
                        }
                    }
                    // The last tooth of every entry is positive; the others are their negatives.
                    let (first, last) = (row * self.entries_per_row(), self.teeth - 1);
                    digits.resize((number + 1) * count, Member::default());
                    for (digit, &signs) in digits[number * count..].iter_mut().zip(&signs) {
                        let is_negative = signs >> last == 0;
                        let index = if is_negative { !signs } else { signs } & ((1 << last) - 1);
                        *digit =
                            Member::at(usize::from(index)).negated_if(is_negative).after(first);
                    }
                }
            },
        );
        digits
    }

    /// The signs in pieces of 16, lowest first: a column for each piece.
    fn signs(self, scalars: &Column) -> Vec<u16> {
        let (n, count) = (scalars.field().modulus(), scalars.rows());
        let all_ones = int::power_of_two(self.places(), n).wrapping_sub(&Int::ONE);
        let half = n.shr_vartime(1).wrapping_add(&Int::ONE);
        let signs = (&(scalars + &scalars.filled(&all_ones)) * &scalars.filled(&half)).to_words();

        let width = int::word_count(n);
        let mut pieces = vec![0; self.places().div_ceil(16) * count];
        for (number, pieces) in pieces.chunks_mut(count).enumerate().take(4 * width) {
            for (piece, signs) in pieces.iter_mut().zip(signs.chunks_exact(width)) {
                *piece = (signs[number / 4] >> (number % 4 * 16)) as u16;
            }
        }
        pieces
    }
}
