//! The keys that a verifier trusts.

mod entry;
mod forms;
mod overlooked;

use std::ops::Range;

use foldhash::HashMap;

pub use entry::{Entry, EntrySchema};
pub use forms::KeyringError;

use crate::public_key::Key;

pub struct Keyring {
    /// Sorted by id.
    entries: Vec<Entry>,
    by_id: HashMap<Box<str>, Range<usize>>,
    by_key: HashMap<Key, Vec<usize>>,
    /// It was one key file, and serves every record, whatever id that names.
    is_lone_key: bool,
}

impl Keyring {
    fn new(mut entries: Vec<Entry>, is_lone_key: bool) -> Self {
        entries.sort_by(|a, b| a.id.cmp(&b.id));
        let mut by_id = HashMap::<_, Range<usize>>::default();
        let mut by_key = HashMap::<_, Vec<usize>>::default();
        by_id.reserve(entries.len());
        by_key.reserve(entries.len());
        for (index, entry) in entries.iter().enumerate() {
            by_id.entry(entry.id.clone()).or_insert(index..index).end += 1;
            by_key.entry(entry.key.clone()).or_default().push(index);
        }
        // A key is revoked because others may hold it, under whatever name it is listed.
        for twins in by_key.values() {
            if twins.iter().any(|&twin| entries[twin].is_revoked) {
                twins.iter().for_each(|&twin| entries[twin].is_revoked = true);
            }
        }
        Self { entries, by_id, by_key, is_lone_key }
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
        self.by_id.get(id).map_or(&[], |range| &self.entries[range.clone()])
    }

    pub(crate) fn with_key<'a>(&'a self, key: &Key) -> impl Iterator<Item = &'a Entry> + use<'a> {
        self.by_key.get(key).into_iter().flatten().map(|&index| &self.entries[index])
    }
}
