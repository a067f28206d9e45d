//! What can be wrong with a device, and the records that show it.

use bitcode::{Decode, Encode};
use sigfleet_records::Counter;

pub const MAX_EXAMPLES: usize = 4;

/// In the order of their names, which are stable: users' scripts match on them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Finding {
    BadRecords,
    Conflict,
    Duplicate,
    Gap,
    MeterStatus,
    OpenTransaction,
    RegisterFell,
    Silent,
    Stopped,
    Unknown,
}

impl Finding {
    #[rustfmt::skip]
    pub const NAMES: [&str; 10] = [
        "bad_records", "conflict", "duplicate", "gap", "meter_status", "open_transaction",
        "register_fell", "silent", "stopped", "unknown",
    ];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }
}

/// Where a record is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Encode, Decode)]
pub struct Location {
    /// The files are numbered as they come.
    pub file: u32,
    pub line: u64,
}

/// A record that shows a finding.
#[derive(Clone)]
pub struct Example {
    pub counter: Option<Counter>,
    pub place: Location,
    /// In words.
    pub detail: String,
}

/// A device's findings, sorted, each with its first few examples.
#[derive(Clone, Default)]
pub struct Findings(Vec<(Finding, Vec<Example>)>);

impl Findings {
    /// Notes a finding, and gives its examples.
    pub fn note(&mut self, finding: Finding) -> &mut Vec<Example> {
        let position =
            self.0.binary_search_by_key(&finding, |(each, _)| *each).unwrap_or_else(|new| {
                self.0.insert(new, (finding, Vec::new()));
                new
            });
        &mut self.0[position].1
    }

    pub fn add(&mut self, finding: Finding, example: impl FnOnce() -> Example) {
        let examples = self.note(finding);
        if examples.len() < MAX_EXAMPLES {
            examples.push(example());
        }
    }

    pub fn has(&self, finding: Finding) -> bool {
        self.iter().any(|each| each == finding)
    }

    pub fn with_examples(&self) -> &[(Finding, Vec<Example>)] {
        &self.0
    }

    pub fn iter(&self) -> impl Iterator<Item = Finding> {
        self.0.iter().map(|(finding, _)| *finding)
    }
}
