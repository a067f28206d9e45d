//! Textbook verification of one signature: the baseline, and the last word on every rare case.

use super::equation::{matching_lanes, scalars};
use crate::backend::{Arithmetic, Job, dispatch_portable};
use crate::batch::Signature;
use crate::field::Field;
use crate::int::Int;
use crate::key::PublicKey;
use crate::mul::straus;
use crate::point::{Affine, Coefficient, Jacobian};

/// For a signature whose r and s are in range.
pub fn holds(key: &PublicKey, signature: &Signature) -> bool {
    dispatch_portable(key.curve(), Check(key, signature))
}

/// The x and y of uG + vQ, unless it is infinity.
pub fn combine(key: &PublicKey, u: &Int, v: &Int) -> Option<(Int, Int)> {
    dispatch_portable(key.curve(), Combine(key, u, v))
}

fn finite_sum<A: Arithmetic>(key: &PublicKey, u: &Int, v: &Int) -> Option<Jacobian<A::Fp>> {
    let g = Affine::splat(&A::PARAMS.gx, &A::PARAMS.gy);
    let q = Affine::splat(key.x(), key.y());
    let sum = straus::sum(&[(u, g), (v, q)], &Coefficient::of(A::PARAMS));
    (sum.infinite_lanes() == 0).then_some(sum)
}

struct Check<'a>(&'a PublicKey, &'a Signature);

impl Job for Check<'_> {
    type Output = bool;

    fn run<A: Arithmetic>(self) -> bool {
        let Self(key, signature) = self;
        let (u, v) = scalars::<A>(&[signature]);
        let point = finite_sum::<A>(key, &u.to_ints(1)[0], &v.to_ints(1)[0]);
        point.is_some_and(|point| matching_lanes::<A>(&point, &[signature]) != 0)
    }
}

struct Combine<'a>(&'a PublicKey, &'a Int, &'a Int);

impl Job for Combine<'_> {
    type Output = Option<(Int, Int)>;

    fn run<A: Arithmetic>(self) -> Self::Output {
        let point = Jacobian::normalize_all(&[finite_sum::<A>(self.0, self.1, self.2)?])[0];
        Some((point.x.first_lane(), point.y.first_lane()))
    }
}
