//! Sums of multiples of points that have tables: nothing but table entries, added in rounds.

use super::digits::Digits;
use super::lookup::{self, Entry, Term, pad};
use super::rounds::{ADDITIONS_PER_ROUND, Addends, Rounds};
use super::table::{Table, Window};
use crate::backend::Arithmetic;
use crate::field::column::Rows;
use crate::field::prefetch::Level;
use crate::field::{Field, Lanes};
use crate::int::Int;
use crate::point::Affine;

/// Entries come from memory a round early, and from the second-level cache this many lanes early.
const PREFETCH_DISTANCE: usize = 16;

/// One term of each sum. Their tables have the same window.
pub struct Terms<'a> {
    window: Window,
    terms: Vec<Term<'a>>,
}

impl<'a> Terms<'a> {
    /// There must be at least one.
    pub fn new<A: Arithmetic>(products: impl Iterator<Item = (&'a Table, &'a Int)>) -> Self {
        let mut products = products.peekable();
        let window = products.peek().expect("a term").0.window;
        let term = |(table, scalar): (&'a Table, &Int)| {
            assert_eq!(table.window, window);
            Term { rows: table.entries.words(), digits: Digits::new(scalar, A::PARAMS, window) }
        };
        let mut terms = products.map(term).collect();
        pad::<A::Fp>(&mut terms);
        Self { window, terms }
    }
}

/// A row of the tables of some `Terms`: it gives one entry to each sum.
type TableRow<'a> = (&'a Terms<'a>, usize);

/// The entries that a round adds: one row to each stripe of partial sums.
struct Stripes<'a> {
    vectors: usize,
    /// By position and lane. `advance` replaces them with those of `next_rows`.
    entries: Vec<Entry<'a>>,
    negative: Vec<Lanes>,
    next_rows: &'a [TableRow<'a>],
}

impl<F: Field> Addends<F> for Stripes<'_> {
    #[inline(always)]
    fn get(&self, position: usize) -> Affine<F> {
        let first = position * F::LANES;
        if let Some(soon) =
            self.entries.get(first + PREFETCH_DISTANCE..).filter(|soon| !soon.is_empty())
        {
            lookup::prefetch_all::<F>(soon, Level::First);
        }
        lookup::load(&self.entries[first..], self.negative[position])
    }

    #[inline(always)]
    fn advance(&mut self, position: usize) {
        let Some(&(terms, row)) = self.next_rows.get(position / self.vectors) else { return };
        let lanes = &terms.terms[position % self.vectors * F::LANES..];
        let entries = &mut self.entries[position * F::LANES..];
        self.negative[position] = lookup::find::<F>(entries, lanes, (row, row), terms.window);
        lookup::prefetch_all::<F>(entries, Level::Second);
    }
}

/// Sum i is that of term i of each of `all_terms`. Also gives the sums that met
/// P ± P and so hold no answer.
///
/// Few sums would share too little of each round's inversion. So each is then split into stripes,
/// which take one row each per round and are folded together at the end.
pub fn sum<F: Field>(all_terms: &[Terms]) -> (Vec<Affine<F>>, Rows) {
    let vectors = all_terms[0].terms.len() / F::LANES;
    let rows: Vec<TableRow> = all_terms
        .iter()
        .flat_map(|terms| (0..terms.window.digits).map(move |row| (terms, row)))
        .collect();
    let mut stripes = (ADDITIONS_PER_ROUND / (vectors * F::LANES)).clamp(1, rows.len());
    let positions = stripes * vectors;
    let mut blocks = rows.chunks(stripes);
    let mut addends = Stripes {
        vectors,
        entries: vec![&[]; positions * F::LANES],
        negative: vec![0; positions],
        next_rows: blocks.next().expect("a table has a row"),
    };

    let mut sums = Vec::with_capacity(positions);
    F::compiled(
        #[inline(always)]
        || {
            for position in 0..positions {
                Addends::<F>::advance(&mut addends, position);
            }
            addends.next_rows = blocks.next().unwrap_or_default();
            for position in 0..positions {
                sums.push(addends.get(position));
                Addends::<F>::advance(&mut addends, position);
            }
        },
    );

    let mut spoiled = vec![0; vectors];
    let mut spoil = |position: usize, lanes| spoiled[position % vectors] |= lanes;
    let mut rounds = Rounds::new();
    while !addends.next_rows.is_empty() {
        let rows = std::mem::replace(&mut addends.next_rows, blocks.next().unwrap_or_default());
        rounds.add(&mut sums[..rows.len() * vectors], &mut addends, &mut spoil);
    }
    while stripes > 1 {
        stripes = stripes.div_ceil(2);
        let (kept, folded) = sums.split_at_mut(stripes * vectors);
        rounds.add(&mut kept[..folded.len()], &mut &*folded, &mut spoil);
        sums.truncate(stripes * vectors);
    }
    (sums, Rows(spoiled))
}
