//! Verification of a batch. Whatever the algorithm and backend, a signature holds exactly when
//! FIPS 186-5, section 6.4.2, says that it does; a batch equation errs with probability 2⁻¹²⁸.

mod admission;
mod equation;
mod groups;
mod individual;
mod known_answers;
mod lanes;
mod multipliers;
mod sizes;
mod star;
mod tables;
#[cfg(test)]
mod tests;
mod workload;

pub use admission::TableUse;
use groups::Multipliers;
pub use groups::{Answer, Method, Plan, Search};
pub use known_answers::SelfTestFailed;
pub use sizes::TABLE_SIZES;
use tables::Tables;
use workload::Workload;

use crate::backend::{Backend, dispatch};
use crate::batch::Batch;
use crate::curve::Curve;
use crate::int::Int;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Algorithm {
    Lanes,
    Individual,
    /// A1, A2 or A3, with a group size from 1 to `Plan::largest_group`.
    Groups(Method, usize),
    /// ECDSA*, with a group size of at least 1.
    Star(usize),
}

#[derive(Debug, Default)]
pub struct Outcome {
    /// One per signature, in the batch's order.
    pub holds: Vec<bool>,
    /// Batch equations tested.
    pub groups: usize,
    /// Groups whose signatures then had to be verified one by one.
    pub fallbacks: usize,
    /// Each group's answer, for A1, A2 and A3.
    pub answers: Vec<Answer>,
    /// Vectors of signatures that `lanes` had to redo with complete formulas.
    pub redone: usize,
}

/// What batch equations made of some signatures, by index. Those in neither list do not hold.
#[derive(Default)]
pub struct Screening {
    accepted: Vec<usize>,
    left: Vec<usize>,
    groups: usize,
    fallbacks: usize,
    answers: Vec<Answer>,
}

impl Outcome {
    /// Takes in a screening, and gives the signatures that it left.
    fn take(&mut self, screening: Screening) -> Vec<usize> {
        screening.accepted.into_iter().for_each(|index| self.holds[index] = true);
        self.groups += screening.groups;
        self.fallbacks += screening.fallbacks;
        self.answers.extend(screening.answers);
        screening.left
    }
}

/// Keeps tables from batch to batch. Threads may share one.
pub struct Verifier {
    backend: Backend,
    tables: Tables,
}

/// The signatures of a batch that are on one curve, and whose r and s are in range.
#[derive(Clone, Copy)]
struct Share<'a> {
    batch: &'a Batch,
    curve: Curve,
    indices: &'a [usize],
}

impl Verifier {
    pub fn new(backend: Backend, key_table_bytes: usize) -> Self {
        Self { backend, tables: Tables::new(backend, key_table_bytes, None) }
    }

    /// One whose tables do not grow: each key that there is room for gets one of this `size`, below
    /// `TABLE_SIZES`, at first sight. For tests and measurements.
    pub fn with_table_size(backend: Backend, key_table_bytes: usize, size: usize) -> Self {
        assert!(size < TABLE_SIZES);
        Self { backend, tables: Tables::new(backend, key_table_bytes, Some(size)) }
    }

    pub fn table_use(&self) -> TableUse {
        self.tables.usage()
    }

    pub fn verify(&self, batch: &Batch, algorithm: Algorithm) -> Result<Outcome, SelfTestFailed> {
        self.self_test(batch, algorithm)?;
        Ok(self.verify_untested(batch, algorithm))
    }

    /// A1, A2 or A3 with the same known `multipliers` in every group: all ones, as the papers have
    /// it, or any odd numbers below 2¹⁶⁰. **This accepts forgeries**; it exists to be studied.
    pub fn verify_unsound(
        &self,
        batch: &Batch,
        plan: Plan,
        multipliers: &[Int],
    ) -> Result<Outcome, SelfTestFailed> {
        assert!(multipliers.iter().all(|z| z.bit_vartime(0) && z.bit_width_vartime() <= 160));
        self.self_test(batch, Algorithm::Groups(plan.method, 2))?;
        Ok(by_curve(batch, |share, outcome| {
            self.in_groups(share, plan, Multipliers::Known(multipliers), outcome)
        }))
    }

    fn self_test(&self, batch: &Batch, algorithm: Algorithm) -> Result<(), SelfTestFailed> {
        curves_of(batch)
            .into_iter()
            .try_for_each(|curve| known_answers::check_once(self.backend, curve, algorithm))
    }

    fn verify_untested(&self, batch: &Batch, algorithm: Algorithm) -> Outcome {
        by_curve(batch, |share, outcome| match algorithm {
            Algorithm::Lanes => self.in_lanes(share, outcome),
            Algorithm::Individual => {
                individual::check_each(batch, share.indices, &mut outcome.holds)
            }
            Algorithm::Groups(method, group_size) => {
                let plan = Plan { method, search: Search::Halved, group_size };
                self.in_groups(share, plan, Multipliers::Random, outcome);
            }
            Algorithm::Star(group_size) => {
                let screen = star::Screen { batch, indices: share.indices, group_size };
                let left = outcome.take(dispatch(self.backend, share.curve, screen));
                self.in_lanes(Share { indices: &left, ..share }, outcome);
            }
        })
    }

    fn in_lanes(&self, share: Share, outcome: &mut Outcome) {
        let Share { batch, curve, indices } = share;
        let workload = &Workload::new(batch, indices, curve, &self.tables);
        let check = lanes::Check { workload, indices, holds: &mut outcome.holds };
        outcome.redone += dispatch(self.backend, curve, check);
    }

    fn in_groups(&self, share: Share, plan: Plan, multipliers: Multipliers, outcome: &mut Outcome) {
        assert!((1..=Plan::largest_group(plan.method, plan.search)).contains(&plan.group_size));
        let Share { batch, curve, indices } = share;
        let workload = &Workload::new(batch, indices, curve, &self.tables);
        let screen = groups::Screen { workload, indices, plan, multipliers };
        let left = outcome.take(dispatch(self.backend, curve, screen));
        individual::check_each(batch, &left, &mut outcome.holds);
    }
}

/// Has `settle` judge each curve's share. A signature whose r or s is out of range does not hold.
fn by_curve(batch: &Batch, settle: impl Fn(Share, &mut Outcome)) -> Outcome {
    let signatures = batch.signatures();
    let mut outcome = Outcome { holds: vec![false; signatures.len()], ..Outcome::default() };
    for curve in curves_of(batch) {
        let belongs = |&index: &usize| {
            let signature = &signatures[index];
            batch.key(signature.key).curve() == curve && signature.is_in_range(&curve.params().n)
        };
        let indices: Vec<usize> = (0..signatures.len()).filter(belongs).collect();
        settle(Share { batch, curve, indices: &indices }, &mut outcome);
    }
    outcome
}

fn curves_of(batch: &Batch) -> Vec<Curve> {
    let mut curves = Vec::new();
    for curve in (0..batch.key_count()).map(|index| batch.key(index).curve()) {
        if !curves.contains(&curve) {
            curves.push(curve);
        }
    }
    curves
}
