//! The values of an Arrow array, read in place, without a copy.
//!
//! The buffers are those of the C data interface. Every access is checked, since they are the caller's.

use std::borrow::Cow;

use jiff::Timestamp;
use jiff::tz::Offset;

use super::fields::Value;

pub const NOT_UTF8: &str = "is not UTF-8 text";
pub const OUT_OF_RANGE: &str = "is out of range";
pub const DAMAGED: &str = "lies outside the buffers of its column";

const VIEW_BYTES: usize = 16;
const MAX_INLINE_BYTES: usize = 12;
const DAY_NANOSECONDS: i128 = 86_400_000_000_000;

/// How the bytes of a value are found.
#[derive(Clone, Copy)]
enum Storage {
    /// Offsets of so many bytes each, then the data.
    Offsets(usize),
    /// A view of each value, then the buffers that long values lie in.
    Views,
    Fixed(usize),
}

/// What the bytes of a value stand for.
#[derive(Clone, Copy)]
enum Meaning {
    Text,
    Binary,
    Uuid,
    Signed,
    Unsigned,
    Float,
    /// Since 1970, in units of so many nanoseconds. Without a zone, it is taken for UTC.
    Time(i128),
    Date(i128),
}

/// A type of array that can be read.
#[derive(Clone, Copy)]
pub struct Type(Storage, Meaning);

impl Type {
    /// From a format string of the C data interface, or "uuid" for that extension type.
    pub fn from_format(format: &str) -> Option<Self> {
        use {Meaning::*, Storage::*};
        let (name, details) = format.split_once(':').unwrap_or((format, ""));
        let width = |letters: &str| Some(Fixed(1 << letters.find(name)?));
        let (storage, meaning) = match name {
            "u" => (Offsets(4), Text),
            "U" => (Offsets(8), Text),
            "vu" => (Views, Text),
            "z" => (Offsets(4), Binary),
            "Z" => (Offsets(8), Binary),
            "vz" => (Views, Binary),
            "w" => (Fixed(details.parse().ok()?), Binary),
            "uuid" => (Fixed(16), Uuid),
            "c" | "s" | "i" | "l" => (width("csil")?, Signed),
            "C" | "S" | "I" | "L" => (width("CSIL")?, Unsigned),
            // Databases export integers as decimals with no fraction.
            "d" => match details.split(',').collect::<Vec<_>>()[..] {
                [_, "0"] | [_, "0", "128"] => (Fixed(16), Signed),
                _ => return None,
            },
            "f" => (Fixed(4), Float),
            "g" => (Fixed(8), Float),
            "tss" => (Fixed(8), Time(1_000_000_000)),
            "tsm" => (Fixed(8), Time(1_000_000)),
            "tsu" => (Fixed(8), Time(1_000)),
            "tsn" => (Fixed(8), Time(1)),
            "tdD" => (Fixed(4), Date(DAY_NANOSECONDS)),
            "tdm" => (Fixed(8), Date(1_000_000)),
            _ => return None,
        };
        Some(Self(storage, meaning))
    }

    pub fn is_text_or_binary(self) -> bool {
        matches!(self.1, Meaning::Text | Meaning::Binary)
    }
}

/// One Arrow array that is not nested.
pub struct Array<'a> {
    pub kind: Type,
    /// The place of its first value in the buffers.
    pub offset: usize,
    /// Its own bitmap and those of the structs around it, each with the bit of its first value.
    pub validity: Vec<(&'a [u8], usize)>,
    pub buffers: Vec<&'a [u8]>,
    /// If it has one, its own values are places in this.
    pub dictionary: Option<Box<Array<'a>>>,
}

impl<'a> Array<'a> {
    #[inline]
    pub fn value(&self, row: usize) -> Value<'a> {
        self.try_value(row).unwrap_or(Value::Unusable(DAMAGED))
    }

    #[inline]
    fn try_value(&self, row: usize) -> Option<Value<'a>> {
        for (bitmap, first) in &self.validity {
            if bitmap.get((first + row) / 8)? >> ((first + row) % 8) & 1 == 0 {
                return Some(Value::Null);
            }
        }
        let bytes = self.bytes(self.offset + row)?;
        if let Some(dictionary) = &self.dictionary {
            return dictionary.try_value(place(bytes)?);
        }
        let number = |number: i128| Value::Number(number.to_string().into());
        let time = |unit: i128| Timestamp::from_nanosecond(signed(bytes) * unit).ok();
        let text = |text: Option<String>| {
            text.map_or(Value::Unusable(OUT_OF_RANGE), |text| Value::Text(text.into()))
        };
        Some(match self.kind.1 {
            Meaning::Text => simdutf8::basic::from_utf8(bytes)
                .map_or(Value::Unusable(NOT_UTF8), |text| Value::Text(Cow::Borrowed(text))),
            Meaning::Binary => Value::Bytes(Cow::Borrowed(bytes)),
            Meaning::Uuid => text(Some(uuid(u128::from_be_bytes(bytes.try_into().ok()?)))),
            Meaning::Signed => number(signed(bytes)),
            Meaning::Unsigned => number(unsigned(bytes) as i128),
            Meaning::Float => float(bytes),
            Meaning::Time(unit) => text(time(unit).map(|time| time.to_string())),
            Meaning::Date(unit) => {
                text(time(unit).map(|time| Offset::UTC.to_datetime(time).date().to_string()))
            }
        })
    }

    #[inline(always)]
    fn bytes(&self, at: usize) -> Option<&'a [u8]> {
        let first = *self.buffers.first()?;
        let item = |at: usize, width: usize| first.get(at * width..(at + 1) * width);
        match self.kind.0 {
            Storage::Fixed(width) => item(at, width),
            Storage::Offsets(width) => {
                self.buffers.get(1)?.get(place(item(at, width)?)?..place(item(at + 1, width)?)?)
            }
            Storage::Views => {
                // Its length; then the value, or its first bytes, its buffer and its start in that.
                let view = item(at, VIEW_BYTES)?;
                let length = place(&view[..4])?;
                if length <= MAX_INLINE_BYTES {
                    return Some(&view[4..4 + length]);
                }
                let (buffer, start) = (place(&view[8..12])?, place(&view[12..])?);
                self.buffers.get(1 + buffer)?.get(start..start + length)
            }
        }
    }
}

#[inline(always)]
fn place(bytes: &[u8]) -> Option<usize> {
    // No buffer is as large as the limit, and sums and products of places then cannot overflow.
    Some(unsigned(bytes)).filter(|&place| place < 1 << 48).map(|place| place as usize)
}

#[inline(always)]
fn unsigned(bytes: &[u8]) -> u128 {
    match *bytes {
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]).into(),
        _ => bytes.iter().rev().fold(0, |number, &byte| number << 8 | u128::from(byte)),
    }
}

fn signed(bytes: &[u8]) -> i128 {
    let spare_bits = 128 - 8 * bytes.len();
    (unsigned(bytes) << spare_bits) as i128 >> spare_bits
}

fn uuid(bits: u128) -> String {
    let hex = format!("{bits:032x}");
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}

/// pandas turns a column of integers into floats if one is missing.
fn float(bytes: &[u8]) -> Value<'static> {
    let (number, exact_bits) = match bytes.len() {
        4 => (f32::from_bits(unsigned(bytes) as u32).into(), f32::MANTISSA_DIGITS),
        _ => (f64::from_bits(unsigned(bytes) as u64), f64::MANTISSA_DIGITS),
    };
    if number.is_nan() {
        Value::Null
    } else if number.abs() < (1_u64 << exact_bits) as f64 {
        Value::Number(number.to_string().into())
    } else {
        Value::Unusable(OUT_OF_RANGE) // It may have been rounded to another device's id.
    }
}
