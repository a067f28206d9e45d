//! From the rows of a CSV file to fields, by its header.

use std::borrow::Cow;

use crate::csv::{Cell, Dialect};
use crate::field_map::{FieldMap, Source};
use crate::fields::{Fields, Schema, Value, loosely_equal};
use crate::options::Limits;
use crate::reason::{Reason, Refusal};

pub struct Columns<'m> {
    dialect: Dialect,
    /// For each column, the fields that it fills.
    sources: Vec<Vec<Source<'m>>>,
    /// The first that holds what was signed.
    message: Option<&'static str>,
}

impl<'m> Columns<'m> {
    pub fn new<S: Schema>(header: &[u8], separator: u8, map: &'m FieldMap) -> Self {
        let dialect = Dialect::of(header, separator, b'\n');
        let mut sources = Vec::new();
        // Framing has found the header sound.
        _ = dialect.read_row(header, |cell| {
            let title = cell.text().unwrap_or_default();
            sources.push(map.sources::<S>(|name| loosely_equal(name, &title)));
        });
        let names = sources.iter().flatten().filter(|source| source.path.is_empty());
        let message = names.map(|source| source.name).find(|name| name.starts_with("message"));
        Self { dialect, sources, message }
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.sources.iter().flatten().map(|source| source.name)
    }

    pub(crate) fn read<'a, S: Schema, const N: usize>(
        &self,
        row: &'a [u8],
        fields: &mut Fields<'a, S, N>,
        limits: Limits,
    ) -> Result<(), Refusal> {
        let (mut columns, mut has_spare_cells) = (self.sources.iter(), false);
        let read = self.dialect.read_row(row, |cell| match columns.next() {
            Some(sources) => sources.iter().for_each(|source| {
                source.fill(fields, value_of(cell, source.name), limits.nesting);
            }),
            None => has_spare_cells |= !cell.is_blank(),
        });
        if read.is_err() {
            let detail = "text follows a closing quote; a quote within a cell must be doubled";
            return Err(Reason::BadCsv.because(detail));
        }
        if has_spare_cells {
            return Err(Reason::BadCsv.because(format!(
                "the row has more cells than the header's {}; a cell that holds {:?} must be quoted",
                self.sources.len(),
                char::from(self.dialect.separator)
            )));
        }
        // An empty cell is an empty message only if nothing else in the row is what was signed.
        if let Some(name) = self.message
            && !S::CONTENTS.iter().any(|name| fields.has(name))
        {
            fields.replace(name, Value::Text("".into()));
        }
        Ok(())
    }
}

fn value_of<'a>(cell: Cell<'a>, name: &str) -> Value<'a> {
    let Some(text) = cell.text() else {
        return Value::Unusable("is not UTF-8 text; save the file as CSV UTF-8");
    };
    let text = match text {
        // Signed bytes stay as they are.
        text if name == "message" => text,
        Cow::Borrowed(text) => text.trim().into(),
        Cow::Owned(text) => text.trim().to_owned().into(),
    };
    if text.is_empty() {
        Value::Null
    } else if !matches!(name, "id" | "message") && is_destroyed(&text) {
        Value::Unusable(
            "was destroyed by a spreadsheet, which took it for a number or a formula; import that column as text",
        )
    } else {
        Value::Text(text)
    }
}

/// What a spreadsheet makes of a long run of digits, or of base64 that starts with a plus.
fn is_destroyed(text: &str) -> bool {
    let all = |text: &str, also: &[u8]| {
        !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit() || also.contains(&byte))
    };
    let is_rounded = || {
        let parts = text.split_once("E+").or(text.split_once("e+"));
        parts.is_some_and(|(digits, exponent)| all(digits, b".,") && all(exponent, b""))
    };
    text.len() <= 24
        && (is_rounded() || ["#NAME?", "#VALUE!", "#REF!", "#NUM!", "#ERROR!"].contains(&text))
}
