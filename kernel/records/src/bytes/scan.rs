//! Searching and copying text in which the bytes of interest lie close together, as in JSON and CSV.
//! A call to `memchr` or `memcpy` for each would cost more than the few bytes between them.

use wide::u8x16;

const WINDOW: usize = u64::BITS as usize;

/// A kind of byte to search for.
pub trait Sought: Copy {
    /// All ones in each byte of that kind, and zero in the others.
    fn among(self, bytes: u8x16) -> u8x16;
}

impl<const N: usize> Sought for [u8; N] {
    #[inline]
    fn among(self, bytes: u8x16) -> u8x16 {
        self.iter().fold(u8x16::ZERO, |found, &byte| found | bytes.simd_eq(u8x16::splat(byte)))
    }
}

/// Looks at a window of bytes at once, and remembers what it found for the searches that follow.
#[derive(Clone, Copy)]
pub struct Search<'a, S> {
    bytes: &'a [u8],
    sought: S,
    /// A bit for each byte of the window, which ends before `end`.
    found: u64,
    end: usize,
}

impl<'a, S: Sought> Search<'a, S> {
    pub fn new(bytes: &'a [u8], sought: S) -> Self {
        Self { bytes, sought, found: 0, end: 0 }
    }

    /// The offset of the first sought byte from `at` on, or else the length. No search may start
    /// before the result of the last.
    #[inline(always)]
    pub fn next_from(&mut self, mut at: usize) -> usize {
        loop {
            if at < self.end {
                let ahead = self.found >> (at + WINDOW - self.end);
                if ahead != 0 {
                    return at + ahead.trailing_zeros() as usize;
                }
                at = self.end;
            }
            if at >= self.bytes.len() {
                return self.bytes.len();
            }
            self.end = self.bytes.len().min(at + WINDOW);
            self.found = in_last_window(&self.bytes[..self.end], self.sought);
        }
    }
}

/// The last byte has the highest bit.
#[inline]
fn in_last_window(bytes: &[u8], sought: impl Sought) -> u64 {
    let in_window = |window: &[u8; WINDOW]| {
        let parts = window.as_chunks().0.iter().rev();
        parts.fold(0, |found, &part| {
            found << 16 | u64::from(sought.among(u8x16::from_array(part)).to_bitmask())
        })
    };
    bytes.last_chunk().map(in_window).unwrap_or_else(|| {
        let mut window = [0; WINDOW];
        window[WINDOW - bytes.len()..].copy_from_slice(bytes);
        in_window(&window)
    })
}

/// Makes a text from runs of another, with what stands between them left out or replaced.
pub struct Rewriter<'a> {
    source: &'a [u8],
    /// Longer than the text so far, so that a short run can be copied at a fixed length.
    buffer: Vec<u8>,
    length: usize,
}

impl<'a> Rewriter<'a> {
    /// The new text must be no longer than `source`.
    #[inline]
    pub fn new(source: &'a str) -> Self {
        Self { source: source.as_bytes(), buffer: source.into(), length: 0 }
    }

    /// The run must be whole characters.
    #[inline(always)]
    pub fn keep(&mut self, start: usize, end: usize) {
        let (rest, buffer) = (&self.source[start..], &mut self.buffer[self.length..]);
        let length = end - start;
        self.length += length;
        if let (Some(more), Some(buffer)) = (rest.first_chunk::<16>(), buffer.first_chunk_mut()) {
            *buffer = *more;
            if length <= more.len() {
                return;
            }
        }
        buffer[..length].copy_from_slice(&rest[..length]);
    }

    #[inline]
    pub fn push(&mut self, character: char) {
        self.length += character.encode_utf8(&mut self.buffer[self.length..]).len();
    }

    #[inline]
    pub fn finish(mut self) -> String {
        self.buffer.truncate(self.length);
        String::from_utf8(self.buffer).expect("runs are whole characters")
    }
}

#[cfg(test)]
mod tests;
