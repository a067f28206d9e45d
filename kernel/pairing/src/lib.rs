//! The groups G1 and G2 of two pairing-friendly curves. No signature scheme is known here.
//!
//! Nothing runs in constant time, not even with a secret scalar.

mod bn382;
mod groups;
mod straus;

use std::marker::PhantomData;

use ark_bls12_381::{Bls12_381, g1};
use ark_ec::hashing::curve_maps::wb::WBMap;

pub use groups::{BadElement, Groups};

/// The curves by name. As a constant, it would be compiled anew in each crate that used it.
pub static CURVES: [(&str, &dyn Groups); 2] = [
    ("BLS12-381", &groups::Arkworks::<Bls12_381, WBMap<g1::Config>>(PhantomData)),
    ("BN-382", &groups::Arkworks::<bn382::Bn382, bn382::Svdw>(PhantomData)),
];
