//! The `lanes` method: each signature is checked exactly, and the batch shares only the work.

use super::equation::{matching_lanes, scalars};
use super::individual;
use super::workload::Workload;
use crate::backend::{Arithmetic, Job};
use crate::field::Field;
use crate::mul::table::VECTORS_FOR_DOUBLING;
use crate::point::Jacobian;

/// Judges the signatures at `indices`, whose r and s are in range. Gives how many vectors met
/// a rare case.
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
        let has_table = |index: &&usize| self.workload.has_table(all[**index].key);
        let (mut indices, without_table): (Vec<usize>, Vec<usize>) =
            self.indices.iter().partition(has_table);
        if without_table.len() < fewest_for_throwaway_tables::<A::Fp>() {
            individual::check_each(self.workload.batch, &without_table, self.holds);
        } else {
            indices.extend(without_table);
        }

        let signatures =
            |indices: &[usize]| indices.iter().map(|&index| &all[index]).collect::<Vec<_>>();
        let terms = |indices: &[usize]| scalars::<A>(&signatures(indices));
        let compare = |indices: &[usize], nonces: Vec<Jacobian<A::Fp>>| {
            let signatures = signatures(indices);
            let vectors = indices.chunks(A::Fp::LANES).zip(signatures.chunks(A::Fp::LANES));
            for (nonce, (indices, signatures)) in nonces.iter().zip(vectors) {
                let matching = matching_lanes::<A>(nonce, signatures);
                for (lane, &index) in indices.iter().enumerate() {
                    self.holds[index] = matching >> lane & 1 == 1;
                }
            }
        };
        self.workload.combine::<A>(&indices, |index| all[index].key, terms, compare)
    }
}

/// Fewer are quicker one by one: they would leave half a vector empty, or have no rounds to share.
fn fewest_for_throwaway_tables<F: Field>() -> usize {
    if F::LANES == 1 { VECTORS_FOR_DOUBLING } else { 5 }
}
