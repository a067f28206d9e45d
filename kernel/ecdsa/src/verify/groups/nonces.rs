//! The left side of a group's equation: the points zR, each known up to its sign.

use super::Method;
use crate::backend::Arithmetic;
use crate::batch::Signature;
use crate::field::column::{Column, ROWS_IN_CACHE};
use crate::field::{square_roots, square_rows};
use crate::int::Int;
use crate::key::y_squared;
use crate::mul::sums::{Terms, sum};
use crate::mul::table::Table;
use crate::point::{Affine, Coefficient, Coefficients, Jacobian};
use crate::verify::sizes::KEY_SIZES;

/// A signature's nonce point.
#[derive(Clone)]
pub struct Nonce {
    /// In the batch.
    pub index: usize,
    x: Int,
    /// y for A1; y² for A2 and A3.
    y: Int,
}

/// The nonce points of those signatures that have one.
pub fn find<A: Arithmetic>(all: &[Signature], indices: &[usize], method: Method) -> Vec<Nonce> {
    let mut nonces = Vec::with_capacity(indices.len());
    for indices in indices.chunks(ROWS_IN_CACHE) {
        let squares = y_squared::<A>(&Column::of(indices, |&index| &all[index].r));
        let (ys, is_point) = if method == Method::A1 {
            square_roots(&squares)
        } else {
            (squares.clone(), square_rows(&squares))
        };
        for (row, (&index, y)) in indices.iter().zip(ys.to_ints(indices.len())).enumerate() {
            if is_point.contains::<A::Fp>(row) {
                nonces.push(Nonce { index, x: all[index].r, y });
            }
        }
    }
    nonces
}

type Columns<A> = Vec<Column<<A as Arithmetic>::Fp>>;

/// The x and y of each nonce point times its multiplier, for each place in a group of `size`.
pub fn multiply<A: Arithmetic>(
    nonces: &[Nonce],
    z: &[Int],
    size: usize,
    method: Method,
) -> (Columns<A>, Columns<A>) {
    // Packed densely, since there may be too few groups to fill a vector.
    let mut products = nonces.to_vec();
    let (mut moved, scalars): (Vec<&mut Nonce>, Vec<Int>) = products
        .iter_mut()
        .zip(z.iter().copied())
        .filter(|(_, z)| z.bit_width_vartime() > 1)
        .unzip();
    if !moved.is_empty() {
        let (x, y) = (Column::of(&moved, |nonce| &nonce.x), Column::of(&moved, |nonce| &nonce.y));
        let (x, y) = if method == Method::A1 {
            multiples::<A>(&x, &y, &scalars, &[Coefficient::of(A::PARAMS)])
        } else {
            multiples_without_roots::<A>(&x, &y, &scalars)
        };
        for ((nonce, x), y) in
            moved.iter_mut().zip(x.to_ints(scalars.len())).zip(y.to_ints(scalars.len()))
        {
            (nonce.x, nonce.y) = (x, y);
        }
    }
    let groups: Vec<&[Nonce]> = products.chunks(size).collect();
    let columns = |place: usize| {
        (Column::of(&groups, |group| &group[place].x), Column::of(&groups, |group| &group[place].y))
    };
    (0..size).map(columns).unzip()
}

/// For odd scalars: the comb is only as long as they are.
fn multiples<A: Arithmetic>(
    x: &Column<A::Fp>,
    y: &Column<A::Fp>,
    scalars: &[Int],
    a: &[Coefficient<A::Fp>],
) -> (Column<A::Fp>, Column<A::Fp>) {
    let bits = scalars.iter().map(Int::bit_width_vartime).max().expect("a scalar");
    let (comb, a) = (KEY_SIZES[0].comb_for(bits as usize), Coefficients(a));
    let tables = Table::build(&Affine::zip(x, y), scalars.len(), comb, a);
    let scalars = Column::<A::Fn>::of(scalars, |scalar| scalar);
    let (points, _) = sum(&[Terms::new(&tables.iter().collect::<Vec<_>>(), &scalars)], a);
    Affine::unzip(&Jacobian::normalize_all(&points))
}

/// With f = y², scaling x by f and y by y³ maps (x, y) to (xf, f²) on Y² = X³ + af²X + bf³. That
/// point has no root in it, and the x of its multiple maps back.
fn multiples_without_roots<A: Arithmetic>(
    x: &Column<A::Fp>,
    f: &Column<A::Fp>,
    scalars: &[Int],
) -> (Column<A::Fp>, Column<A::Fp>) {
    let f_squared = f.square();
    let a = match Coefficient::<A::Fp>::of(A::PARAMS) {
        Coefficient::Zero => vec![Coefficient::Zero],
        _ => (&f.filled(&A::PARAMS.a) * &f_squared)
            .vectors()
            .iter()
            .copied()
            .map(Coefficient::Other)
            .collect(),
    };
    let (scaled_x, _) = multiples::<A>(&(x * f), &f_squared, scalars, &a);
    let x = &scaled_x * &f.reciprocal();
    let f = y_squared::<A>(&x);
    (x, f)
}
