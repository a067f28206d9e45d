//! uG + vQ for many keys Q of one curve: by a key's kept table, or else by a small one built here.

use std::sync::Arc;

use super::sizes::KEY_SIZES;
use super::tables::{Build, Tables};
use crate::backend::{Arithmetic, Job};
use crate::batch::Batch;
use crate::curve::Curve;
use crate::field::MOST_LANES;
use crate::field::column::Column;
use crate::mul::comb::Comb;
use crate::mul::rounds::ADDITIONS_PER_ROUND;
use crate::mul::sums::{Terms, sum};
use crate::mul::table::Table;
use crate::point::{Coefficient, Coefficients, Jacobian};

/// A batch, with the tables that some of its signatures can use.
pub struct Workload<'a> {
    pub batch: &'a Batch,
    generator: Arc<Table>,
    /// By the key's index in the batch.
    key_tables: Vec<Option<Arc<Table>>>,
}

impl<'a> Workload<'a> {
    /// For the signatures at `indices`, which are all on `curve`.
    pub fn new(batch: &'a Batch, indices: &[usize], curve: Curve, tables: &Tables) -> Self {
        let mut uses = vec![0; batch.key_count()];
        indices.iter().for_each(|&index| uses[batch.signatures()[index].key] += 1);
        let key_tables = tables.for_keys(batch, curve, &uses);
        Self { batch, generator: tables.for_generator(curve, indices.len()), key_tables }
    }

    pub fn has_table(&self, key: usize) -> bool {
        self.key_tables[key].is_some()
    }

    /// Arranges `items` in runs, in each of which all tables have one size. They are sorted by key,
    /// since neighbours that share a table share its pages and cache lines.
    fn runs(&self, items: &[usize], key_of: impl Fn(usize) -> usize) -> Vec<Vec<usize>> {
        let mut by_size: Vec<(Option<Comb>, Vec<u64>)> = Vec::new();
        for &item in items {
            let key = key_of(item);
            let comb = self.key_tables[key].as_ref().map(|table| table.comb);
            // Packed into an integer, which sorts several times faster than a tuple.
            let packed = (key as u64) << 32 | item as u64;
            match by_size.iter_mut().find(|(known, _)| *known == comb) {
                Some((_, same)) => same.push(packed),
                None => by_size.push((comb, vec![packed])),
            }
        }
        by_size.iter_mut().for_each(|(_, same)| same.sort_unstable());
        let runs = by_size.iter().flat_map(|(_, same)| in_even_runs(same));
        runs.map(|run| run.iter().map(|&packed| packed as u32 as usize).collect()).collect()
    }

    /// Hands `take` some of the `items` at a time, with the point uG + vQ of each; `terms` gives their
    /// u and v. Gives how many vectors needed the slower, complete formulas.
    pub fn combine<A: Arithmetic>(
        &self,
        items: &[usize],
        key_of: impl Fn(usize) -> usize,
        terms: impl Fn(&[usize]) -> (Column<A::Fn>, Column<A::Fn>),
        mut take: impl FnMut(&[usize], Vec<Jacobian<A::Fp>>),
    ) -> usize {
        let mut all_redone = 0;
        for items in &self.runs(items, &key_of) {
            let keys: Vec<usize> = items.iter().map(|&item| key_of(item)).collect();
            let (points, redone) = self.combine_run::<A>(&keys, terms(items));
            take(items, points);
            all_redone += redone;
        }
        all_redone
    }

    fn combine_run<A: Arithmetic>(
        &self,
        keys: &[usize],
        (u, v): (Column<A::Fn>, Column<A::Fn>),
    ) -> (Vec<Jacobian<A::Fp>>, usize) {
        let throwaways: Vec<Table>;
        let kept = keys.iter().map(|&key| self.key_tables[key].as_deref()).collect();
        let tables: Vec<&Table> = match kept {
            Some(tables) => tables,
            None => {
                let by_key = || keys.chunk_by(|a, b| a == b);
                let distinct: Vec<_> = by_key().map(|same| self.batch.key(same[0])).collect();
                throwaways = Build(&distinct, KEY_SIZES[0].comb(A::CURVE)).run::<A>();
                let each = |(same, table): (&[usize], _)| std::iter::repeat_n(table, same.len());
                by_key().zip(&throwaways).flat_map(each).collect()
            }
        };
        let u_g = Terms::new(&vec![&*self.generator; keys.len()], &u);
        sum(&[u_g, Terms::new(&tables, &v)], Coefficients(&[Coefficient::of(A::PARAMS)]))
    }
}

/// A short last run would have too few additions to share its inversions.
fn in_even_runs(items: &[u64]) -> impl Iterator<Item = &[u64]> {
    let length = items.len().div_ceil(items.len().div_ceil(ADDITIONS_PER_ROUND));
    items.chunks(length.next_multiple_of(MOST_LANES))
}
