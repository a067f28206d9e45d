//! Textbook verification of one signature: the baseline, and the last word on every rare case.

use super::equation::{matching_lanes, scalars};
use crate::backend::{Arithmetic, Job, dispatch_portable};
use crate::batch::Signature;
use crate::field::Field;
use crate::key::PublicKey;
use crate::mul::straus;
use crate::point::{Affine, Coefficient};

pub fn holds(key: &PublicKey, signature: &Signature) -> bool {
    let curve = key.curve();
    signature.is_in_range(&curve.params().n) && dispatch_portable(curve, Check(key, signature))
}

struct Check<'a>(&'a PublicKey, &'a Signature);

impl Job for Check<'_> {
    type Output = bool;

    fn run<A: Arithmetic>(self) -> bool {
        let Self(key, signature) = self;
        let (u, v) = scalars::<A>(&[signature]);
        let g = Affine::<A::Fp>::splat(&A::PARAMS.gx, &A::PARAMS.gy);
        let q = Affine::splat(key.x(), key.y());
        let point = straus::sum(&[(&u[0], g), (&v[0], q)], &Coefficient::of(A::PARAMS));
        point.z.zero_lanes() == 0 && matching_lanes::<A>(&point, &[signature]) != 0
    }
}
