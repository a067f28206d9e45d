//! Many sums of multiples of points that have tables: table entries, and a few doublings.

use std::ops::Range;

use super::comb::Comb;
use super::table::Table;
use crate::column::{Column, Rows};
use crate::ops::CurveOps;
use crate::point::entries::{Entries, Member};
use crate::point::forms::{Affine, Jacobian};

/// With fewer vectors, a round's inversion costs more than its affine additions save.
pub const VECTORS_FOR_ROUNDS: usize = 16;

/// One term of each sum, in whole vectors: spare lanes repeat the last term.
pub struct Terms<'a> {
    comb: Comb,
    tables: Vec<&'a [u64]>,
    digits: Vec<Member>,
}

impl<'a> Terms<'a> {
    /// A table for each scalar, all with the same comb. The last also serves any further scalars.
    pub fn new(ops: &CurveOps, tables: &[&'a Table], scalars: &Column) -> Self {
        let comb = tables[0].comb;
        assert!(tables.iter().all(|table| table.comb == comb));
        let tables = (0..scalars.rows()).map(|row| tables[row.min(tables.len() - 1)].words());
        Self { comb, tables: tables.collect(), digits: comb.digits(ops.backend, scalars) }
    }

    /// The steps that have `offset` doublings after them.
    fn steps(&self, offset: usize) -> impl Iterator<Item = Step<'_>> {
        let Comb { rows, .. } = self.comb;
        let digits = self.digits.chunks(self.tables.len()).skip(offset * rows).take(rows);
        digits
            .map(move |members| Step { offset, entries: Entries { tables: &self.tables, members } })
    }
}

/// Gives each sum an entry from the same row of its table.
struct Step<'a> {
    /// The doublings that follow it.
    offset: usize,
    entries: Entries<'a>,
}

/// The results of `sum`, one in each row.
pub struct Sums {
    pub points: Affine,
    /// The rows whose sum is infinity, and whose point means nothing.
    pub infinite: Rows,
    /// How many vectors met P ± P, which chance never gives, and had to be redone.
    pub redone: usize,
}

impl Sums {
    /// The rows whose sum is a finite point at `x`.
    pub fn rows_with_x(&self, x: &Column) -> Rows {
        let mut rows = self.points.x.equal_rows(x);
        rows.exclude(&self.infinite);
        rows
    }
}

/// Sum i is that of term i of each of `all_terms`. Right for any points and scalars.
pub fn sum(ops: &CurveOps, all_terms: &[Terms]) -> Sums {
    let spacing = all_terms.iter().map(|terms| terms.comb.spacing).max().expect("a term");
    let steps_at = |offset| all_terms.iter().flat_map(move |terms| terms.steps(offset));
    let steps: Vec<Step> = (0..spacing).rev().flat_map(steps_at).collect();
    let vectors = all_terms[0].tables.len() / ops.lanes();
    if vectors < VECTORS_FOR_ROUNDS {
        let (points, infinite) = sum_completely(ops, &steps, 0..vectors).normalize();
        return Sums { points, infinite, redone: 0 };
    }
    let (points, spoiled) = sum_in_rounds(ops, &steps);
    if spoiled.is_empty() {
        return Sums { points, infinite: spoiled, redone: 0 };
    }

    let is_spoiled: Vec<bool> =
        spoiled.0.chunks(ops.lanes()).map(|lanes| lanes.contains(&true)).collect();
    let (mut parts, mut start) = (Vec::new(), 0);
    for alike in is_spoiled.chunk_by(|a, b| a == b) {
        let positions = start..start + alike.len();
        start = positions.end;
        parts.push(match alike[0] {
            true => sum_completely(ops, &steps, positions),
            false => points.slice(positions).into(),
        });
    }
    let (points, infinite) = Jacobian::concat(&parts).normalize();
    Sums { points, infinite, redone: is_spoiled.iter().filter(|&&flag| flag).count() }
}

/// The fast way, and the rows in which it met P ± P.
fn sum_in_rounds(ops: &CurveOps, steps: &[Step]) -> (Affine, Rows) {
    steps.iter().take(2).for_each(|step| ops.prefetch(step.entries));
    let mut sums = ops.load(steps[0].entries);
    let mut spoiled = Rows(vec![false; sums.x.rows()]);
    for number in 1..steps.len() {
        if steps[number].offset < steps[number - 1].offset {
            ops.double_round(&mut sums);
        }
        let next = steps.get(number + 1).map(|step| step.entries).unwrap_or_default();
        if let Some(rows) = ops.add_round(&mut sums, steps[number].entries, next) {
            spoiled.include(&rows);
        }
    }
    (sums, spoiled)
}

/// The vectors at these `positions`, by complete formulas, at twice the cost.
fn sum_completely(ops: &CurveOps, steps: &[Step], positions: Range<usize>) -> Jacobian {
    let rows = positions.start * ops.lanes()..positions.end * ops.lanes();
    let ops = ops.slice(positions);
    let mut sums = Jacobian::from(ops.load(steps[0].entries.slice(rows.clone())));
    for pair in steps.windows(2) {
        let entries = pair[1].entries.slice(rows.clone());
        ops.prefetch(entries);
        ops.double(&mut sums, pair[0].offset - pair[1].offset);
        ops.add(&mut sums, &ops.load(entries));
    }
    sums
}
