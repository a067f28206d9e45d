//! The start of an input, as the lines from which its layout is detected.

use crate::formats::envelopes::{jws, meters};
use crate::formats::layout::{Format, Layout, without_mark};

/// How many lines of titles or junk may stand before those that show the format.
pub const MAX_TITLES: usize = 100;

/// An input's layout, and where its records start.
pub struct Detected {
    pub layout: Layout,
    pub newline: u8,
    /// The size of the titles and the header, which are no records.
    pub bytes: usize,
    pub lines: u64,
}

/// A line that is not blank.
pub struct Line<'a> {
    pub number: u64,
    /// Without a byte-order mark or line end.
    pub text: &'a [u8],
    pub start: usize,
    pub end: usize,
}

/// The format of the record that a line starts like, whole or not.
pub fn starts_like(line: &[u8]) -> Option<Format> {
    match line.trim_ascii_start() {
        [b'{', ..] => Some(Format::Json),
        text if jws::starts_compact(text) => Some(Format::Jws),
        text => meters::meter_of(text).and_then(Format::of_meter),
    }
}

/// The first bytes of an input.
#[derive(Clone, Copy)]
pub struct Sample<'a> {
    pub bytes: &'a [u8],
    /// The sample will not grow: the input has ended, or the sample is full.
    pub is_all: bool,
    /// What ends a line, besides a line feed.
    pub newline: u8,
}

impl<'a> Sample<'a> {
    pub fn new(input: &'a [u8], has_ended: bool, max_bytes: usize) -> Self {
        let bytes = &input[..max_bytes.min(input.len())];
        let is_all = has_ended || input.len() >= max_bytes;
        let has_only_returns = is_all && !bytes.contains(&b'\n') && bytes.contains(&b'\r');
        Self { bytes, is_all, newline: if has_only_returns { b'\r' } else { b'\n' } }
    }

    /// Those that have arrived whole.
    pub fn lines(&self) -> impl Iterator<Item = Line<'a>> + use<'a> {
        let (Self { bytes, newline, is_all }, mut end) = (*self, 0);
        let lines = (1..).zip(bytes.split_inclusive(move |&byte| byte == newline || byte == b'\n'));
        lines.filter_map(move |(number, line)| {
            end += line.len();
            let mut text = without_mark(line);
            while let [rest @ .., b'\r' | b'\n'] = text {
                text = rest;
            }
            let counts = (is_all || line.ends_with(&[newline])) && !text.trim_ascii().is_empty();
            counts.then_some(Line { number, text, start: end - line.len(), end })
        })
    }
}
