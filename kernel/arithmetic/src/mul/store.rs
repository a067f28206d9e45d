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
        Self { ops, words: Vec::new() }
    }

    /// Appends every row of `points`, and returns the index of the first.
    pub fn extend(&mut self, points: &Affine) -> usize {
        let first = self.words.len() / self.ops.point_words();
        self.ops.store(points, &mut self.words);
        first
    }

    /// A row for each of the `members`.
    pub fn load(&self, members: Vec<Member>) -> Affine {
        self.with_entries(members, |entries| {
            self.ops.prefetch(entries);
            self.ops.load(entries)
        })
    }

    /// Adds one of the `members` to each of the `sums`, as `CurveOps::add_round` does.
    pub(super) fn add_round(&self, sums: &mut Affine, members: Vec<Member>) -> Option<Rows> {
        self.with_entries(members, |entries| self.ops.add_round(sums, entries, Entries::default()))
    }

    fn with_entries<T>(&self, mut members: Vec<Member>, work: impl FnOnce(Entries) -> T) -> T {
        let last = members.last().copied().unwrap_or_default();
        members.resize(members.len().next_multiple_of(self.ops.lanes()), last);
        work(Entries { tables: &vec![&self.words[..]; members.len()], members: &members })
    }
}
