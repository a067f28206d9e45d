//! Finds the end of JSON without parsing it.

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
