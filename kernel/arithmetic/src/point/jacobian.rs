//! Arithmetic in Jacobian coordinates. It needs no inversion, so it suits a few points.

use crate::field::traits::{Field, Sum};

/// The coordinates x, y and z of some vectors of points.
pub type Points<'a, F> = [&'a mut [F]; 3];

/// The curve's coefficient a, whose usual values make doubling cheaper.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Coefficient {
    Zero,
    MinusThree,
    Other,
}

/// One step of a chain: so many doublings, and then the addition of one vector of some addends.
#[derive(Clone, Copy)]
pub struct Step {
    pub doublings: usize,
    pub addend: usize,
}

/// Right for every point, since none has order two. `a` has one vector, or one for each.
#[inline(never)]
pub fn double<F: Field>([xs, ys, zs]: Points<F>, times: usize, kind: Coefficient, a: &[F]) {
    F::compiled(
        #[inline(always)]
        || {
            for i in 0..xs.len() {
                let (mut x, mut y, mut z) = (xs[i], ys[i], zs[i]);
                for _ in 0..times {
                    let rise = tangent_rise(x, z, kind, &a[i.min(a.len() - 1)]);
                    let yy = y.square();
                    let xyy = x * yy;
                    z = (y + y) * z;
                    x = (rise.unreduced_square() - xyy.times::<8>()).reduce();
                    let drop = rise * (xyy.times::<4>() - x).reduce();
                    y = (drop.times::<1>() - yy.square().times::<8>()).reduce();
                }
                (xs[i], ys[i], zs[i]) = (x, y, z);
            }
        },
    );
}

/// 3x² + a·z⁴, the numerator of the tangent's slope.
#[inline(always)]
fn tangent_rise<F: Field>(x: F, z: F, kind: Coefficient, a: &F) -> F {
    match kind {
        Coefficient::Zero => x.square().times::<3>(),
        Coefficient::MinusThree => {
            let zz = z.square();
            ((x - zz) * (x.times::<1>() + zz).reduce()).times::<3>()
        }
        Coefficient::Other => {
            let zz = z.product(z);
            x.product(x).times::<3>() + a.product(zz.product(zz))
        }
    }
    .reduce()
}

/// Adds an affine point to each, and returns whether some sum has z = 0. Such a sum is infinity,
/// unless its x is zero too: then the two points were equal, which this formula cannot handle.
#[inline(never)]
pub fn add<F: Field>([xs, ys, zs]: Points<F>, other_xs: &[F], other_ys: &[F]) -> bool {
    F::compiled(
        #[inline(always)]
        || {
            let mut zeros = 0;
            for i in 0..xs.len() {
                let (zz, infinite) = (zs[i].square(), zs[i].zero_lanes());
                let run = (other_xs[i] * zz - xs[i]).reduce();
                let rise = (other_ys[i] * (zz * zs[i]) - ys[i]).reduce();
                let run_squared = run.square();
                let (run_cubed, scaled_x) = (run_squared * run, xs[i] * run_squared);
                let x = (rise.unreduced_square() - run_cubed - scaled_x - scaled_x).reduce();
                let y = (F::unreduced_product(scaled_x - x, rise) - ys[i] * run_cubed).reduce();
                xs[i] = F::select(infinite, other_xs[i], x);
                ys[i] = F::select(infinite, other_ys[i], y);
                zs[i] = F::select(infinite, F::one(), zs[i] * run);
                zeros |= zs[i].zero_lanes();
            }
            zeros != 0
        },
    )
}
