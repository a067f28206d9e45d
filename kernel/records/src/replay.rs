//! Replay protection: turns `valid` verdicts whose counters were used before into `replayed`.
//!
//! Verdicts are screened under a ticket, which only claims their counters. The claim is committed
//! once the verdicts are delivered, or else released. No verdict rests on another ticket's claim,
//! which may yet be released: that ticket is named as a rival, and the caller screens again once
//! its rivals are settled. Rivals are always older tickets, so no two wait for each other.

mod window;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io::Write;

use foldhash::HashMap;

pub use self::window::Window;
use crate::json::{Token, read_object};
use crate::reason::Reason;
use crate::render::Verdicts;

const VALID: &[u8] = br#""verdict":"valid""#;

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
    pub fn screen(&mut self, ticket: u64, lines: &[u8], reasons: &[u8]) -> (Verdicts, Vec<u64>) {
        let mut claimed = self.open.remove(&ticket).unwrap_or_default();
        for &number in &claimed {
            let claims = self.devices[number].claims.iter_mut();
            claims.filter(|claim| claim.ticket == ticket).for_each(|own| own.after = own.before);
        }
        let mut screened =
            Verdicts { lines: Vec::with_capacity(lines.len()), reasons: reasons.to_vec() };
        let mut rivals = BTreeSet::new();
        for (line, reason) in each_line(lines).zip(&mut screened.reasons) {
            let mut judged = Reason::Valid;
            if *reason == Reason::Valid as u8 {
                // What has no device or counter cannot be told from a replay.
                judged = accepted_counter(line).map_or(Reason::BadCounter, |(key_id, counter)| {
                    let number = self.number_of(&key_id);
                    let device = &mut self.devices[number];
                    if device.open_claim(ticket) {
                        claimed.push(number);
                    }
                    device.claim(ticket, counter, &mut rivals)
                });
                *reason = judged as u8;
            }
            copy_line(&mut screened.lines, line, judged);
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
    pub fn recall(&mut self, lines: &[u8]) {
        for (key_id, counter) in each_line(lines).filter_map(accepted_counter) {
            let number = self.number_of(&key_id);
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

    fn claim(&mut self, ticket: u64, counter: u64, rivals: &mut BTreeSet<u64>) -> Reason {
        let place = self.place_of(ticket);
        let reason = self.claims[place].after.judge(counter);
        if reason == Reason::Valid {
            self.claims[place].after.mark(counter);
            let older = self.claims[..place].iter();
            let refusing = older.filter(|claim| claim.after.judge(counter) != Reason::Valid);
            rivals.extend(refusing.map(|claim| claim.ticket));
        }
        reason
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

fn each_line(mut lines: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || lines.split_off(..=memchr::memchr(b'\n', lines)?))
}

/// The device and counter of a `valid` verdict.
fn accepted_counter(line: &[u8]) -> Option<(Cow<'_, str>, u64)> {
    let (mut key_id, mut counter, mut is_valid) = (None, None, false);
    // An id's nesting was limited when its record was read.
    read_object(line, usize::MAX, |name, value| match (name.unescape().as_deref(), value) {
        (Some("key_id"), Token::String(text)) => key_id = text.unescape(),
        (Some("counter"), Token::Number(digits)) => counter = digits.parse().ok(),
        (Some("verdict"), Token::String(text)) => {
            is_valid = text.unescape().as_deref() == Some("valid");
        }
        _ => {}
    })
    .ok()?;
    key_id.zip(counter).filter(|_| is_valid)
}

/// Copies a line, and puts any refusal in place of its `valid`.
fn copy_line(out: &mut Vec<u8>, line: &[u8], reason: Reason) {
    if reason == Reason::Valid {
        return out.extend_from_slice(line);
    }
    // From the end, since an id may be an object with a verdict of its own.
    let start = memchr::memmem::rfind(line, VALID).expect("the line is of a valid record");
    out.extend_from_slice(&line[..start]);
    write!(out, r#""verdict":"{}","reason":"{}""#, reason.verdict(), reason.code())
        .expect("a Vec takes any write");
    out.extend_from_slice(&line[start + VALID.len()..]);
}
