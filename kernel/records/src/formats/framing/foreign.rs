//! Names files that hold no records at all, such as archives and pictures.

use infer::MatcherType;

use crate::formats::layout::FramingLost;

/// Enough for the mark of a tar archive.
const START_BYTES: usize = 512;
const DETACHED: &str = "for a file with a signature beside it, give --signature FILE";

/// Refuses binary input of a known kind. With `has_no_records`, it refuses any binary input.
pub fn refuse_foreign(input: &[u8], has_no_records: bool) -> Result<(), FramingLost> {
    let start = &input[..input.len().min(START_BYTES)];
    // Text may start with a mark such as BM by chance, but has none of these bytes.
    let controls = start.iter().filter(|&&byte| byte < b'\t' && !matches!(byte, 2 | 3)).count();
    let kind = infer::get(start).filter(|kind| kind.matcher_type() != MatcherType::Text);
    let what = match kind.filter(|kind| controls > 0 || kind.extension() == "pdf") {
        Some(kind) if kind.matcher_type() == MatcherType::Image => {
            format!("a picture ({}); {DETACHED}", kind.extension())
        }
        Some(kind) if matches!(kind.extension(), "tar" | "bz2" | "7z" | "rar" | "lz" | "Z") => {
            format!("a {} archive; unpack it, or {DETACHED}", kind.extension())
        }
        Some(kind) => format!("a file of the type {}; {DETACHED}", kind.extension()),
        None if has_no_records && controls > 2 => {
            format!("binary data; for CBOR give --format cose, or {DETACHED}")
        }
        None => return Ok(()),
    };
    Err(FramingLost(format!("it seems to be {what}")))
}
