//! Which keys deserve a table, within a memory limit.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use lru::LruCache;

use crate::key::PublicKey;

/// A table costs about as much as this many signatures lose without one. Building it only then
/// keeps any pattern of keys within twice the cost of the best choice in hindsight.
pub const USES_TO_EARN: usize = 8;
/// Counts are halved after this many signatures, so that old traffic fades,
const AGEING_PERIOD: usize = 1 << 22;
/// and when this many keys are counted, so that the counts take bounded memory.
const MOST_COUNTED_KEYS: usize = 200_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TableUse {
    pub bytes: usize,
    pub built: usize,
    pub evicted: usize,
}

pub enum Lookup<T> {
    Found(Arc<T>),
    /// An empty slot, which the caller is to fill.
    Earned(Arc<T>),
    Missing,
}

/// A full cache gives up its least recently used table, but only to a key that is clearly busier.
/// Otherwise a fleet slightly too large for it would rebuild tables for ever.
pub struct Cache<T> {
    slots: LruCache<PublicKey, (Arc<T>, usize), RandomState>,
    /// By a hash of the key; a collision only miscounts.
    uses: HashMap<u64, usize>,
    hasher: RandomState,
    since_ageing: usize,
    limit: usize,
    pub usage: TableUse,
}

impl<T: Default> Cache<T> {
    pub fn new(limit: usize) -> Self {
        Self {
            slots: LruCache::unbounded_with_hasher(RandomState::default()),
            uses: HashMap::default(),
            hasher: RandomState::default(),
            since_ageing: 0,
            limit,
            usage: TableUse::default(),
        }
    }

    /// Records `new_uses` of a key whose table would take `bytes`.
    pub fn visit(&mut self, key: &PublicKey, new_uses: usize, bytes: usize) -> Lookup<T> {
        let uses = self.count(key, new_uses);
        if let Some((slot, _)) = self.slots.get(key) {
            return Lookup::Found(slot.clone());
        }
        if uses < USES_TO_EARN || !self.make_room(bytes, uses) {
            return Lookup::Missing;
        }
        let slot = Arc::<T>::default();
        self.slots.put(key.clone(), (slot.clone(), bytes));
        self.usage.bytes += bytes;
        self.usage.built += 1;
        Lookup::Earned(slot)
    }

    fn count(&mut self, key: &PublicKey, new_uses: usize) -> usize {
        while self.since_ageing >= AGEING_PERIOD || self.uses.len() >= MOST_COUNTED_KEYS {
            self.since_ageing = 0;
            self.uses.retain(|_, uses| {
                *uses /= 2;
                *uses > 0
            });
        }
        self.since_ageing += new_uses;
        let uses = self.uses.entry(self.hasher.hash_one(key)).or_default();
        *uses += new_uses;
        *uses
    }

    fn make_room(&mut self, bytes: usize, uses: usize) -> bool {
        while self.usage.bytes + bytes > self.limit {
            let Some((oldest, (slot, freed))) = self.slots.peek_lru() else { return false };
            let its_uses = self.uses.get(&self.hasher.hash_one(oldest)).copied().unwrap_or(0);
            // A table that a batch is using would stay in memory.
            if uses < 2 * its_uses + USES_TO_EARN || Arc::strong_count(slot) > 1 {
                // A second chance, so that the next newcomer meets another rival.
                let oldest = oldest.clone();
                self.slots.promote(&oldest);
                return false;
            }
            self.usage.bytes -= freed;
            self.usage.evicted += 1;
            self.slots.pop_lru();
        }
        true
    }
}
