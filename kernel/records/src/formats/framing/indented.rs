//! Finds the end of an OCMF record that spans lines.

use memchr::{memchr_iter, memmem};

use crate::bytes::brackets::Brackets;
use crate::formats::envelopes::{meters, ocmf};

/// Whether the line starts an OCMF record, and lacks its end.
#[inline]
pub fn opens_ocmf(line: &[u8]) -> bool {
    let Some(sections) = line.trim_ascii().strip_prefix(ocmf::HEADER.as_bytes()) else {
        return false;
    };
    !(sections.ends_with(b"}") && memchr::memrchr(b'|', sections).is_some())
}

/// How many bytes belong to the record that `opens_ocmf` has found at the start of `text`, up to
/// some point on its last line. `None` if that takes more input, unless the text `is_all`.
///
/// A damaged record never takes in the next. It keeps its further lines only if it is indented.
pub fn ocmf_bytes(text: &[u8], is_all: bool) -> Option<usize> {
    let start = memmem::find(text, ocmf::HEADER.as_bytes())? + ocmf::HEADER.len();
    let next = memmem::find(&text[start..], ocmf::HEADER.as_bytes()).map(|at| start + at);
    let next = other_value(&text[..next.unwrap_or(text.len())], is_all || next.is_some()).or(next);
    let text = &text[..next.unwrap_or(text.len())];
    let section_end = |start: usize| {
        let start = text.len() - text[start..].trim_ascii_start().len();
        Some(start + Brackets::default().end(&text[start..]).ok()??)
    };
    let bar = section_end(start).map(|end| text.len() - text[end..].trim_ascii_start().len());
    if let Some(end) =
        bar.filter(|&at| text.get(at) == Some(&b'|')).and_then(|at| section_end(at + 1))
    {
        return Some(end);
    }
    let first_line = text.split(|&byte| byte == b'\n').next()?;
    let is_indented = matches!(first_line.trim_ascii(), [.., b'{' | b'|']);
    let all = if next.is_some() { memchr::memrchr(b'\n', text).unwrap_or(0) } else { text.len() };
    (is_all || next.is_some()).then_some(if is_indented { all } else { 0 })
}

/// Where the first of the further lines starts that is a value in another format or encoding.
fn other_value(text: &[u8], is_all: bool) -> Option<usize> {
    memchr_iter(b'\n', text).map(|end| end + 1).find(|&start| {
        let line = text[start..].split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default();
        let is_value = |line: &str| meters::meter_of(&meters::unwrapped(line.trim())).is_some();
        (is_all || line.ends_with(b"\n")) && std::str::from_utf8(line).is_ok_and(is_value)
    })
}
