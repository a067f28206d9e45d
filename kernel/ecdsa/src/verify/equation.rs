//! The steps of ECDSA verification (FIPS 186-5, section 6.4.2) that every algorithm shares.

use crate::backend::Arithmetic;
use crate::batch::Signature;
use crate::field::column::Column;
use crate::field::{Field, Lanes, Sum, lanes_where};
use crate::point::Jacobian;

/// Steps 4 and 5: u = e/s and v = r/s, with one shared inversion. Each s must be in range.
pub fn scalars<A: Arithmetic>(signatures: &[&Signature]) -> (Column<A::Fn>, Column<A::Fn>) {
    let over_s = Column::of(signatures, |signature| &signature.s).reciprocal();
    let e = Column::of(signatures, |signature| &signature.e);
    let r = Column::of(signatures, |signature| &signature.r);
    (&e * &over_s, &r * &over_s)
}

/// Steps 7 to 9: the lanes in which x(R) mod n = r, for one signature per lane.
///
/// As n < p < 2n, that means x(R) = r, or x(R) = r + n where r + n < p. Chance never gives the
/// second case, but a signer can.
pub fn matching_lanes<A: Arithmetic>(point: &Jacobian<A::Fp>, signatures: &[&Signature]) -> Lanes {
    let r = A::Fp::from_ints(|lane| &signatures[lane.min(signatures.len() - 1)].r);
    let may_wrap = lanes_where(signatures.iter().map(|signature| signature.may_wrap(A::PARAMS)));
    let mut matching = point.lanes_with_x(&r);
    if may_wrap != 0 {
        let r_plus_n = A::Fp::compiled(
            #[inline(always)]
            || (r + A::Fp::splat(&A::PARAMS.n)).reduce(),
        );
        matching |= may_wrap & point.lanes_with_x(&r_plus_n);
    }
    matching
}
