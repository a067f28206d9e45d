//! Each multiplier that this CPU has, and each reduction, on the words themselves.

use num_bigint::BigUint;
use rand::SeedableRng;
use rand::rngs::StdRng;

use super::prime::{Prime, limbs};
use crate::curve::Curve;
use crate::field::traits::Modulus;
use crate::field::words::{Multiplier, Plain};
use crate::int::Int;
use crate::testing::{big, int, streaky};

fn number(words: &[u64]) -> BigUint {
    words.iter().rev().fold(BigUint::ZERO, |number, &word| (number << 64) + word)
}

fn check_products<const N: usize>(multiplier: impl Multiplier) {
    let limit = BigUint::from(1u8) << (64 * N);
    let mut rng = StdRng::seed_from_u64(N as u64);
    let mut values = vec![&limit - 1u8; 3];
    values.extend((0..5000).map(|_| streaky(&mut rng, &limit)));
    for three in values.windows(3) {
        let [a, b, c] = [0, 1, 2].map(|i| limbs::<N>(&int(&three[i])));
        assert_eq!(number(multiplier.product(&a, b).as_flattened()), &three[0] * &three[1]);
        assert_eq!(number(multiplier.square(&a).as_flattened()), three[0].pow(2));
        let (lowest, upper) = multiplier.add_scaled(c, &a, b[0]);
        assert_eq!((number(&upper) << 64) + lowest, &three[0] * b[0] + &three[2]);
    }
}

fn check_reduction<M: Modulus, const N: usize>(multiplier: impl Multiplier) {
    let (p, r) = (big(&M::VALUE), number(&Prime::<M, N>::R));
    let limit = (&p - 1u8) * ((BigUint::from(1u8) << p.bits()) - 1u8) + 1u8;
    let mut rng = StdRng::seed_from_u64(N as u64);
    let mut products = vec![BigUint::ZERO, &limit - 1u8];
    for _ in 0..2000 {
        // Only a result near 0 or p makes the last subtraction a close call.
        let small = streaky(&mut rng, &(&p >> (p.bits() / 2)));
        let multiple = streaky(&mut rng, &(&p - 2u8)) * &p;
        let near_ends = [&small % 3u8, &p - &small % 3u8, &p - &small, small];
        products.extend(near_ends.map(|result| &multiple + result * &r % &p));
        products.push(streaky(&mut rng, &limit));
    }
    for product in products {
        let mut wide = [[0; N]; 2];
        wide.as_flattened_mut().iter_mut().zip(product.iter_u64_digits()).for_each(|(a, b)| *a = b);
        let result = number(&Prime::<M, N>::reduce(multiplier, wide));
        assert!(result < p, "{product} mod {p}");
        assert_eq!(result * &r % &p, &product % &p, "{product} mod {p}");
    }
}

fn check(multiplier: impl Multiplier) {
    macro_rules! reductions {
        ($($curve:ident)*) => {$(reductions!($curve.p); reductions!($curve.n);)*};
        ($curve:ident.$prime:ident) => {{
            #[derive(Clone, Copy)]
            struct Chosen;
            impl Modulus for Chosen {
                const VALUE: Int = Curve::$curve.params().$prime;
            }
            check_reduction::<Chosen, { Curve::$curve.bits().div_ceil(64) }>(multiplier);
        }};
    }
    check_products::<3>(multiplier);
    check_products::<4>(multiplier);
    check_products::<6>(multiplier);
    check_products::<9>(multiplier);
    reductions!(P192 P224 P256 P384 P521 Secp192k1 Secp224k1 Secp256k1 BrainpoolP256r1 BrainpoolP384r1 W25519 Toy);
}

#[test]
fn plain_words_agree_with_big_integers() {
    check(Plain);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn adx_words_agree_with_big_integers() {
    super::adx::Adx::detect();
    match super::adx::Adx::if_detected() {
        Some(adx) => check(adx),
        None => eprintln!("NOTE: this CPU has no ADX; those products are untested."),
    }
}
