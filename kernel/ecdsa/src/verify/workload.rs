//! uG + vQ for many keys Q of one curve: by a key's table where it has one, else by the ladder.

use std::sync::Arc;

use super::tables::{KeyTable, Tables};
use crate::backend::Arithmetic;
use crate::batch::Batch;
use crate::curve::Curve;
use crate::field::Field;
use crate::field::column::Rows;
use crate::int::Int;
use crate::mul::fixed_base::{self, Terms};
use crate::mul::ladder;
use crate::mul::table::{Table, pack_points};
use crate::point::{Affine, Coefficient, Jacobian};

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
    fn runs(&self, items: &[usize], key_of: impl Fn(usize) -> usize) -> Vec<Vec<usize>> {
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

    /// Hands `take` the point uG + vQ of each of the `items`, a run at a time; `terms` gives the u
    /// and v of some of them. Gives how many needed the slower, complete way.
    pub fn combine<A: Arithmetic>(
        &self,
        items: &[usize],
        key_of: impl Fn(usize) -> usize,
        terms: impl Fn(&[usize]) -> (Vec<Int>, Vec<Int>),
        mut take: impl FnMut(Combined<A::Fp>),
    ) -> usize {
        let keys = |run: &[usize]| run.iter().map(|&item| key_of(item)).collect::<Vec<_>>();
        let mut to_redo = Vec::new();
        for items in &self.runs(items, &key_of) {
            let (u, v) = terms(items);
            let (points, spoiled) = self.by_tables::<A>(&keys(items), &u, &v);
            if !spoiled.is_empty() {
                to_redo.extend(
                    (0..items.len())
                        .filter(|&row| spoiled.contains::<A::Fp>(row))
                        .map(|row| items[row]),
                );
            }
            take(Combined { items, points, spoiled });
        }
        for items in to_redo.chunks(RUN_LENGTH) {
            let (u, v) = terms(items);
            let points = self.by_ladders::<A>(&keys(items), &u, &v);
            take(Combined { items, spoiled: Rows(vec![0; points.len()]), points });
        }
        to_redo.len()
    }

    /// The fast way, and the rows in which its additions met P ± P.
    fn by_tables<A: Arithmetic>(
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
            return (sums.into_iter().map(Jacobian::from).collect(), spoiled);
        }
        let (u_g, spoiled) = fixed_base::sum(&[u_g]);
        let a = Coefficient::of(A::PARAMS);
        let v_q = self.key_multiples::<A>(keys, v);
        (v_q.iter().zip(&u_g).map(|(v_q, u_g)| v_q.plus(u_g, &a)).collect(), spoiled)
    }

    /// Right in every case. A signer can force it, so it is in vectors too.
    fn by_ladders<A: Arithmetic>(
        &self,
        keys: &[usize],
        u: &[Int],
        v: &[Int],
    ) -> Vec<Jacobian<A::Fp>> {
        let a = Coefficient::of(A::PARAMS);
        let v_q = self.key_multiples::<A>(keys, v);
        let g = vec![Affine::splat(&A::PARAMS.gx, &A::PARAMS.gy); v_q.len()];
        let (u_g, infinite) = Jacobian::normalize_any(ladder::multiply(&g, u, &[a], A::PARAMS));
        let sum = |((v_q, u_g), lanes): ((&Jacobian<_>, _), _)| {
            Jacobian::select(lanes, v_q, &v_q.plus(u_g, &a))
        };
        v_q.iter().zip(&u_g).zip(infinite.0).map(sum).collect()
    }

    fn key_multiples<A: Arithmetic>(&self, keys: &[usize], v: &[Int]) -> Vec<Jacobian<A::Fp>> {
        let keys: Vec<_> = keys.iter().map(|&key| self.batch.key(key)).collect();
        ladder::multiply(&pack_points(&keys), v, &[Coefficient::of(A::PARAMS)], A::PARAMS)
    }
}

/// The points of some items, a row each.
pub struct Combined<'a, F> {
    pub items: &'a [usize],
    pub points: Vec<Jacobian<F>>,
    spoiled: Rows,
}

impl<F: Field> Combined<'_, F> {
    /// Each row that holds an answer, with its item. The other items come again later.
    pub fn settled(&self) -> impl Iterator<Item = (usize, usize)> {
        self.items.iter().copied().enumerate().filter(|&(row, _)| !self.spoiled.contains::<F>(row))
    }
}
