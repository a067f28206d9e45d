//! The left side of a group's equation: the points zR, each known up to its sign.

use sigfleet_arithmetic::int::Int;
use sigfleet_arithmetic::mul::straus;
use sigfleet_arithmetic::mul::sums::{Terms, sum};
use sigfleet_arithmetic::mul::table::Table;
use sigfleet_arithmetic::{Affine, Column, CurveOps, ROWS_IN_CACHE, Rows};

use super::plan::{Method, Multiplication};
use crate::batch::Number;
use crate::equation::Share;
use crate::sizes::KEY_SIZES;

/// A signature's nonce point.
#[derive(Clone)]
pub struct Nonce {
    /// In the batch.
    pub index: usize,
    x: Int,
    /// y for A1; y² for A2 and A3.
    y: Int,
}

/// The nonce points of those signatures that have one. Without `tests_squares`, A2 and A3 take
/// it that all do.
pub fn find(share: Share, method: Method, tests_squares: bool) -> Vec<Nonce> {
    let mut nonces = Vec::with_capacity(share.indices.len());
    for indices in share.indices.chunks(ROWS_IN_CACHE) {
        let squares = share.ops.y_squared(&share.with(indices).r_as_x());
        let (ys, is_point) = if method == Method::A1 {
            share.ops.square_roots(&squares)
        } else if tests_squares {
            (squares.clone(), share.ops.square_rows(&squares))
        } else {
            (squares.clone(), Rows(vec![true; squares.rows()]))
        };
        for (row, (&index, y)) in indices.iter().zip(ys.to_ints(indices.len())).enumerate() {
            if is_point.contains(row) {
                nonces.push(Nonce { index, x: share.batch.int(index, Number::R), y });
            }
        }
    }
    nonces
}

/// The x and y of each nonce point times its multiplier, for each place in a group of `size`.
pub fn multiply(
    ops: &CurveOps,
    how: Multiplication,
    nonces: &[Nonce],
    z: &[Int],
    size: usize,
    method: Method,
) -> (Vec<Column>, Vec<Column>) {
    // Packed densely, since there may be too few groups to fill a vector.
    let mut products = nonces.to_vec();
    let (mut moved, scalars): (Vec<&mut Nonce>, Vec<Int>) = products
        .iter_mut()
        .zip(z.iter().copied())
        .filter(|(_, z)| z.bit_width_vartime() > 1)
        .unzip();
    if !moved.is_empty() {
        let (x, y) = (
            Column::of(ops.coordinates, &moved, |nonce| &nonce.x),
            Column::of(ops.coordinates, &moved, |nonce| &nonce.y),
        );
        let (x, y) = if method == Method::A1 {
            let Affine { x, y } = multiples(ops, how, &Affine { x, y }, &scalars);
            (x, y)
        } else {
            multiples_without_roots(ops, how, &x, &y, &scalars)
        };
        for ((nonce, x), y) in
            moved.iter_mut().zip(x.to_ints(scalars.len())).zip(y.to_ints(scalars.len()))
        {
            (nonce.x, nonce.y) = (x, y);
        }
    }
    let groups: Vec<&[Nonce]> = products.chunks(size).collect();
    let columns = |place: usize| {
        (
            Column::of(ops.coordinates, &groups, |group| &group[place].x),
            Column::of(ops.coordinates, &groups, |group| &group[place].y),
        )
    };
    (0..size).map(columns).unzip()
}

/// For odd scalars: the comb is only as long as they are.
fn multiples(ops: &CurveOps, how: Multiplication, points: &Affine, scalars: &[Int]) -> Affine {
    if let Multiplication::Textbook = how {
        return straus::multiples(ops, scalars, points).normalize().0;
    }
    let bits = scalars.iter().map(Int::bit_width_vartime).max().expect("a scalar");
    let tables = Table::build(ops, points, scalars.len(), KEY_SIZES[0].comb_for(bits as usize));
    let scalars = Column::of(ops.scalars, scalars, |scalar| scalar);
    sum(ops, &[Terms::new(ops, &tables.iter().collect::<Vec<_>>(), &scalars)]).points
}

/// With f = y², scaling x by f and y by y³ maps (x, y) to (xf, f²) on Y² = X³ + af²X + bf³. That
/// point has no root in it, and the x of its multiple maps back.
fn multiples_without_roots(
    ops: &CurveOps,
    how: Multiplication,
    x: &Column,
    f: &Column,
    scalars: &[Int],
) -> (Column, Column) {
    let scaled = Affine { x: x * f, y: f.square() };
    let x = &multiples(&ops.with_scaled_a(&scaled.y), how, &scaled, scalars).x * &f.reciprocal();
    let f = ops.y_squared(&x);
    (x, f)
}
