//! The keys that a verifier trusts.

mod certificate;
pub mod edit;
mod entry;
mod error;
mod forms;
mod notes;
mod row;
mod spellings;
mod table;
mod unread;

use std::hash::BuildHasher;
use std::sync::atomic::AtomicU32;
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use foldhash::fast::RandomState;
use hashbrown::HashTable;

pub use entry::Entry;
pub use error::KeyringError;

use super::authorities::{Authorities, Standing};
use crate::formats::limits::Limits;
use crate::formats::options::Options;
use crate::schemes::interface::Key;
use entry::Terms;
use forms::KeyringFile;

const NO_KEYS: &str = "it holds no keys";

/// The limits that follow keys wherever they appear, by `KeyData::identity`.
type KeyLimits = HashMap<[u8; 32], Terms>;

/// The trusted keys of one or more files, indexed by id and by key.
pub struct Keyring {
    /// Sorted by id.
    entries: Vec<Entry>,
    /// These hold only the place of the first such entry, and so stay small enough for the cache.
    by_id: HashTable<u32>,
    by_key: HashTable<u32>,
    /// From an entry's place to that of the next with the same key. Few have one.
    same_keys: HashMap<u32, u32>,
    /// From the hash of an id without its case and spacing to a place. Made once an id is unknown.
    look_alikes: OnceLock<HashMap<u64, u32>>,
    hasher: RandomState,
    /// The places of the entries that serve every record.
    lone_keys: Vec<u32>,
    notes: Vec<String>,
    /// The authorities, and the keyring's revocations and dates, which bind certified keys too.
    authorities: Option<Arc<(Authorities, KeyLimits)>>,
    /// For each entry that is the first of several candidates, the place of the last to succeed.
    pub(super) last_successes: Vec<AtomicU32>,
}

impl Keyring {
    /// Reads and merges `files`, each a name for the notes and the file's bytes.
    pub fn read(files: &[(&str, &[u8])], options: &Options) -> Result<Self, KeyringError> {
        Self::read_with(None, files, options)
    }

    /// The `authorities` count as one more keyring, so with them the files need hold no key.
    pub fn read_with(
        authorities: Option<Authorities>,
        files: &[(&str, &[u8])],
        options: &Options,
    ) -> Result<Self, KeyringError> {
        let keeps_certificates = authorities.is_some();
        // The limits are on records. A keyring is the verifier's own.
        let options = &Options { limits: Limits::default(), keeps_certificates, ..options.clone() };
        let no_keys = |detail: String| KeyringError { detail, ..KeyringError::default() };
        let (mut contents, mut notes) = (Vec::new(), Vec::new());
        for (file, &(name, data)) in files.iter().enumerate() {
            // One of several may list no keys yet, but an empty file may be half written.
            let read = match data.trim_ascii() {
                [] => Err(no_keys(NO_KEYS.into())),
                _ => KeyringFile::read(data, options),
            };
            let read = read.map_err(|error| KeyringError { file, ..error })?;
            let said =
                read.notes.sentences().chain(read.entries.is_empty().then(|| NO_KEYS.into()));
            notes.extend(said.map(|sentence| format!("keyring {name}: {sentence}")));
            contents.push(read);
        }
        // A mistyped name would lose a column of dates in silence.
        let is_found = |name: &str| contents.iter().any(|file| file.notes.mapped.contains(name));
        if let Some((name, path)) = options.key_fields.pairs().find(|(name, _)| !is_found(name)) {
            return Err(no_keys(format!("--key-field {name} finds nothing at {path}")));
        }
        if authorities.is_none() && contents.iter().all(|file| file.entries.is_empty()) {
            let why = contents.iter().take(1).flat_map(|file| file.notes.sentences());
            return Err(no_keys(why.fold(NO_KEYS.into(), |said, why| format!("{said}; {why}"))));
        }
        let limits = limits_in(&contents, contents.len() > 1 || authorities.is_some());
        let keyring = Self::new(merge(contents, &limits), notes);
        Ok(Self { authorities: authorities.map(|it| Arc::new((it, limits))), ..keyring })
    }

    fn new(mut entries: Vec<Entry>, notes: Vec<String>) -> Self {
        // Unlike a stable sort, this needs no second copy of the entries.
        entries.iter_mut().zip(0..).for_each(|(entry, place)| entry.place = place);
        entries.sort_unstable_by(|a, b| (&a.id, a.place).cmp(&(&b.id, b.place)));
        // A key that is listed twice would be tried twice on every record.
        entries.dedup_by(|a, b| a.says_the_same_as(b));
        for place in 0..entries.len() {
            let shares = entries.get(place + 1).is_some_and(|next| next.id == entries[place].id);
            (entries[place].place, entries[place].shares_id_with_next) = (place as u32, shares);
        }
        let hasher = RandomState::default();

        let mut by_id = HashTable::with_capacity(entries.len());
        let id_hash = |&place: &u32| hasher.hash_one(&*entries[place as usize].id);
        for same_id in entries.chunk_by(|a, b| a.id == b.id) {
            by_id.insert_unique(id_hash(&same_id[0].place), same_id[0].place, id_hash);
        }

        let (mut by_key, mut same_keys) =
            (HashTable::with_capacity(entries.len()), HashMap::default());
        let key_of = |&place: &u32| &entries[place as usize].key;
        let key_hash = |place: &u32| hasher.hash_one(key_of(place));
        for &Entry { ref key, place, .. } in entries.iter().rev() {
            let first = by_key.entry(key_hash(&place), |other| key_of(other) == key, key_hash);
            let next = std::mem::replace(first.or_insert(place).into_mut(), place);
            if next != place {
                same_keys.insert(place, next);
            }
        }
        let lone_keys =
            entries.iter().filter(|entry| entry.is_lone).map(|entry| entry.place).collect();
        let last_successes = entries.iter().map(|entry| entry.place.into()).collect();
        Self {
            entries,
            by_id,
            by_key,
            same_keys,
            look_alikes: OnceLock::new(),
            hasher,
            lone_keys,
            notes,
            authorities: None,
            last_successes,
        }
    }

    /// This keyring with more entries, which have the usual names of fields.
    pub fn with_entries(&self, table: &[u8], options: &Options) -> Result<Self, KeyringError> {
        let options = Options { schemes: options.schemes.clone(), ..Options::default() };
        let added = KeyringFile::read(table, &options)?.entries;
        let keyring = Self::new([self.entries(), &added].concat(), self.notes.clone());
        Ok(Self { authorities: self.authorities.clone(), ..keyring })
    }

    #[inline]
    pub(crate) fn authorities(&self) -> Option<&Authorities> {
        self.authorities.as_deref().map(|(authorities, _)| authorities)
    }

    /// What the files say against a key that an authority certifies.
    #[inline]
    pub(crate) fn limits_on(&self, key: &Key) -> Terms {
        self.authorities.as_deref().map_or(Terms::UNLIMITED, |(_, limits)| terms_of(key, limits))
    }

    /// Whether the files revoke the key of an issuer on the way to an authority.
    #[inline]
    pub(crate) fn revokes_an_issuer(&self, standing: &Standing) -> bool {
        self.authorities.as_deref().is_some_and(|(_, limits)| {
            standing.issuers.iter().any(|key| limits.get(key).is_some_and(|it| it.is_revoked))
        })
    }

    /// When an entry starts and ends, by its own dates and its certificate's, in Unix seconds.
    pub fn dates_of(&self, entry: &Entry) -> [Option<f64>; 2] {
        let certificate = entry.certificate.as_ref().zip(self.authorities());
        let certified = certificate.and_then(|(it, authorities)| it.standing(authorities)?.dates());
        let (start, end) = certified.unwrap_or((f64::MIN, f64::MAX));
        let dates = [start.max(entry.terms.not_before), end.min(entry.terms.not_after)];
        dates.map(|time| (time.abs() < f64::MAX).then_some(time))
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// Sentences for the user about what the files hold that is not read.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Whether it has only key files, and so no ids of the user's choosing.
    pub fn is_lone_key(&self) -> bool {
        !self.entries.is_empty() && self.lone_keys.len() == self.entries.len()
    }

    pub(crate) fn lone_keys(&self) -> impl ExactSizeIterator<Item = &Entry> {
        self.lone_keys.iter().map(|&place| &self.entries[place as usize])
    }

    #[inline]
    pub(crate) fn with_id(&self, id: &str) -> &[Entry] {
        let has_id = |&place: &u32| self.entries[place as usize].id == id;
        let Some(&first) = self.by_id.find(self.hasher.hash_one(id), has_id) else { return &[] };
        let rest = &self.entries[first as usize..];
        &rest[..1 + rest.iter().take_while(|entry| entry.shares_id_with_next).count()]
    }

    pub(crate) fn with_key<'a>(&'a self, key: &Key) -> impl Iterator<Item = &'a Entry> + use<'a> {
        let at = |&place: &u32| &self.entries[place as usize];
        let first = self.by_key.find(self.hasher.hash_one(key), |place| at(place).key == *key);
        std::iter::successors(first, |place| self.same_keys.get(place)).map(at)
    }
}

/// A revocation follows a key into every file, id and scheme, since others may hold that key. Dates
/// follow it into the other keyrings, if there `are_several`; within one, a second entry is a renewal.
fn limits_in(files: &[KeyringFile], are_several: bool) -> KeyLimits {
    let mut limits = KeyLimits::default();
    for file in files {
        let mut in_file = HashMap::default();
        for entry in file.entries.iter().filter(|entry| are_several || entry.terms.is_revoked) {
            in_file.entry(entry.key.data.identity()).or_insert(entry.terms).renew(entry.terms);
        }
        let withdrawals = file.withdrawals.iter().map(|(key, terms)| (key.data.identity(), *terms));
        for (identity, terms) in withdrawals.chain(in_file) {
            if terms != Terms::UNLIMITED {
                limits.entry(identity).or_insert(terms).narrow(terms);
            }
        }
    }
    let mut by_id = HashMap::<_, Terms>::default();
    for (id, (scheme, terms)) in files.iter().flat_map(|file| &file.keyless_withdrawals) {
        by_id.entry((id.as_str(), *scheme)).or_insert(*terms).narrow(*terms);
    }
    for Entry { id, key, .. } in files.iter().flat_map(|file| &file.entries) {
        if let Some(&terms) = by_id.get(&(id.as_str(), key.scheme)) {
            limits.entry(key.data.identity()).or_insert(terms).narrow(terms);
        }
    }
    limits
}

#[inline]
fn terms_of(key: &Key, limits: &KeyLimits) -> Terms {
    let found = (!limits.is_empty()).then(|| limits.get(&key.data.identity()));
    found.flatten().copied().unwrap_or(Terms::UNLIMITED)
}

/// The entries of all files.
fn merge(files: Vec<KeyringFile>, limits: &KeyLimits) -> Vec<Entry> {
    let mut files = files.into_iter().map(|file| file.entries);
    let mut entries = files.next().unwrap_or_default();
    entries.extend(files.flatten());
    for entry in &mut entries {
        entry.terms.narrow(terms_of(&entry.key, limits));
    }
    name_lone_keys(&mut entries);
    entries
}

/// A key file whose key is listed too takes that entry's id. With two ids it would have two replay
/// counters, and a sender could choose between them.
fn name_lone_keys(entries: &mut [Entry]) {
    for place in 0..entries.len() {
        let Entry { is_lone: true, key, .. } = &entries[place] else { continue };
        let listed = entries.iter().filter(|entry| !entry.is_lone && entry.key == *key);
        if let Some(id) = listed.map(|entry| &entry.id).min() {
            entries[place].id = id.clone();
        }
    }
}
