//! Many sums of multiples of points that have tables: table entries, and a few doublings.

use super::comb::{Comb, Digit};
use super::rounds::{Addends, Rounds};
use super::table::Table;
use crate::field::column::Column;
use crate::field::prefetch::{Level, prefetch};
use crate::field::{Field, Lanes, lanes_where};
use crate::point::{Affine, Coefficients, Jacobian};

/// With fewer vectors, a round's inversion costs more than its affine additions save.
pub const VECTORS_FOR_ROUNDS: usize = 16;
/// Entries are fetched a round early; those of the first step, this many lanes early.
const PREFETCH_DISTANCE: usize = 16;

/// One term of each sum, in whole vectors: spare lanes repeat the last term.
pub struct Terms<'a> {
    comb: Comb,
    tables: Vec<&'a [u64]>,
    digits: Vec<Digit>,
}

impl<'a> Terms<'a> {
    /// A table for each scalar. There must be at least one, and all must have the same comb.
    pub fn new<S: Field>(tables: &[&'a Table], scalars: &Column<S>) -> Self {
        let comb = tables[0].comb;
        assert!(tables.iter().all(|table| table.comb == comb));
        let lanes = 0..tables.len().next_multiple_of(S::LANES);
        let digits = comb.digits(scalars, lanes.len());
        let tables = lanes.map(|lane| tables[lane.min(tables.len() - 1)].words()).collect();
        Self { comb, tables, digits }
    }

    /// The steps that have `offset` doublings after them.
    fn steps(&self, offset: usize) -> impl Iterator<Item = Step<'_>> {
        let Comb { rows, .. } = self.comb;
        let digits = self.digits.chunks(self.tables.len()).skip(offset * rows).take(rows);
        digits.enumerate().map(move |(row, digits)| Step {
            offset,
            tables: &self.tables,
            first_entry: (row * self.comb.entries_per_row()) as u32,
            digits,
        })
    }
}

/// Gives each sum an entry from the same row of its table.
#[derive(Clone, Copy)]
struct Step<'a> {
    offset: usize,
    tables: &'a [&'a [u64]],
    first_entry: u32,
    digits: &'a [Digit],
}

impl Step<'_> {
    #[inline(always)]
    fn start<F: Field>(&self, digit: Digit) -> usize {
        (self.first_entry as usize + digit.index()) * Affine::<F>::WORDS
    }

    #[inline(always)]
    fn load<F: Field>(&self, position: usize) -> Affine<F> {
        let tables = &self.tables[position * F::LANES..][..F::LANES];
        let digits = &self.digits[position * F::LANES..][..F::LANES];
        Affine::load(
            #[inline(always)]
            |lane| {
                let start = self.start::<F>(digits[lane]);
                &tables[lane][start..start + Affine::<F>::WORDS]
            },
            lanes_where(digits.iter().map(|digit| digit.is_negative())),
        )
    }

    #[inline(always)]
    fn prefetch<F: Field>(&self, position: usize, level: Level) {
        let lanes = position * F::LANES..(position + 1) * F::LANES;
        let Some(tables) = self.tables.get(lanes.clone()) else { return };
        for (table, &digit) in tables.iter().zip(&self.digits[lanes]) {
            let entry = table.as_ptr().wrapping_add(self.start::<F>(digit));
            prefetch(entry, level);
            // Only entries of eight words never straddle two cache lines.
            if Affine::<F>::WORDS != 8 {
                prefetch(entry.wrapping_add(Affine::<F>::WORDS - 1), level);
            }
        }
    }

    /// For the ways that are not worth inlining.
    fn entries<F: Field>(&self, position: usize) -> Affine<F> {
        F::compiled(
            #[inline(always)]
            || self.load(position),
        )
    }
}

/// A round's step, and the one after it.
struct Lookahead<'a>(Step<'a>, Option<Step<'a>>);

impl<F: Field> Addends<F> for Lookahead<'_> {
    #[inline(always)]
    fn get(&self, position: usize) -> Affine<F> {
        self.0.load(position)
    }

    #[inline(always)]
    fn prepare_next_round(&self, position: usize) {
        if let Some(next) = &self.1 {
            next.prefetch::<F>(position, Level::Second);
        }
    }
}

/// Sum i is that of term i of each of `all_terms`. Right for any points and scalars.
/// Also gives how many vectors met P ± P, which chance never gives, and had to be redone.
pub fn sum<F: Field>(all_terms: &[Terms], a: Coefficients<F>) -> (Vec<Jacobian<F>>, usize) {
    let spacing = all_terms.iter().map(|terms| terms.comb.spacing).max().expect("a term");
    let steps_at = |offset| all_terms.iter().flat_map(move |terms| terms.steps(offset));
    let steps: Vec<Step> = (0..spacing).rev().flat_map(steps_at).collect();
    let vectors = all_terms[0].tables.len() / F::LANES;
    if vectors < VECTORS_FOR_ROUNDS {
        return ((0..vectors).map(|position| sum_completely(&steps, position, a)).collect(), 0);
    }
    let (sums, spoiled) = sum_in_rounds(&steps, vectors, a);
    let settle = |(position, sum): (usize, &Affine<F>)| match spoiled[position] {
        0 => Jacobian::from(*sum),
        _ => sum_completely(&steps, position, a),
    };
    let redone = spoiled.iter().filter(|&&lanes| lanes != 0).count();
    (sums.iter().enumerate().map(settle).collect(), redone)
}

/// The fast way, and the lanes in which it met P ± P.
fn sum_in_rounds<F: Field>(
    steps: &[Step],
    vectors: usize,
    a: Coefficients<F>,
) -> (Vec<Affine<F>>, Vec<Lanes>) {
    let first = |position| {
        steps[0].prefetch::<F>(position + PREFETCH_DISTANCE / F::LANES, Level::First);
        steps[0].entries(position)
    };
    let mut sums: Vec<_> = (0..vectors).map(first).collect();
    let mut spoiled = vec![0; vectors];
    let mut rounds = Rounds::new();
    for number in 1..steps.len() {
        if steps[number].offset < steps[number - 1].offset {
            rounds.double(&mut sums, a);
        }
        let addends = Lookahead(steps[number], steps.get(number + 1).copied());
        rounds.add(&mut sums, &addends, &mut |position, lanes| spoiled[position] |= lanes);
    }
    (sums, spoiled)
}

/// One vector of sums, by complete formulas, at twice the cost.
fn sum_completely<F: Field>(steps: &[Step], position: usize, a: Coefficients<F>) -> Jacobian<F> {
    let a = a.at(position);
    steps.iter().for_each(|step| step.prefetch::<F>(position, Level::Second));
    let mut sum = Jacobian::from(steps[0].entries(position));
    for pair in steps.windows(2) {
        sum.double_repeatedly(pair[0].offset - pair[1].offset, a);
        sum = sum.plus(&pair[1].entries(position), a);
    }
    sum
}
