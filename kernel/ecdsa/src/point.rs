//! Points of y² = x³ + ax + b, one per lane.
//!
//! The additions here are incomplete: P + Q must have P ≠ ±Q and neither at infinity. Otherwise
//! the result has z = 0, and so has all that is computed from it, so one test at the end finds
//! the lanes to redo with `Jacobian::add_complete`.

use crate::curve::Params;
use crate::field::{Field, Lanes, Sum, invert_all};
use crate::int::Int;

/// The coefficient a, whose usual values make doubling cheaper.
#[derive(Clone, Copy)]
pub enum Coefficient<F> {
    Zero,
    MinusThree,
    Other(F),
}

impl<F: Field> Coefficient<F> {
    pub fn of(curve: &Params) -> Self {
        if curve.a.is_zero_vartime() {
            Self::Zero
        } else if curve.a == curve.p.wrapping_sub(&Int::from_u64(3)) {
            Self::MinusThree
        } else {
            Self::Other(F::splat(&curve.a))
        }
    }

    /// 3x² + a·z⁴, the numerator of the tangent's slope.
    #[inline(always)]
    pub fn tangent_rise(&self, x: F, z: F) -> F {
        match *self {
            Self::Zero => x.square().times::<3>(),
            Self::MinusThree => {
                let zz = z.square();
                ((x - zz).reduce() * (x + zz).reduce()).times::<3>()
            }
            Self::Other(a) => x.square().times::<3>() + a * z.square().square(),
        }
        .reduce()
    }
}

#[derive(Clone, Copy)]
pub struct Affine<F> {
    pub x: F,
    pub y: F,
}

impl<F: Field> Affine<F> {
    /// Words in a stored point.
    pub const WORDS: usize = 2 * F::WORDS;

    pub fn splat(x: &Int, y: &Int) -> Self {
        Self { x: F::splat(x), y: F::splat(y) }
    }

    /// Loads a stored point into each lane, and negates those in `negate`.
    #[inline(always)]
    pub fn load<'a>(of_lane: impl Fn(usize) -> &'a [u64], negate: Lanes) -> Self {
        let (x, y) = F::load_pairs(of_lane, negate);
        Self { x, y }
    }

    #[inline(always)]
    pub fn store(&self, take: impl FnMut(usize, &[u64])) {
        F::store_pairs(self.x, self.y, take);
    }

    /// The sum with the point `run` to the right on the line of this `slope`.
    #[inline(always)]
    pub fn along_line(&self, slope: F, run: F) -> Self {
        let x = (slope.square() - self.x - self.x - run).reduce();
        let y = (slope * (self.x - x).reduce() - self.y).reduce();
        Self { x, y }
    }
}

/// The point (x/z², y/z³), or infinity if z = 0.
#[derive(Clone, Copy)]
pub struct Jacobian<F> {
    pub x: F,
    pub y: F,
    pub z: F,
}

impl<F: Field> From<Affine<F>> for Jacobian<F> {
    #[inline(always)]
    fn from(Affine { x, y }: Affine<F>) -> Self {
        Self { x, y, z: F::one() }
    }
}

impl<F: Field> Jacobian<F> {
    pub fn infinity() -> Self {
        Self { x: F::one(), y: F::one(), z: F::splat(&Int::ZERO) }
    }

    #[inline(always)]
    pub fn negate(self) -> Self {
        Self { y: self.y.negate(), ..self }
    }

    /// Complete, since no point has order two.
    #[inline(always)]
    pub fn double(&self, a: &Coefficient<F>) -> Self {
        let rise = a.tangent_rise(self.x, self.z);
        let yy = self.y.square();
        let xyy = self.x * yy;
        let z = (self.y * self.z).times::<2>().reduce();
        let x = (rise.square().times::<1>() - xyy.times::<8>()).reduce();
        let drop = rise * (xyy.times::<4>() - x).reduce();
        let y = (drop.times::<1>() - yy.square().times::<8>()).reduce();
        Self { x, y, z }
    }

    #[inline(always)]
    pub fn add_affine(&self, other: &Affine<F>) -> Self {
        let zz = self.z.square();
        let run = (other.x * zz - self.x).reduce();
        let rise = (other.y * (zz * self.z) - self.y).reduce();
        self.along_chord(rise, run)
    }

    /// The sum with the point that lies `run` and `rise` away, at the same z.
    #[inline(always)]
    fn along_chord(&self, rise: F, run: F) -> Self {
        let run_squared = run.square();
        let run_cubed = run_squared * run;
        let scaled_x = self.x * run_squared;
        let x = (rise.square() - run_cubed - scaled_x - scaled_x).reduce();
        let y = (rise * (scaled_x - x).reduce() - self.y * run_cubed).reduce();
        Self { x, y, z: self.z * run }
    }

    /// The sum of any two points. For fields of one lane.
    pub fn add_complete(&self, other: &Self, a: &Coefficient<F>) -> Self {
        debug_assert_eq!(F::LANES, 1);
        if self.z.zero_lanes() != 0 {
            return *other;
        }
        if other.z.zero_lanes() != 0 {
            return *self;
        }
        let (p, q) = (self.scale(other.z), other.scale(self.z));
        let (run, rise) = ((q.x - p.x).reduce(), (q.y - p.y).reduce());
        if run.zero_lanes() & rise.zero_lanes() != 0 {
            return self.double(a);
        }
        // With opposite points, run = 0 gives z = 0, as it should.
        p.along_chord(rise, run)
    }

    /// The same point, with z multiplied by `factor`.
    #[inline(always)]
    fn scale(&self, factor: F) -> Self {
        let squared = factor.square();
        Self { x: self.x * squared, y: self.y * (squared * factor), z: self.z * factor }
    }

    /// The affine forms, with one shared inversion. No point may be infinity.
    pub fn normalize_all(points: &[Self]) -> Vec<Affine<F>> {
        let mut inverses: Vec<F> = points.iter().map(|point| point.z).collect();
        invert_all(&mut inverses);
        F::compiled(
            #[inline(always)]
            || {
                let mut affine = Vec::with_capacity(points.len());
                for (point, &inverse) in points.iter().zip(&inverses) {
                    let Self { x, y, .. } = point.scale(inverse);
                    affine.push(Affine { x, y });
                }
                affine
            },
        )
    }
}
