//! Which keys deserve a table, and how large a one, within a memory limit.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use lru::LruCache;
use sigfleet_arithmetic::Curve;
use sigfleet_arithmetic::mul::table::Table;

use crate::key::PublicKey;
use crate::sizes::{KEY_SIZES, earned};

/// Counts are halved after this many signatures, so that old traffic fades.
const AGEING_PERIOD: usize = 1 << 22;
/// Those of keys without a table are also halved at this many, so that they take bounded memory.
const MAX_TABLELESS_KEYS: usize = 450_000;
/// What a table's key and place in the cache take.
const BOOKKEEPING_BYTES: usize = 320;

/// Statistics of the keys' tables.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TableUse {
    pub bytes: usize,
    /// Keys that were given a table.
    pub built: usize,
    pub evicted: usize,
}

/// The bytes that a key's table of this size counts for.
pub fn footprint(curve: Curve, size: usize) -> usize {
    Table::bytes(KEY_SIZES[size].comb(curve), curve.bits()) + BOOKKEEPING_BYTES
}

/// A key that has a table, or is about to get one.
struct Resident {
    uses: usize,
    size: usize,
    /// A table that could not grow waits for an eighth more uses, or each batch would search
    /// the cache for it again.
    uses_to_retry: usize,
    /// Until a table of that size is installed, the one here is smaller, or none.
    is_building: bool,
    table: Option<Arc<Table>>,
}

/// What the cache has for a key.
pub enum Lookup {
    Found(Arc<Table>),
    /// The caller is to build a table of this size, and `install` it.
    Earned(usize),
    Missing,
}

/// Rather than wait for another thread's table, a batch does without it this once.
impl From<Option<Arc<Table>>> for Lookup {
    fn from(table: Option<Arc<Table>>) -> Self {
        table.map_or(Self::Missing, Self::Found)
    }
}

/// The keys' tables, and the counts of uses that decide who has one.
///
/// A full cache gives up its least recently used table, but only for one that would serve at least
/// twice as many signatures a byte. Otherwise a fleet slightly too large for it would rebuild tables
/// for ever. An evicted key's count starts again, so fresh signatures pay for every table.
pub struct Cache {
    residents: LruCache<PublicKey, Resident, RandomState>,
    /// The uses of keys without a table, by a hash of the key; a collision only miscounts.
    tableless_uses: HashMap<u64, usize>,
    hasher: RandomState,
    since_ageing: usize,
    limit: usize,
    fixed_size: Option<usize>,
    pub usage: TableUse,
}

impl Cache {
    /// With a `fixed_size`, every key earns that size at first sight, and no other.
    pub fn new(limit: usize, fixed_size: Option<usize>) -> Self {
        Self {
            residents: LruCache::unbounded_with_hasher(RandomState::default()),
            tableless_uses: HashMap::default(),
            hasher: RandomState::default(),
            since_ageing: 0,
            limit,
            fixed_size,
            usage: TableUse::default(),
        }
    }

    /// Records `new_uses` of a key.
    pub fn visit(&mut self, key: &PublicKey, new_uses: usize) -> Lookup {
        self.age(new_uses);
        let (uses, held, table) = match self.residents.get_mut(key) {
            Some(resident) => {
                resident.uses += new_uses;
                if resident.uses < resident.uses_to_retry {
                    return resident.table.clone().into();
                }
                (resident.uses, resident.size, resident.table.clone())
            }
            None => {
                let uses = self.tableless_uses.entry(self.hasher.hash_one(key)).or_default();
                *uses += new_uses;
                (*uses, 0, None)
            }
        };
        let smallest = self.fixed_size.unwrap_or(0).max(held + 1);
        let largest = self.fixed_size.unwrap_or_else(|| earned(&KEY_SIZES, uses));
        for size in (smallest..=largest).rev() {
            if self.evict_for(key, held, size, uses) {
                let resident = Resident { uses, size, uses_to_retry: 0, is_building: true, table };
                self.admit(key, held, resident);
                return Lookup::Earned(size);
            }
        }
        if (1..largest).contains(&held) {
            let refused = self.residents.peek_mut(key).expect("a refusal evicts nobody");
            refused.uses_to_retry = uses + uses / 8;
        }
        table.into()
    }

    pub fn install(&mut self, key: &PublicKey, size: usize, table: &Arc<Table>) {
        if let Some(resident) = self.residents.peek_mut(key).filter(|found| found.size == size) {
            (resident.table, resident.is_building) = (Some(table.clone()), false);
        }
    }

    fn age(&mut self, new_uses: usize) {
        self.since_ageing += new_uses;
        let mut is_due = self.since_ageing >= AGEING_PERIOD;
        if is_due {
            self.since_ageing = 0;
            for (_, resident) in self.residents.iter_mut() {
                (resident.uses, resident.uses_to_retry) = (resident.uses / 2, 0);
            }
        }
        while std::mem::take(&mut is_due) || self.tableless_uses.len() >= MAX_TABLELESS_KEYS {
            self.tableless_uses.retain(|_, uses| {
                *uses /= 2;
                *uses > 0
            });
        }
    }

    fn admit(&mut self, key: &PublicKey, held: usize, resident: Resident) {
        self.usage.bytes += growth(key.curve(), held, resident.size);
        if held == 0 {
            self.tableless_uses.remove(&self.hasher.hash_one(key));
            self.usage.built += 1;
        }
        self.residents.put(key.clone(), resident);
    }

    /// Evicts what it must for the key's table to grow from size `held` to `size`, if it can.
    fn evict_for(&mut self, key: &PublicKey, held: usize, size: usize, uses: usize) -> bool {
        let (bytes, needed) = (footprint(key.curve(), size), growth(key.curve(), held, size));
        // The smallest tables save by far the most for their bytes, so only they may fill
        // the last quarter of the limit.
        let ceiling = match size {
            1 => self.limit,
            _ => self.usage.bytes.max(self.limit - self.limit / 4),
        };
        if bytes > ceiling {
            return false;
        }
        let (mut freed, mut victims) = (0, 0);
        let mut oldest_first = self.residents.iter().rev();
        while self.usage.bytes - freed + needed > ceiling {
            let Some((rival_key, rival)) = oldest_first.next() else { return false };
            let its_bytes = footprint(rival_key.curve(), rival.size);
            // A table that a batch is using or building would stay in memory.
            let is_shared = rival.table.as_ref().is_some_and(|table| Arc::strong_count(table) > 1);
            let is_busy = is_shared || rival.is_building || rival_key == key;
            if is_busy || uses * its_bytes < 2 * (rival.uses + 1) * bytes {
                // A second chance, so that the next newcomer meets other rivals.
                for _ in 0..=victims {
                    let oldest = self.residents.peek_lru().expect("a rival").0.clone();
                    self.residents.promote(&oldest);
                }
                return false;
            }
            (freed, victims) = (freed + its_bytes, victims + 1);
        }
        (0..victims).for_each(|_| drop(self.residents.pop_lru()));
        self.usage.bytes -= freed;
        self.usage.evicted += victims;
        true
    }
}

fn growth(curve: Curve, held: usize, size: usize) -> usize {
    footprint(curve, size) - if held == 0 { 0 } else { footprint(curve, held) }
}
