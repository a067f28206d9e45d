//! A device's counter, which counts only where it is signed.

use std::borrow::Cow;

use super::slice::{Slice, split_slice};
use crate::bytes::cbor::{self, Item};
use crate::bytes::fields::Value;
use crate::bytes::{encoding, json, path};
use crate::reason::{Reason, Result};
use crate::schemes::interface::Signed;

/// The member of an OCMF payload that holds its page.
const PAGINATION: &str = "PG";
const NOT_A_COUNTER: &str = "is not an unsigned 64-bit integer";

/// A record's place in the sequence of its device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, bitcode::Encode, bitcode::Decode)]
pub struct Counter {
    /// OCMF numbers its fiscal pages apart from those of transactions.
    pub is_fiscal: bool,
    pub number: u64,
}

impl Counter {
    fn new(number: u64) -> Self {
        Self { is_fiscal: false, number }
    }

    /// From OCMF's pagination, such as `T12` or `F3`.
    pub(crate) fn of_page(page: &str) -> Option<Self> {
        let digits = page.strip_prefix(['T', 'F']).filter(|digits| !digits.starts_with('+'))?;
        Some(Self { is_fiscal: page.starts_with('F'), number: digits.parse().ok()? })
    }
}

/// `--counter-field`: a path into JSON or CBOR, a slice of bytes, or a slice of a member's bytes.
#[derive(Clone, Debug)]
pub struct CounterField {
    written: String,
    path: String,
    is_one_name: bool,
    slice: Option<Slice>,
    is_little_endian: bool,
    /// How a member's text holds bytes. Some base64 is hex too, so it is never guessed.
    decode: Option<Decode>,
}

type Decode = fn(&str) -> encoding::Decoded;

/// Completes a sentence that starts with the counter's name.
type Fault = &'static str;

impl CounterField {
    pub fn new(written: &str) -> Result<Self, String> {
        let unsuffixed = ["le", "be"].into_iter().find_map(|order| written.strip_suffix(order));
        let (path, slice) = match split_slice(unsuffixed.unwrap_or(written)) {
            (_, None) => (written, None),
            sliced => sliced,
        };
        let (path, decode) = match path.split_once(':').filter(|_| slice.is_some()) {
            Some(("hex", path)) => (path, Some(encoding::hex as Decode)),
            Some(("base64", path)) => (path, Some(encoding::base64 as Decode)),
            _ => (path, None),
        };
        if slice.and_then(Slice::fixed_length).is_some_and(|length| !(1..=8).contains(&length)) {
            return Err(format!("the counter {written} must have from 1 to 8 bytes"));
        }
        Ok(Self {
            written: written.into(),
            path: path.into(),
            is_one_name: !path.contains(['.', '[']),
            slice,
            is_little_endian: slice.is_some() && written.ends_with("le"),
            decode,
        })
    }

    #[inline]
    pub(crate) fn read(&self, signed: &Signed, nesting: usize) -> Result<Counter> {
        let message = signed.message().unwrap_or_default();
        let found = if self.slice.is_some() && signed.payload.is_none() && is_envelope(message) {
            Err("would be cut from the header of a JWS or COSE message")
        } else {
            self.find(message, nesting)
        };
        found.map_err(|why| {
            Reason::BadCounter.because(format!("the counter {} {why}", self.written))
        })
    }

    fn find(&self, message: &[u8], nesting: usize) -> Result<Counter, Fault> {
        if self.path.is_empty() {
            return self.cut_from(message);
        }
        if cbor::starts_collection(message) {
            return match the_one(cbor::within(message, &self.path))? {
                Item::Unsigned(number) if self.slice.is_none() => Ok(Counter::new(number)),
                Item::Bytes(bytes) => self.cut_from(bytes),
                _ => Err(NOT_A_COUNTER),
            };
        }
        match (self.in_json(message, nesting)?, self.slice) {
            (Value::Number(digits), None) => digits.parse().ok().map(Counter::new),
            (Value::Text(page), None) if self.path == PAGINATION => {
                return Counter::of_page(&page).ok_or("is not a page such as T12 or F3");
            }
            (Value::Text(text), Some(_)) => {
                let decode = self.decode.ok_or("is in text: put hex: or base64: before it")?;
                return self.cut_from(&decode(&text).map_err(|_| "is not in that encoding")?);
            }
            _ => None,
        }
        .ok_or(NOT_A_COUNTER)
    }

    fn in_json<'a>(&self, message: &'a [u8], nesting: usize) -> Result<Value<'a>, Fault> {
        if !self.is_one_name || !message.starts_with(b"{") {
            return the_one(path::within(message, &self.path, nesting));
        }
        // The usual case, without the copies that following a path makes.
        let mut found = smallvec::SmallVec::<[_; 1]>::new();
        let is_json = json::read_object(message, nesting, |name, token| {
            if name.unescape() == Some(Cow::Borrowed(&*self.path)) {
                found.push(token);
            }
        });
        the_one(found.iter().filter(|_| is_json.is_ok())).map(|&token| token.into())
    }

    fn cut_from(&self, bytes: &[u8]) -> Result<Counter, Fault> {
        let bytes = self.slice.ok_or(NOT_A_COUNTER)?.within(bytes);
        let bytes = bytes.ok_or("lies beyond the signed bytes")?;
        if !(1..=8).contains(&bytes.len()) {
            return Err("does not have from 1 to 8 bytes");
        }
        let append = |number: u64, &byte: &u8| number << 8 | u64::from(byte);
        Ok(Counter::new(match self.is_little_endian {
            true => bytes.iter().rfold(0, append),
            false => bytes.iter().fold(0, append),
        }))
    }
}

/// Whether these are the bytes that JWS or COSE signs. Anyone can send those again as a plain
/// message with the same signature, and a slice of them would be another counter.
fn is_envelope(message: &[u8]) -> bool {
    let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_".contains(byte);
    let (header, rest) = message.split_at(message.iter().take_while(|it| is_base64(it)).count());
    let is_object = |json: Vec<u8>| matches!(json.trim_ascii(), [b'{', .., b'}']);
    match (header, rest) {
        ([], [b'.', payload @ ..]) => payload.iter().all(is_base64),
        (_, [b'.', ..]) => encoding::base64(&String::from_utf8_lossy(header)).is_ok_and(is_object),
        _ => {
            message.starts_with(b"\x84\x6aSignature1") || message.starts_with(b"\x85\x69Signature")
        }
    }
}

#[inline]
fn the_one<T>(found: impl IntoIterator<Item = T>) -> Result<T, Fault> {
    let mut found = found.into_iter();
    match (found.next(), found.next()) {
        (Some(only), None) => Ok(only),
        (None, _) => Err("is not in the signed message, read as JSON or CBOR"),
        _ => Err("appears twice in the signed message"),
    }
}
