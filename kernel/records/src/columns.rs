//! From the rows of a CSV file to fields, by its header.

use std::borrow::Cow;

use crate::csv::{Cell, Dialect};
use crate::field_map::{FieldMap, Source};
use crate::fields::{Fields, Schema, Value, loosely_equal};
use crate::options::Limits;
use crate::reason::{Reason, Refusal};

struct Column<'m> {
    title: String,
    /// The fields that it fills.
    sources: Vec<Source<'m>>,
}

pub struct Columns<'m> {
    dialect: Dialect,
    columns: Vec<Column<'m>>,
    /// The first that holds what was signed.
    message: Option<&'static str>,
}

impl<'m> Columns<'m> {
    pub fn new<S: Schema>(header: &[u8], separator: u8, map: &'m FieldMap) -> Self {
        let dialect = Dialect::of(header, separator, b'\n');
        let mut columns = Vec::new();
        // Framing has found the header sound.
        _ = dialect.read_row(header, |cell| {
            let title = cell.text().unwrap_or_default();
            let sources = map.sources::<S>(|name| loosely_equal(name, &title));
            columns.push(Column { title: cell.lossy_text().trim().into(), sources });
        });
        let sources = columns.iter().flat_map(|column| &column.sources);
        let names = sources.filter(|source| source.path.is_empty());
        let message = names.map(|source| source.name).find(|name| name.starts_with("message"));
        Self { dialect, columns, message }
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.columns.iter().flat_map(|column| &column.sources).map(|source| source.name)
    }

    /// Hands `unread` the title and cell of each column that fills no field.
    pub(crate) fn read<'a, S: Schema, const N: usize>(
        &self,
        row: &'a [u8],
        fields: &mut Fields<'a, S, N>,
        limits: Limits,
        mut unread: impl FnMut(&str, Cell),
    ) -> Result<(), Refusal> {
        let (mut columns, mut has_spare_cells) = (self.columns.iter(), false);
        let row_text = simdutf8::basic::from_utf8(row);
        let read = self.dialect.read_row(row, |cell| match columns.next() {
            Some(Column { title, sources }) if sources.is_empty() => unread(title, cell),
            Some(Column { sources, .. }) => sources.iter().for_each(|source| {
                let text = row_text.map_or_else(|_| cell.text(), |row| Some(cell.text_in(row)));
                source.fill(fields, value_of(text, source.name), limits.nesting);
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
                self.columns.len(),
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

#[inline(always)]
fn value_of<'a>(text: Option<Cow<'a, str>>, name: &str) -> Value<'a> {
    let Some(text) = text else {
        return Value::Unusable("is not UTF-8 text; save the file as CSV UTF-8");
    };
    let text = match text {
        // Signed bytes stay as they are.
        text if name == "message" => text,
        text if is_trimmed(&text) => text,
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

/// Much quicker than trimming.
fn is_trimmed(text: &str) -> bool {
    matches!(text.as_bytes(), [first, .., last] if first.is_ascii_graphic() && last.is_ascii_graphic())
}

/// What a spreadsheet makes of a long run of digits, or of base64 that starts with a plus.
fn is_destroyed(text: &str) -> bool {
    let is_rounded = || {
        let digits =
            text.bytes().take_while(|byte| matches!(byte, b'0'..=b'9' | b'.' | b',')).count();
        matches!(&text.as_bytes()[digits..], [b'E' | b'e', b'+', power @ ..]
            if digits > 0 && !power.is_empty() && power.iter().all(u8::is_ascii_digit))
    };
    text.len() <= 24
        && (is_rounded() || ["#NAME?", "#VALUE!", "#REF!", "#NUM!", "#ERROR!"].contains(&text))
}
