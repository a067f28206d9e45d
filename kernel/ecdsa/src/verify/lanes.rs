//! The `lanes` method: each signature is checked exactly, and the batch shares only the work.

use super::equation::{matching_lanes, scalars};
use super::workload::{Combined, Workload};
use crate::backend::{Arithmetic, Job};
use crate::field::Field;
use crate::field::column::Rows;

/// Judges the signatures at `indices`, whose r and s are in range. Gives how many met a rare case.
pub struct Check<'a> {
    pub workload: &'a Workload<'a>,
    pub indices: &'a [usize],
    /// By index in the batch.
    pub holds: &'a mut [bool],
}

impl Job for Check<'_> {
    type Output = usize;

    fn run<A: Arithmetic>(self) -> usize {
        let all = self.workload.batch.signatures();
        let signatures =
            |indices: &[usize]| indices.iter().map(|&index| &all[index]).collect::<Vec<_>>();
        let terms = |indices: &[usize]| {
            let (u, v) = scalars::<A>(&signatures(indices));
            (u.to_ints(indices.len()), v.to_ints(indices.len()))
        };
        let compare = |nonces: Combined<A::Fp>| {
            let signatures = signatures(nonces.items);
            let vectors = nonces.points.iter().zip(signatures.chunks(A::Fp::LANES));
            let matching =
                Rows(vectors.map(|(point, lanes)| matching_lanes::<A>(point, lanes)).collect());
            for (row, index) in nonces.settled() {
                self.holds[index] = matching.contains::<A::Fp>(row);
            }
        };
        self.workload.combine::<A>(self.indices, |index| all[index].key, terms, compare)
    }
}
