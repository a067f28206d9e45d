//! Finding and loading the table entries that digits select, one per lane.

use super::digits::{Digits, Window};
use crate::field::prefetch::{Level, prefetch};
use crate::field::{Field, Lanes};
use crate::point::Affine;

/// A scalar, and rows of multiples of the point that it multiplies.
#[derive(Clone, Copy)]
pub struct Term<'a> {
    pub rows: &'a [u64],
    pub digits: Digits,
}

/// Repeats the last term until the terms fill whole vectors.
pub fn pad<F: Field>(terms: &mut Vec<Term>) {
    if let Some(&last) = terms.last() {
        terms.resize(terms.len().next_multiple_of(F::LANES), last);
    }
}

/// A table entry that is found but not yet loaded, so that there is time to prefetch it.
pub type Entry<'a> = &'a [u64];

/// Fills `entries`, one per lane, from `row` of the first `terms`, by their digits at `place`.
/// Gives the lanes whose digit is negative.
#[inline(always)]
pub fn find<'a, F: Field>(
    entries: &mut [Entry<'a>],
    terms: &[Term<'a>],
    (row, place): (usize, usize),
    window: Window,
) -> Lanes {
    let mut negative = 0;
    for (lane, (entry, term)) in entries[..F::LANES].iter_mut().zip(&terms[..F::LANES]).enumerate()
    {
        let digit = term.digits.get(place, window);
        let start = (row * window.magnitudes() + digit.index) * Affine::<F>::WORDS;
        *entry = &term.rows[start..start + Affine::<F>::WORDS];
        negative |= Lanes::from(digit.is_negative) << lane;
    }
    negative
}

#[inline(always)]
pub fn prefetch_all<F: Field>(entries: &[Entry], level: Level) {
    for entry in &entries[..F::LANES] {
        prefetch(entry.as_ptr(), level);
        // Only entries of eight words never straddle two cache lines.
        if Affine::<F>::WORDS != 8 {
            prefetch(entry.as_ptr_range().end.wrapping_sub(1), level);
        }
    }
}

#[inline(always)]
pub fn load<F: Field>(entries: &[Entry], negative: Lanes) -> Affine<F> {
    let entries = &entries[..F::LANES];
    Affine::load(
        #[inline(always)]
        |lane| entries[lane],
        negative,
    )
}
