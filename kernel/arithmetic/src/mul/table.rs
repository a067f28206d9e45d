//! Tables for a comb. With Tₖ = 2^((row·teeth + k)·spacing)·P, entry i of a row is its last Tₖ, plus
//! each other Tₖ whose bit is set in i, minus the rest.

use bytemuck::{Pod, Zeroable};

use super::comb::Comb;
use super::store::Store;
use crate::ops::{ADDITIONS_PER_ROUND, CurveOps};
use crate::point::entries::{Entries, Member};
use crate::point::forms::{Affine, Jacobian};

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

    pub(super) fn words(&self) -> &[u64] {
        bytemuck::must_cast_slice(&self.entries)
    }

    /// Builds the tables of the first `count` rows of `points` side by side. They should be no
    /// more than a round has additions.
    pub fn build(ops: &CurveOps, points: &Affine, count: usize, comb: Comb) -> Vec<Self> {
        let row_words = comb.entries_per_row() * ops.point_words();
        let lines = (comb.rows * row_words).div_ceil(8);
        let new_table = |_| Self { comb, entries: bytemuck::zeroed_slice_box(lines) };
        let mut tables: Vec<Self> = (0..count).map(new_table).collect();

        let teeth = Teeth::of(ops, points, comb);
        let mut rows = Vec::with_capacity(count * comb.rows);
        for (point, table) in tables.iter_mut().enumerate() {
            let words: &mut [u64] = bytemuck::must_cast_slice_mut(&mut table.entries);
            for (row, words) in words.chunks_exact_mut(row_words).take(comb.rows).enumerate() {
                rows.push(Row { words, point, first_tooth: row * comb.teeth });
            }
        }
        rows.chunks_mut(ADDITIONS_PER_ROUND).for_each(|rows| teeth.start_rows(rows, comb));
        for rows in rows.chunks_mut(ENTRIES_AT_ONCE.div_ceil(comb.entries_per_row())) {
            (0..comb.teeth - 1).for_each(|tooth| teeth.extend_rows(rows, tooth));
        }
        tables
    }
}

/// A row of a table that is being built.
struct Row<'a> {
    words: &'a mut [u64],
    /// Whose table it is in.
    point: usize,
    /// Where its T₀ is among all teeth of that table.
    first_tooth: usize,
}

/// Tₖ and 2Tₖ of some points, by row, tooth and point.
struct Teeth<'a> {
    store: Store<'a>,
    /// Spare lanes included.
    points: usize,
}

impl<'a> Teeth<'a> {
    fn of(ops: &'a CurveOps, points: &Affine, comb: Comb) -> Self {
        // The doublings from each Tₖ to its double, and from there to the next.
        let gaps = [1, comb.spacing - 1].repeat(comb.rows * comb.teeth - 1);
        let mut store = Store::with_capacity(ops, (gaps.len() + 1) * points.x.rows());
        store.extend(points);
        if points.x.vector_count() >= VECTORS_FOR_DOUBLING {
            let mut multiples = points.clone();
            for gap in gaps {
                (0..gap).for_each(|_| ops.double_round(&mut multiples));
                store.extend(&multiples);
            }
        } else {
            let mut multiples = Jacobian::from(points.clone());
            let next = |gap| {
                ops.double(&mut multiples, gap);
                multiples.clone()
            };
            let all: Vec<_> = gaps.into_iter().map(next).collect();
            store.extend(&Jacobian::concat(&all).normalize().0);
        }
        Self { store, points: points.x.rows() }
    }

    /// A row's Tₖ for k = `tooth`, or its double.
    fn member(&self, row: &Row, tooth: usize, is_doubled: bool) -> Member {
        let place = 2 * (row.first_tooth + tooth) + usize::from(is_doubled);
        Member::at(place * self.points + row.point)
    }

    /// Writes entry 0 of each row.
    fn start_rows(&self, rows: &mut [Row], comb: Comb) {
        let last = comb.teeth - 1;
        let members = |tooth| -> Vec<Member> {
            rows.iter().map(|row| self.member(row, tooth, false).negated_if(tooth < last)).collect()
        };
        let mut sums = self.store.load(members(last));
        (0..last).rev().for_each(|tooth| self.add(&mut sums, members(tooth)));
        let places = (0..rows.len()).map(|row| (row, 0));
        self.write(&sums, rows, places);
    }

    /// Doubles the known entries of each row: adding 2Tₖ turns the sign of this `tooth` to plus.
    /// Lanes run across entries, so a single large table fills them as well as many small ones.
    fn extend_rows(&self, rows: &mut [Row], tooth: usize) {
        let (known, total) = (1 << tooth, rows.len() << tooth);
        for first in (0..total).step_by(ADDITIONS_PER_ROUND) {
            let count = ADDITIONS_PER_ROUND.min(total - first);
            // The row and entry of each addition. Spare lanes repeat the last.
            let places = (first..first + count.next_multiple_of(self.store.ops.lanes()))
                .map(|addition| addition.min(total - 1))
                .map(|addition| (addition >> tooth, addition & (known - 1)));
            let tables: Vec<_> = places.clone().map(|(row, _)| &*rows[row].words).collect();
            let members: Vec<_> = places.clone().map(|(_, entry)| Member::at(entry)).collect();
            let mut sums = self.store.ops.load(Entries { tables: &tables, members: &members });
            let addends = places.clone().map(|(row, _)| self.member(&rows[row], tooth, true));
            self.add(&mut sums, addends.collect());
            self.write(&sums, rows, places.map(|(row, entry)| (row, known + entry)));
        }
    }

    fn add(&self, sums: &mut Affine, members: Vec<Member>) {
        // Which multiples are added depends on the comb alone, and none are equal mod n.
        assert!(self.store.add_round(sums, members, &[]).is_none(), "a table met P ± P");
    }

    /// Puts each of the `points` at its row and entry.
    fn write(
        &self,
        points: &Affine,
        rows: &mut [Row],
        places: impl Iterator<Item = (usize, usize)>,
    ) {
        let (mut words, width) = (Vec::new(), self.store.ops.point_words());
        self.store.ops.store(points, &mut words);
        for (point, (row, entry)) in words.chunks_exact(width).zip(places) {
            rows[row].words[entry * width..][..width].copy_from_slice(point);
        }
    }
}
