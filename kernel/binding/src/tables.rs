//! Rows of a table, from Python's `TableRows`.

use std::ops::Range;
use std::slice;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyMemoryView};
use sigfleet_records::{
    Array, ArrayType, FieldMap, Limits, Options as ReadingOptions, Reader, Records, Span, Table,
    Value, pack_cell,
};

use crate::buffers::{Bytes, into_view};
use crate::options::Options;
use crate::values::to_value;

/// Caps a packed batch, since a dictionary can repeat one long value in every row.
const MAX_PACKED_BYTES: usize = 16 << 20;

/// Python's `Chunk`: some rows of an Arrow array.
#[derive(FromPyObject)]
struct Arrow {
    #[pyo3(attribute("format"), from_py_with = to_type)]
    kind: ArrayType,
    offset: usize,
    validity: Vec<(Bytes, usize)>,
    buffers: Vec<Bytes>,
    #[pyo3(from_py_with = to_dictionary)]
    dictionary: Option<Box<Arrow>>,
    start: usize,
    stop: usize,
}

/// Some rows of one column.
enum Chunk {
    Arrow(Arrow),
    Objects(Vec<Value<'static>>),
}

#[derive(FromPyObject)]
pub struct TableRows {
    header: Vec<u8>,
    columns: Vec<Vec<Chunk>>,
    rows: u64,
}

/// The cells of one chunk that are still to be read.
enum Cells<'a> {
    Arrow(Array<'a>, Range<usize>),
    Objects(slice::Iter<'a, Value<'static>>),
}

impl<'a> Iterator for Cells<'a> {
    type Item = Value<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Value<'a>> {
        match self {
            Self::Arrow(array, rows) => rows.next().map(|row| array.value(row)),
            Self::Objects(values) => values.next().map(Value::borrowed),
        }
    }
}

fn to_type(format: &Bound<'_, PyAny>) -> PyResult<ArrayType> {
    let kind = ArrayType::from_format(&format.extract::<String>()?);
    kind.ok_or_else(|| PyValueError::new_err("this type cannot be read"))
}

fn to_dictionary(object: &Bound<'_, PyAny>) -> PyResult<Option<Box<Arrow>>> {
    Ok(object.extract::<Option<Arrow>>()?.map(Box::new))
}

impl FromPyObject<'_, '_> for Chunk {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        match object.cast::<PyList>() {
            Ok(list) => {
                list.iter().map(|it| to_value(&it)).collect::<PyResult<_>>().map(Self::Objects)
            }
            Err(_) => object.extract().map(Self::Arrow),
        }
    }
}

impl Arrow {
    fn array(&self) -> Array<'_> {
        Array {
            kind: self.kind,
            offset: self.offset,
            validity: self.validity.iter().map(|(bits, first)| (bits.as_bytes(), *first)).collect(),
            buffers: self.buffers.iter().map(Bytes::as_bytes).collect(),
            dictionary: self.dictionary.as_ref().map(|values| Box::new(values.array())),
        }
    }
}

impl Chunk {
    fn rows(&self) -> usize {
        match self {
            Self::Arrow(arrow) => arrow.stop - arrow.start,
            Self::Objects(values) => values.len(),
        }
    }

    fn cells_from(&self, first: usize) -> Cells<'_> {
        match self {
            Self::Arrow(arrow) => Cells::Arrow(arrow.array(), arrow.start + first..arrow.stop),
            Self::Objects(values) => Cells::Objects(values[first..].iter()),
        }
    }
}

impl TableRows {
    /// Without `options`, the titles are the fields' own names, and no row is too long.
    pub fn read(&self, reader: &mut Reader, options: Option<&ReadingOptions>, first_index: u64) {
        let unmapped = FieldMap::default();
        let unlimited = Limits { record_bytes: usize::MAX, ..Limits::default() };
        let (map, limits) = options.map_or((&unmapped, unlimited), |it| (&it.fields, it.limits));
        let (table, mut next_cell) = (Table::new(&self.header, map), self.cell_reader(0));
        let spans =
            (first_index..first_index + self.rows).map(|index| Span { index, line: index + 1 });
        reader.read_each(spans.map(|span| (span, ())), |(), fields| {
            let read = table.read(&mut next_cell, fields, limits);
            map.enter_jws(fields, false, limits.nesting);
            (None, read)
        });
    }

    /// Gives the next cell of the column with this number, from the row `first` on.
    fn cell_reader<'a>(&'a self, first: usize) -> impl FnMut(usize) -> Value<'a> {
        let cells_of = |chunks: &'a Vec<Chunk>| {
            let mut to_skip = first;
            chunks.iter().flat_map(move |chunk| {
                let skipped = to_skip.min(chunk.rows());
                to_skip -= skipped;
                chunk.cells_from(skipped)
            })
        };
        let mut columns: Vec<_> = self.columns.iter().map(cells_of).collect();
        move |column| columns[column].next().expect("every column has all the rows")
    }
}

#[pyfunction]
pub fn fields_in_column(options: &Options, title: &str) -> Vec<(&'static str, bool)> {
    Table::fields_in(title, &options.0.fields)
}

#[pyfunction]
pub fn is_text_or_binary(format: &str) -> Option<bool> {
    ArrayType::from_format(format).map(ArrayType::is_text_or_binary)
}

#[pyfunction]
pub fn pack_rows<'py>(
    py: Python<'py>,
    options: &Options,
    rows: TableRows,
    skipped: u64,
    first_index: u64,
    first_line: u64,
) -> PyResult<[Bound<'py, PyMemoryView>; 2]> {
    let Records { data, spans } = py.detach(|| {
        let (mut records, mut next_cell) = (Records::default(), rows.cell_reader(skipped as usize));
        for row in 0..rows.rows - skipped {
            let start = records.data.len();
            for column in 0..rows.columns.len() {
                pack_cell(&next_cell(column), options.0.limits, &mut records.data);
            }
            records.push_span(records.data.len() - start, first_index + row, first_line + row);
            if records.data.len() >= MAX_PACKED_BYTES {
                break;
            }
        }
        records
    });
    Ok([into_view(py, data)?, into_view(py, spans)?])
}
