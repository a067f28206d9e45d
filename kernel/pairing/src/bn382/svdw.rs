//! The Shallue–van de Woestijne map (RFC 9380, section 6.6.1), which arkworks lacks.
//!
//! The RFC's rule picks Z = −1. Then g(Z) = 1 and 3Z² + 4A = 3, which shortens its formulas.

use std::sync::LazyLock;

use ark_ec::hashing::HashToCurveError;
use ark_ec::hashing::curve_maps::parity;
use ark_ec::hashing::map_to_curve_hasher::MapToCurve;
use ark_ec::short_weierstrass::{Affine, Projective, SWCurveConfig};
use ark_ff::Field;

use super::{Curve, Fq};

/// 1/2, 4/3 and the even root of −3.
static CONSTANTS: LazyLock<[Fq; 3]> = LazyLock::new(|| {
    let root = Fq::from(-3).sqrt().expect("p is 1 mod 3");
    [Fq::ONE / Fq::from(2), Fq::from(4) / Fq::from(3), with_parity(root, false)]
});

/// The map of Shallue and van de Woestijne, from a field element to G1.
pub struct Svdw;

impl MapToCurve<Projective<Curve>> for Svdw {
    fn check_parameters() -> Result<(), HashToCurveError> {
        Ok(())
    }

    fn map_to_curve(u: Fq) -> Result<Affine<Curve>, HashToCurveError> {
        let [half, four_thirds, root] = *CONSTANTS;
        let (less, more) = (Fq::ONE - u.square(), Fq::ONE + u.square());
        let inverse = (less * more).inverse().unwrap_or_default();
        let offset = u * less * inverse * root;
        let last = -Fq::ONE - four_thirds * (more.square() * inverse).square();
        let lift = |x: Fq| Some((x, (x.square() * x + Curve::COEFF_B).sqrt()?));
        let point = [half - offset, half + offset, last].into_iter().find_map(lift);
        let (x, y) = point.expect("the three values of g multiply to a square");
        Ok(Affine::new_unchecked(x, with_parity(y, parity(&u))))
    }
}

fn with_parity(element: Fq, is_odd: bool) -> Fq {
    if parity(&element) == is_odd { element } else { -element }
}
