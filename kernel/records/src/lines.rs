//! The framing of JSON Lines: a newline always ends a record, and a blank line is no record.

pub const MAX_RECORD_BYTES: usize = 1 << 20;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Each line of `data`, with its newline if it has one.
fn lines(mut data: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let length = memchr::memchr(b'\n', data).map_or(data.len(), |newline| newline + 1);
        data.split_off(..length).filter(|line| !line.is_empty())
    })
}

/// The record on a line, if there is one.
pub fn record_on(line: &[u8]) -> Option<&[u8]> {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    let line = line.strip_suffix(b"\r").unwrap_or(line);
    // Files joined by `cat` have a mark on later lines too.
    let record = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line);
    // The intake cuts an oversized line short, so its blank start proves nothing.
    (record.len() > MAX_RECORD_BYTES || !record.trim_ascii_start().is_empty()).then_some(record)
}

/// Each record of `data`, after the number of lines that precede it.
pub fn records(data: &[u8]) -> impl Iterator<Item = (u64, &[u8])> {
    (0..).zip(lines(data)).filter_map(|(before, line)| Some((before, record_on(line)?)))
}

/// The extent of some whole lines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Frame {
    pub bytes: usize,
    pub lines: usize,
    pub records: usize,
}

/// The lines at the start of `data` that hold its first `most_records` records, or all its lines.
pub fn frame(data: &[u8], most_records: usize) -> Frame {
    let mut frame = Frame::default();
    for line in lines(data) {
        if frame.records == most_records {
            break;
        }
        frame.bytes += line.len();
        frame.lines += 1;
        frame.records += usize::from(record_on(line).is_some());
    }
    frame
}
