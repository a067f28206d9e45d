//! Points kept by index, so that any lane can load any of them.

use crate::column::Rows;
use crate::ops::CurveOps;
use crate::point::entries::{Entries, Member};
use crate::point::forms::Affine;

/// A growing table of points. Where its methods take members, spare lanes repeat the last.
pub struct Store<'a> {
    pub ops: &'a CurveOps,
    words: Vec<u64>,
}

impl<'a> Store<'a> {
    pub fn new(ops: &'a CurveOps) -> Self {
        Self::with_capacity(ops, 0)
    }

    pub fn with_capacity(ops: &'a CurveOps, points: usize) -> Self {
        Self { ops, words: Vec::with_capacity(points * ops.point_words()) }
    }

    /// Appends every row of `points`, and returns the index of the first.
    pub fn extend(&mut self, points: &Affine) -> usize {
        let first = self.words.len() / self.ops.point_words();
        self.ops.store(points, &mut self.words);
        first
    }

    /// A row for each of the `members`.
    pub fn load(&self, mut members: Vec<Member>) -> Affine {
        self.fill_lanes(&mut members);
        self.prefetch(&members);
        self.ops.load(Entries { tables: &self.tables(members.len()), members: &members })
    }

    pub(super) fn prefetch(&self, members: &[Member]) {
        self.ops.prefetch(Entries { tables: &self.tables(members.len()), members });
    }

    /// Adds one of the `members` to each of the `sums`, as `CurveOps::add_round` does. The `next`
    /// round's members, which are no more than these, are fetched meanwhile.
    pub(super) fn add_round(
        &self,
        sums: &mut Affine,
        mut members: Vec<Member>,
        next: &[Member],
    ) -> Option<Rows> {
        self.fill_lanes(&mut members);
        let tables = &self.tables(members.len());
        let next = Entries { tables: &tables[..next.len()], members: next };
        self.ops.add_round(sums, Entries { tables, members: &members }, next)
    }

    /// Every row reads the same table.
    fn tables(&self, rows: usize) -> Vec<&[u64]> {
        vec![&self.words; rows]
    }

    fn fill_lanes(&self, members: &mut Vec<Member>) {
        let last = members.last().copied().unwrap_or_default();
        members.resize(members.len().next_multiple_of(self.ops.lanes()), last);
    }
}
