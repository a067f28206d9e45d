//! Points of y² = x³ + ax + b, one per lane.
//!
//! The chord formulas alone are incomplete: P + Q must have P ≠ ±Q and neither at infinity, or else
//! the result has z = 0. `plus` takes every case.

use crate::curve::Params;
use crate::field::column::{Column, Rows};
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
                ((x - zz) * (x + zz).reduce()).times::<3>()
            }
            Self::Other(a) => x.square().times::<3>() + a * z.square().square(),
        }
        .reduce()
    }

    /// 3x² + a
    #[inline(always)]
    pub fn affine_rise(&self, x: F) -> F {
        let three_squares = x.square().times::<3>();
        match *self {
            Self::Zero => three_squares,
            Self::MinusThree => three_squares - F::one().times::<3>(),
            Self::Other(a) => three_squares + a,
        }
        .reduce()
    }
}

/// One coefficient for all vectors of points, or one for each.
#[derive(Clone, Copy)]
pub struct Coefficients<'a, F>(pub &'a [Coefficient<F>]);

impl<'a, F> Coefficients<'a, F> {
    #[inline(always)]
    pub fn at(self, position: usize) -> &'a Coefficient<F> {
        &self.0[if self.0.len() == 1 { 0 } else { position }]
    }
}

#[inline(never)]
fn select<F: Field>(lanes: Lanes, inside: &F, outside: &F) -> F {
    F::compiled(
        #[inline(always)]
        || F::select(lanes, *inside, *outside),
    )
}

#[inline(never)]
fn zero_lanes<F: Field>(value: &F) -> Lanes {
    F::compiled(
        #[inline(always)]
        || value.zero_lanes(),
    )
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

    pub fn zip(x: &Column<F>, y: &Column<F>) -> Vec<Self> {
        x.vectors().iter().zip(y.vectors()).map(|(&x, &y)| Self { x, y }).collect()
    }

    pub fn unzip(points: &[Self]) -> (Column<F>, Column<F>) {
        let (x, y): (Vec<F>, Vec<F>) = points.iter().map(|point| (point.x, point.y)).unzip();
        (x.into(), y.into())
    }

    pub fn negate(&self) -> Self {
        F::compiled(
            #[inline(always)]
            || Self { x: self.x, y: self.y.negate() },
        )
    }

    pub fn select(lanes: Lanes, inside: &Self, outside: &Self) -> Self {
        Self { x: select(lanes, &inside.x, &outside.x), y: select(lanes, &inside.y, &outside.y) }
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

    /// The sum that lies at `x`, by the line of this `slope`.
    #[inline(always)]
    pub fn along_line(&self, slope: F, x: F::Sum) -> Self {
        let x = x.reduce();
        Self { x, y: ((self.x - x) * slope - self.y).reduce() }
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

    /// Complete, since no point has order two.
    #[inline(always)]
    pub fn double(&self, a: &Coefficient<F>) -> Self {
        let rise = a.tangent_rise(self.x, self.z);
        let yy = self.y.square();
        let xyy = self.x * yy;
        let z = (self.y + self.y) * self.z;
        let x = (rise.square().times::<1>() - xyy.times::<8>()).reduce();
        let drop = rise * (xyy.times::<4>() - x).reduce();
        let y = (drop.times::<1>() - yy.square().times::<8>()).reduce();
        Self { x, y, z }
    }

    #[inline(never)]
    pub fn double_repeatedly(&mut self, times: usize, a: &Coefficient<F>) {
        F::compiled(
            #[inline(always)]
            || {
                for _ in 0..times {
                    *self = self.double(a);
                }
            },
        );
    }

    /// Incomplete.
    #[inline(never)]
    fn add_affine(&mut self, other: &Affine<F>) {
        F::compiled(
            #[inline(always)]
            || {
                let zz = self.z.square();
                let run = (other.x * zz - self.x).reduce();
                let rise = (other.y * (zz * self.z) - self.y).reduce();
                *self = self.along_chord(rise, run);
            },
        );
    }

    /// The sum with an affine point, in every case.
    pub fn plus(&self, other: &Affine<F>, a: &Coefficient<F>) -> Self {
        let mut sum = *self;
        sum.add_affine(other);
        let suspect = sum.infinite_lanes();
        if suspect == 0 {
            return sum;
        }
        // With no run, x is the square of the rise: zero for equal points, not for opposite ones.
        let mut doubled = *self;
        doubled.double_repeatedly(1, a);
        let sum = Self::select(suspect & zero_lanes(&sum.x), &doubled, &sum);
        Self::select(self.infinite_lanes(), &(*other).into(), &sum)
    }

    pub fn infinite_lanes(&self) -> Lanes {
        zero_lanes(&self.z)
    }

    /// The lanes in which this is a finite point at `x`.
    #[inline(never)]
    pub fn lanes_with_x(&self, x: &F) -> Lanes {
        F::compiled(
            #[inline(always)]
            || self.x.equal_lanes(*x * self.z.square()) & !self.z.zero_lanes(),
        )
    }

    pub fn select(lanes: Lanes, inside: &Self, outside: &Self) -> Self {
        Self {
            x: select(lanes, &inside.x, &outside.x),
            y: select(lanes, &inside.y, &outside.y),
            z: select(lanes, &inside.z, &outside.z),
        }
    }

    /// The sum with the point that lies `run` and `rise` away, at the same z.
    #[inline(always)]
    fn along_chord(&self, rise: F, run: F) -> Self {
        let run_squared = run.square();
        let run_cubed = run_squared * run;
        let scaled_x = self.x * run_squared;
        let x = (rise.square() - run_cubed - scaled_x - scaled_x).reduce();
        let y = ((scaled_x - x) * rise - self.y * run_cubed).reduce();
        Self { x, y, z: self.z * run }
    }

    /// The same point, with z multiplied by `factor`.
    #[inline(always)]
    fn scale(&self, factor: F) -> Self {
        let squared = factor.square();
        Self { x: self.x * squared, y: self.y * (squared * factor), z: self.z * factor }
    }

    /// Like `normalize_all`, and gives the rows that are infinity and so mean nothing.
    pub fn normalize_any(mut points: Vec<Self>) -> (Vec<Affine<F>>, Rows) {
        let infinite = Rows(points.iter().map(Self::infinite_lanes).collect());
        for (point, &lanes) in points.iter_mut().zip(&infinite.0).filter(|(_, lanes)| **lanes != 0)
        {
            point.z = select(lanes, &F::one(), &point.z);
        }
        (Self::normalize_all(&points), infinite)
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
