//! From the bytes of records to a packed batch of signatures, and from its outcome to verdicts.
//!
//! `lines` frames, `json` and `fields` find the fields, `record` decodes them, `trust` chooses the
//! keys, `reader` packs the batch, and `render` writes one verdict per record.

mod der;
mod encoding;
mod fields;
mod hash;
mod json;
mod keyring;
mod lines;
mod public_key;
mod reader;
mod reason;
mod record;
mod render;
mod replay;
mod signature;
mod time;
mod trust;

pub use fields::Value;
pub use keyring::{Keyring, KeyringError};
pub use lines::{Frame, MAX_RECORD_BYTES, frame};
pub use reader::{Parsed, Reader};
pub use reason::Reason;
pub use record::RecordFields;
pub use render::{Origin, Verdicts};
pub use replay::{Counters, Window};
pub use time::parse_time;
pub use trust::Policy;
