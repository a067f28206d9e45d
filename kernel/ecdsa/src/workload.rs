//! uG + vQ for many keys Q of one curve: by a key's kept table, or else by a small one built here.

use std::sync::Arc;

use sigfleet_arithmetic::mul::sums::{Sums, Terms, sum};
use sigfleet_arithmetic::mul::table::Table;
use sigfleet_arithmetic::{ADDITIONS_PER_ROUND, Column, CurveOps, MAX_LANES};

use crate::equation::Share;
use crate::key::PublicKey;
use crate::sizes::KEY_SIZES;
use crate::tables::{self, Tables};

/// Some signatures, with the tables that they can use.
pub struct Workload<'a> {
    pub ops: &'a CurveOps,
    keys: Vec<&'a PublicKey>,
    generator: Arc<Table>,
    /// For each of the keys.
    key_tables: Vec<Option<Arc<Table>>>,
}

/// Items that are computed together, and the key of each. All their tables have one size.
pub struct Run {
    pub items: Vec<usize>,
    keys: Vec<usize>,
}

impl<'a> Workload<'a> {
    /// `key_of_each` gives each signature's place among the `keys`.
    pub(crate) fn new(
        ops: &'a CurveOps,
        keys: Vec<&'a PublicKey>,
        key_of_each: impl Iterator<Item = usize>,
        tables: &Tables,
    ) -> Self {
        let mut uses = vec![0; keys.len()];
        key_of_each.for_each(|key| uses[key] += 1);
        let key_tables = tables.for_keys(ops, &keys, &uses);
        Self { ops, keys, generator: tables.for_generator(ops, uses.iter().sum()), key_tables }
    }

    pub(crate) fn of_share(Share { ops, batch, indices }: Share<'a>, tables: &Tables) -> Self {
        let keys = (0..batch.key_count()).map(|key| batch.key(key)).collect();
        Self::new(ops, keys, indices.iter().map(|&index| batch.entries()[index].key()), tables)
    }

    pub fn has_table(&self, key: usize) -> bool {
        self.key_tables[key].is_some()
    }

    /// Arranges `items` in runs. They are sorted by key, since neighbours that share a table share
    /// its pages and cache lines.
    pub fn runs(&self, items: &[usize], key_of: impl Fn(usize) -> usize) -> Vec<Run> {
        let mut counts = vec![0; self.key_tables.len()];
        items.iter().for_each(|&item| counts[key_of(item)] += 1);
        let comb_of = |key: &usize| self.key_tables[*key].as_ref().map(|table| table.comb);
        let mut distinct: Vec<usize> = (0..counts.len()).filter(|&key| counts[key] > 0).collect();
        distinct.sort_by_key(comb_of);

        // A counting sort.
        let (mut next_place, mut keys) = (vec![0; counts.len()], Vec::with_capacity(items.len()));
        for &key in &distinct {
            next_place[key] = keys.len();
            keys.resize(keys.len() + counts[key], key);
        }
        let mut sorted = vec![0; items.len()];
        for &item in items {
            let place = &mut next_place[key_of(item)];
            sorted[*place] = item;
            *place += 1;
        }

        let (mut runs, mut start) = (Vec::new(), 0);
        for alike in distinct.chunk_by(|a, b| comb_of(a) == comb_of(b)) {
            let end = next_place[alike[alike.len() - 1]];
            let length = even_run_length(end - start);
            let parts = sorted[start..end].chunks(length).zip(keys[start..end].chunks(length));
            runs.extend(parts.map(|(items, keys)| Run { items: items.into(), keys: keys.into() }));
            start = end;
        }
        runs
    }

    /// The point uG + vQ of each item of the `run`.
    pub fn combine(&self, run: &Run, (u, v): (Column, Column)) -> Sums {
        let ops = self.ops;
        let throwaways: Vec<Table>;
        let kept = run.keys.iter().map(|&key| self.key_tables[key].as_deref()).collect();
        let tables: Vec<&Table> = match kept {
            Some(tables) => tables,
            None => {
                let by_key = || run.keys.chunk_by(|a, b| a == b);
                let distinct: Vec<_> = by_key().map(|same| self.keys[same[0]]).collect();
                throwaways = tables::build(ops, &distinct, KEY_SIZES[0].comb(ops.curve));
                let each = |(same, table): (&[usize], _)| std::iter::repeat_n(table, same.len());
                by_key().zip(&throwaways).flat_map(each).collect()
            }
        };
        sum(ops, &[Terms::new(ops, &[&self.generator], &u), Terms::new(ops, &tables, &v)])
    }
}

/// A short last run would have too few additions to share its inversions.
fn even_run_length(items: usize) -> usize {
    items.div_ceil(items.div_ceil(ADDITIONS_PER_ROUND)).next_multiple_of(MAX_LANES)
}
