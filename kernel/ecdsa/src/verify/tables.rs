//! A verifier's tables, built when they pay and shared by its threads.

use std::sync::{Arc, Mutex, MutexGuard};

use foldhash::HashMap;

use super::admission::{Cache, Lookup, TableUse};
use super::sizes::{GENERATOR_SIZES, KEY_SIZES, earned};
use crate::backend::{Arithmetic, Backend, Job, dispatch};
use crate::batch::Batch;
use crate::curve::Curve;
use crate::key::{PublicKey, pack_points};
use crate::mul::comb::Comb;
use crate::mul::rounds::ADDITIONS_PER_ROUND;
use crate::mul::table::Table;
use crate::point::{Coefficient, Coefficients};

#[derive(Default)]
struct Generator {
    signatures: usize,
    table: Option<Arc<Table>>,
}

pub struct Tables {
    backend: Backend,
    fixed_size: Option<usize>,
    generators: Mutex<HashMap<Curve, Generator>>,
    keys: Mutex<Cache>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no thread panicked among the tables")
}

impl Tables {
    pub fn new(backend: Backend, key_table_bytes: usize, fixed_size: Option<usize>) -> Self {
        let keys = Mutex::new(Cache::new(key_table_bytes, fixed_size));
        Self { backend, fixed_size, generators: Mutex::default(), keys }
    }

    pub fn usage(&self) -> TableUse {
        lock(&self.keys).usage
    }

    pub fn for_generator(&self, curve: Curve, new_signatures: usize) -> Arc<Table> {
        let mut generators = lock(&self.generators);
        let generator = generators.entry(curve).or_default();
        generator.signatures += new_signatures;
        let size = match self.fixed_size {
            Some(key_size) => key_size * GENERATOR_SIZES.len() / KEY_SIZES.len(),
            None => earned(&GENERATOR_SIZES, generator.signatures),
        };
        let comb = GENERATOR_SIZES[size].comb(curve);
        generator.table.take_if(|table| table.comb != comb);
        let build = || self.build(&[&PublicKey::generator(curve)], comb).remove(0).into();
        generator.table.get_or_insert_with(build).clone()
    }

    /// For each key of `batch` that has `uses` in it, all on `curve`, its kept table, if any.
    pub fn for_keys(&self, batch: &Batch, curve: Curve, uses: &[usize]) -> Vec<Option<Arc<Table>>> {
        let mut tables = vec![None; uses.len()];
        let mut to_build = KEY_SIZES.map(|_| Vec::new());
        let mut cache = lock(&self.keys);
        for (index, &uses) in uses.iter().enumerate().filter(|(_, uses)| **uses > 0) {
            match cache.visit(batch.key(index), uses) {
                Lookup::Found(table) => tables[index] = Some(table),
                Lookup::Earned(size) => to_build[size].push(index),
                Lookup::Missing => {}
            }
        }
        drop(cache);

        for (size, indices) in to_build.iter().enumerate() {
            for indices in indices.chunks(ADDITIONS_PER_ROUND) {
                let keys: Vec<_> = indices.iter().map(|&index| batch.key(index)).collect();
                let built = self.build(&keys, KEY_SIZES[size].comb(curve));
                let mut cache = lock(&self.keys);
                for (&index, table) in indices.iter().zip(built) {
                    cache.install(batch.key(index), size, tables[index].insert(table.into()));
                }
            }
        }
        tables
    }

    fn build(&self, keys: &[&PublicKey], comb: Comb) -> Vec<Table> {
        dispatch(self.backend, keys[0].curve(), Build(keys, comb))
    }
}

/// The tables of some keys on one curve.
pub struct Build<'a>(pub &'a [&'a PublicKey], pub Comb);

impl Job for Build<'_> {
    type Output = Vec<Table>;

    fn run<A: Arithmetic>(self) -> Vec<Table> {
        let Self(keys, comb) = self;
        let a = [Coefficient::<A::Fp>::of(A::PARAMS)];
        Table::build(&pack_points(keys), keys.len(), comb, Coefficients(&a))
    }
}
