//! Textbook verification of one signature: the baseline, and the fallback of A1, A2 and A3.

use sigfleet_arithmetic::CurveOps;
use sigfleet_arithmetic::mul::straus;

use crate::equation::Share;
use crate::key::{PublicKey, pack_points};

/// Verifies each signature on its own, in fields of one lane. `holds` is by index in the batch.
pub fn verify_each(Share { ops, batch, indices }: Share, holds: &mut [bool]) {
    let ops = &CurveOps::new(ops.backend.with_one_lane(), ops.curve);
    let generator = PublicKey::generator(ops.curve);
    for &index in indices {
        let one = Share { ops, batch, indices: &[index] };
        let (u, v) = one.scalars();
        let points = pack_points(ops, &[&generator, batch.key(batch.entries()[index].key())]);
        let sum = straus::sum(ops, &[u.to_ints(1)[0], v.to_ints(1)[0]], &points);
        let (point, infinite) = sum.normalize();
        one.compare(&point, &infinite, holds);
    }
}
