//! Affine arithmetic in rounds. A round adds one point to each of many sums, or doubles them, and
//! shares one inversion among them. So an addition costs six multiplications, and a doubling seven.
//!
//! A forward pass draws each line and multiplies up the runs. After the inversion, a backward pass
//! takes them apart again for the slopes, and follows each line to the curve. These passes are
//! most of the time of a verification.

use std::any::Any;
use std::cell::{OnceCell, RefCell, RefMut};
use std::rc::Rc;

use super::entries::Entries;
use crate::column::zero_lanes;
use crate::field::traits::{Field, Sum};

/// A chord or a tangent.
struct Line<F: Field> {
    run: F::Pair,
    /// The rise, times all earlier runs: over the product of all runs so far, it is the slope.
    scaled_rise: F,
}

/// Memory for the lines of one field's rounds. It is kept from round to round, since the allocator
/// would give other memory each time, which is not in the cache.
#[derive(Clone, Default)]
pub struct Scratch(OnceCell<Rc<dyn Any>>);

impl Scratch {
    #[inline(never)]
    fn empty_lines<F: Field>(&self, capacity: usize) -> RefMut<'_, Vec<Line<F>>> {
        let kept = self.0.get_or_init(|| Rc::<RefCell<Vec<Line<F>>>>::default());
        let mut lines = kept.downcast_ref::<RefCell<Vec<_>>>().expect("one field").borrow_mut();
        lines.clear();
        lines.reserve(capacity);
        lines
    }
}

/// Adds to each point (x, y) its addend, and fetches the `next` round's addends meanwhile. Returns
/// false, with nothing changed, if some chord is vertical.
///
/// The forward pass is no faster with its loads in a loop of their own, nor with a second prefetch.
pub fn add<F: Field>(
    xs: &mut [F],
    ys: &mut [F],
    addends: Entries,
    next: Entries,
    scratch: &Scratch,
) -> bool {
    let lines = &mut *scratch.empty_lines(xs.len());
    let product = F::compiled(
        #[inline(always)]
        || {
            let mut product = F::one();
            for position in 0..xs.len() {
                let (x, y, negative) = addends.load::<F>(position);
                let run = x - xs[position];
                let scaled_rise = y.signed_minus(negative, ys[position]) * product;
                product = run * product;
                lines.push(Line { run, scaled_rise });
            }
            product
        },
    );
    let is_possible = zero_lanes(&product) == 0;
    if is_possible {
        follow(xs, ys, lines, product.invert(), true, next);
    }
    is_possible
}

/// No tangent is vertical, since no point has order two. `third_of_a` has one vector, or one for
/// each vector of points.
///
/// The slope (3x² + a)/2y is taken as (x² + a/3)/y times 3/2, since one inverse carries that factor
/// to all slopes.
pub fn double<F: Field>(xs: &mut [F], ys: &mut [F], third_of_a: &[F], scratch: &Scratch) {
    let lines = &mut *scratch.empty_lines(xs.len());
    let inverse = F::compiled(
        #[inline(always)]
        || {
            let mut product = F::one();
            for position in 0..xs.len() {
                let run = ys[position].into_pair();
                let rise = xs[position].square() + third_of_a[position.min(third_of_a.len() - 1)];
                lines.push(Line { run, scaled_rise: rise * product });
                product = run * product;
            }
            (product + product).reduce().invert().times::<3>().reduce()
        },
    );
    follow(xs, ys, lines, inverse, false, Entries::default());
}

/// Fetches a quarter of a vector's entries. All in one burst would stall the products behind them.
#[inline(always)]
fn prefetch_quarter<F: Field>(entries: Entries, position: usize, quarter: usize) {
    let (first, end) = (quarter * F::LANES / 4, (quarter + 1) * F::LANES / 4);
    entries.prefetch::<F>(position * F::LANES + first, end - first);
}

/// The backward pass, given the `inverse` of the product of all runs. Separate passes for the
/// slopes and the points would be 8% slower.
fn follow<F: Field>(
    xs: &mut [F],
    ys: &mut [F],
    lines: &[Line<F>],
    inverse: F,
    are_chords: bool,
    next: Entries,
) {
    F::compiled(
        #[inline(always)]
        move || {
            let mut inverse = inverse;
            for (step, position) in (0..lines.len()).rev().enumerate() {
                let line = &lines[position];
                prefetch_quarter::<F>(next, step, 0);
                let slope = (line.scaled_rise * inverse).finished();
                prefetch_quarter::<F>(next, step, 1);
                inverse = (line.run * inverse).finished();
                prefetch_quarter::<F>(next, step, 2);
                let mut x = slope.unreduced_square() - xs[position] - xs[position];
                if are_chords {
                    x = x - line.run;
                }
                let x = x.reduce().finished();
                prefetch_quarter::<F>(next, step, 3);
                let y = (F::unreduced_product(xs[position] - x, slope) - ys[position]).reduce();
                (xs[position], ys[position]) = (x, y);
            }
        },
    );
}
