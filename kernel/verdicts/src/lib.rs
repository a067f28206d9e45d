//! Verdicts from the reader to a sink. They stay `columns`, which `replay` may change, until
//! `json_lines`, `csv` or `arrow` renders them.

mod arrow;
mod cells;
mod columns;
mod csv;
mod facts;
mod inert;
mod json_lines;
mod replay;

pub use arrow::{ArrowBatch, ArrowBuilder, ArrowColumn, to_arrow};
pub use cells::{Cell, Kind};
pub use columns::Columns;
pub use csv::{to_csv, write_header as write_csv_header, write_row as write_csv_row};
pub use json_lines::{
    from_json_lines, size_with_escapes, to_json_lines, write_text as write_json_text,
};
pub use replay::{COSIGNER_SUFFIX, Counters, FISCAL_SUFFIX, NotCounters, Window, pack_counters};
