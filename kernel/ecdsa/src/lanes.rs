//! The `lanes` method: each signature is checked exactly, and the batch shares only the work.

use sigfleet_arithmetic::mul::table::VECTORS_FOR_DOUBLING;

use crate::equation::Share;
use crate::individual;
use crate::outcome::Outcome;
use crate::tables::Tables;
use crate::workload::Workload;

pub fn verify(share: Share, tables: &Tables, outcome: &mut Outcome) {
    let workload = Workload::of_share(share, tables);
    let key_of = |index: usize| share.batch.entries()[index].key();
    let (mut indices, without_table): (Vec<usize>, Vec<usize>) =
        share.indices.iter().partition(|&&index| workload.has_table(key_of(index)));
    // Fewer are quicker one by one: they would leave half a vector empty, or share no rounds.
    let min_for_throwaway_tables = if share.ops.lanes() == 1 { VECTORS_FOR_DOUBLING } else { 5 };
    if without_table.len() < min_for_throwaway_tables {
        individual::verify_each(share.with(&without_table), &mut outcome.holds);
    } else {
        indices.extend(without_table);
    }

    for run in workload.runs(&indices, key_of) {
        let signatures = share.with(&run.items);
        let nonces = workload.combine(&run, signatures.scalars());
        signatures.compare(&nonces.points, &nonces.infinite, &mut outcome.holds);
        outcome.redone += nonces.redone;
    }
}
