//! Replay protection: turns `valid` verdicts whose counters were used before into `replayed`.
//!
//! Verdicts are screened under a ticket, which only claims their counters. The claim is committed
//! once the verdicts are delivered, or else released. No verdict rests on another ticket's claim,
//! which may yet be released: that ticket is named as a rival, and the caller screens again once
//! its rivals are settled. Rivals are always older tickets, so no two wait for each other.

mod window;

use std::collections::BTreeSet;

use foldhash::HashMap;
use sigfleet_records::{Reason, Verdict};

pub use self::window::Window;
use crate::columns::Columns;

/// Each device's window of used counters, and the claims of open tickets.
#[derive(Default)]
pub struct Counters {
    numbers: HashMap<Box<str>, usize>,
    devices: Vec<Device>,
    /// The devices on which each open ticket has a claim.
    open: HashMap<u64, Vec<usize>>,
    unsaved: Vec<usize>,
}

#[derive(Default)]
struct Device {
    key_id: Box<str>,
    committed: Window,
    is_unsaved: bool,
    /// How often it was reset. A claim from before a reset must not bring the old counters back.
    epoch: u64,
    /// The oldest first.
    claims: Vec<Claim>,
}

/// The counters of one device that an open ticket has used.
struct Claim {
    ticket: u64,
    epoch: u64,
    /// What was committed when the ticket was issued, and by older tickets since.
    before: Window,
    after: Window,
}

impl Counters {
    /// The verdicts with replays refused, and the ticket's rivals. A new ticket must be higher
    /// than all before it; an open one must come with the same verdicts as the first time.
    pub fn screen(&mut self, ticket: u64, verdicts: &Columns) -> (Columns, Vec<u64>) {
        let mut claimed = self.open.remove(&ticket).unwrap_or_default();
        for &number in &claimed {
            let claims = self.devices[number].claims.iter_mut();
            claims.filter(|claim| claim.ticket == ticket).for_each(|own| own.after = own.before);
        }
        let (mut screened, mut rivals) = (verdicts.clone(), BTreeSet::new());
        let mut signers = Vec::new();
        let valid = verdicts.rows().enumerate().filter(|(_, each)| each.reason == Reason::Valid);
        for (row, verdict) in valid {
            signers.clear();
            signers
                .extend(counters_of(&verdict).map(|(id, counter)| (self.number_of(id), counter)));
            for &(number, _) in &signers {
                if self.devices[number].open_claim(ticket) {
                    claimed.push(number);
                }
            }
            // Only the first signer is checked, since a gateway may co-sign for many devices. What
            // has no device or counter cannot be told from a replay.
            let reason = signers.first().map_or(Reason::BadCounter, |&(number, counter)| {
                self.devices[number].check(ticket, counter, &mut rivals)
            });
            // All signers spend the counter, so none can stand first in a copy.
            for &(number, counter) in signers.iter().filter(|_| reason == Reason::Valid) {
                self.devices[number].claim(ticket, counter);
            }
            screened.set_reason(row, reason);
        }
        self.open.insert(ticket, claimed);
        (screened, rivals.into_iter().collect())
    }

    /// Commits the ticket's claims if its verdicts were delivered, and releases them if not.
    pub fn settle(&mut self, ticket: u64, were_delivered: bool) {
        for number in self.open.remove(&ticket).unwrap_or_default() {
            if let Some(window) = self.devices[number].settle(ticket, were_delivered) {
                self.change(number, |committed| committed.merge(window));
            }
        }
    }

    /// Commits the counters of verdicts that were screened and delivered by an earlier run.
    /// Stored verdicts do not name their `cosigners`, so those come beside them.
    pub fn recall(&mut self, verdicts: &Columns, cosigners: &[(String, u64)]) {
        let valid = verdicts.rows().filter(|verdict| verdict.reason == Reason::Valid);
        let signers = valid.filter_map(|verdict| verdict.key_id.zip(verdict.counter));
        for (key_id, counter) in signers.chain(cosigners.iter().map(|(id, used)| (&**id, *used))) {
            let number = self.number_of(key_id);
            self.change(number, |committed| committed.mark(counter));
        }
    }

    pub fn load(&mut self, key_id: &str, window: Window) {
        let number = self.number_of(key_id);
        self.devices[number].committed = window;
    }

    pub fn reset(&mut self, key_id: &str) {
        let number = self.number_of(key_id);
        let device = &mut self.devices[number];
        (device.committed, device.is_unsaved) = (Window::default(), false);
        device.epoch += 1;
    }

    /// The windows that have changed since the last call.
    pub fn take_unsaved(&mut self) -> Vec<(&str, Window)> {
        let mut numbers = std::mem::take(&mut self.unsaved);
        numbers.retain(|&number| std::mem::take(&mut self.devices[number].is_unsaved));
        let devices = numbers.into_iter().map(|number| &self.devices[number]);
        devices.map(|device| (&*device.key_id, device.committed)).collect()
    }

    fn change(&mut self, number: usize, change: impl FnOnce(&mut Window)) {
        let device = &mut self.devices[number];
        let old = device.committed;
        change(&mut device.committed);
        if device.committed != old && !std::mem::replace(&mut device.is_unsaved, true) {
            self.unsaved.push(number);
        }
    }

    fn number_of(&mut self, key_id: &str) -> usize {
        self.numbers.get(key_id).copied().unwrap_or_else(|| {
            self.numbers.insert(key_id.into(), self.devices.len());
            self.devices.push(Device { key_id: key_id.into(), ..Device::default() });
            self.devices.len() - 1
        })
    }
}

impl Device {
    /// False if the ticket has a claim already.
    fn open_claim(&mut self, ticket: u64) -> bool {
        let is_new = self.claims.last().is_none_or(|newest| newest.ticket < ticket);
        if is_new {
            let (epoch, window) = (self.epoch, self.committed);
            self.claims.push(Claim { ticket, epoch, before: window, after: window });
        }
        is_new
    }

    fn place_of(&self, ticket: u64) -> usize {
        self.claims.partition_point(|claim| claim.ticket < ticket)
    }

    /// Adds the older tickets that would refuse a new counter to `rivals`.
    fn check(&self, ticket: u64, counter: u64, rivals: &mut BTreeSet<u64>) -> Reason {
        let place = self.place_of(ticket);
        let reason = self.claims[place].after.check(counter);
        if reason == Reason::Valid {
            let older = self.claims[..place].iter();
            let refusing = older.filter(|claim| claim.after.check(counter) != Reason::Valid);
            rivals.extend(refusing.map(|claim| claim.ticket));
        }
        reason
    }

    fn claim(&mut self, ticket: u64, counter: u64) {
        let place = self.place_of(ticket);
        self.claims[place].after.mark(counter);
    }

    /// What is to be committed.
    fn settle(&mut self, ticket: u64, were_delivered: bool) -> Option<Window> {
        let place = self.place_of(ticket);
        let Claim { epoch, after, .. } = self.claims.remove(place);
        if self.claims.is_empty() {
            self.claims = Vec::new(); // Of a million devices, few have a claim at any time.
        }
        if were_delivered {
            let younger = self.claims[place..].iter_mut().filter(|claim| claim.epoch == epoch);
            younger.for_each(|claim| claim.before.merge(after));
        }
        (were_delivered && epoch == self.epoch).then_some(after)
    }
}

/// The device and counter of each of a record's signers.
fn counters_of<'a>(verdict: &Verdict<'a>) -> impl Iterator<Item = (&'a str, u64)> {
    verdict.key_id.zip(verdict.counter).into_iter().chain(verdict.cosigners.iter().copied())
}
