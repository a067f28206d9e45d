//! Multiples of points that have no table: a fixed-window ladder, one point per lane.

use super::digits::Digits;
use super::lookup::{self, Term};
use super::table::{self, Aligned, Window, double_repeatedly};
use crate::backend::Arithmetic;
use crate::field::prefetch::Level;
use crate::field::{Field, Lanes};
use crate::int::Int;
use crate::key::PublicKey;
use crate::point::{Affine, Coefficient, Jacobian};

const WINDOW_BITS: usize = 5;

/// Each point times its scalar. A lane that met P ± P has z = 0.
pub fn multiply<A: Arithmetic>(points: &[&PublicKey], scalars: &[Int]) -> Vec<Jacobian<A::Fp>> {
    let window = Window::new(WINDOW_BITS, A::CURVE.bits());
    let a = Coefficient::of(A::PARAMS);

    let row_words = table::row_words::<A::Fp>(window);
    let mut multiples = Aligned::new(points.len() * row_words);
    let mut rows: Vec<_> = multiples.words_mut().chunks_mut(row_words).collect();
    let vectors = table::pack_points::<A::Fp>(points);
    for (point, rows) in vectors.iter().zip(rows.chunks_mut(A::Fp::LANES)) {
        table::store_column(point, rows, 0);
    }
    table::fill_rows(&mut rows, window, &a);

    let term = |(rows, scalar)| Term { rows, digits: Digits::new(scalar, A::PARAMS, window) };
    let mut terms = multiples.words().chunks(row_words).zip(scalars).map(term).collect();
    lookup::pad::<A::Fp>(&mut terms);
    terms.chunks(A::Fp::LANES).map(|terms| climb(terms, window, &a)).collect()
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
                double_repeatedly(&mut sum, window.bits, a);
                add(&mut sum, &lookup::load(&entries, negative));
            }
            sum
        },
    )
}

pub fn add<F: Field>(sum: &mut Jacobian<F>, addend: &Affine<F>) {
    F::compiled(
        #[inline(always)]
        || *sum = sum.add_affine(addend),
    );
}
