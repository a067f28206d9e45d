//! What is kept of a device's records until all have come.

use bitcode::{Decode, Encode};
use sigfleet_records::{Counter, Reading, Reason};

use crate::finding::{Example, Location, MAX_EXAMPLES};

/// An audit keeps no state, so no record is `replayed`.
pub const VERDICTS: [&str; 5] = ["valid", "invalid", "malformed", "untrusted", "unchecked"];

/// A valid record that has a counter or readings.
#[derive(Clone, Encode, Decode)]
pub struct Mark {
    pub counter: Option<Counter>,
    /// These three are as in `Facts`.
    pub digest: u64,
    pub is_in_list: bool,
    pub readings: Box<[Reading]>,
    pub place: Location,
}

impl Mark {
    /// By counter, with copies of one message side by side.
    #[inline]
    pub fn order(&self) -> (Option<Counter>, u64, Location) {
        (self.counter, self.digest, self.place)
    }

    pub fn example(&self, detail: impl Into<String>) -> Example {
        Example { counter: self.counter, place: self.place, detail: detail.into() }
    }
}

/// A valid record's time of receipt, in Unix seconds; then what settles a tie.
pub type Receipt = (f64, Option<Counter>, Location);

/// What needs no sorting.
#[derive(Default, Encode, Decode)]
pub struct Tally {
    /// For each of `VERDICTS`.
    pub verdicts: [u64; VERDICTS.len()],
    /// The first few records that are not valid, each with its reason's number.
    pub bad_records: Vec<(Location, u8)>,
    pub latest: Option<Receipt>,
}

impl Tally {
    #[inline]
    pub fn count_valid(&mut self, receipt: Option<Receipt>) {
        self.verdicts[0] += 1;
        self.keep_latest(receipt);
    }

    pub fn count_bad(&mut self, reason: Reason, place: Location) {
        let verdict = VERDICTS.iter().position(|&name| name == reason.verdict());
        self.verdicts[verdict.expect("no replay guard has seen these verdicts")] += 1;
        if self.bad_records.len() < MAX_EXAMPLES {
            self.bad_records.push((place, reason as u8));
        }
    }

    pub fn absorb(&mut self, other: &Self) {
        self.verdicts.iter_mut().zip(other.verdicts).for_each(|(sum, more)| *sum += more);
        self.bad_records.extend(&other.bad_records);
        self.bad_records.sort_by_key(|&(place, reason)| (place, reason));
        self.bad_records.truncate(MAX_EXAMPLES);
        self.keep_latest(other.latest);
    }

    #[inline]
    fn keep_latest(&mut self, receipt: Option<Receipt>) {
        if receipt > self.latest {
            self.latest = receipt;
        }
    }
}

/// Some of the records that name one id.
#[derive(Default, Encode, Decode)]
pub struct History {
    pub key_id: String,
    pub tally: Tally,
    pub marks: Vec<Mark>,
}
