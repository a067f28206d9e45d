//! Tables of multiples. Row i of a point's table holds 1, 3, …, 2ʷ − 1 times 2^(wi)·P, so a
//! multiple of P is the sum of one entry per row, with no doubling.

pub use super::digits::Window;
use super::rounds::{Rounds, double_all};
use crate::backend::Arithmetic;
use crate::curve::Curve;
use crate::field::Field;
use crate::field::column::Column;
use crate::key::PublicKey;
use crate::point::{Affine, Coefficient, Jacobian};

const CACHE_LINE_WORDS: usize = 8;
/// Entries computed between stores: enough to share the inversions, few enough for the cache.
const ENTRIES_AT_ONCE: usize = 8192;

/// Zeroed words that start on a cache line, so that a 256-bit entry is one line.
pub struct Aligned {
    buffer: Box<[u64]>,
    start: usize,
}

impl Aligned {
    pub fn new(words: usize) -> Self {
        let buffer = vec![0; words + CACHE_LINE_WORDS].into_boxed_slice();
        let start = buffer.as_ptr().align_offset(8 * CACHE_LINE_WORDS).min(CACHE_LINE_WORDS);
        Self { buffer, start }
    }

    #[inline(always)]
    pub fn words(&self) -> &[u64] {
        &self.buffer[self.start..self.buffer.len() - CACHE_LINE_WORDS + self.start]
    }

    pub fn words_mut(&mut self) -> &mut [u64] {
        let end = self.buffer.len() - CACHE_LINE_WORDS + self.start;
        &mut self.buffer[self.start..end]
    }
}

/// The table of one point, readable only by the field that built it.
pub struct Table {
    pub window: Window,
    pub entries: Aligned,
}

impl Table {
    pub fn bytes(curve: Curve, window: Window) -> usize {
        window.digits * window.magnitudes() * 2 * curve.bits().div_ceil(64) * 8
    }

    /// Builds the tables of several points side by side.
    pub fn build<A: Arithmetic>(points: &[&PublicKey], window: Window) -> Vec<Self> {
        let a = Coefficient::<A::Fp>::of(A::PARAMS);
        let row_words = row_words::<A::Fp>(window);
        let new_table = |_| Self { window, entries: Aligned::new(window.digits * row_words) };
        let mut tables: Vec<Self> = points.iter().map(new_table).collect();

        let vectors = pack_points::<A::Fp>(points);
        for (point, tables) in vectors.iter().zip(tables.chunks_mut(A::Fp::LANES)) {
            let mut bases = vec![Jacobian::from(*point)];
            for row in 1..window.digits {
                bases.push(bases[row - 1]);
                bases[row].double_repeatedly(window.bits, &a);
            }
            let mut rows: Vec<_> = tables
                .iter_mut()
                .map(|table| table.entries.words_mut().chunks_mut(row_words))
                .collect();
            // Row by row, so that each vector of bases fills neighbouring slices.
            let mut slices = Vec::with_capacity(rows.len() * window.digits);
            for base in Jacobian::normalize_all(&bases) {
                let first = slices.len();
                slices.extend(rows.iter_mut().filter_map(Iterator::next));
                store_column(&base, &mut slices[first..], 0);
            }
            fill_rows(&mut slices, window, &[a]);
        }
        tables
    }
}

pub fn row_words<F: Field>(window: Window) -> usize {
    window.magnitudes() * Affine::<F>::WORDS
}

pub fn pack_points<F: Field>(points: &[&PublicKey]) -> Vec<Affine<F>> {
    Affine::zip(&Column::of(points, |point| point.x()), &Column::of(points, |point| point.y()))
}

/// Stores lane i of `points` as entry `index` of row i; spare lanes are dropped.
pub fn store_column<F: Field>(points: &Affine<F>, rows: &mut [&mut [u64]], index: usize) {
    F::compiled(
        #[inline(always)]
        || {
            points.store(
                #[inline(always)]
                |lane, words| {
                    if let Some(row) = rows.get_mut(lane) {
                        row[index * words.len()..][..words.len()].copy_from_slice(words);
                    }
                },
            );
        },
    );
}

/// Completes rows whose first entry is some point B with 3B, 5B, and so on. Each round doubles
/// their length, by adding 2ᵏ·B to the odd multiples below 2ᵏ.
///
/// `a` has one coefficient for all vectors of rows, or one for each.
pub fn fill_rows<F: Field>(rows: &mut [&mut [u64]], window: Window, a: &[Coefficient<F>]) {
    let mut rounds = Rounds::new();
    let rows_at_once = (ENTRIES_AT_ONCE / window.magnitudes()).max(1).next_multiple_of(F::LANES);
    for (chunk, rows) in rows.chunks_mut(rows_at_once).enumerate() {
        let a = &a[chunk * rows_at_once / F::LANES % a.len()..];
        let mut steps = Vec::new();
        F::compiled(
            #[inline(always)]
            || {
                for rows in rows.chunks(F::LANES) {
                    let first = |lane: usize| &rows[lane.min(rows.len() - 1)][..Affine::<F>::WORDS];
                    steps.push(Affine::load(first, 0));
                }
            },
        );
        let mut multiples = Vec::with_capacity(steps.len() * window.magnitudes());
        multiples.extend_from_slice(&steps);
        for _ in 1..window.bits {
            double_all(&mut steps, a);
            let known = multiples.len();
            multiples.extend_from_within(..);
            rounds.add(&mut multiples[known..], &mut &steps[..], &mut |_, _| {
                unreachable!("n is a prime above 2^(w + 1), so these multiples are distinct")
            });
        }
        for (vector, rows) in rows.chunks_mut(F::LANES).enumerate() {
            for index in 1..window.magnitudes() {
                store_column(&multiples[index * steps.len() + vector], rows, index);
            }
        }
    }
}
