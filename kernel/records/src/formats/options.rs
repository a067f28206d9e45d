//! How records are to be read and verified: the same on every rank.

use super::field_map::FieldMap;
use crate::reason::{Reason, Result};
use crate::schemes::interface::Policy;

/// How large a record may be.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub record_bytes: usize,
    /// JSON is read by recursion, so this must suit the stack.
    pub nesting: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { record_bytes: 1 << 20, nesting: 64 }
    }
}

impl Limits {
    pub(crate) fn check(self, record: &[u8]) -> Result<()> {
        let max = self.record_bytes;
        let detail = || format!("the record is longer than {max} bytes (--max-record-bytes)");
        if record.len() > max { Err(Reason::TooLong.because(detail())) } else { Ok(()) }
    }
}

/// The settings that reading depends on.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub limits: Limits,
    pub fields: FieldMap,
    pub policy: Policy,
    /// The path of the replay counter in the signed payload.
    pub counter: Option<String>,
    /// The names of the external schemes, which the caller verifies.
    pub schemes: Vec<String>,
}
