//! Points of y² = x³ + ax + b: their forms, and the loops that add and double them.

pub mod entries;
pub mod forms;
pub mod jacobian;
pub mod loops;
pub mod rounds;
