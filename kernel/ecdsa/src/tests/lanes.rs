//! The exact methods, their tables and the self-test.

use std::ops::Range;

use num_bigint::BigUint;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use sigfleet_arithmetic::mul::sums::VECTORS_FOR_ROUNDS;
use sigfleet_arithmetic::testing::{streaky, uniform};
use sigfleet_arithmetic::{ADDITIONS_PER_ROUND, CurveOps, MAX_LANES};

use super::oracle::{Case, Oracle, UNLIMITED, batch_of};
use crate::known_answers::known_signature;
use crate::verifier::passes_self_test;
use crate::{Algorithm, Backend, Curve, Method, TABLE_SIZES, Verifier};

/// Enough signatures for affine rounds on every backend.
const MANY: usize = VECTORS_FOR_ROUNDS * MAX_LANES;

/// Checks every backend with tables of these `sizes`: all cases at once, repeated until they are
/// many, and then a few at a time. Gives how many vectors each of them redid.
fn assert_verdicts(cases: &[(Case, bool)], sizes: Range<usize>) -> Vec<usize> {
    let check = |verifier: &Verifier, algorithm, cases: &[(Case, bool)]| {
        let batch = batch_of(cases.iter().map(|(case, _)| case));
        let outcome = verifier.verify_untested(&batch, algorithm);
        for ((case, expected), holds) in cases.iter().zip(&outcome.holds) {
            assert_eq!(holds, expected, "{algorithm:?} on {:?}: {case:?}", verifier.backend);
        }
        outcome.redone
    };
    check(&Verifier::new(Backend::PORTABLE, 0), Algorithm::Individual, cases);
    let many: Vec<_> = cases.iter().cycle().take(cases.len().max(MANY)).cloned().collect();
    let mut redone = Vec::new();
    for backend in Backend::available() {
        for size in sizes.clone() {
            let verifier = Verifier::with_table_size(backend, UNLIMITED, size);
            redone.push(check(&verifier, Algorithm::Lanes, &many));
            assert_eq!(verifier.table_use().built == 0, size == 0);
            for few in cases.chunks(VECTORS_FOR_ROUNDS - 1) {
                check(&verifier, Algorithm::Lanes, few);
            }
        }
    }
    redone
}

#[test]
fn every_nonce_and_every_r_on_a_toy_curve() {
    let oracle = Oracle::new(Curve::Toy);
    let n: u64 = (&oracle.n).try_into().unwrap();
    let xs: Vec<Option<u64>> =
        (0..n).map(|k| oracle.times_g(&k.into()).map(|(x, _)| x.try_into().unwrap())).collect();
    assert!(xs.iter().flatten().any(|&x| x > n), "x = r + n must occur");
    let over =
        |a: u64, b: u64| u64::try_from(oracle.divide(&a.into(), &b.into()).unwrap()).unwrap();

    let mut rng = StdRng::seed_from_u64(1);
    let mut cases = Vec::new();
    for secret in [1, n - 1, 4321] {
        let key = oracle.key(&secret.into());
        let mut add = |e: u64, r: u64, s: u64| {
            let in_range = (1..n).contains(&r) && (1..n).contains(&s);
            let holds =
                in_range && xs[over(e + r * secret, s) as usize].is_some_and(|x| x % n == r);
            cases.push((
                Case { key: key.clone(), e: e.into(), r: r.into(), s: s.into(), hint: None },
                holds,
            ));
        };
        for k in 1..n {
            let (e, x) = (rng.random_range(0..8192), xs[k as usize].unwrap());
            let s = over(e + x * secret, k);
            add(e, x % n, s);
            // A verifier that reduces r + n mod p, or forgets the range of r, accepts these.
            let wrapped = x + 8191 - n;
            add(e, wrapped, over(e + wrapped * secret, k));
            add(e, k, rng.random_range(0..=n));
            if x >= n {
                add(e, x, s);
            }
        }
    }
    cases.shuffle(&mut rng);
    assert!(!assert_verdicts(&cases, 0..TABLE_SIZES).contains(&0), "P ± P must occur");
}

#[test]
fn scalars_that_make_sums_meet_themselves() {
    for curve in Curve::ALL {
        let oracle = Oracle::new(curve);
        let (n, mut rng) = (&oracle.n, StdRng::seed_from_u64(2));
        let small = [1u8, 2, 31, 33, 63].map(BigUint::from);
        let mut scalars: Vec<_> = small.iter().flat_map(|k| [k.clone(), n - k]).collect();
        scalars.extend([n / 2u8, streaky(&mut rng, n), uniform(&mut rng, n)]);

        let mut cases = Vec::new();
        for secret in [BigUint::from(1u8), n - 1u8, BigUint::from(64u8)] {
            for v in &scalars {
                let same = v * &secret % n;
                for u in [BigUint::ZERO, n - &same, same] {
                    cases.push(oracle.with_scalars(&secret, &u, v));
                }
            }
        }
        let altered: Vec<_> = cases
            .iter()
            .filter(|(_, valid)| *valid)
            .map(|(case, _)| (case.altered(), false))
            .collect();
        cases.extend(altered.into_iter().step_by(3));
        // The largest tables take long to build, and differ from the others only in their numbers.
        let sizes = 0..if curve == Curve::P256 { TABLE_SIZES } else { 3 };
        assert!(
            !assert_verdicts(&cases, sizes).contains(&0),
            "P ± P must occur on {}",
            curve.name()
        );
    }
}

#[test]
fn honest_signatures_never_leave_the_fast_path_in_any_batch_size() {
    let oracle = Oracle::new(Curve::P256);
    let mut rng = StdRng::seed_from_u64(3);
    let secrets = [(); 3].map(|()| uniform(&mut rng, &oracle.n));
    let honest: Vec<_> = (0..20).map(|i| oracle.honest(&secrets[i % 3], &mut rng)).collect();
    for count in [1, 2, 15, 17, MANY + 1, ADDITIONS_PER_ROUND + 1] {
        let pick = |i: usize| match &honest[i % 20] {
            case if i % 3 == 1 => (case.altered(), false),
            case => (case.clone(), true),
        };
        let redone = assert_verdicts(&(0..count).map(pick).collect::<Vec<_>>(), 0..3);
        assert!(redone.iter().all(|&vectors| vectors == 0), "{redone:?}");
    }
}

#[test]
fn many_keys_get_their_tables_in_affine_rounds() {
    let (oracle, mut rng) = (Oracle::new(Curve::P192), StdRng::seed_from_u64(4));
    let (u, v) = (uniform(&mut rng, &oracle.n), uniform(&mut rng, &oracle.n));
    // Small secrets, and nonces with few bits, keep the oracle quick.
    let sign = |secret: usize| {
        let u = (&oracle.n - &v * secret % &oracle.n + (&u >> 184) + 1u8) % &oracle.n;
        oracle.with_scalars(&secret.into(), &u, &v).0
    };
    let cases: Vec<_> = (2..700).map(sign).collect();
    for backend in Backend::available() {
        for size in [0, 2] {
            let verifier = Verifier::with_table_size(backend, UNLIMITED, size);
            assert_eq!(
                verifier.verify_untested(&batch_of(&cases), Algorithm::Lanes).holds,
                [true; 698]
            );
        }
    }
}

#[test]
fn the_table_of_g_grows_with_traffic() {
    let verifier = Verifier::new(Backend::available().next().unwrap(), 0);
    let ops = CurveOps::new(verifier.backend, Curve::P192);
    let teeth =
        [1, 5_000, 50_000].map(|traffic| verifier.tables.for_generator(&ops, traffic).comb.teeth);
    assert!(teeth.is_sorted_by(|smaller, larger| smaller < larger));
}

#[test]
fn the_known_answer_check_can_fail() {
    for backend in Backend::available() {
        for curve in Curve::ALL {
            let [x, y, r, s] = known_signature(curve);
            for algorithm in
                [Algorithm::Lanes, Algorithm::Groups(Method::A2, 2), Algorithm::Star(16)]
            {
                assert!(passes_self_test(backend, curve, algorithm, [x, y, r, s]));
                assert!(!passes_self_test(backend, curve, algorithm, [x, y, s, r]));
            }
        }
    }
}
