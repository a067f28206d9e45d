//! Public keys, validated as SEC 1, section 3.2.2.1 asks.

use std::hash::{Hash, Hasher};

use sigfleet_arithmetic::int::{Int, is_below};
use sigfleet_arithmetic::{Affine, Backend, Column, Curve, CurveOps, is_on_curve, square_roots};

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
        is_on_curve(curve, &x, &y).then_some(Self { curve, x, y }).ok_or(KeyError)
    }

    pub fn from_compressed(curve: Curve, x: Int, y_is_odd: bool) -> Result<Self, KeyError> {
        let (p, ops) = (&curve.params().p, CurveOps::new(Backend::PORTABLE, curve));
        if !is_below(&x, p) {
            return Err(KeyError);
        }
        // If there is no root, this y is not on the curve.
        let y = square_roots(&ops.y_squared(&Column::splat(ops.coordinates, &x))).0.to_ints(1)[0];
        Self::new(curve, x, if y.bit_vartime(0) == y_is_odd { y } else { p.wrapping_sub(&y) })
    }

    pub fn generator(curve: Curve) -> Self {
        Self { curve, x: curve.params().gx, y: curve.params().gy }
    }

    #[inline]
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
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.curve == other.curve
            && self.x.as_words() == other.x.as_words()
            && self.y.as_words() == other.y.as_words()
    }
}

impl Hash for PublicKey {
    fn hash<H: Hasher>(&self, state: &mut H) {
        for &word in &self.x.as_words()[..self.curve.words()] {
            state.write_u64(word);
        }
        state.write_u64(self.y.as_words()[0]);
    }
}

/// A row for each key.
pub(crate) fn pack_points(ops: &CurveOps, keys: &[&PublicKey]) -> Affine {
    let x = Column::of(ops.coordinates, keys, |key| key.x());
    Affine { x, y: Column::of(ops.coordinates, keys, |key| key.y()) }
}
