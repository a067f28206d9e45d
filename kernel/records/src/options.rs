//! How records are to be read and judged: the same on every rank.

use crate::field_map::FieldMap;
use crate::reason::{Reason, Refusal};
use crate::trust::Policy;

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
    pub(crate) fn check(self, record: &[u8]) -> Result<(), Refusal> {
        let most = self.record_bytes;
        let detail = || format!("the record is longer than {most} bytes (--max-record-bytes)");
        if record.len() > most { Err(Reason::TooLong.because(detail())) } else { Ok(()) }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub limits: Limits,
    pub fields: FieldMap,
    pub policy: Policy,
    /// The path of the replay counter in the signed payload.
    pub counter: Option<String>,
    /// Those besides ECDSA. Their keys and signatures are bytes, for the caller to verify.
    pub schemes: Vec<String>,
}
