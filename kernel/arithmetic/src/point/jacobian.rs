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
                    let two_y = y + y;
                    let two_yy = two_y * y;
                    let (four_xyy, four_yyyy) = ((x + x) * two_yy, two_yy.square());
                    z = two_y * z;
                    x = (rise.unreduced_square() - four_xyy - four_xyy).reduce();
                    y = (F::unreduced_product(four_xyy - x, rise) - four_yyyy - four_yyyy).reduce();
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

/// The x, y and z of P, 3P, 5P, …: `count` vectors for each vector of points. All must be below nP.
///
/// Adding 2P needs it affine. Rather than divide by its z, this scales the curve so that z is 1:
/// addition does not depend on the curve's coefficients.
pub fn odd_multiples<F: Field>(
    xs: &[F],
    ys: &[F],
    count: usize,
    kind: Coefficient,
    a: &[F],
) -> [Vec<F>; 3] {
    let mut multiples = [(); 3].map(|()| Vec::with_capacity(xs.len() * count));
    for i in 0..xs.len() {
        let [mut twice_x, mut twice_y, mut scale] = [[xs[i]], [ys[i]], [F::one()]];
        double([&mut twice_x, &mut twice_y, &mut scale], 1, kind, &a[i.min(a.len() - 1)..]);
        let squared = scale[0].product(scale[0]);
        let cubed = squared.product(scale[0]);
        let [mut x, mut y, mut z] = [[xs[i].product(squared)], [ys[i].product(cubed)], [F::one()]];
        for number in 0..count {
            if number > 0 {
                add([&mut x, &mut y, &mut z], &twice_x, &twice_y);
            }
            multiples[0].push(x[0]);
            multiples[1].push(y[0]);
            multiples[2].push(z[0].product(scale[0]));
        }
    }
    multiples
}
