//! Finds the end of JSON without parsing it.

use memchr::memmem;

use crate::formats::envelopes::ocmf;

pub const UNCLOSED_VALUE: &str =
    "a JSON value is not closed, so those after it cannot be told apart";

/// Follows a JSON value just far enough to see it end.
#[derive(Clone, Copy, Default)]
pub struct Brackets {
    depth: usize,
    is_in_string: bool,
    is_escaped: bool,
}

impl Brackets {
    /// How many of these bytes belong to the value, if it ends among them.
    pub fn end(&mut self, bytes: &[u8]) -> Result<Option<usize>, String> {
        for (at, &byte) in bytes.iter().enumerate() {
            match byte {
                b'\n' if self.is_in_string => return Err(UNCLOSED_VALUE.into()),
                _ if self.is_escaped => self.is_escaped = false,
                b'\\' if self.is_in_string => self.is_escaped = true,
                b'"' => self.is_in_string = !self.is_in_string,
                _ if self.is_in_string => {}
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' | b',' | b'\n' if self.depth == 0 => return Ok(Some(at)),
                b'}' | b']' if self.depth == 1 => return Ok(Some(at + 1)),
                b'}' | b']' => self.depth -= 1,
                _ => {}
            }
        }
        Ok(None)
    }
}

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
