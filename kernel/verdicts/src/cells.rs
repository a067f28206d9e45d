//! Verdicts as the rows of a table, which `csv` and `arrow` write.

use sigfleet_records::{Id, Verdict};

/// The type of a column.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Signed in Arrow, since not every tool can compute with unsigned numbers.
    Count,
    /// It may need all 64 bits.
    Counter,
    Text,
    Flag,
}

/// One value of a row.
#[derive(Clone, Copy)]
pub enum Cell<'a> {
    Null,
    Number(u64),
    /// It may be a sender's, so every writer must escape it.
    Text(&'a str),
    Flag(bool),
}

pub type Header = [(&'static str, Kind)];

#[rustfmt::skip]
pub const VERDICT_HEADER: [(&str, Kind); 11] = [
    ("index", Kind::Count), ("id", Kind::Text), ("key_id", Kind::Text), ("counter", Kind::Counter),
    ("verdict", Kind::Text), ("reason", Kind::Text), ("lenient_der", Kind::Flag),
    ("file", Kind::Text), ("line", Kind::Count), ("place", Kind::Text), ("detail", Kind::Text),
];

#[inline(always)]
pub fn cells_of<'a>(verdict: &Verdict<'a>) -> [Cell<'a>; 11] {
    let text = |text: Option<&'a str>| text.map_or(Cell::Null, Cell::Text);
    let words = |words: Option<&'a str>| text(words.filter(|words| !words.is_empty()));
    let number = |number: Option<u64>| number.map_or(Cell::Null, Cell::Number);
    let detail = verdict.detail.as_ref();
    [
        Cell::Number(verdict.index),
        text(verdict.id.map(|Id { text, .. }| text)),
        text(verdict.key_id),
        number(verdict.counter),
        Cell::Text(verdict.reason.verdict()),
        words(Some(verdict.reason.code())),
        Cell::Flag(verdict.lenient_der),
        text(detail.and_then(|it| it.file)),
        number(detail.map(|it| it.line)),
        words(detail.map(|it| it.place)),
        words(detail.map(|it| it.text)),
    ]
}
