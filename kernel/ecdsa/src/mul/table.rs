//! Tables for a comb. With Tₖ = 2^((row·teeth + k)·spacing)·P, entry i of a row is its last Tₖ, plus
//! each other Tₖ whose bit is set in i, minus the rest.

use bytemuck::{Pod, Zeroable};

use super::comb::Comb;
use super::rounds::{ADDITIONS_PER_ROUND, Addends, Rounds};
use super::store::{Member, Store};
use crate::field::{Field, Lanes, MOST_LANES};
use crate::point::{Affine, Coefficients, Jacobian};

/// Entries of one group of rows: enough to share the inversions, few enough for the cache.
const ENTRIES_AT_ONCE: usize = 8192;
/// With fewer vectors, a round's inversion costs more than its affine doublings save.
pub const VECTORS_FOR_DOUBLING: usize = 40;

/// Aligned, so that a 256-bit entry is one line.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct CacheLine([u64; 8]);

/// The table of one point, readable only by the field that built it.
pub struct Table {
    pub comb: Comb,
    entries: Box<[CacheLine]>,
}

impl Table {
    pub fn bytes(comb: Comb, field_bits: usize) -> usize {
        comb.rows * comb.entries_per_row() * 2 * field_bits.div_ceil(64) * 8
    }

    #[inline(always)]
    pub fn words(&self) -> &[u64] {
        bytemuck::must_cast_slice(&self.entries)
    }

    /// Builds the tables of the first `count` lanes of `points` side by side. They should be no
    /// more than a round has additions.
    pub fn build<F: Field>(
        points: &[Affine<F>],
        count: usize,
        comb: Comb,
        a: Coefficients<F>,
    ) -> Vec<Self> {
        let row_words = comb.entries_per_row() * Affine::<F>::WORDS;
        let lines = (comb.rows * row_words).div_ceil(8);
        let new_table = |_| Self { comb, entries: bytemuck::zeroed_slice_box(lines) };
        let mut tables: Vec<Self> = (0..count).map(new_table).collect();

        let mut rounds = Rounds::new();
        let Teeth { single, twice } = Teeth::of(points, comb, a, &mut rounds);
        let (mut firsts, mut steps) = (Store::new(), Store::new());
        firsts.extend(&first_entries(&single, points.len(), comb, &mut rounds));
        steps.extend(&twice);

        let lanes = points.len() * F::LANES;
        let mut rows = Vec::with_capacity(count * comb.rows);
        for (lane, table) in tables.iter_mut().enumerate() {
            let words: &mut [u64] = bytemuck::must_cast_slice_mut(&mut table.entries);
            for (row, words) in words.chunks_exact_mut(row_words).take(comb.rows).enumerate() {
                words[..Affine::<F>::WORDS].copy_from_slice(firsts.words(row * lanes + lane));
                rows.push(Row { words, first_step: row * comb.teeth * lanes + lane });
            }
        }
        for rows in rows.chunks_mut(ENTRIES_AT_ONCE.div_ceil(comb.entries_per_row())) {
            for tooth in 0..comb.teeth - 1 {
                extend_rows(rows, tooth, &steps, tooth * lanes, &mut rounds);
            }
        }
        tables
    }
}

/// Tₖ and 2Tₖ, by row, tooth and vector of points.
struct Teeth<F> {
    single: Vec<Affine<F>>,
    twice: Vec<Affine<F>>,
}

impl<F: Field> Teeth<F> {
    fn of(points: &[Affine<F>], comb: Comb, a: Coefficients<F>, rounds: &mut Rounds<F>) -> Self {
        if points.len() >= VECTORS_FOR_DOUBLING {
            let [single, twice] = climb(points.to_vec(), comb, |points| rounds.double(points, a));
            return Self { single, twice };
        }
        let double_each = |points: &mut [Jacobian<F>]| {
            for (position, point) in points.iter_mut().enumerate() {
                point.double_repeatedly(1, a.at(position));
            }
        };
        let teeth = climb(points.iter().map(|&point| point.into()).collect(), comb, double_each);
        let [single, twice] = teeth.map(|points| Jacobian::normalize_all(&points));
        Self { single, twice }
    }
}

/// The points at each tooth, and their doubles. The very last double is not needed.
fn climb<P: Copy>(mut points: Vec<P>, comb: Comb, mut double: impl FnMut(&mut [P])) -> [Vec<P>; 2] {
    let teeth = comb.rows * comb.teeth;
    let [mut single, mut twice] = [(); 2].map(|()| Vec::with_capacity(teeth * points.len()));
    single.extend_from_slice(&points);
    for _ in 1..teeth {
        double(&mut points);
        twice.extend_from_slice(&points);
        (1..comb.spacing).for_each(|_| double(&mut points));
        single.extend_from_slice(&points);
    }
    [single, twice]
}

/// Entry 0, by row and vector of points.
fn first_entries<F: Field>(
    teeth: &[Affine<F>],
    vectors: usize,
    comb: Comb,
    rounds: &mut Rounds<F>,
) -> Vec<Affine<F>> {
    let of_each_row = |tooth| teeth.chunks(vectors).skip(tooth).step_by(comb.teeth).flatten();
    let mut sums: Vec<_> = of_each_row(comb.teeth - 1).copied().collect();
    for tooth in (0..comb.teeth - 1).rev() {
        let negatives: Vec<_> = of_each_row(tooth).map(Affine::negate).collect();
        rounds.add(&mut sums, &&negatives[..], &mut never_spoiled);
    }
    sums
}

struct Row<'a> {
    words: &'a mut [u64],
    /// Where its 2T₀ is stored.
    first_step: usize,
}

/// Doubles the known entries of each row: adding 2Tₖ turns the sign of this `tooth` to plus.
/// Lanes run across entries, so a single large table fills them as well as many small ones.
fn extend_rows<F: Field>(
    rows: &mut [Row],
    tooth: usize,
    steps: &Store<F>,
    step_offset: usize,
    rounds: &mut Rounds<F>,
) {
    let (known, total) = (1 << tooth, rows.len() << tooth);
    // Spare lanes repeat the last addition.
    let row_and_entry = |addition: usize| {
        let addition = addition.min(total - 1);
        (addition >> tooth, addition & (known - 1))
    };
    let span = |entry: usize| entry * Affine::<F>::WORDS..(entry + 1) * Affine::<F>::WORDS;
    let mut sums = Vec::new();
    for first in (0..total).step_by(ADDITIONS_PER_ROUND) {
        let vectors = (first..total.min(first + ADDITIONS_PER_ROUND)).step_by(F::LANES);
        let mut members = Vec::with_capacity(vectors.len());
        sums.clear();
        F::compiled(
            #[inline(always)]
            || {
                for start in vectors.clone() {
                    let row = |lane| &rows[row_and_entry(start + lane).0];
                    let entry = |lane| &row(lane).words[span(row_and_entry(start + lane).1)];
                    sums.push(Affine::load(entry, 0));
                    let mut lanes = [Member::default(); MOST_LANES];
                    for (lane, member) in lanes.iter_mut().enumerate().take(F::LANES) {
                        *member = Member::at(row(lane).first_step + step_offset);
                    }
                    members.push(lanes);
                }
            },
        );
        rounds.add(&mut sums, &Stored(steps, &members), &mut never_spoiled);
        F::compiled(
            #[inline(always)]
            || {
                for (start, sum) in vectors.zip(&sums) {
                    sum.store(
                        #[inline(always)]
                        |lane, words| {
                            let (row, entry) = row_and_entry(start + lane);
                            rows[row].words[span(known + entry)].copy_from_slice(words);
                        },
                    );
                }
            },
        );
    }
}

struct Stored<'a, F>(&'a Store<F>, &'a [[Member; MOST_LANES]]);

impl<F: Field> Addends<F> for Stored<'_, F> {
    #[inline(always)]
    fn get(&self, position: usize) -> Affine<F> {
        self.0.load_lanes(&self.1[position])
    }
}

fn never_spoiled(_: usize, _: Lanes) {
    unreachable!("which multiples a table adds depends on its comb alone, and none are equal mod n")
}
