//! The formats of records. `framing` finds the records, `extraction` their fields, and `record`
//! the signatures in those fields, with the help of `envelopes`.

pub mod columns;
pub mod containers;
pub mod counter;
pub mod entry;
pub mod envelopes;
pub mod extraction;
pub mod field_map;
pub mod framing;
pub mod jwk;
pub mod key_field;
pub mod layout;
pub mod limits;
pub mod ocmf_page;
pub mod options;
pub mod record;
pub mod schemas;
mod slice;
pub mod table;
