//! Ids that a record writes otherwise than the keyring does.

use std::hash::BuildHasher;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD, URL_SAFE, URL_SAFE_NO_PAD};
use unicode_normalization::UnicodeNormalization;

use super::Keyring;
use super::notes::shortened;
use crate::reason::{Reason, Refusal};

/// Normalising takes time, and no real id is longer.
const MAX_ID_BYTES: usize = 256;

impl Keyring {
    /// The listed way to write a binary id: as `text`, or else in hex or base64.
    pub(crate) fn spelling<'a>(&'a self, text: &'a str, bytes: &[u8]) -> &'a str {
        let listed = |id: &str| self.with_id(id).first().map(|entry| &*entry.id);
        let in_base64 = || {
            let engines = [&URL_SAFE_NO_PAD, &STANDARD, &URL_SAFE, &STANDARD_NO_PAD];
            engines.into_iter().find_map(|engine| listed(&engine.encode(bytes)))
        };
        listed(text)
            .or_else(in_base64)
            .or_else(|| listed(&const_hex::encode(bytes)))
            .unwrap_or(text)
    }

    /// The refusal of an id that is not listed. One that looks the same is named, but never trusted.
    #[cold]
    pub(crate) fn unknown(&self, id: &str) -> Refusal {
        let hash = |id: &str| self.hasher.hash_one(folded(id));
        let look_alikes = self.look_alikes.get_or_init(|| {
            self.entries.iter().rev().map(|entry| (hash(&entry.id), entry.place)).collect()
        });
        let place = (id.len() <= MAX_ID_BYTES).then(|| look_alikes.get(&hash(id))).flatten();
        place.map_or(Reason::UnknownKey.into(), |&place| {
            Reason::UnknownKey.because(format!(
                "the keyring has {:?}, which differs from this id only in case, spacing or Unicode form",
                shortened(&self.entries[place as usize].id)
            ))
        })
    }
}

fn folded(id: &str) -> String {
    let is_seen = |letter: &char| {
        !letter.is_whitespace()
            && !matches!(letter, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}')
    };
    if id.is_ascii() {
        return id.chars().filter(is_seen).map(|letter| letter.to_ascii_lowercase()).collect();
    }
    id.nfkd().filter(is_seen).flat_map(char::to_lowercase).collect()
}
