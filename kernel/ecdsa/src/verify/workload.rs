//! uG + vQ for many keys Q of one curve: by a key's table where it has one, else by the ladder.

use std::sync::Arc;

use super::tables::{KeyTable, Tables};
use crate::backend::Arithmetic;
use crate::batch::Batch;
use crate::curve::Curve;
use crate::field::column::Rows;
use crate::int::Int;
use crate::mul::fixed_base::{self, Terms};
use crate::mul::ladder;
use crate::mul::table::{Table, pack_points};
use crate::point::{Coefficient, Jacobian};

/// Points computed together. With fewer than a round has additions, each round reads several rows
/// of each table; the same row of very many tables would compete for the same cache sets.
const RUN_LENGTH: usize = 512;

/// A batch, with the tables that some of its signatures can use.
pub struct Workload<'a> {
    pub batch: &'a Batch,
    generator: Arc<Table>,
    /// By the key's index in the batch.
    key_tables: Vec<Option<KeyTable>>,
}

impl<'a> Workload<'a> {
    /// For the signatures at `indices`, which are all on `curve`.
    pub fn new(batch: &'a Batch, indices: &[usize], curve: Curve, tables: &Tables) -> Self {
        let mut uses = vec![0; batch.key_count()];
        indices.iter().for_each(|&index| uses[batch.signatures()[index].key] += 1);
        let key_tables = tables.for_keys(batch, curve, &uses);
        Self { batch, generator: tables.for_generator(curve, indices.len()), key_tables }
    }

    /// Arranges `items` in runs, in each of which all keys have a table or none has. They are sorted
    /// by key, since neighbours that share a table share its pages and cache lines.
    pub fn runs(&self, items: &[usize], key_of: impl Fn(usize) -> usize) -> Vec<Vec<usize>> {
        // Packed into integers, which sort several times faster than tuples.
        let packed = |&item: &usize| {
            let key = key_of(item);
            u64::from(self.key_tables[key].is_some()) << 63 | (key as u64) << 32 | item as u64
        };
        let mut sorted: Vec<u64> = items.iter().map(packed).collect();
        sorted.sort_unstable();
        let runs =
            sorted.chunk_by(|a, b| a >> 63 == b >> 63).flat_map(|same| same.chunks(RUN_LENGTH));
        runs.map(|run| run.iter().map(|&packed| packed as u32 as usize).collect()).collect()
    }

    /// uG + vQ for the `keys` of one run, and the rows that met P ± P and so hold no answer. That
    /// includes those where u or v is zero, or the sum is infinity.
    pub fn combine<A: Arithmetic>(
        &self,
        keys: &[usize],
        u: &[Int],
        v: &[Int],
    ) -> (Vec<Jacobian<A::Fp>>, Rows) {
        let u_g = Terms::new::<A>(u.iter().map(|u| (&*self.generator, u)));
        let tables: Option<Vec<&Table>> =
            keys.iter().map(|&key| self.key_tables[key].as_ref()?.get()).collect();
        if let Some(tables) = tables {
            let v_q = Terms::new::<A>(tables.into_iter().zip(v));
            let (sums, spoiled) = fixed_base::sum(&[u_g, v_q]);
            return (sums.into_iter().map(Jacobian::from).collect(), Rows(spoiled));
        }
        let (u_g, mut spoiled) = fixed_base::sum(&[u_g]);
        let keys: Vec<_> = keys.iter().map(|&key| self.batch.key(key)).collect();
        let mut points =
            ladder::multiply(&pack_points(&keys), v, &[Coefficient::of(A::PARAMS)], A::PARAMS);
        for ((point, u_g), spoiled) in points.iter_mut().zip(&u_g).zip(&mut spoiled) {
            point.add_affine(u_g);
            *spoiled |= point.infinite_lanes();
        }
        (points, Rows(spoiled))
    }
}
