//! A verifier's tables, built when they pay and shared by its threads.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use foldhash::HashMap;

use super::admission::{Cache, Lookup, TableUse};
use crate::backend::{Arithmetic, Backend, Job, dispatch};
use crate::batch::Batch;
use crate::curve::Curve;
use crate::key::PublicKey;
use crate::mul::table::{Table, Window};

const KEY_WINDOW_BITS: usize = 6;
/// After how many signatures G gets which window: a small job must not pay for a large table.
const GENERATOR_WINDOW_BITS: [(usize, usize); 3] =
    [(0, 6), (1_000, 10), (SIGNATURES_TO_SETTLE, 13)];
pub const SIGNATURES_TO_SETTLE: usize = 50_000;

/// Empty while the thread that admitted the key builds its table.
pub type KeyTable = Arc<OnceLock<Table>>;

#[derive(Default)]
struct Generator {
    signatures: usize,
    table: Option<Arc<Table>>,
}

pub struct Tables {
    backend: Backend,
    generators: Mutex<HashMap<Curve, Generator>>,
    keys: Mutex<Cache<OnceLock<Table>>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no thread panicked among the tables")
}

impl Tables {
    pub fn new(backend: Backend, key_table_bytes: usize) -> Self {
        Self {
            backend,
            generators: Mutex::default(),
            keys: Mutex::new(Cache::new(key_table_bytes)),
        }
    }

    pub fn key_table_bytes(curve: Curve) -> usize {
        Table::bytes(curve, Window::new(KEY_WINDOW_BITS, curve.bits()))
    }

    pub fn usage(&self) -> TableUse {
        lock(&self.keys).usage
    }

    pub fn for_generator(&self, curve: Curve, new_signatures: usize) -> Arc<Table> {
        let mut generators = lock(&self.generators);
        let generator = generators.entry(curve).or_default();
        generator.signatures += new_signatures;
        let earned = GENERATOR_WINDOW_BITS.iter().rfind(|(from, _)| generator.signatures >= *from);
        // A window must leave its odd multiples distinct, which limits it only on a toy curve.
        let bits = earned.expect("one applies from the start").1.min(curve.bits() - 2);
        generator.table.take_if(|table| table.window.bits != bits);
        let build = || self.build(curve, &[&PublicKey::generator(curve)], bits).remove(0).into();
        generator.table.get_or_insert_with(build).clone()
    }

    /// For each key of `batch` that has `uses` in it, all on `curve`, its finished table, if any.
    pub fn for_keys(&self, batch: &Batch, curve: Curve, uses: &[usize]) -> Vec<Option<KeyTable>> {
        let bytes = Self::key_table_bytes(curve);
        let (mut new_keys, mut new_slots) = (Vec::new(), Vec::new());
        let mut slots = vec![None; uses.len()];
        let mut cache = lock(&self.keys);
        for (index, &uses) in uses.iter().enumerate().filter(|(_, uses)| **uses > 0) {
            slots[index] = match cache.visit(batch.key(index), uses, bytes) {
                Lookup::Missing => None,
                // Rather than wait for another thread's table, do without it this once.
                Lookup::Found(slot) => slot.get().is_some().then_some(slot),
                Lookup::Earned(slot) => {
                    new_keys.push(batch.key(index));
                    new_slots.push(slot.clone());
                    Some(slot)
                }
            };
        }
        drop(cache);

        for (slot, table) in new_slots.iter().zip(self.build(curve, &new_keys, KEY_WINDOW_BITS)) {
            slot.get_or_init(|| table);
        }
        slots
    }

    fn build(&self, curve: Curve, points: &[&PublicKey], window_bits: usize) -> Vec<Table> {
        dispatch(self.backend, curve, Build(points, Window::new(window_bits, curve.bits())))
    }
}

struct Build<'a>(&'a [&'a PublicKey], Window);

impl Job for Build<'_> {
    type Output = Vec<Table>;

    fn run<A: Arithmetic>(self) -> Vec<Table> {
        Table::build::<A>(self.0, self.1)
    }
}
