//! The `lanes` method: each signature is checked exactly, and the batch shares only the work.

use std::cell::RefCell;

use foldhash::HashMap;
use sigfleet_arithmetic::int::Int;
use sigfleet_arithmetic::mul::straus::{OddMultiples, WIDTH_FOR_ONE_SUM, sum_prepared};
use sigfleet_arithmetic::mul::table::VECTORS_FOR_DOUBLING;
use sigfleet_arithmetic::{Backend, Curve, CurveOps, Jacobian};

use crate::equation::Share;
use crate::individual;
use crate::key::{PublicKey, pack_points};
use crate::outcome::Outcome;
use crate::tables::Tables;
use crate::workload::Workload;

/// G then has 256 multiples, which cost about as much as two signatures.
const GENERATOR_WIDTH: usize = 10;

pub fn verify(share: Share, tables: &Tables, outcome: &mut Outcome) {
    let workload = Workload::of_share(share, tables);
    let key_of = |index: usize| share.batch.entries()[index].key();
    let (mut indices, without_table): (Vec<usize>, Vec<usize>) =
        share.indices.iter().partition(|&&index| workload.has_table(key_of(index)));
    // Fewer are quicker one by one: they would leave half a vector empty, or share no rounds.
    let min_for_throwaway_tables = if share.ops.lanes() == 1 { VECTORS_FOR_DOUBLING } else { 5 };
    if without_table.len() < min_for_throwaway_tables {
        individual::verify_each_by(share.with(&without_table), &mut outcome.holds, combine_alone);
    } else {
        indices.extend(without_table);
    }

    for run in workload.runs(&indices, key_of) {
        let signatures = share.with(&run.items);
        let nonces = workload.combine(&run, signatures.scalars());
        signatures.compare(|x| nonces.rows_with_x(x), &mut outcome.holds);
        outcome.redone += nonces.redone;
    }
}

/// uG + vQ in a field of one lane, which cannot read the tables of a vector backend.
fn combine_alone(ops: &CurveOps, u: Int, v: Int, key: &PublicKey) -> Jacobian {
    thread_local! {
        static GENERATORS: RefCell<HashMap<(Backend, Curve), OddMultiples>> = RefCell::default();
    }
    let multiples = |point, width| OddMultiples::of(ops, &pack_points(ops, &[point]), width);
    let generator = PublicKey::generator(ops.curve);
    GENERATORS.with_borrow_mut(|generators| {
        let kept = generators.entry((ops.backend, ops.curve));
        let of_generator = kept.or_insert_with(|| multiples(&generator, GENERATOR_WIDTH));
        sum_prepared(ops, &[(&[u], of_generator), (&[v], &multiples(key, WIDTH_FOR_ONE_SUM))])
    })
}
