//! From the bytes of records to a packed batch of signatures, and from its outcome to verdicts.
//!
//! `framing` finds the records and `extraction` their fields, through `json`, `csv` or `envelopes`.
//! `record` decodes the fields, `trust` chooses the keys, `packer` fills the batch and has its
//! messages hashed, and `parsed` gives one verdict per record. `reader` leads a record through them.

mod carried;
mod columns;
mod counter;
mod csv;
mod der;
mod encoding;
mod envelopes;
mod extraction;
mod field_map;
mod fields;
mod framing;
mod hash;
mod json;
mod jwk;
mod key_info;
mod keyring;
mod options;
mod packer;
mod parsed;
mod path;
mod public_key;
mod reader;
mod reason;
mod record;
mod scan;
mod signature;
mod time;
mod trust;
mod verdict;

pub use carried::CarriedKeys;
pub use extraction::Extractor;
pub use field_map::FieldMap;
pub use fields::Value;
pub use framing::{
    Format, Framer, Framing, FramingLost, Layout, Span, Subject, bytes_in, record_on, records_in,
};
pub use hash::Hash;
pub use json::read_object;
pub use keyring::{Keyring, KeyringError};
pub use options::{Limits, Options};
pub use parsed::{Answers, Parsed};
pub use reader::Reader;
pub use reason::{Reason, Refusal};
pub use record::{Content, RecordFields, Signed, decode};
pub use signature::Encoded;
pub use time::parse_time;
pub use trust::Policy;
pub use verdict::{Detail, Id, Verdict};
