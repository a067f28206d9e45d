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
mod equations;
mod linear;
mod nonces;
pub mod plan;
pub mod screen;
mod symbolic;
mod target;
