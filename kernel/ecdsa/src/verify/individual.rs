//! Textbook verification of one signature: the baseline, and the fallback of A1, A2 and A3.

use super::equation::{matching_lanes, scalars};
use crate::backend::{Arithmetic, Job, dispatch_portable};
use crate::batch::{Batch, Signature};
use crate::key::PublicKey;
use crate::mul::straus;
use crate::point::{Affine, Coefficient};

/// Judges the signatures at `indices`, whose r and s are in range. `holds` is by index in the batch.
pub fn check_each(batch: &Batch, indices: &[usize], holds: &mut [bool]) {
    for &index in indices {
        let signature = &batch.signatures()[index];
        let key = batch.key(signature.key);
        holds[index] = dispatch_portable(key.curve(), Check(key, signature));
    }
}

struct Check<'a>(&'a PublicKey, &'a Signature);

impl Job for Check<'_> {
    type Output = bool;

    fn run<A: Arithmetic>(self) -> bool {
        let Self(key, signature) = self;
        let (u, v) = scalars::<A>(&[signature]);
        let g = Affine::<A::Fp>::splat(&A::PARAMS.gx, &A::PARAMS.gy);
        let q = Affine::splat(key.x(), key.y());
        let terms = [(&u.to_ints(1)[0], g), (&v.to_ints(1)[0], q)];
        matching_lanes::<A>(&straus::sum(&terms, &Coefficient::of(A::PARAMS)), &[signature]) != 0
    }
}
