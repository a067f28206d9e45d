//! How a loop finds stored points.

use std::ops::Range;

use crate::field::traits::{Field, Lanes};
use crate::prefetch::prefetch;

/// The point at an index of a table, or its negative.
#[derive(Clone, Copy, Default)]
pub struct Member(u32);

impl Member {
    #[inline(always)]
    pub fn at(index: usize) -> Self {
        Self(u32::try_from(2 * index).expect("a batch is far smaller"))
    }

    #[inline(always)]
    pub fn negated_if(self, negate: bool) -> Self {
        Self(self.0 ^ u32::from(negate))
    }

    /// The same member of a part of a table, which begins at index `first`.
    #[inline(always)]
    pub(crate) fn after(self, first: usize) -> Self {
        Self(self.0 + Self::at(first).0)
    }

    /// Where its words begin.
    #[inline(always)]
    fn start<F: Field>(self) -> usize {
        (self.0 / 2) as usize * 2 * F::WORDS
    }
}

/// One stored point for each row of a column, spare lanes included.
#[derive(Clone, Copy, Default)]
pub struct Entries<'a> {
    /// For each row, the words of its table.
    pub tables: &'a [&'a [u64]],
    pub members: &'a [Member],
}

impl Entries<'_> {
    pub fn slice(&self, rows: Range<usize>) -> Self {
        Self { tables: &self.tables[rows.clone()], members: &self.members[rows] }
    }

    /// The x and y of the vector at a `position` as they are stored, and the lanes to be negated.
    #[inline(always)]
    pub(super) fn load<F: Field>(&self, position: usize) -> (F, F, Lanes) {
        let tables = &self.tables[position * F::LANES..][..F::LANES];
        let members = &self.members[position * F::LANES..][..F::LANES];
        let (x, y) = F::load_pairs(
            #[inline(always)]
            |lane| {
                let start = members[lane].start::<F>();
                &tables[lane][start..start + 2 * F::WORDS]
            },
        );
        let mut negative = 0;
        for (lane, member) in members.iter().enumerate() {
            negative |= (member.0 as Lanes & 1) << lane;
        }
        (x, y, negative)
    }

    /// Starts to fetch `count` rows from `first` on, if there are any such.
    #[inline(always)]
    pub(super) fn prefetch<F: Field>(&self, first: usize, count: usize) {
        let rows = first..first + count;
        let (Some(tables), Some(members)) = (self.tables.get(rows.clone()), self.members.get(rows))
        else {
            return;
        };
        for row in 0..count {
            let entry = tables[row].as_ptr().wrapping_add(members[row].start::<F>());
            prefetch(entry);
            // Only entries of eight words never straddle two cache lines.
            if F::WORDS != 4 {
                prefetch(entry.wrapping_add(2 * F::WORDS - 1));
            }
        }
    }
}
