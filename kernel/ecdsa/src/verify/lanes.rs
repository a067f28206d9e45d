//! The `lanes` method: each signature is checked exactly, and the batch shares only the work.

use super::equation::{matching_lanes, scalars};
use super::workload::Workload;
use crate::backend::{Arithmetic, Job};
use crate::field::Field;
use crate::field::column::Rows;

/// Gives each of the `indices`, whose r and s are in range, and whether that signature holds:
/// `None` where the incomplete formulas met P ± P.
pub struct Check<'a> {
    pub workload: &'a Workload<'a>,
    pub indices: &'a [usize],
}

impl Job for Check<'_> {
    type Output = Vec<(usize, Option<bool>)>;

    fn run<A: Arithmetic>(self) -> Self::Output {
        let all = self.workload.batch.signatures();
        let mut answers = Vec::with_capacity(self.indices.len());
        for run in self.workload.runs(self.indices, |index| all[index].key) {
            let signatures: Vec<_> = run.iter().map(|&index| &all[index]).collect();
            let keys: Vec<_> = signatures.iter().map(|signature| signature.key).collect();
            let (u, v) = scalars::<A>(&signatures);
            let (points, spoiled) =
                self.workload.combine::<A>(&keys, &u.to_ints(run.len()), &v.to_ints(run.len()));
            let vectors = points.iter().zip(signatures.chunks(A::Fp::LANES));
            let matching =
                Rows(vectors.map(|(point, lanes)| matching_lanes::<A>(point, lanes)).collect());
            answers.extend(run.into_iter().enumerate().map(|(row, index)| {
                (index, (!spoiled.contains::<A::Fp>(row)).then(|| matching.contains::<A::Fp>(row)))
            }));
        }
        answers
    }
}
