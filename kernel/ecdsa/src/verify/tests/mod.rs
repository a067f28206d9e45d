//! Every path of verification, on cases that chance never gives. These run with bounds asserted.

mod equations;

use num_bigint::BigUint;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use super::admission::USES_TO_EARN;
use super::*;
use crate::testing::{Case, Oracle, batch_of, streaky, uniform};

const UNLIMITED: usize = usize::MAX;

/// Checks every backend, with and without tables. Gives the fewest that any of them redid.
fn assert_verdicts(cases: &[(Case, bool)]) -> usize {
    let batch = batch_of(cases.iter().map(|(case, _)| case));
    let check = |verifier: &Verifier, algorithm| {
        let outcome = verifier.verify_untested(&batch, algorithm);
        for ((case, expected), holds) in cases.iter().zip(&outcome.holds) {
            assert_eq!(holds, expected, "{algorithm:?} on {:?}: {case:?}", verifier.backend);
        }
        outcome.redone
    };
    check(&Verifier::new(Backend::PORTABLE, 0), Algorithm::Individual);
    let mut redone = Vec::new();
    for backend in Backend::available() {
        redone.push(check(&Verifier::new(backend, 0), Algorithm::Lanes));

        let verifier = Verifier::new(backend, UNLIMITED);
        verifier.tables.for_keys(
            &batch,
            batch.key(0).curve(),
            &vec![USES_TO_EARN; batch.key_count()],
        );
        assert_eq!(verifier.table_use().built, batch.key_count());
        redone.push(check(&verifier, Algorithm::Lanes));
    }
    redone.into_iter().min().unwrap()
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
    assert!(assert_verdicts(&cases) > 0, "P ± P must occur");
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
        assert!(assert_verdicts(&cases) > 0, "P ± P must occur on {}", curve.name());
    }
}

#[test]
fn honest_signatures_never_leave_the_fast_path_in_any_batch_size() {
    let oracle = Oracle::new(Curve::P256);
    let mut rng = StdRng::seed_from_u64(3);
    let secrets = [(); 3].map(|()| uniform(&mut rng, &oracle.n));
    let honest: Vec<_> = (0..20).map(|i| oracle.honest(&secrets[i % 3], &mut rng)).collect();
    for count in [1, 2, 15, 16, 17, 33, 513] {
        let pick = |i: usize| match &honest[i % 20] {
            case if i % 3 == 1 => (case.altered(), false),
            case => (case.clone(), true),
        };
        assert_eq!(assert_verdicts(&(0..count).map(pick).collect::<Vec<_>>()), 0);
    }
}

#[test]
fn every_generator_table_gives_the_same_verdicts() {
    for curve in [Curve::P192, Curve::P224, Curve::P256] {
        let oracle = Oracle::new(curve);
        let mut rng = StdRng::seed_from_u64(4);
        let secret = uniform(&mut rng, &oracle.n);
        let scalars = (0..24).map(|_| (streaky(&mut rng, &oracle.n), uniform(&mut rng, &oracle.n)));
        let cases: Vec<_> = scalars.map(|(u, v)| oracle.with_scalars(&secret, &u, &v).0).collect();
        for backend in Backend::available() {
            let verifier = Verifier::new(backend, UNLIMITED);
            let mut windows = Vec::new();
            for traffic in [0, 1_000, 1_000_000] {
                windows.push(verifier.tables.for_generator(curve, traffic).window.bits);
                let outcome = verifier.verify(&batch_of(&cases), Algorithm::Lanes).unwrap();
                assert_eq!(outcome.holds, [true; 24]);
                assert!(outcome.redone < 4);
            }
            assert!(windows.is_sorted_by(|smaller, larger| smaller < larger));
        }
    }
}

#[test]
fn tables_are_earned_kept_within_the_limit_and_evicted_only_for_busier_keys() {
    let oracle = Oracle::new(Curve::P192);
    let mut rng = StdRng::seed_from_u64(5);
    let cases = [(); 3].map(|()| oracle.honest(&uniform(&mut rng, &oracle.n), &mut rng));
    let bytes = Tables::key_table_bytes(Curve::P192);
    let verifier = Verifier::new(Backend::available().next().unwrap(), 2 * bytes);
    let send = |key: usize, count: usize| {
        let batch = batch_of(std::iter::repeat_n(&cases[key], count));
        assert_eq!(verifier.verify(&batch, Algorithm::Lanes).unwrap().holds, vec![true; count]);
        let TableUse { bytes: used, built, evicted } = verifier.table_use();
        (used / bytes, built, evicted)
    };
    assert_eq!(send(0, USES_TO_EARN - 1), (0, 0, 0));
    assert_eq!(send(0, 1), (1, 1, 0));
    for _ in 0..5 {
        for key in 0..3 {
            send(key, USES_TO_EARN);
        }
    }
    assert_eq!(send(0, 1), (2, 2, 0), "equally busy keys must not displace each other");
    assert_eq!(send(2, 200), (2, 3, 1));
}

#[test]
fn the_known_answer_check_can_fail() {
    for backend in Backend::available() {
        for curve in Curve::ALL {
            let [x, y, r, s] = known_answers::known_signature(curve);
            for algorithm in
                [Algorithm::Lanes, Algorithm::Groups(Method::A2, 2), Algorithm::Star(16)]
            {
                assert!(known_answers::passes(backend, curve, algorithm, [x, y, r, s]));
                assert!(!known_answers::passes(backend, curve, algorithm, [x, y, s, r]));
            }
        }
    }
}
