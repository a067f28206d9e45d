//! The little of DER (X.690) that keys and signatures need.

pub const INTEGER: u8 = 0x02;
pub const BIT_STRING: u8 = 0x03;
pub const OBJECT_IDENTIFIER: u8 = 0x06;
pub const SEQUENCE: u8 = 0x30;

/// One element, of fewer than 256 bytes.
pub fn write(tag: u8, contents: &[&[u8]]) -> Vec<u8> {
    let contents = contents.concat();
    let length = u8::try_from(contents.len()).expect("no public key is longer");
    let head = if length < 0x80 { &[tag, length][..] } else { &[tag, 0x81, length] };
    [head, &contents].concat()
}

/// Reads elements in order. It takes what BER allows and firmware writes by mistake, and notes the
/// first such `fault`, for the caller to refuse or forgive.
pub struct Der<'a> {
    rest: &'a [u8],
    pub fault: Option<&'static str>,
}

impl<'a> Der<'a> {
    /// Enters the sequence that must make up all of `bytes`.
    pub fn sequence(bytes: &'a [u8]) -> Option<Self> {
        let mut der = Self { rest: bytes, fault: None };
        let contents = der.element(SEQUENCE)?;
        der.is_finished().then_some(Self { rest: contents, ..der })
    }

    pub fn is_finished(&self) -> bool {
        self.rest.is_empty()
    }

    /// The contents of the next element, if it has this `tag`.
    #[inline]
    pub fn element(&mut self, tag: u8) -> Option<&'a [u8]> {
        let (length, least, rest) = match *self.rest.strip_prefix(&[tag])? {
            [length @ 0..=0x7f, ref rest @ ..] => (length.into(), 0, rest),
            [0x81, length, ref rest @ ..] => (length.into(), 0x80, rest),
            [0x82, high, low, ref rest @ ..] => (u16::from_be_bytes([high, low]), 0x100, rest),
            _ => return None,
        };
        if length < least {
            self.fault.get_or_insert("a length is not in its shortest form");
        }
        let contents;
        (contents, self.rest) = rest.split_at_checked(length.into())?;
        Some(contents)
    }

    /// Like `element`, and enters it.
    pub fn nested(&mut self, tag: u8) -> Option<Self> {
        Some(Self { rest: self.element(tag)?, fault: None })
    }

    /// The bytes of the next integer, read as unsigned, without the 00 that makes it so.
    #[inline]
    pub fn unsigned(&mut self) -> Option<&'a [u8]> {
        let bytes = self.element(INTEGER)?;
        let (&first, rest) = bytes.split_first()?;
        if first >= 0x80 {
            self.fault.get_or_insert("an integer lacks the 00 before its high bit");
        } else if rest.first().is_some_and(|&second| u16::from_be_bytes([first, second]) < 0x80) {
            self.fault.get_or_insert("an integer has a spare leading 00");
        }
        // Half of all numbers have that 00, so no branch depends on it.
        Some(&bytes[usize::from(first == 0)..])
    }
}
