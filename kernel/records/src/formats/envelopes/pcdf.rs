//! The Porsche Charging Data Format: `128.8.0(ST:…)…(PK:…)(SG:…)`. All before `(SG:` is signed.

use super::shared::{Signatures, damaged, of_meter};
use crate::bytes::encoding;
use crate::formats::limits::Limits;
use crate::reason::Result;
use crate::schemes::interface::Encoded;

/// A meter's serial line puts STX before a record, and ETX after it.
pub const HEADERS: &[&str] = &["128.8.0(", "\x02128.8.0("];

/// The signed text, the key and the signature.
fn parts_of(value: &[u8]) -> Option<[&str; 3]> {
    let value = std::str::from_utf8(value).ok()?.trim_matches(['\x02', '\x03']);
    let (signed, signature) = value.strip_suffix(')')?.rsplit_once("(SG:")?;
    let (key, _) = signed.rsplit_once("(PK:")?.1.split_once(')')?;
    Some([signed, key, signature])
}

pub fn is_whole(line: &[u8]) -> bool {
    parts_of(line).is_some()
}

pub fn open(value: &[u8], _: Limits) -> Result<Signatures> {
    let [signed, key, signature] = parts_of(value)
        .ok_or_else(|| damaged("a PCDF record must have (PK:…), and end in (SG:…)"))?;
    let decode = |text, name| encoding::hex(text).map_err(|why| damaged(format!("{name} {why}")));
    let signature = Encoded::Whole(decode(signature, "SG")?.into());
    Ok(of_meter("P-256", Some(&decode(key, "PK")?), signed.as_bytes(), signature))
}
