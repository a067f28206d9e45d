//! Multiples of points that have no table: a fixed-window ladder, one point per lane.

use super::digits::{Digits, Window};
use super::lookup::{self, Term};
use super::table::{self, Aligned};
use crate::curve::Params;
use crate::field::prefetch::Level;
use crate::field::{Field, Lanes};
use crate::int::Int;
use crate::point::{Affine, Coefficient, Jacobian};

const WINDOW_BITS: usize = 5;

/// Each point times its scalar, which may be any below n. With odd scalars, the ladder is only as
/// long as they are.
///
/// `a` has one coefficient for all vectors of points, or one for each.
pub fn multiply<F: Field>(
    points: &[Affine<F>],
    scalars: &[Int],
    a: &[Coefficient<F>],
    curve: &Params,
) -> Vec<Jacobian<F>> {
    let length =
        |scalar: &Int| if scalar.bit_vartime(0) { scalar } else { &curve.n }.bit_width_vartime();
    let window = Window::new(WINDOW_BITS, scalars.iter().map(length).max().unwrap_or(1) as usize);

    let row_words = table::row_words::<F>(window);
    let mut multiples = Aligned::new(scalars.len() * row_words);
    let mut rows: Vec<_> = multiples.words_mut().chunks_mut(row_words).collect();
    for (point, rows) in points.iter().zip(rows.chunks_mut(F::LANES)) {
        table::store_column(point, rows, 0);
    }
    table::fill_rows(&mut rows, window, a);

    let term = |(rows, scalar)| Term { rows, digits: Digits::new(scalar, curve, window) };
    let mut terms = multiples.words().chunks(row_words).zip(scalars).map(term).collect();
    lookup::pad::<F>(&mut terms);
    terms.chunks(F::LANES).zip(a.iter().cycle()).map(|(terms, a)| climb(terms, window, a)).collect()
}

fn climb<F: Field>(terms: &[Term], window: Window, a: &Coefficient<F>) -> Jacobian<F> {
    F::compiled(
        #[inline(always)]
        || {
            let mut entries = [&[][..]; Lanes::BITS as usize];
            let top = window.digits - 1;
            let negative = lookup::find::<F>(&mut entries, terms, (0, top), window);
            let mut sum = Jacobian::from(lookup::load(&entries, negative));
            for place in (0..top).rev() {
                let negative = lookup::find::<F>(&mut entries, terms, (0, place), window);
                lookup::prefetch_all::<F>(&entries, Level::First);
                sum.double_repeatedly(window.bits, a);
                sum = sum.plus(&lookup::load(&entries, negative), a);
            }
            sum
        },
    )
}
