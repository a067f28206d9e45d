//! One device's committed window, and the claims of open tickets on it.

use sigfleet_records::Reason;

use super::window::Window;

/// The counters of one key id.
#[derive(Default)]
pub struct Device {
    pub key_id: Box<str>,
    pub committed: Window,
    pub is_unsaved: bool,
    /// The number of the device that holds what this one has co-signed, if anything.
    pub as_cosigner: Option<usize>,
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

/// A claim while it is made. A ticket's drafts lie side by side, which suits the cache.
pub struct Draft {
    pub device: usize,
    pub window: Window,
    /// In the claims of older tickets.
    pub highest_of_others: Option<u64>,
    /// The place of the draft for what this device has co-signed.
    pub cosigned: Option<usize>,
}

impl Device {
    pub fn new(key_id: &str) -> Self {
        Self { key_id: key_id.into(), ..Self::default() }
    }

    pub fn reset(&mut self) {
        (self.committed, self.is_unsaved) = (Window::default(), false);
        self.epoch += 1;
    }

    /// Starts the ticket's claim, or starts it again. `device` is this one's number.
    pub fn draft(&mut self, ticket: u64, device: usize) -> Draft {
        let place = self.place_of(ticket);
        if self.claims.get(place).is_none_or(|claim| claim.ticket != ticket) {
            let (epoch, window) = (self.epoch, self.committed);
            self.claims.insert(place, Claim { ticket, epoch, before: window, after: window });
        }
        let highest_of_others = self.claims[..place].iter().map(|it| it.after.highest()).max();
        Draft { device, window: self.claims[place].before, highest_of_others, cosigned: None }
    }

    /// The older tickets whose claims would refuse this counter.
    pub fn rivals(&self, ticket: u64, counter: u64) -> impl Iterator<Item = u64> {
        let older = self.claims[..self.place_of(ticket)].iter();
        older.filter(move |it| it.after.check(counter) != Reason::Valid).map(|it| it.ticket)
    }

    pub fn claim(&mut self, ticket: u64, window: Window) {
        let place = self.place_of(ticket);
        self.claims[place].after = window;
    }

    /// What is to be committed.
    pub fn settle(&mut self, ticket: u64, were_delivered: bool) -> Option<Window> {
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

    fn place_of(&self, ticket: u64) -> usize {
        self.claims.partition_point(|claim| claim.ticket < ticket)
    }
}
