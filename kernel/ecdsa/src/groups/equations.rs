//! The input of A1, A2 and A3.

use sigfleet_arithmetic::{Affine, Column, CurveOps};

/// The equations Σ ±zᵢRᵢ = T of some groups, one group in each row.
pub struct Equations<'a> {
    pub ops: &'a CurveOps,
    /// For each place in a group, the x of zR.
    pub xs: Vec<Column>,
    /// Its y up to sign for A1, and y² for A2 and A3, which take no root.
    pub ys: Vec<Column>,
    /// T = (α, β).
    pub target: Affine,
}
