//! The steps of ECDSA verification (FIPS 186-5, section 6.4.2) that every algorithm shares.

use crate::backend::Arithmetic;
use crate::batch::Signature;
use crate::field::{Field, Lanes, Sum, invert_all, pack};
use crate::int::{Int, is_below};
use crate::point::Jacobian;

/// Steps 4 and 5: u = e/s and v = r/s, with one shared inversion. Each s must be in range.
pub fn scalars<A: Arithmetic>(signatures: &[&Signature]) -> (Vec<Int>, Vec<Int>) {
    let mut inverses: Vec<A::Fn> = pack(signatures, |signature| &signature.s);
    invert_all(&mut inverses);
    let over_s = |numerators: Vec<A::Fn>| {
        let mut quotients = Vec::with_capacity(numerators.len() * A::Fn::LANES);
        A::Fn::compiled(
            #[inline(always)]
            || {
                for (&numerator, &inverse) in numerators.iter().zip(&inverses) {
                    (numerator * inverse).to_ints(|quotient| quotients.push(quotient));
                }
            },
        );
        quotients.truncate(signatures.len());
        quotients
    };
    (
        over_s(pack(signatures, |signature| &signature.e)),
        over_s(pack(signatures, |signature| &signature.r)),
    )
}

/// Steps 7 to 9: the lanes in which x(R) mod n = r, for one signature per lane and R ≠ O.
///
/// As n < p < 2n, that means x(R) = r, or x(R) = r + n where r + n < p. Chance never gives the
/// second case, but a signer can.
pub fn matching_lanes<A: Arithmetic>(point: &Jacobian<A::Fp>, signatures: &[&Signature]) -> Lanes {
    let r = A::Fp::from_ints(|lane| &signatures[lane.min(signatures.len() - 1)].r);
    let gap = const { A::PARAMS.p.wrapping_sub(&A::PARAMS.n) };
    let may_wrap = signatures
        .iter()
        .rev()
        .fold(0, |lanes, signature| lanes << 1 | Lanes::from(is_below(&signature.r, &gap)));
    A::Fp::compiled(
        #[inline(always)]
        || {
            let zz = point.z.square();
            let mut matching = point.x.equal_lanes(r * zz);
            if may_wrap != 0 {
                let r_plus_n = (r + A::Fp::splat(&A::PARAMS.n)).reduce();
                matching |= may_wrap & point.x.equal_lanes(r_plus_n * zz);
            }
            matching
        },
    )
}
