//! The keys that a verifier trusts.

mod entry;
mod forms;
mod overlooked;

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use smallvec::SmallVec;

pub use entry::{Entry, EntrySchema};
pub use forms::KeyringError;

use crate::public_key::Key;

/// The places of the entries that have one and the same key.
type Twins = SmallVec<[u32; 1]>;

pub struct Keyring {
    /// Sorted by id.
    entries: Vec<Entry>,
    /// These hold only places among the entries, and so stay small enough for the cache.
    by_id: HashTable<Range<u32>>,
    by_key: HashTable<Twins>,
    hasher: RandomState,
    /// It was one key file, and serves every record, whatever id that names.
    is_lone_key: bool,
}

impl Keyring {
    fn new(mut entries: Vec<Entry>, is_lone_key: bool) -> Self {
        entries.sort_by(|a, b| a.id.cmp(&b.id));
        entries.iter_mut().zip(0..).for_each(|(entry, place)| entry.place = place);
        let hasher = RandomState::default();

        let mut by_id = HashTable::with_capacity(entries.len());
        let id_hash = |places: &Range<u32>| hasher.hash_one(&*entries[places.start as usize].id);
        for namesakes in entries.chunk_by(|a, b| a.id == b.id) {
            let places = namesakes[0].place..namesakes[0].place + namesakes.len() as u32;
            by_id.insert_unique(id_hash(&places), places, id_hash);
        }

        let mut by_key = HashTable::<Twins>::with_capacity(entries.len());
        let key_of = |twins: &Twins| &entries[twins[0] as usize].key;
        let key_hash = |twins: &Twins| hasher.hash_one(key_of(twins));
        for Entry { key, place, .. } in &entries {
            let twins = by_key.entry(hasher.hash_one(key), |twins| key_of(twins) == key, key_hash);
            twins.or_insert_with(Twins::new).get_mut().push(*place);
        }
        // A key is revoked because others may hold it, under whatever name it is listed.
        for twins in by_key.iter().filter(|twins| twins.len() > 1) {
            if twins.iter().any(|&twin| entries[twin as usize].is_revoked) {
                twins.iter().for_each(|&twin| entries[twin as usize].is_revoked = true);
            }
        }
        Self { entries, by_id, by_key, hasher, is_lone_key }
    }

    pub fn joined(&self, other: Option<&Self>) -> Self {
        let others = other.map_or(&[][..], Self::entries);
        Self::new([others, self.entries()].concat(), false)
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn is_lone_key(&self) -> bool {
        self.is_lone_key
    }

    pub(crate) fn with_id(&self, id: &str) -> &[Entry] {
        let at = |places: &Range<u32>| &self.entries[places.start as usize..places.end as usize];
        self.by_id.find(self.hasher.hash_one(id), |places| &*at(places)[0].id == id).map_or(&[], at)
    }

    pub(crate) fn with_key<'a>(&'a self, key: &Key) -> impl Iterator<Item = &'a Entry> + use<'a> {
        let at = |&place: &u32| &self.entries[place as usize];
        let twins = self.by_key.find(self.hasher.hash_one(key), |twins| at(&twins[0]).key == *key);
        twins.into_iter().flatten().map(at)
    }
}
