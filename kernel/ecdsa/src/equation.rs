//! The steps of ECDSA verification (FIPS 186-5, section 6.4.2) that every algorithm shares.

use sigfleet_arithmetic::{Column, CurveOps, Rows};

use crate::batch::{Batch, Number};

/// Some signatures of a batch, all on one curve and with r and s in range.
#[derive(Clone, Copy)]
pub struct Share<'a> {
    pub ops: &'a CurveOps,
    pub batch: &'a Batch,
    pub indices: &'a [usize],
}

impl<'a> Share<'a> {
    /// Other signatures of the same batch and curve.
    pub fn with(self, indices: &'a [usize]) -> Self {
        Self { indices, ..self }
    }

    fn words(self, number: Number) -> impl Iterator<Item = &'a [u64]> {
        self.indices.iter().map(move |&index| self.batch.words(index, number))
    }

    /// Each r, as a coordinate.
    pub fn r_as_x(self) -> Column {
        Column::of_words(self.ops.coordinates, self.words(Number::R))
    }

    /// Steps 4 and 5: u = e/s and v = r/s, with one shared inversion.
    pub fn scalars(self) -> (Column, Column) {
        let column = |number| Column::of_words(self.ops.scalars, self.words(number));
        let over_s = column(Number::S).reciprocal();
        (&column(Number::E) * &over_s, &column(Number::R) * &over_s)
    }

    /// Steps 7 to 9: a signature holds if its point R is finite and x(R) mod n = r. `rows_with_x`
    /// gives the signatures whose R is finite and at some x. `holds` is by index in the batch.
    ///
    /// As p < 2n, that means x(R) = r, or x(R) = r + n where r + n < p. Chance never gives the
    /// second case, but a signer can.
    pub fn compare(self, rows_with_x: impl Fn(&Column) -> Rows, holds: &mut [bool]) {
        let (r, entries) = (self.r_as_x(), self.batch.entries());
        let mut matching = rows_with_x(&r);
        let mut wrapped = Rows(self.indices.iter().map(|&index| entries[index].may_wrap).collect());
        if !wrapped.is_empty() {
            wrapped.restrict_to(&rows_with_x(&(&r + &r.filled(&self.ops.params().n))));
            matching.include(&wrapped);
        }
        self.indices.iter().zip(matching.0).for_each(|(&index, matches)| holds[index] = matches);
    }
}
