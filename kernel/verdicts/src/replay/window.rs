//! The counters that one device has used lately.

use sigfleet_records::Reason;

const WORDS: usize = 16;
const WIDTH: u64 = 64 * WORDS as u64;

/// The highest counter so far, and the 1,023 below it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Window {
    highest: u64,
    /// Bit `age`, from the lowest of the first word, stands for the counter `highest - age`.
    seen: [u64; WORDS],
}

impl Window {
    /// Every counter above it is new.
    pub fn highest(&self) -> u64 {
        self.highest
    }

    /// `Valid` for a counter that is new, else why it is refused.
    pub fn check(&self, counter: u64) -> Reason {
        match self.highest.checked_sub(counter) {
            Some(WIDTH..) => Reason::TooOld,
            Some(age) if self.seen[age as usize / 64] >> (age % 64) & 1 == 1 => Reason::SeenBefore,
            _ => Reason::Valid,
        }
    }

    #[inline]
    pub fn mark(&mut self, counter: u64) {
        self.advance_to(counter);
        let age = self.highest - counter;
        if age < WIDTH {
            self.seen[age as usize / 64] |= 1 << (age % 64);
        }
    }

    /// Marks all that `other` has marked.
    pub fn merge(&mut self, mut other: Self) {
        self.advance_to(other.highest);
        other.advance_to(self.highest);
        self.seen.iter_mut().zip(other.seen).for_each(|(word, more)| *word |= more);
    }

    #[inline]
    fn advance_to(&mut self, counter: u64) {
        if counter <= self.highest {
            return;
        }
        let distance = (counter - self.highest).min(WIDTH) as usize;
        let (words, bits) = (distance / 64, distance % 64);
        if words > 0 {
            self.seen.copy_within(..WORDS - words, words);
            self.seen[..words].fill(0);
        }
        let mut carry = 0;
        for word in &mut self.seen {
            (*word, carry) = (*word << bits | carry, *word >> 1 >> (63 - bits));
        }
        self.highest = counter;
    }

    /// As the state file holds it: the highest counter, then the bits, all little-endian.
    pub fn to_bytes(self) -> Vec<u8> {
        [self.highest].iter().chain(&self.seen).flat_map(|word| word.to_le_bytes()).collect()
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let ([highest, seen @ ..], []) = bytes.as_chunks::<8>() else { return None };
        let seen: [[u8; 8]; WORDS] = seen.try_into().ok()?;
        Some(Self { highest: u64::from_le_bytes(*highest), seen: seen.map(u64::from_le_bytes) })
    }
}
