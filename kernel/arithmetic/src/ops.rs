//! One curve's arithmetic on one backend, for whole columns of points.

use std::cell::OnceCell;
use std::ops::Range;

use crate::backend::{Backend, Job, dispatch};
use crate::column::{Column, FieldLoops, Loops, Rows};
use crate::counting;
use crate::curve::{Curve, Params};
use crate::field::traits::Field;
use crate::int::{self, Int};
use crate::inversion::invert_mod;
use crate::point::entries::Entries;
use crate::point::forms::{Affine, Jacobian};
use crate::point::jacobian::Coefficient;
use crate::point::loops::{PointLoops, Step};
use crate::point::rounds::Scratch;

/// Additions that should share an inversion. Twice as many are slower, since they strain the
/// second-level cache, and half as many are no faster.
pub const ADDITIONS_PER_ROUND: usize = 1024;

/// The two fields of a curve and the operations on its points. It is cheap to make.
#[derive(Clone)]
pub struct CurveOps {
    pub curve: Curve,
    pub backend: Backend,
    /// The field modulo p.
    pub coordinates: &'static dyn FieldLoops,
    /// The field modulo n.
    pub scalars: &'static dyn FieldLoops,
    points: &'static dyn PointLoops,
    /// One vector, or one for each vector of points.
    a: Column,
    a_kind: Coefficient,
    /// Only rounds of doublings need it.
    third_of_a: OnceCell<Column>,
    scratch: Scratch,
}

struct FindLoops;

impl Job for FindLoops {
    type Output = (&'static dyn PointLoops, &'static dyn FieldLoops);

    fn run<Fp: Field, Fn: Field>(self) -> Self::Output {
        (Loops::<Fp>::INSTANCE, Loops::<Fn>::INSTANCE)
    }
}

/// Whether (x, y) is a point of the curve, with both coordinates below p.
pub fn is_on_curve(curve: Curve, x: &Int, y: &Int) -> bool {
    let (params, (points, _)) = (curve.params(), dispatch(Backend::PORTABLE, curve, FindLoops));
    int::is_below(x, &params.p) && int::is_below(y, &params.p) && points.is_on_curve(params, x, y)
}

/// One of the two y that make (x, y) a point of the curve, if there are any and x is below p.
pub fn y_at(curve: Curve, x: &Int) -> Option<Int> {
    let (params, (points, _)) = (curve.params(), dispatch(Backend::PORTABLE, curve, FindLoops));
    int::is_below(x, &params.p).then(|| points.y_at(params, x))?
}

impl CurveOps {
    pub fn new(backend: Backend, curve: Curve) -> Self {
        let (points, scalars) = dispatch(backend, curve, FindLoops);
        let Params { a, p, .. } = curve.params();
        let a_kind = if a.is_zero_vartime() {
            Coefficient::Zero
        } else if a.wrapping_add(&Int::from_u64(3)).as_words() == p.as_words() {
            Coefficient::MinusThree
        } else {
            Coefficient::Other
        };
        let (a, (third_of_a, scratch)) = (Column::splat(points, a), Default::default());
        Self {
            curve,
            backend,
            coordinates: points,
            scalars,
            points,
            a,
            a_kind,
            third_of_a,
            scratch,
        }
    }

    fn with_a(&self, a: Column, a_kind: Coefficient) -> Self {
        Self { a, a_kind, third_of_a: OnceCell::new(), scratch: self.scratch.clone(), ..*self }
    }

    /// For points that each lie on a curve of their own: this one, with a multiplied by `factor`.
    pub fn with_scaled_a(&self, factor: &Column) -> Self {
        if self.a_kind == Coefficient::Zero {
            return self.clone();
        }
        self.with_a(&factor.filled(&self.params().a) * factor, Coefficient::Other)
    }

    /// For the vectors at these `positions` of the columns that this serves.
    pub(crate) fn slice(&self, positions: Range<usize>) -> Self {
        if self.a.vector_count() == 1 {
            return self.clone();
        }
        self.with_a(self.a.slice(positions), self.a_kind)
    }

    pub fn params(&self) -> &'static Params {
        self.curve.params()
    }

    /// The rows in a vector.
    pub fn lanes(&self) -> usize {
        self.coordinates.lanes()
    }

    /// The words of a stored point.
    pub(crate) fn point_words(&self) -> usize {
        2 * self.curve.words()
    }

    /// One vector, with the same point in every lane.
    pub fn splat(&self, x: &Int, y: &Int) -> Affine {
        Affine { x: Column::splat(self.coordinates, x), y: Column::splat(self.coordinates, y) }
    }

    /// One vector.
    pub(crate) fn infinity(&self) -> Jacobian {
        let [x, y, z] = [1, 1, 0].map(|it| Column::splat(self.coordinates, &Int::from_u64(it)));
        Jacobian { x, y, z }
    }

    /// x³ + ax + b
    pub fn y_squared(&self, x: &Column) -> Column {
        &(&(&x.square() + &x.filled(&self.params().a)) * x) + &x.filled(&self.params().b)
    }

    /// A root of each row of coordinates, and the rows in which it really is one.
    pub fn square_roots(&self, values: &Column) -> (Column, Rows) {
        counting::as_roots(values.rows(), || {
            let roots = self.points.square_roots(values);
            let exact = roots.square().equal_rows(values);
            (roots, exact)
        })
    }

    /// The rows that are squares other than zero, by Euler's criterion. In vectors that is quicker
    /// than a Jacobi symbol.
    pub fn square_rows(&self, values: &Column) -> Rows {
        let half_order = self.params().p.shr_vartime(1);
        let symbols = counting::as_roots(values.rows(), || self.points.powers(values, &half_order));
        symbols.equal_rows(&values.filled(&Int::ONE))
    }

    /// Right for any points, at twice the cost of an addition in a round.
    pub fn add(&self, sums: &mut Jacobian, addends: &Affine) {
        if self.points.add(sums, addends) {
            self.mend_doublings(sums, addends);
        }
    }

    /// P, 3P, 5P, …, all below nP: `count` vectors for each vector of `points`.
    pub(crate) fn odd_multiples(&self, points: &Affine, count: usize) -> Jacobian {
        self.points.odd_multiples(points, count, self.a_kind, &self.a)
    }

    /// Takes one vector of points through all the `steps`. Right for any points.
    pub(crate) fn chain(&self, sum: &mut Jacobian, mut steps: &[Step]) {
        while let Some(last) = self.points.chain(sum, steps, self.a_kind, &self.a) {
            let Step { addends, position, is_negative, .. } = steps[last];
            let addend = addends.slice(position..position + 1);
            self.mend_doublings(sum, &if is_negative { addend.negate() } else { addend });
            steps = &steps[last + 1..];
        }
    }

    /// Where an addend was equal to its sum, the formula for addition has left x = z = 0.
    fn mend_doublings(&self, sums: &mut Jacobian, addends: &Affine) {
        let mut were_equal = sums.infinite_rows();
        were_equal.restrict_to(&sums.x.zero_rows());
        let mut doubled = addends.clone().into();
        self.double(&mut doubled, 1);
        *sums = Jacobian::select(&were_equal, &doubled, sums);
    }

    pub fn double(&self, points: &mut Jacobian, times: usize) {
        if times > 0 {
            self.points.double(points, times, self.a_kind, &self.a);
        }
    }

    pub(crate) fn prefetch(&self, entries: Entries) {
        self.points.prefetch(entries);
    }

    pub(crate) fn load(&self, entries: Entries) -> Affine {
        self.points.load(entries)
    }

    /// Appends each row's point, in the form that `Entries` refer to.
    pub(crate) fn store(&self, points: &Affine, words: &mut Vec<u64>) {
        self.points.store(points, words);
    }

    /// Adds with one shared inversion, and fetches the `next` round's addends meanwhile. If any
    /// rows meet P ± P it returns them: they then hold some other point, and the rest are right.
    #[must_use]
    pub(crate) fn add_round(
        &self,
        sums: &mut Affine,
        addends: Entries,
        next: Entries,
    ) -> Option<Rows> {
        if self.points.add_round(sums, addends, next, &self.scratch) {
            return None;
        }
        let spoiled = sums.x.equal_rows(&self.load(addends).x);
        let mut doubled = sums.clone();
        self.double_round(&mut doubled);
        *sums = Affine::select(&spoiled, &doubled, sums);
        assert!(self.points.add_round(sums, addends, next, &self.scratch), "2P is never ±P");
        Some(spoiled)
    }

    /// Doubles with one shared inversion.
    pub(crate) fn double_round(&self, points: &mut Affine) {
        let third = || invert_mod(&Int::from_u64(3), &self.params().p);
        let third_of_a = self.third_of_a.get_or_init(|| &self.a * &self.a.filled(&third()));
        self.points.double_round(points, third_of_a, &self.scratch);
    }
}
