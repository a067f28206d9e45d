//! Public keys, validated as SEC 1, section 3.2.2.1 asks.

use sigfleet_arithmetic::int::{self, Int};
use sigfleet_arithmetic::{Affine, Column, Curve, CurveOps, is_on_curve, y_at};
use smallvec::SmallVec;

/// A point of order n. With cofactor 1, that is any point of the curve but infinity.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PublicKey {
    curve: Curve,
    /// x and y, each only as wide as its curve, since a keyring may hold millions.
    words: SmallVec<[u64; 8]>,
}

/// The coordinates are not those of a point of the curve.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeyError;

impl PublicKey {
    pub fn new(curve: Curve, x: Int, y: Int) -> Result<Self, KeyError> {
        is_on_curve(curve, &x, &y).then(|| Self::of(curve, &x, &y)).ok_or(KeyError)
    }

    fn of(curve: Curve, x: &Int, y: &Int) -> Self {
        Self::of_words(curve, &x.as_words()[..curve.words()], &y.as_words()[..curve.words()])
    }

    fn of_words(curve: Curve, x: &[u64], y: &[u64]) -> Self {
        let mut words = SmallVec::from_slice(x);
        words.extend_from_slice(y);
        Self { curve, words }
    }

    pub fn from_compressed(curve: Curve, x: Int, y_is_odd: bool) -> Result<Self, KeyError> {
        let y = y_at(curve, &x).ok_or(KeyError)?;
        // No point has order two, so y is not zero, and p − y has the other parity.
        let y = if y.bit_vartime(0) == y_is_odd { y } else { curve.params().p.wrapping_sub(&y) };
        Ok(Self::of(curve, &x, &y))
    }

    /// The first `count` of some points, which the caller knows to have order n.
    pub fn of_rows(curve: Curve, points: &Affine, count: usize) -> impl Iterator<Item = Self> {
        let (xs, ys, width) = (points.x.to_words(), points.y.to_words(), curve.words());
        (0..count).map(move |row| {
            Self::of_words(curve, &xs[row * width..][..width], &ys[row * width..][..width])
        })
    }

    pub fn generator(curve: Curve) -> Self {
        Self::of(curve, &curve.params().gx, &curve.params().gy)
    }

    #[inline]
    pub fn curve(&self) -> Curve {
        self.curve
    }

    pub fn x(&self) -> Int {
        int::from_words(self.coordinate(0))
    }

    pub fn y(&self) -> Int {
        int::from_words(self.coordinate(1))
    }

    fn coordinate(&self, number: usize) -> &[u64] {
        &self.words[number * self.curve.words()..][..self.curve.words()]
    }
}

/// A row for each key.
pub(crate) fn pack_points(ops: &CurveOps, keys: &[&PublicKey]) -> Affine {
    let column =
        |number| Column::of_words(ops.coordinates, keys.iter().map(|it| it.coordinate(number)));
    Affine { x: column(0), y: column(1) }
}
