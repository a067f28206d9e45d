//! The loops over columns of points, behind one interface for all fields. `CurveOps` describes them.

use super::entries::Entries;
use super::forms::{Affine, Jacobian};
use super::jacobian::{self, Coefficient};
use super::rounds::{self, Scratch};
use crate::column::{Column, FieldLoops, Loops, zero_lanes};
use crate::curve::Params;
use crate::field::roots::{power, square_root};
use crate::field::traits::{Field, Lanes, MAX_LANES, Sum};
use crate::int::Int;

/// One step of a chain: so many doublings, and then an addition or a subtraction.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    pub doublings: usize,
    pub addends: &'a Affine,
    /// Which vector of the addends it takes.
    pub position: usize,
    pub is_negative: bool,
}

/// A field of coordinates on one backend. The coefficient `a` has one vector, or one for each.
pub trait PointLoops: FieldLoops {
    fn is_on_curve(&self, curve: &Params, x: &Int, y: &Int) -> bool;
    fn y_at(&self, curve: &Params, x: &Int) -> Option<Int>;
    fn square_roots(&self, values: &Column) -> Column;
    fn powers(&self, bases: &Column, exponent: &Int) -> Column;
    fn prefetch(&self, entries: Entries);
    fn load(&self, entries: Entries) -> Affine;
    fn store(&self, points: &Affine, words: &mut Vec<u64>);
    fn add_round(
        &self,
        sums: &mut Affine,
        addends: Entries,
        next: Entries,
        scratch: &Scratch,
    ) -> bool;
    fn double_round(&self, points: &mut Affine, third_of_a: &Column, scratch: &Scratch);
    fn add(&self, sums: &mut Jacobian, addends: &Affine) -> bool;
    fn double(&self, points: &mut Jacobian, times: usize, kind: Coefficient, a: &Column);
    fn odd_multiples(
        &self,
        points: &Affine,
        count: usize,
        kind: Coefficient,
        a: &Column,
    ) -> Jacobian;
    /// Stops after the first step whose sum has z = 0, and gives its position.
    fn chain(
        &self,
        sum: &mut Jacobian,
        steps: &[Step],
        kind: Coefficient,
        a: &Column,
    ) -> Option<usize>;
}

impl<F: Field> PointLoops for Loops<F> {
    fn is_on_curve(&self, curve: &Params, x: &Int, y: &Int) -> bool {
        is_root(F::splat(y), y_squared(curve, x))
    }

    fn y_at(&self, curve: &Params, x: &Int) -> Option<Int> {
        let square = y_squared::<F>(curve, x);
        let y = square_root(square);
        is_root(y, square).then(|| y.first_lane())
    }

    fn square_roots(&self, values: &Column) -> Column {
        Column::from_vectors(values.vectors::<F>().iter().copied().map(square_root).collect())
    }

    fn powers(&self, bases: &Column, exponent: &Int) -> Column {
        Column::from_vectors(bases.vectors::<F>().iter().map(|&it| power(it, exponent)).collect())
    }

    fn prefetch(&self, entries: Entries) {
        (0..entries.members.len()).for_each(|row| entries.prefetch::<F>(row, 1));
    }

    fn load(&self, entries: Entries) -> Affine {
        let vectors = entries.members.len() / F::LANES;
        let (mut xs, mut ys) = (Vec::with_capacity(vectors), Vec::with_capacity(vectors));
        F::compiled(
            #[inline(always)]
            || {
                for position in 0..vectors {
                    let (x, y, negative) = entries.load::<F>(position);
                    xs.push(x);
                    ys.push(y.signed_minus(negative, F::zero()).reduce());
                }
            },
        );
        Affine { x: Column::from_vectors(xs), y: Column::from_vectors(ys) }
    }

    fn store(&self, points: &Affine, words: &mut Vec<u64>) {
        words.reserve(points.x.rows() * 2 * F::WORDS);
        let (xs, ys) = (points.x.vectors::<F>(), points.y.vectors::<F>());
        F::compiled(
            #[inline(always)]
            || {
                for position in 0..xs.len() {
                    F::store_pairs(xs[position], ys[position], words);
                }
            },
        );
    }

    fn add_round(
        &self,
        sums: &mut Affine,
        addends: Entries,
        next: Entries,
        scratch: &Scratch,
    ) -> bool {
        rounds::add::<F>(sums.x.vectors_mut(), sums.y.vectors_mut(), addends, next, scratch)
    }

    fn double_round(&self, points: &mut Affine, third_of_a: &Column, scratch: &Scratch) {
        rounds::double::<F>(
            points.x.vectors_mut(),
            points.y.vectors_mut(),
            third_of_a.vectors(),
            scratch,
        );
    }

    fn add(&self, sums: &mut Jacobian, addends: &Affine) -> bool {
        jacobian::add::<F>(vectors_mut(sums), addends.x.vectors(), addends.y.vectors())
    }

    fn double(&self, points: &mut Jacobian, times: usize, kind: Coefficient, a: &Column) {
        jacobian::double::<F>(vectors_mut(points), times, kind, a.vectors());
    }

    fn odd_multiples(
        &self,
        points: &Affine,
        count: usize,
        kind: Coefficient,
        a: &Column,
    ) -> Jacobian {
        let (xs, ys) = (points.x.vectors::<F>(), points.y.vectors());
        let [x, y, z] =
            jacobian::odd_multiples(xs, ys, count, kind, a.vectors()).map(Column::from_vectors);
        Jacobian { x, y, z }
    }

    fn chain(
        &self,
        sum: &mut Jacobian,
        steps: &[Step],
        kind: Coefficient,
        a: &Column,
    ) -> Option<usize> {
        let ([x, y, z], a) = (vectors_mut::<F>(sum), a.vectors());
        steps.iter().position(|&Step { doublings, addends, position, is_negative }| {
            let (other_x, other_y) = (addends.x.vectors::<F>(), addends.y.vectors::<F>());
            let negative = Lanes::from(is_negative).wrapping_neg() >> (MAX_LANES - F::LANES);
            let other_y = F::compiled(
                #[inline(always)]
                || other_y[position].signed_minus(negative, F::zero()).reduce(),
            );
            jacobian::double([x, y, z], doublings, kind, a);
            jacobian::add([x, y, z], &other_x[position..=position], &[other_y])
        })
    }
}

/// x³ + ax + b
fn y_squared<F: Field>(curve: &Params, x: &Int) -> F {
    let [x, a, b] = [x, &curve.a, &curve.b].map(F::splat);
    F::compiled(
        #[inline(always)]
        || ((x.product(x) + a).reduce().product(x) + b).reduce(),
    )
}

fn is_root<F: Field>(root: F, square: F) -> bool {
    F::compiled(
        #[inline(always)]
        || zero_lanes(&(square - root.product(root)).reduce()) != 0,
    )
}

fn vectors_mut<F: Field>(points: &mut Jacobian) -> jacobian::Points<'_, F> {
    [points.x.vectors_mut(), points.y.vectors_mut(), points.z.vectors_mut()]
}
