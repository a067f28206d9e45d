//! A device's replay counter, which counts only where it is signed.

use crate::bytes::fields::Value;
use crate::bytes::path;
use crate::reason::{Reason, Result};
use crate::schemes::interface::{Content, Signed};

const NOT_A_COUNTER: &str = "is not an unsigned 64-bit integer";

pub fn read(signed: &Signed, name: &str, nesting: usize) -> Result<u64> {
    let refuse = |why: &str| Reason::BadCounter.because(format!("the counter {name} {why}"));
    let found = match (&signed.payload, &signed.content) {
        (Some(payload), _) | (None, Content::Message(payload)) => {
            path::within(payload, name, nesting)
        }
        (None, Content::Digest(_)) => Vec::new(),
    };
    match &found[..] {
        [] => Err(refuse("is not in the signed message, which must be a JSON object")),
        [Value::Number(digits)] => digits.parse().map_err(|_| refuse(NOT_A_COUNTER)),
        [_] => Err(refuse(NOT_A_COUNTER)),
        _ => Err(refuse("appears twice in the signed message")),
    }
}
