//! The two phases of an audit: taking verdicts, and giving devices.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::iter::Peekable;
use std::vec::IntoIter;

use sigfleet_records::{Counter, Keyring, Reason, Verdict};
use sigfleet_verdicts::Columns;

use crate::device::{Device, Listing};
use crate::finding::Location;
use crate::history::Mark;
use crate::sequence::Sequence;
use crate::sorting::{Merger, Sorter};

/// A batch of rows closes at this size, since an invented id may be as long as a record.
const BATCH_BYTES: usize = 1 << 22;

/// A sink of verdicts that carry their `Facts`.
pub struct Audit {
    sorter: Sorter,
    files: Vec<Option<String>>,
    /// The latest time of receipt of a valid record.
    end: Option<f64>,
}

impl Audit {
    /// What does not fit into `max_bytes` of memory goes to the `scratch` file.
    pub fn new(scratch: File, max_bytes: usize) -> Self {
        Self { sorter: Sorter::new(scratch, max_bytes), files: Vec::new(), end: None }
    }

    /// Gives how many of the records name no device.
    pub fn add(&mut self, verdicts: &Columns) -> io::Result<u64> {
        let mut nameless = 0;
        for Verdict { key_id, reason, counter, is_fiscal, time, cosigners, facts, .. } in
            verdicts.rows()
        {
            let (Some(key_id), Some(facts)) = (key_id, facts) else {
                nameless += 1;
                continue;
            };
            if self.files.last().is_none_or(|last| last.as_deref() != facts.file) {
                self.files.push(facts.file.map(Into::into));
            }
            let place = Location { file: self.files.len() as u32 - 1, line: facts.line };
            if reason != Reason::Valid {
                self.sorter.add(key_id, None)?.count_bad(reason, place);
                continue;
            }
            let counter = counter.map(|number| Counter { is_fiscal, number });
            let mark = (counter.is_some() || !facts.readings.is_empty()).then(|| Mark {
                counter,
                digest: facts.digest,
                is_in_list: facts.is_in_list,
                readings: facts.readings.into(),
                place,
            });
            self.sorter.add(key_id, mark)?.count_valid(time.map(|time| (time, counter, place)));
            // A gateway that signs after many devices is heard, but the counters are not its own.
            let others = cosigners.into_iter().map(|(other, _)| other).filter(|&it| it != key_id);
            for cosigner in BTreeSet::from_iter(others) {
                self.sorter.add(cosigner, None)?.count_valid(time.map(|time| (time, None, place)));
            }
            if time > self.end {
                self.end = time;
            }
        }
        Ok(nameless)
    }

    /// The input ends `at` a given time, or with its latest record, or else `now`.
    pub fn finish(
        self,
        keyring: Option<&Keyring>,
        at: Option<f64>,
        now: f64,
        silent_after: Option<f64>,
    ) -> io::Result<Devices> {
        let now = at.or(self.end).unwrap_or(now);
        let entries = keyring.map_or(&[][..], Keyring::entries);
        let listed = entries.chunk_by(|a, b| a.id == b.id).map(|keys| {
            let is_in_force = keys.iter().any(|key| key.objection(now).is_none());
            (keys[0].id.to_string(), if is_in_force { Listing::InForce } else { Listing::Retired })
        });
        Ok(Devices {
            listed: Vec::from_iter(listed).into_iter().peekable(),
            merger: self.sorter.finish()?,
            deadline: silent_after.map(|seconds| now - seconds),
            files: self.files,
        })
    }
}

/// The rows, in the order of their ids.
pub struct Devices {
    listed: Peekable<IntoIter<(String, Listing)>>,
    merger: Merger,
    deadline: Option<f64>,
    /// The names of the files that examples refer to.
    pub files: Vec<Option<String>>,
}

impl Devices {
    /// Empty at the end.
    pub fn next_batch(&mut self) -> io::Result<Vec<Device>> {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while bytes < BATCH_BYTES
            && let Some((key_id, listing)) = self.next_id()
        {
            let mut sequence = Sequence::default();
            let tally = self.merger.take(&key_id, |mark| sequence.visit(mark))?;
            bytes += size_of::<Device>() + key_id.len();
            batch.push(Device::new(key_id, listing, tally, sequence, self.deadline));
        }
        Ok(batch)
    }

    fn next_id(&mut self) -> Option<(String, Listing)> {
        let named = self.merger.next_id();
        let listed = self.listed.next_if(|(id, _)| named.is_none_or(|named| **id <= *named));
        listed.or_else(|| Some((named?.into(), Listing::Absent)))
    }
}
