//! Keys, from a `keyring` or `carried` by records, and the rules of `trust` that choose among them.

pub mod carried;
pub mod keyring;
pub mod trust;
