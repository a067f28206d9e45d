//! What the algorithms find.

/// What A1, A2 or A3 made of a group. Only `Accept` is final.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    Accept,
    Fail,
    /// A degenerate group, on which the formulas divide by zero.
    Undecided,
}

/// The verdicts on a batch, and statistics of the work.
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
    /// On the counting backend, the products that the search for the signs took.
    pub search_products: u64,
    /// Vectors of signatures that `lanes` had to redo with complete formulas.
    pub redone: usize,
}
