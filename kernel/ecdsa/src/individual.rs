//! Textbook verification of one signature: the baseline, and the fallback of A1, A2 and A3.

use sigfleet_arithmetic::int::Int;
use sigfleet_arithmetic::mul::straus;
use sigfleet_arithmetic::{CurveOps, Jacobian};

use crate::equation::Share;
use crate::key::{PublicKey, pack_points};

/// Verifies each signature on its own, with no table. `holds` is by index in the batch.
pub fn verify_each(share: Share, holds: &mut [bool]) {
    let generator = PublicKey::generator(share.ops.curve);
    verify_each_by(share, holds, |ops, u, v, key| {
        straus::sum(ops, &[u, v], &pack_points(ops, &[&generator, key]))
    });
}

/// The same, where `combine` gives uG + vQ in fields of one lane.
pub fn verify_each_by(
    Share { ops, batch, indices }: Share,
    holds: &mut [bool],
    combine: impl Fn(&CurveOps, Int, Int, &PublicKey) -> Jacobian,
) {
    let ops = &CurveOps::new(ops.backend.with_one_lane(), ops.curve);
    for &index in indices {
        let one = Share { ops, batch, indices: &[index] };
        let ((u, v), key) = (one.scalars(), batch.key(batch.entries()[index].key()));
        let nonce = combine(ops, u.to_ints(1)[0], v.to_ints(1)[0], key);
        one.compare(|x| nonce.rows_with_x(x), holds);
    }
}
