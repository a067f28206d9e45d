//! Each backend's two fields of each curve, against big integers.

use num_bigint::{BigInt, BigUint};
use rand::SeedableRng;
use rand::rngs::StdRng;

use super::*;
use crate::backend::{Arithmetic, Backend, Job, dispatch};
use crate::curve::Curve;
use crate::testing::{big, int, streaky};

fn values_of<F: Field>(element: F) -> Vec<BigUint> {
    let mut values = Vec::new();
    element.to_ints(|value| values.push(big(&value)));
    values
}

/// Values whose plain or Montgomery form is at an extreme.
fn extremes<F: Field>() -> Vec<BigUint> {
    let (one, p) = (BigUint::from(1u8), &big(&F::MODULUS));
    let mut plain = vec![BigUint::ZERO, one.clone(), p - 1u8, p - 2u8, p / 2u8, p / 2u8 + 1u8];
    let radix = montgomery_bits::<F>();
    let limb =
        [64, 52, 29, 28].into_iter().find(|&limb| radix.is_multiple_of(limb)).unwrap_or(radix);
    for bit in (1..p.bits()).filter(|bit| bit % limb == 0 || bit % 64 == 0 || bit + 1 == p.bits()) {
        plain.extend([&one << bit, (&one << bit) - 1u8, p - (&one << bit)]);
    }
    let inverse = (&one << radix).modinv(p).unwrap();
    plain.into_iter().flat_map(|value| [&value * &inverse % p, value]).collect()
}

/// The k of the field's R = 2ᵏ, read from how it stores 1.
fn montgomery_bits<F: Field>() -> u64 {
    let (p, mut stored) = (big(&F::MODULUS), BigUint::ZERO);
    F::store_pairs(F::one(), F::one(), |_, words| {
        stored = words[..F::WORDS].iter().rfold(BigUint::ZERO, |high, &word| (high << 64) + word);
    });
    (0..p.bits() + 64).find(|&bits| (BigUint::from(1u8) << bits) % &p == stored).unwrap()
}

fn check_operations<F: Field>(xs: &[BigUint], ys: &[BigUint]) {
    let p = BigInt::from(big(&F::MODULUS));
    let [x, y] = [xs, ys].map(|values| {
        let ints: Vec<Int> = values.iter().map(int).collect();
        F::from_ints(|lane| &ints[lane])
    });
    let expect = |name: &str, result: F, formula: &dyn Fn(BigInt, BigInt) -> BigInt| {
        for (lane, value) in values_of(result).into_iter().enumerate() {
            let exact = formula(xs[lane].clone().into(), ys[lane].clone().into());
            let expected = (exact % &p + &p) % &p;
            assert_eq!(BigInt::from(value), expected, "{name} of {} and {}", xs[lane], ys[lane]);
            assert_eq!(result.zero_lanes() >> lane & 1 == 1, expected == BigInt::ZERO, "{name}");
        }
    };
    let (sum, difference) = ((x + y).reduce(), (x - y).reduce());
    expect("sum", sum, &|x, y| x + y);
    expect("difference", difference, &|x, y| x - y);
    expect("negation", x.negate(), &|x, _| -x);
    expect("product", x * y, &|x, y| x * y);
    // Reduced sums are the largest elements there are.
    expect("product of sums", sum * difference, &|x, y| &x * &x - &y * &y);
    expect("pair times element", (x - y) * sum, &|x, y| &x * &x - &y * &y);
    expect("largest pair", (sum + sum) * sum, &|x, y| (x + y).pow(2) * 2);
    expect("least pair", (x - sum) * difference, &|x, y| (&y - x) * &y);
    expect("square of a sum", sum.square(), &|x, y| (x + y).pow(2));
    expect("largest sum", sum.times::<32>().reduce(), &|x, y| (x + y) * 32);
    expect("least sum", (x.times::<0>() - sum.times::<32>()).reduce(), &|x, y| (x + y) * -32);

    let mut stored = Vec::new();
    F::store_pairs(sum, difference, |_, words| stored.push(words.to_vec()));
    let (first, second) =
        F::load_pairs(|lane| &stored[lane], Lanes::MAX >> (MOST_LANES - F::LANES));
    expect("stored x", first, &|x, y| x + y);
    expect("stored y, negated", second, &|x, y| y - x);
}

fn check_field<F: Field>() {
    let p = big(&F::MODULUS);
    let mut rng = StdRng::seed_from_u64(52);
    let extremes = extremes::<F>();
    let mut pairs: Vec<(BigUint, BigUint)> =
        extremes.iter().flat_map(|x| extremes.iter().map(|y| (x.clone(), y.clone()))).collect();
    // Inputs may exceed the modulus up to its bit length, as digests do.
    let limit = BigUint::from(1u8) << p.bits();
    pairs.extend([(p.clone(), &limit - 1u8), (&limit - 1u8, &limit - 1u8)]);
    while pairs.len() < extremes.len().pow(2) + 2000 || !pairs.len().is_multiple_of(F::LANES) {
        pairs.push((streaky(&mut rng, &limit), streaky(&mut rng, &limit)));
    }
    for lanes in pairs.chunks(F::LANES) {
        let (xs, ys): (Vec<_>, Vec<_>) = lanes.iter().cloned().unzip();
        check_operations::<F>(&xs, &ys);
    }

    let units: Vec<Int> = extremes.iter().filter(|value| value.bits() > 0).map(int).collect();
    let mut inverses: Vec<F> = pack(&units, |value| value);
    invert_all(&mut inverses);
    for (unit, inverse) in units.iter().zip(inverses.into_iter().flat_map(values_of)) {
        assert_eq!(big(unit).modinv(&p), Some(inverse));
    }
}

#[test]
fn fields_agree_with_big_integers() {
    struct BothFields;
    impl Job for BothFields {
        type Output = ();
        fn run<A: Arithmetic>(self) {
            check_field::<A::Fp>();
            check_field::<A::Fn>();
        }
    }
    if Backend::available().all(|backend| backend.name() != "ifma") {
        eprintln!("NOTE: this CPU has no AVX-512 IFMA; that backend is untested.");
    }
    for backend in Backend::available() {
        for curve in Curve::ALL.into_iter().chain([Curve::Toy]) {
            dispatch(backend, curve, BothFields);
        }
    }
}

#[test]
fn exactly_the_squares_have_roots() {
    struct Roots;
    impl Job for Roots {
        type Output = ();
        fn run<A: Arithmetic>(self) {
            let p = big(&A::PARAMS.p);
            let mut rng = StdRng::seed_from_u64(224);
            let mut values: Vec<_> = (0..40).map(|_| int(&streaky(&mut rng, &p))).collect();
            values.extend([Int::ZERO, Int::ONE, int(&(&p - 1u8))]);
            let column = column::Column::<A::Fp>::of(&values, |value| value);
            let ((roots, exact), squares) = (square_roots(&column), square_rows(&column));
            for (row, (value, root)) in values.iter().zip(roots.to_ints(values.len())).enumerate() {
                let euler = big(value).modpow(&(&p / 2u8), &p);
                assert_eq!(exact.contains::<A::Fp>(row), euler != &p - 1u8);
                assert_eq!(big(&root).pow(2) % &p == big(value), euler != &p - 1u8);
                assert_eq!(squares.contains::<A::Fp>(row), euler == 1u8.into());
            }
        }
    }
    for curve in Curve::ALL {
        Backend::available().for_each(|backend| dispatch(backend, curve, Roots));
    }
}

#[test]
#[cfg(debug_assertions)]
fn a_sum_past_its_bound_is_caught() {
    struct Overflow;
    impl Job for Overflow {
        type Output = ();
        fn run<A: Arithmetic>(self) {
            A::Fp::splat(&A::PARAMS.gx).times::<1000>().reduce();
        }
    }
    for backend in Backend::available().filter(|&backend| backend != Backend::PORTABLE) {
        assert!(std::panic::catch_unwind(|| dispatch(backend, Curve::P256, Overflow)).is_err());
    }
}
