//! A1, A2 and A3 of Kumar, Sharma and Kadam (2022), which are N, S1 and S2 of Karati et al. (2014).
//!
//! A signature gives only the x of its nonce point R. For a group of t, each algorithm asks whether
//! some signs give Σ ±zᵢRᵢ = T, where T = Σ zᵢ(uᵢG + vᵢQᵢ). The papers have no multipliers zᵢ, and
//! so accept forgeries whose errors cancel.
//!
//! Groups run side by side: a `Column` holds one value of each.

mod a1;
mod a2;
mod a3;
mod linear;
mod nonces;
mod symbolic;
mod target;

use super::Screening;
use super::multipliers::{self, SECURITY_BITS};
use super::workload::Workload;
use crate::backend::{Arithmetic, Job};
use crate::field::Field;
use crate::field::column::{Column, Rows};
use crate::int::Int;
use crate::point::{Affine, Coefficient};
use nonces::Nonce;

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

/// Only `Accept` is final.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    Accept,
    Fail,
    /// A degenerate group, on which the formulas divide by zero.
    Undecided,
}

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

    /// Enough to share each inversion; few enough for the columns of a large group to fit in memory.
    fn groups_at_once(self) -> usize {
        if self.group_size <= 6 { 128 } else { 32 }
    }
}

/// The multipliers of a group.
#[derive(Clone, Copy)]
pub enum Multipliers<'a> {
    Random,
    /// The same for every group, odd, and far below n. Whoever knows them can forge.
    Known(&'a [Int]),
}

impl Multipliers<'_> {
    fn for_groups(self, groups: usize, size: usize) -> Vec<Int> {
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

/// Screens the signatures at `indices`, whose r and s are in range, and gives each group's answer.
pub struct Screen<'a> {
    pub workload: &'a Workload<'a>,
    pub indices: &'a [usize],
    pub plan: Plan,
    pub multipliers: Multipliers<'a>,
}

impl Job for Screen<'_> {
    type Output = Screening;

    fn run<A: Arithmetic>(self) -> Screening {
        let mut screening = Screening::default();
        // Where x(R) may be r + n, r does not determine R.
        let all = self.workload.batch.signatures();
        let (wrapping, plain): (Vec<_>, Vec<_>) =
            self.indices.iter().partition(|&&index| all[index].may_wrap(A::PARAMS));
        screening.left = wrapping;
        // A signature whose r is no x does not hold. A3 would accept such points if they cancelled.
        let nonces = nonces::find::<A>(all, &plain, self.plan.method);

        let size = self.plan.group_size;
        let (whole, remainder) = nonces.split_at(nonces.len() / size * size);
        let runs = whole.chunks(size * self.plan.groups_at_once()).map(|run| (run, size));
        for (run, size) in runs.chain([(remainder, remainder.len())]) {
            if size < 2 {
                screening.left.extend(run.iter().map(|nonce| nonce.index));
                continue;
            }
            for (group, answer) in run.chunks(size).zip(self.answers::<A>(run, size)) {
                let indices = group.iter().map(|nonce| nonce.index);
                screening.groups += 1;
                screening.answers.push(answer);
                if answer == Answer::Accept {
                    screening.accepted.extend(indices);
                } else {
                    screening.fallbacks += 1;
                    screening.left.extend(indices);
                }
            }
        }
        screening
    }
}

/// The groups of one run, as columns.
pub struct Equations<F> {
    /// For each place in a group, the x of zR.
    xs: Vec<Column<F>>,
    /// Its y up to sign for A1, and y² for A2 and A3, which take no root.
    ys: Vec<Column<F>>,
    /// T = (α, β).
    alpha: Column<F>,
    beta: Column<F>,
    a: Coefficient<F>,
}

impl<F: Field> Equations<F> {
    fn targets(&self) -> Vec<Affine<F>> {
        Affine::zip(&self.alpha, &self.beta)
    }
}

impl Screen<'_> {
    fn answers<A: Arithmetic>(&self, run: &[Nonce], size: usize) -> Vec<Answer> {
        let Plan { method, search, .. } = self.plan;
        let groups = run.len() / size;
        let z = self.multipliers.for_groups(groups, size);
        let (alpha, beta, mut undecided) = target::targets::<A>(self.workload, run, &z, size);
        let (xs, ys) = nonces::multiply::<A>(run, &z, size, method);
        let equations = Equations { xs, ys, alpha, beta, a: Coefficient::of(A::PARAMS) };
        let accepted: Rows = match method {
            Method::A1 => a1::check(&equations, search),
            Method::A2 => a2::check(&equations, &mut undecided),
            Method::A3 => a3::check(&equations, search, &mut undecided),
        };
        let answer =
            |group| match (undecided.contains::<A::Fp>(group), accepted.contains::<A::Fp>(group)) {
                (true, _) => Answer::Undecided,
                (false, true) => Answer::Accept,
                (false, false) => Answer::Fail,
            };
        (0..groups).map(answer).collect()
    }
}
