//! Verification of a batch. Whatever the algorithm and backend, a signature holds exactly when
//! FIPS 186-5, section 6.4.2, says that it does.

mod admission;
mod equation;
mod individual;
mod known_answers;
mod lanes;
mod tables;
#[cfg(test)]
mod tests;
mod workload;

pub use admission::TableUse;
pub use known_answers::SelfTestFailed;
use tables::Tables;
use workload::Workload;

use crate::backend::{Backend, dispatch};
use crate::batch::Batch;
use crate::curve::Curve;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Algorithm {
    Lanes,
    Individual,
}

#[derive(Debug)]
pub struct Outcome {
    /// One per signature, in the batch's order.
    pub holds: Vec<bool>,
    /// Signatures that the batched formulas left to individual verification.
    pub singles: usize,
}

/// Keeps tables from batch to batch. Threads may share one.
pub struct Verifier {
    backend: Backend,
    tables: Tables,
}

impl Verifier {
    pub fn new(backend: Backend, key_table_bytes: usize) -> Self {
        Self { backend, tables: Tables::new(backend, key_table_bytes) }
    }

    pub fn table_use(&self) -> TableUse {
        self.tables.usage()
    }

    pub fn verify(&self, batch: &Batch, algorithm: Algorithm) -> Result<Outcome, SelfTestFailed> {
        for curve in curves_of(batch) {
            known_answers::check_once(self.backend, curve)?;
        }
        Ok(self.verify_untested(batch, algorithm))
    }

    fn verify_untested(&self, batch: &Batch, algorithm: Algorithm) -> Outcome {
        let signatures = batch.signatures();
        let singly =
            |index: usize| individual::holds(batch.key(signatures[index].key), &signatures[index]);
        if algorithm == Algorithm::Individual {
            return Outcome { holds: (0..signatures.len()).map(singly).collect(), singles: 0 };
        }
        let mut outcome = Outcome { holds: vec![false; signatures.len()], singles: 0 };
        for curve in curves_of(batch) {
            let workload = Workload::new(batch, curve, &self.tables);
            for (index, answer) in dispatch(self.backend, curve, lanes::Check(&workload)) {
                outcome.singles += usize::from(answer.is_none());
                outcome.holds[index] = answer.unwrap_or_else(|| singly(index));
            }
        }
        outcome
    }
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
