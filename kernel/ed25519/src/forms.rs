//! Between the Edwards curve −x² + y² = 1 + dx²y² and W-25519 (RFC 7748, section 4.1).
//!
//! The way leads through the Montgomery point (u, v) = ((1 + y)/(1 − y), c·u/x), where c² = −486664.
//! The Weierstrass point is (u + 486662/3, v). The map keeps sums.

use sigfleet_arithmetic::int::{Int, hex};
use sigfleet_arithmetic::{Affine, Column, CurveOps, Jacobian, Rows};

/// A point as RFC 8032 writes it, in little-endian words: y, with the parity of x in the top bit.
pub type Encoding = [u64; 4];

pub const SIGN_BIT: u64 = 1 << 63;
pub const D: Int = hex("52036cee2b6ffe738cc740797779e89800700a4d4141d8ab75eb4dca135978a3");
const C: Int = hex("70d9120b9f5ff9442d84f723fc03b0813a5e2c2eb482e57d3391fb5500ba81e7");
/// 486662/3
const SHIFT: Int = hex("2aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaad2451");

/// Each must encode a point whose x is not zero.
pub fn decode(ops: &CurveOps, encodings: &[Encoding]) -> Affine {
    let ys: Vec<Encoding> =
        encodings.iter().map(|&[a, b, c, d]| [a, b, c, d & !SIGN_BIT]).collect();
    let y = Column::of_words(ops.coordinates, ys.iter().map(|y| &y[..]));
    let (one, yy) = (y.filled(&Int::ONE), y.square());
    let (root, _) =
        ops.square_roots(&(&(&yy - &one) * &(&(&y.filled(&D) * &yy) + &one).reciprocal()));

    let is_other_root = |(row, words): (usize, &[u64])| {
        words[0] << 63 != encodings[row.min(encodings.len() - 1)][3] & SIGN_BIT
    };
    let other_roots = Rows(root.to_words().chunks(4).enumerate().map(is_other_root).collect());
    let x = Column::select(&other_roots, &root.negate(), &root);

    let u_over_x = &(&one + &y) * &(&(&one - &y) * &x).reciprocal();
    Affine { x: &(&u_over_x * &x) + &y.filled(&SHIFT), y: &y.filled(&C) * &u_over_x }
}

/// Right for every point. Infinity, with X and Y not zero, becomes (0, 1).
pub fn encode(points: &Jacobian) -> impl Iterator<Item = Encoding> + use<> {
    let Jacobian { x, y, z } = points;
    // u = U/Z² and v = Y/Z³. Only the point of order two has Y = 0, and then U = 0 too.
    let zz = z.square();
    let big_u = x - &(&x.filled(&SHIFT) * &zz);
    let y = Column::select(&y.zero_rows(), &y.filled(&Int::ONE), y);
    // No point has u = −1.
    let (above, below) = (&big_u - &zz, &big_u + &zz);
    let inverse = (&y * &below).reciprocal();
    let xs = (&(&(&x.filled(&C) * &big_u) * z) * &(&inverse * &below)).to_words();
    let ys = (&above * &(&inverse * &y)).to_words();
    (0..ys.len())
        .step_by(4)
        .map(move |at| [ys[at], ys[at + 1], ys[at + 2], ys[at + 3] | xs[at] << 63])
}

pub fn words_of<const N: usize>(bytes: &[u8]) -> [u64; N] {
    std::array::from_fn(|word| u64::from_le_bytes(bytes.as_chunks().0[word]))
}
