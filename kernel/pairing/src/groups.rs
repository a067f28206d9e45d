//! One interface in bytes for both curves.

use std::marker::PhantomData;

use ark_ec::hashing::HashToCurve;
use ark_ec::hashing::map_to_curve_hasher::{MapToCurve, MapToCurveBasedHasher};
use ark_ec::pairing::Pairing;
use ark_ec::{AffineRepr, CurveGroup};
use ark_ff::field_hashers::DefaultFieldHasher;
use ark_ff::{BigInteger, PrimeField, Zero};
use sha2::Sha256;

use crate::straus::weighted_sum;

/// Why some bytes are no element of a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BadElement {
    NotOnCurve,
    OutsideSubgroup,
}

impl std::fmt::Display for BadElement {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(match self {
            Self::NotOnCurve => "is not the encoding of a point on the curve",
            Self::OutsideSubgroup => "is a point outside the subgroup",
        })
    }
}

impl std::error::Error for BadElement {}

type Point = Result<Vec<u8>, BadElement>;

/// The groups G1 and G2 of one curve, and its pairing.
///
/// Points travel compressed, and are expanded for arithmetic. Only expanding checks them, so every
/// other method must be given points that came from this curve's methods. Scalars are big-endian.
pub trait Groups: Sync {
    fn order(&self) -> Vec<u8>;
    fn g1(&self) -> Vec<u8>;
    fn g2_times(&self, scalar: &[u8]) -> Vec<u8>;

    fn expand_g1(&self, compressed: &[u8]) -> Point;
    fn expand_g2(&self, compressed: &[u8]) -> Point;
    fn compress_g1(&self, point: &[u8]) -> Point;
    fn compress_g2(&self, point: &[u8]) -> Point;

    /// hash_to_curve of RFC 9380, with expand_message_xmd and SHA-256.
    fn hash_to_g1(&self, domain: &[u8], message: &[u8]) -> Vec<u8>;
    /// Of scalars and points of G1.
    fn weighted_sum(&self, terms: &[(&[u8], &[u8])]) -> Point;
    /// Whether the product of e(P, Q) is one: a Miller loop each, and one final exponentiation.
    fn pairings_cancel(&self, pairs: &[(&[u8], &[u8])]) -> Result<bool, BadElement>;
}

/// The groups of the arkworks curve `E`, which hashes to G1 by `Map`.
pub struct Arkworks<E, Map>(pub PhantomData<fn() -> (E, Map)>);

impl<E: Pairing, Map: MapToCurve<E::G1>> Groups for Arkworks<E, Map> {
    fn order(&self) -> Vec<u8> {
        E::ScalarField::MODULUS.to_bytes_be()
    }

    fn g1(&self) -> Vec<u8> {
        expanded(E::G1Affine::generator())
    }

    fn g2_times(&self, scalar: &[u8]) -> Vec<u8> {
        let scalar = E::ScalarField::from_be_bytes_mod_order(scalar);
        expanded(E::G2Affine::generator().mul_bigint(scalar.into_bigint()).into_affine())
    }

    fn expand_g1(&self, compressed: &[u8]) -> Point {
        checked::<E::G1Affine>(compressed).map(expanded)
    }

    fn expand_g2(&self, compressed: &[u8]) -> Point {
        checked::<E::G2Affine>(compressed).map(expanded)
    }

    fn compress_g1(&self, point: &[u8]) -> Point {
        trusted::<E::G1Affine>(point).map(compressed)
    }

    fn compress_g2(&self, point: &[u8]) -> Point {
        trusted::<E::G2Affine>(point).map(compressed)
    }

    fn hash_to_g1(&self, domain: &[u8], message: &[u8]) -> Vec<u8> {
        // arkworks pads to the length of a field draw, where the RFC pads to the hash's block.
        // For these curves both are 64 bytes.
        let hasher = MapToCurveBasedHasher::<E::G1, DefaultFieldHasher<Sha256>, Map>::new(domain);
        let point = hasher.and_then(|hasher| hasher.hash(message));
        expanded(point.expect("both maps are defined on the whole field"))
    }

    fn weighted_sum(&self, terms: &[(&[u8], &[u8])]) -> Point {
        let read = |&(scalar, point): &(&[u8], &[u8])| {
            Ok((E::ScalarField::from_be_bytes_mod_order(scalar), trusted::<E::G1Affine>(point)?))
        };
        let terms = terms.iter().map(read).collect::<Result<Vec<_>, _>>()?;
        Ok(expanded(weighted_sum::<E::G1>(&terms).into_affine()))
    }

    fn pairings_cancel(&self, pairs: &[(&[u8], &[u8])]) -> Result<bool, BadElement> {
        let read =
            |&(p, q): &(&[u8], &[u8])| Ok((trusted::<E::G1Affine>(p)?, trusted::<E::G2Affine>(q)?));
        let (left, right): (Vec<E::G1Affine>, Vec<E::G2Affine>) =
            pairs.iter().map(read).collect::<Result<_, _>>()?;
        let product = E::final_exponentiation(E::multi_miller_loop(left, right));
        // arkworks writes the target group additively.
        Ok(product.is_some_and(|product| product.is_zero()))
    }
}

fn checked<P: AffineRepr>(bytes: &[u8]) -> Result<P, BadElement> {
    let point = P::deserialize_compressed_unchecked(bytes).ok();
    // arkworks ignores spare bytes, and on BN-382 whatever follows the flag for infinity.
    let point = point.filter(|&point| compressed(point) == bytes).ok_or(BadElement::NotOnCurve)?;
    point.check().map_err(|_| BadElement::OutsideSubgroup)?;
    Ok(point)
}

fn trusted<P: AffineRepr>(bytes: &[u8]) -> Result<P, BadElement> {
    P::deserialize_uncompressed_unchecked(bytes).map_err(|_| BadElement::NotOnCurve)
}

fn expanded(point: impl AffineRepr) -> Vec<u8> {
    let mut bytes = Vec::new();
    point.serialize_uncompressed(&mut bytes).expect("a Vec takes any write");
    bytes
}

fn compressed(point: impl AffineRepr) -> Vec<u8> {
    let mut bytes = Vec::new();
    point.serialize_compressed(&mut bytes).expect("a Vec takes any write");
    bytes
}
