//! Verdicts from the reader to a sink. They stay `columns`, which `replay` may change, until
//! `json_lines` renders them.

mod columns;
mod json_lines;
mod replay;

pub use columns::Columns;
pub use json_lines::{from_json_lines, to_json_lines};
pub use replay::{COSIGNER_SUFFIX, Counters, NotCounters, Window, pack_counters};
