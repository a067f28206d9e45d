use ark_ec::hashing::map_to_curve_hasher::MapToCurve;
use ark_ec::pairing::Pairing;
use ark_ec::{AffineRepr, CurveGroup};
use ark_ff::{Fp12, Zero};

use super::*;

#[test]
fn the_generators_are_the_stated_points_and_have_order_q() {
    let seed = Affine::<Twist>::new_unchecked(Fq2::new(Fq::ZERO, MINUS_ONE), Fq2::ONE);
    assert!(seed.is_on_curve() && !seed.is_in_correct_subgroup_assuming_on_curve());
    assert_eq!(seed.mul_by_cofactor(), Twist::GENERATOR);
    assert_eq!(Twist::GENERATOR.mul_by_cofactor().mul_by_cofactor_inv(), Twist::GENERATOR);
    assert!(Twist::GENERATOR.is_in_correct_subgroup_assuming_on_curve());
    assert!(Curve::GENERATOR.is_on_curve());
    assert!(Curve::GENERATOR.mul_bigint(Fr::characteristic()).is_zero());
}

#[test]
fn the_frobenius_tables_give_powers_of_p() {
    let element = Fp12::<Fq12Config>::from_base_prime_field_elems((1..13).map(Fq::from)).unwrap();
    let mut power = element;
    for k in 0..12 {
        assert_eq!(element.frobenius_map(k), power);
        power = power.pow(Fq::characteristic());
    }
}

#[test]
fn the_pairing_is_bilinear_and_not_degenerate() {
    let (a, b) = (Fr::from(3).pow([1000]), Fr::from(5).pow([1000]));
    let base = Bn382::pairing(Curve::GENERATOR, Twist::GENERATOR);
    let (p, q) = ((Curve::GENERATOR * a).into_affine(), (Twist::GENERATOR * b).into_affine());
    assert!(!base.is_zero());
    assert_eq!(Bn382::pairing(p, q), base * (a * b));
}

#[test]
fn the_map_lands_on_the_curve_even_where_it_divides_by_zero() {
    for u in (-50..50).map(Fq::from) {
        assert!(Svdw::map_to_curve(u).unwrap().is_on_curve());
    }
}
