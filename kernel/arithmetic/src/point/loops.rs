//! The loops over columns of points, behind one interface for all fields. `CurveOps` describes them.

use super::entries::Entries;
use super::forms::{Affine, Jacobian};
use super::jacobian::{self, Coefficient, Step};
use super::rounds;
use crate::column::{Column, FieldLoops, Loops, zero_lanes};
use crate::curve::Params;
use crate::field::traits::{Field, Sum};
use crate::int::Int;

/// A field of coordinates on one backend. The coefficient `a` has one vector, or one for each.
pub trait PointLoops: FieldLoops {
    fn is_on_curve(&self, curve: &Params, x: &Int, y: &Int) -> bool;
    fn prefetch(&self, entries: Entries);
    fn load(&self, entries: Entries) -> Affine;
    fn store(&self, points: &Affine, words: &mut Vec<u64>);
    fn add_round(&self, sums: &mut Affine, addends: Entries, next: Entries) -> bool;
    fn double_round(&self, points: &mut Affine, a: &Column);
    fn add(&self, sums: &mut Jacobian, addends: &Affine) -> bool;
    fn double(&self, points: &mut Jacobian, times: usize, kind: Coefficient, a: &Column);
    /// Stops after the first step whose sum has z = 0, and gives its position.
    fn chain(
        &self,
        sum: &mut Jacobian,
        steps: &[Step],
        addends: &Affine,
        kind: Coefficient,
        a: &Column,
    ) -> Option<usize>;
}

impl<F: Field> PointLoops for Loops<F> {
    fn is_on_curve(&self, curve: &Params, x: &Int, y: &Int) -> bool {
        let [x, y, a, b] =
            [x, y, &curve.a, &curve.b].map(|value| F::from_words(&[value.as_words()]));
        F::compiled(
            #[inline(always)]
            || {
                let right = (x.product(x) + a).reduce().product(x).times::<1>() + b;
                zero_lanes(&(right - y.product(y)).reduce()) != 0
            },
        )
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

    fn add_round(&self, sums: &mut Affine, addends: Entries, next: Entries) -> bool {
        rounds::add::<F>(sums.x.vectors_mut(), sums.y.vectors_mut(), addends, next)
    }

    fn double_round(&self, points: &mut Affine, a: &Column) {
        rounds::double::<F>(points.x.vectors_mut(), points.y.vectors_mut(), a.vectors());
    }

    fn add(&self, sums: &mut Jacobian, addends: &Affine) -> bool {
        jacobian::add::<F>(vectors_mut(sums), addends.x.vectors(), addends.y.vectors())
    }

    fn double(&self, points: &mut Jacobian, times: usize, kind: Coefficient, a: &Column) {
        jacobian::double::<F>(vectors_mut(points), times, kind, a.vectors());
    }

    fn chain(
        &self,
        sum: &mut Jacobian,
        steps: &[Step],
        addends: &Affine,
        kind: Coefficient,
        a: &Column,
    ) -> Option<usize> {
        let ([x, y, z], a) = (vectors_mut::<F>(sum), a.vectors());
        let (xs, ys) = (addends.x.vectors::<F>(), addends.y.vectors::<F>());
        steps.iter().position(|&Step { doublings, addend }| {
            jacobian::double([x, y, z], doublings, kind, a);
            jacobian::add([x, y, z], &xs[addend..=addend], &ys[addend..=addend])
        })
    }
}

fn vectors_mut<F: Field>(points: &mut Jacobian) -> jacobian::Points<'_, F> {
    [points.x.vectors_mut(), points.y.vectors_mut(), points.z.vectors_mut()]
}
