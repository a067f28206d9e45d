//! Syntax that knows nothing of signatures: JSON, CSV, DER, hex, hashes, times and named fields.

pub mod csv;
pub mod der;
pub mod encoding;
pub mod fields;
pub mod hash;
pub mod json;
pub mod path;
pub mod scan;
pub mod time;
