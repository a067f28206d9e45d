//! Public keys, validated as SEC 1, section 3.2.2.1 asks.

use std::hash::{Hash, Hasher};

use crate::backend::{Arithmetic, Job, dispatch_portable};
use crate::curve::Curve;
use crate::field::column::Column;
use crate::field::{Field, Sum, square_roots};
use crate::int::{Int, is_below};
use crate::point::Affine;

/// A point of its curve other than infinity; with cofactor 1, it has order n.
#[derive(Clone, Debug, Eq)]
pub struct PublicKey {
    curve: Curve,
    x: Int,
    y: Int,
}

/// The coordinates are not those of a point of the curve.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeyError;

impl PublicKey {
    pub fn new(curve: Curve, x: Int, y: Int) -> Result<Self, KeyError> {
        let p = &curve.params().p;
        let is_point =
            is_below(&x, p) && is_below(&y, p) && dispatch_portable(curve, IsPoint(x, y));
        is_point.then_some(Self { curve, x, y }).ok_or(KeyError)
    }

    pub fn from_compressed(curve: Curve, x: Int, y_is_odd: bool) -> Result<Self, KeyError> {
        let p = &curve.params().p;
        let root = is_below(&x, p).then(|| dispatch_portable(curve, Lift(x)));
        let y = root.flatten().ok_or(KeyError)?;
        Self::new(curve, x, if y.bit_vartime(0) == y_is_odd { y } else { p.wrapping_sub(&y) })
    }

    pub fn generator(curve: Curve) -> Self {
        Self { curve, x: curve.params().gx, y: curve.params().gy }
    }

    pub fn curve(&self) -> Curve {
        self.curve
    }

    pub fn x(&self) -> &Int {
        &self.x
    }

    pub fn y(&self) -> &Int {
        &self.y
    }
}

// Not derived, since `Int` compares in constant time, and this runs once per record.
impl PartialEq for PublicKey {
    fn eq(&self, other: &Self) -> bool {
        self.curve == other.curve
            && self.x.as_words() == other.x.as_words()
            && self.y.as_words() == other.y.as_words()
    }
}

impl Hash for PublicKey {
    fn hash<H: Hasher>(&self, state: &mut H) {
        for &word in &self.x.as_words()[..self.curve.bits().div_ceil(64)] {
            state.write_u64(word);
        }
        state.write_u64(self.y.as_words()[0]);
    }
}

pub(crate) fn pack_points<F: Field>(keys: &[&PublicKey]) -> Vec<Affine<F>> {
    Affine::zip(&Column::of(keys, |key| key.x()), &Column::of(keys, |key| key.y()))
}

/// x³ + ax + b
pub(crate) fn y_squared<A: Arithmetic>(x: &Column<A::Fp>) -> Column<A::Fp> {
    &(&(&x.square() + &x.filled(&A::PARAMS.a)) * x) + &x.filled(&A::PARAMS.b)
}

struct IsPoint(Int, Int);

impl Job for IsPoint {
    type Output = bool;

    fn run<A: Arithmetic>(self) -> bool {
        let [x, y, a, b] = [&self.0, &self.1, &A::PARAMS.a, &A::PARAMS.b].map(A::Fp::splat);
        y.square().equal_lanes(((x.square() + a).reduce() * x + b).reduce()) != 0
    }
}

/// Finds a y for an x.
struct Lift(Int);

impl Job for Lift {
    type Output = Option<Int>;

    fn run<A: Arithmetic>(self) -> Option<Int> {
        let (roots, exact) = square_roots(&y_squared::<A>(&Column::of(&[self.0], |x| x)));
        (!exact.is_empty()).then(|| roots.to_ints(1)[0])
    }
}
