//! One curve's share of a batch, sorted by key and joined with its tables.

use std::sync::Arc;

use super::tables::{KeyTable, Tables};
use crate::batch::{Batch, Signature};
use crate::curve::Curve;
use crate::key::PublicKey;
use crate::mul::table::Table;

pub struct Workload<'a> {
    batch: &'a Batch,
    generator: Arc<Table>,
    /// By the key's index in the batch.
    key_tables: Vec<Option<KeyTable>>,
    /// Indices of signatures.
    with_table: Vec<usize>,
    without_table: Vec<usize>,
}

/// Signatures that are computed together: either all their keys have a table, or none has.
pub struct Run<'a> {
    pub indices: &'a [usize],
    pub signatures: Vec<&'a Signature>,
    pub keys: Vec<&'a PublicKey>,
    pub generator: &'a Table,
    pub tables: Option<Vec<&'a Table>>,
}

impl<'a> Workload<'a> {
    /// Takes the signatures on `curve` whose r and s are in range; the others do not hold.
    pub fn new(batch: &'a Batch, curve: Curve, tables: &Tables) -> Self {
        let signatures = batch.signatures();
        let belongs = |signature: &Signature| {
            batch.key(signature.key).curve() == curve && signature.is_in_range(&curve.params().n)
        };
        let indices: Vec<usize> =
            (0..signatures.len()).filter(|&i| belongs(&signatures[i])).collect();

        let mut uses = vec![0; batch.key_count()];
        for &index in &indices {
            uses[signatures[index].key] += 1;
        }
        let key_tables = tables.for_keys(batch, curve, &uses);

        // A counting sort. Neighbours that share a table share its pages and cache lines.
        let mut next_place: Vec<usize> =
            uses.iter().scan(0, |end, &count| Some(std::mem::replace(end, *end + count))).collect();
        let mut sorted = vec![0; indices.len()];
        for index in indices {
            let place = &mut next_place[signatures[index].key];
            sorted[*place] = index;
            *place += 1;
        }
        let generator = tables.for_generator(curve, sorted.len());
        let (with_table, without_table) =
            sorted.into_iter().partition(|&index| key_tables[signatures[index].key].is_some());
        Self { batch, generator, key_tables, with_table, without_table }
    }

    pub fn len(&self) -> usize {
        self.with_table.len() + self.without_table.len()
    }

    /// Cuts the work into runs of at most `longest` signatures.
    pub fn runs(&self, longest: usize) -> impl Iterator<Item = Run<'_>> {
        let runs = self.with_table.chunks(longest).chain(self.without_table.chunks(longest));
        runs.map(|indices| {
            let signatures: Vec<_> = indices.iter().map(|&i| &self.batch.signatures()[i]).collect();
            let keys = signatures.iter().map(|signature| self.batch.key(signature.key)).collect();
            let table = |signature: &&Signature| self.key_tables[signature.key].as_ref()?.get();
            let tables = signatures.iter().map(table).collect();
            Run { indices, signatures, keys, generator: &self.generator, tables }
        })
    }
}
