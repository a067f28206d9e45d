//! Alfen's signed values: `AP;TYPE;VERSION;KEY;DATA;SIGNATURE;`. Only DATA is signed.

use data_encoding::BASE32;

use super::shared::{Signatures, damaged, of_meter};
use crate::formats::limits::Limits;
use crate::reason::Result;
use crate::schemes::interface::Encoded;

pub const HEADER: &str = "AP;";
const DATA_BYTES: usize = 82;

fn parts_of(value: &[u8]) -> Option<[&[u8]; 6]> {
    let parts = value.strip_suffix(b";").unwrap_or(value).splitn(7, |&byte| byte == b';');
    parts.collect::<Vec<_>>().try_into().ok()
}

pub fn is_whole(line: &[u8]) -> bool {
    open(line, Limits::default()).is_ok()
}

pub fn open(value: &[u8], _: Limits) -> Result<Signatures> {
    let Some([_, b"0" | b"1" | b"2", b"3", key, data, signature]) = parts_of(value) else {
        return Err(damaged(
            "expected Alfen's AP;TYPE;3;KEY;DATA;SIGNATURE, with a TYPE of 0 to 2",
        ));
    };
    let decode = |text, name| {
        BASE32.decode(text).map_err(|_| damaged(format!("Alfen's {name} is not base32")))
    };
    let (key, data) = (decode(key, "key")?, decode(data, "data")?);
    if data.len() != DATA_BYTES {
        return Err(damaged(format!("Alfen's data has {} bytes, not {DATA_BYTES}", data.len())));
    }
    Ok(of_meter("P-192", Some(&key), &data, Encoded::Fixed(decode(signature, "signature")?.into())))
}
