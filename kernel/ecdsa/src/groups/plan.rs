//! The choices that a caller makes for a group equation.

use sigfleet_arithmetic::int::Int;
use sigfleet_arithmetic::{ADDITIONS_PER_ROUND, MAX_LANES};

use crate::multipliers::{self, SECURITY_BITS};
use crate::workload::Workload;

/// One of the three algorithms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    A1,
    A2,
    A3,
}

/// How to look for the signs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Search {
    AsPublished,
    /// From both ends: meet in the middle for A1, and S2′ for A3. A2 has no such form.
    Halved,
}

/// An algorithm, its search and its group size.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub method: Method,
    pub search: Search,
    pub group_size: usize,
}

impl Plan {
    /// The cost of a group grows exponentially; beyond this a run would not finish.
    pub fn largest_group(method: Method, search: Search) -> usize {
        match (method, search) {
            (Method::A1, Search::Halved) => 24,
            (Method::A1, Search::AsPublished) => 16,
            (Method::A2, _) => 8,
            (Method::A3, Search::Halved) => 12,
            (Method::A3, Search::AsPublished) => 10,
        }
    }

    /// Enough groups to fill a round: each has size − 1 points to multiply, as its first multiplier
    /// is 1. Large groups are fewer, so that their columns fit in memory.
    pub(super) fn groups_at_once(self) -> usize {
        match self.group_size {
            size @ 2..=6 => ADDITIONS_PER_ROUND / (size - 1) / MAX_LANES * MAX_LANES,
            _ => 32,
        }
    }
}

/// How points are multiplied.
#[derive(Clone, Copy)]
pub enum Multiplication<'a> {
    /// By combs, which for G and busy keys are kept.
    Tables(&'a Workload<'a>),
    /// By Straus's method on one lane, exactly as individual verification does it.
    Textbook,
}

/// The multipliers of a group.
#[derive(Clone, Copy)]
pub enum Multipliers<'a> {
    Random,
    /// The same for every group, odd, and far below n. Whoever knows them can forge.
    Known(&'a [Int]),
}

impl<'a> Multipliers<'a> {
    pub fn known(multipliers: &'a [Int]) -> Self {
        assert!(multipliers.iter().all(|z| z.bit_vartime(0) && z.bit_width_vartime() <= 160));
        Self::Known(multipliers)
    }

    pub(super) fn are_all_one(self) -> bool {
        matches!(self, Self::Known(known) if known.iter().all(|z| *z == Int::ONE))
    }

    pub(super) fn for_groups(self, groups: usize, size: usize) -> Vec<Int> {
        match self {
            Self::Known(known) => known[..size].repeat(groups),
            Self::Random => {
                // Each of 2ᵗ choices of signs is a chance to pass, so each takes t more bits.
                let mut drawn = multipliers::draw(groups * size, SECURITY_BITS + size + 1);
                // Only their ratios matter.
                drawn.iter_mut().step_by(size).for_each(|first| *first = Int::ONE);
                drawn
            }
        }
    }
}
