//! Splits a batch by curve, and hands each share to the chosen algorithm.

use std::sync::Mutex;

use sigfleet_arithmetic::int::Int;
use sigfleet_arithmetic::mul::sums::VECTORS_FOR_ROUNDS;
use sigfleet_arithmetic::{Backend, Curve, CurveOps};

use crate::admission::TableUse;
use crate::batch::Batch;
use crate::equation::Share;
use crate::groups::plan::{Method, Multiplication, Multipliers, Plan, Search};
use crate::groups::screen::screen;
use crate::key::PublicKey;
use crate::known_answers::{self, known_signature};
use crate::outcome::Outcome;
use crate::sizes::TABLE_SIZES;
use crate::tables::Tables;
use crate::workload::Workload;
use crate::{individual, lanes, star};

/// A way to verify. All give the same verdicts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Algorithm {
    Lanes,
    Individual,
    /// A1, A2 or A3, with a group size from 1 to `Plan::largest_group`.
    Groups(Method, usize),
    /// ECDSA*, with a group size of at least 1.
    Star(usize),
}

/// A backend gave a wrong verdict on a known signature.
#[derive(Clone, Copy, Debug)]
pub struct SelfTestFailed(Backend, Curve);

impl std::fmt::Display for SelfTestFailed {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let (backend, curve) = (self.0.name(), self.1.name());
        write!(out, "the {backend} backend failed its known-answer check on {curve}")
    }
}

impl std::error::Error for SelfTestFailed {}

/// Verifies batches, and keeps tables from one to the next. Threads may share one.
pub struct Verifier {
    pub backend: Backend,
    pub(crate) tables: Tables,
}

impl Verifier {
    pub fn new(backend: Backend, key_table_bytes: usize) -> Self {
        Self { backend, tables: Tables::new(key_table_bytes, None) }
    }

    /// One whose tables do not grow: while memory lasts, each key gets one of this `size`, below
    /// `TABLE_SIZES`, at first sight. For tests and measurements.
    pub fn with_table_size(backend: Backend, key_table_bytes: usize, size: usize) -> Self {
        assert!(size < TABLE_SIZES);
        Self { backend, tables: Tables::new(key_table_bytes, Some(size)) }
    }

    pub fn table_use(&self) -> TableUse {
        self.tables.usage()
    }

    /// For a scheme that needs uG + vQ too. `ops` must be of this backend, and `key_of_each` gives
    /// each signature's place among the `keys`.
    pub fn workload<'a>(
        &self,
        ops: &'a CurveOps,
        keys: Vec<&'a PublicKey>,
        key_of_each: impl Iterator<Item = usize>,
    ) -> Workload<'a> {
        Workload::new(ops, keys, key_of_each, &self.tables)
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
        self.self_test(batch, Algorithm::Groups(plan.method, 2))?;
        Ok(self.by_curve(batch, |share, outcome| {
            self.in_groups(share, plan, Multipliers::known(multipliers), outcome)
        }))
    }

    /// A1, A2 or A3 on the arithmetic of `Algorithm::Individual`: one lane, and no table. With
    /// `known_multipliers`, **this accepts forgeries**, like `verify_unsound`.
    pub fn verify_by_textbook(
        &self,
        batch: &Batch,
        plan: Plan,
        known_multipliers: Option<&[Int]>,
    ) -> Outcome {
        let multipliers = known_multipliers.map_or(Multipliers::Random, Multipliers::known);
        self.by_curve(batch, |share, outcome| {
            let ops = &CurveOps::new(self.backend.with_one_lane(), share.ops.curve);
            let share = Share { ops, ..share };
            let left = screen(share, Multiplication::Textbook, plan, multipliers, outcome);
            individual::verify_each(share.with(&left), &mut outcome.holds);
        })
    }

    fn self_test(&self, batch: &Batch, algorithm: Algorithm) -> Result<(), SelfTestFailed> {
        batch.curves().into_iter().try_for_each(|curve| test_once(self.backend, curve, algorithm))
    }

    pub(crate) fn verify_untested(&self, batch: &Batch, algorithm: Algorithm) -> Outcome {
        self.by_curve(batch, |share, outcome| match algorithm {
            Algorithm::Lanes => lanes::verify(share, &self.tables, outcome),
            Algorithm::Individual => individual::verify_each(share, &mut outcome.holds),
            Algorithm::Groups(method, group_size) => {
                let plan = Plan { method, search: Search::Halved, group_size };
                self.in_groups(share, plan, Multipliers::Random, outcome);
            }
            Algorithm::Star(group_size) => {
                let left = star::screen(share, group_size, outcome);
                lanes::verify(share.with(&left), &self.tables, outcome);
            }
        })
    }

    fn in_groups(&self, share: Share, plan: Plan, multipliers: Multipliers, outcome: &mut Outcome) {
        let workload = Workload::of_share(share, &self.tables);
        let left = screen(share, Multiplication::Tables(&workload), plan, multipliers, outcome);
        individual::verify_each(share.with(&left), &mut outcome.holds);
    }

    /// Calls `verify` on each curve's share. A signature whose r or s is out of range does not hold.
    fn by_curve(&self, batch: &Batch, verify: impl Fn(Share, &mut Outcome)) -> Outcome {
        let entries = batch.entries();
        let mut outcome = Outcome { holds: vec![false; entries.len()], ..Outcome::default() };
        for curve in batch.curves() {
            let belongs =
                |&index: &usize| entries[index].curve == curve && entries[index].is_in_range;
            let indices: Vec<usize> = (0..entries.len()).filter(belongs).collect();
            let ops = &CurveOps::new(self.backend, curve);
            verify(Share { ops, batch, indices: &indices }, &mut outcome);
        }
        outcome
    }
}

/// A self-test has a whole vector of good signatures, and a last group of two.
const SELF_TEST_SIZE: usize = 18;

fn test_once(backend: Backend, curve: Curve, algorithm: Algorithm) -> Result<(), SelfTestFailed> {
    static PASSED: Mutex<Vec<(Backend, Curve, Algorithm)>> = Mutex::new(Vec::new());
    let algorithm = match algorithm {
        Algorithm::Groups(method, _) => Algorithm::Groups(method, 2),
        Algorithm::Star(_) => Algorithm::Star(SELF_TEST_SIZE - 2),
        exact => exact,
    };
    let failed = SelfTestFailed(backend, curve);
    let mut passed = PASSED.lock().map_err(|_| failed)?;
    if !passed.contains(&(backend, curve, algorithm)) {
        if !passes_self_test(backend, curve, algorithm, known_signature(curve)) {
            return Err(failed);
        }
        passed.push((backend, curve, algorithm));
    }
    Ok(())
}

/// Whether the signature holds in every lane, and fails for another digest, both with a kept table
/// and without. Only the last group, which has that failure, may fall back.
pub(crate) fn passes_self_test(
    backend: Backend,
    curve: Curve,
    algorithm: Algorithm,
    signature: [&str; 4],
) -> bool {
    let has_groups = matches!(algorithm, Algorithm::Groups(..) | Algorithm::Star(_));
    let passes = |count, key_table_bytes, hint| {
        let Some(batch) = known_answers::batch(curve, signature, count, hint) else { return false };
        let outcome = Verifier::new(backend, key_table_bytes).verify_untested(&batch, algorithm);
        let expected: Vec<bool> = (1..=count).map(|number| number < count).collect();
        outcome.holds == expected && outcome.redone == 0 && outcome.fallbacks == has_groups.into()
    };
    // So many signatures take the affine rounds, which give nearly every verdict.
    let for_rounds = VECTORS_FOR_ROUNDS * CurveOps::new(backend, curve).lanes();
    let many = if has_groups { SELF_TEST_SIZE } else { for_rounds };
    // So few new keys are verified one by one.
    let passes_alone = || !matches!(algorithm, Algorithm::Lanes) || passes(2, 0, 0);
    // OpenSSL gives no hint, but one of these two is right.
    (0..2).any(|hint| passes(SELF_TEST_SIZE, 0, hint) && passes(many, usize::MAX, hint))
        && passes_alone()
}
