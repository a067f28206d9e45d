//! Containers: stretches of input that hold any number of signed values.
//!
//! The framer opens them, and each value travels on as an `Entry`. So all later steps still see
//! one verdict for each record.

mod arrays;
pub mod ocpp;
pub mod transparency;

use super::entry::Entries;
use super::extraction::Extractor;
use super::layout::Format;

/// Gives the container's entries. One that cannot be read has a single entry, which says why.
pub fn open(container: &[u8], extractor: &Extractor) -> Entries {
    let Extractor { layout, options, .. } = extractor;
    let mut entries = Entries::new(container);
    let read = options.limits.check(container).and_then(|()| match layout.format {
        Format::Ocpp => ocpp::open(container, options.limits, &mut entries),
        Format::Xml => transparency::open(container, &mut entries),
        _ => arrays::open(container, extractor, &mut entries),
    });
    entries.finish(container, read)
}
