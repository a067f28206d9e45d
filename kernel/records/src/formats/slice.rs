//! A part of a value's bytes, as the end of a path names it.

use crate::bytes::encoding;
use crate::bytes::fields::{Field, Value};
use crate::reason::Reason;

/// `[start:end]` of a value's bytes, as Python would take it. A radio payload often has the message
/// and its signature in one.
#[derive(Clone, Copy, Debug)]
pub(super) struct Slice(Option<isize>, Option<isize>);

pub(super) fn split_slice(path: &str) -> (&str, Option<Slice>) {
    let bound = |text: &str| if text.is_empty() { Some(None) } else { text.parse().ok().map(Some) };
    let split = || {
        let (path, bounds) = path.strip_suffix(']')?.rsplit_once('[')?;
        let (start, end) = bounds.split_once(':')?;
        Some((path, Some(Slice(bound(start)?, bound(end)?))))
    };
    split().unwrap_or((path, None))
}

impl Slice {
    pub(super) fn of(self, field: Field) -> Value<'static> {
        if matches!(field.value, Value::Null | Value::Unusable(_)) {
            return field.value.to_owned();
        }
        let decode = match field.name {
            "message_b64" => encoding::base64,
            "message_hex" | "digest_hex" => encoding::hex,
            _ => encoding::any,
        };
        let Ok(bytes) = field.bytes(decode, Reason::BadField) else {
            return Value::Unusable("cannot be cut from what is neither hex nor base64");
        };
        match self.within(&bytes) {
            Some(part) => Value::Bytes(part.to_vec().into()),
            None => Value::Unusable("lies beyond the bytes that it is cut from"),
        }
    }

    pub(super) fn within(self, bytes: &[u8]) -> Option<&[u8]> {
        let offset = |at: isize| usize::try_from(at).ok().or(bytes.len().checked_add_signed(at));
        bytes.get(self.0.map_or(Some(0), offset)?..self.1.map_or(Some(bytes.len()), offset)?)
    }

    /// `None` if it depends on the bytes.
    pub(super) fn fixed_length(self) -> Option<isize> {
        match (self.0.unwrap_or(0), self.1) {
            (start @ ..0, None) => Some(start.saturating_neg()),
            (start, end) => end.filter(|&end| (end < 0) == (start < 0)).map(|end| end - start),
        }
    }
}
