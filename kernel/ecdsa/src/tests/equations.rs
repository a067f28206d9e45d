//! The batch equations. Each test pins the fallbacks, so none passes because all went singly.

use num_bigint::BigUint;
use rand::SeedableRng;
use rand::rngs::StdRng;
use sigfleet_arithmetic::testing::uniform;

use super::oracle::{Case, Oracle, UNLIMITED, batch_of};
use crate::{Algorithm, Backend, Curve, Int, Method, Plan, Search, Verifier, multipliers};

const METHODS: [Method; 3] = [Method::A1, Method::A2, Method::A3];

/// `count` valid signatures, of which only `distinct` differ, since the oracle is slow.
fn honest(curve: Curve, count: usize, distinct: usize, signers: usize) -> Vec<Case> {
    let (oracle, mut rng) = (Oracle::new(curve), StdRng::seed_from_u64(6));
    let secrets: Vec<_> = (0..signers).map(|_| uniform(&mut rng, &oracle.n)).collect();
    let cases: Vec<_> =
        (0..distinct).map(|i| oracle.honest(&secrets[i % signers], &mut rng)).collect();
    cases.into_iter().cycle().take(count).collect()
}

/// The groups and fallbacks, once every backend has refused exactly the `altered` signatures.
fn counts(cases: &[Case], altered: &[usize], algorithm: Algorithm) -> (usize, usize) {
    let mut cases = cases.to_vec();
    altered.iter().for_each(|&index| cases[index] = cases[index].altered());
    let expected: Vec<bool> = (0..cases.len()).map(|index| !altered.contains(&index)).collect();
    let count = |backend| {
        let outcome =
            Verifier::new(backend, UNLIMITED).verify(&batch_of(&cases), algorithm).unwrap();
        assert_eq!(outcome.holds, expected, "{algorithm:?} on {backend:?}");
        (outcome.groups, outcome.fallbacks)
    };
    let all: Vec<_> = Backend::available().map(count).collect();
    assert!(all.iter().all(|counts| *counts == all[0]), "{all:?}");
    all[0]
}

#[test]
fn only_the_group_of_a_bad_signature_falls_back() {
    for curve in Curve::ALL {
        let cases = honest(curve, 11, 11, 2);
        for method in METHODS {
            assert_eq!(counts(&cases, &[], Algorithm::Groups(method, 4)), (3, 0));
            assert_eq!(counts(&cases, &[4], Algorithm::Groups(method, 4)), (3, 1));
        }
        assert_eq!(counts(&cases, &[], Algorithm::Star(4)), (3, 0));
        assert_eq!(counts(&cases, &[4], Algorithm::Star(4)), (3, 1));
    }
}

#[test]
fn groups_of_every_size_and_runs_of_several_vectors() {
    let cases = honest(Curve::P192, 300, 13, 3);
    for method in METHODS {
        assert_eq!(counts(&cases, &[0, 299], Algorithm::Groups(method, 2)), (150, 2));
        assert_eq!(counts(&cases[..3], &[1], Algorithm::Groups(method, 1)), (0, 0));
        for size in 3..=if method == Method::A2 { 6 } else { 9 } {
            let counts =
                counts(&cases[..2 * size + 1], &[2 * size - 1], Algorithm::Groups(method, size));
            assert_eq!(counts, (2, 1), "{method:?}, {size}");
        }
    }
}

#[test]
fn each_of_very_many_groups_gets_its_own_answer() {
    // A run holds 336 groups of four, of which A1 searches 128 at a time.
    let (cases, bad_groups) = (honest(Curve::P192, 4 * 350, 13, 3), [1, 131, 260, 335, 336, 349]);
    let altered = bad_groups.map(|group| 4 * group + group % 4);
    for method in METHODS {
        assert_eq!(counts(&cases, &altered, Algorithm::Groups(method, 4)), (350, altered.len()));
    }
}

#[test]
fn a_failed_star_group_is_searched_only_while_that_pays() {
    // Repeated signatures also put equal points into the same bucket.
    let cases = honest(Curve::P192, 2048, 5, 2);
    let star = Algorithm::Star(usize::MAX);
    assert_eq!(counts(&cases, &[], star), (1, 0));
    assert_eq!(counts(&cases, &[700], star), (1 + 8, 1));
    assert_eq!(counts(&cases, &(0..2048).step_by(50).collect::<Vec<_>>(), star), (1 + 2, 1));
}

#[test]
fn no_hint_changes_a_verdict() {
    let cases = honest(Curve::P256, 6, 6, 6);
    let right = cases[2].hint.unwrap();
    for (hint, fallbacks) in [(None, 0), (Some(right ^ 1), 1), (Some(right ^ 2), 0)] {
        let mut cases = cases.clone();
        cases[2].hint = hint;
        assert_eq!(counts(&cases, &[], Algorithm::Star(6)), (1, fallbacks));
    }
}

#[test]
fn cancelling_errors_pass_only_without_random_multipliers() {
    let (oracle, mut rng) = (Oracle::new(Curve::P256), StdRng::seed_from_u64(7));
    let secret = uniform(&mut rng, &oracle.n);
    let forged = [BigUint::from(5u8), &oracle.n - 5u8].map(|error| {
        let case = oracle.honest(&secret, &mut rng);
        Case { e: (&case.e + error * &case.s) % &oracle.n, ..case }
    });
    let batch = batch_of(&forged);
    for backend in Backend::available() {
        let verifier = Verifier::new(backend, 0);
        for method in METHODS {
            let plan = Plan { method, search: Search::AsPublished, group_size: 2 };
            assert_eq!(
                verifier.verify_unsound(&batch, plan, &[Int::ONE; 2]).unwrap().holds,
                [true; 2]
            );
        }
        for algorithm in METHODS
            .map(|method| Algorithm::Groups(method, 2))
            .into_iter()
            .chain([Algorithm::Star(2)])
        {
            let outcome = verifier.verify(&batch, algorithm).unwrap();
            assert_eq!((outcome.holds, outcome.fallbacks), (vec![false; 2], 1));
        }
    }
}

#[test]
fn multipliers_are_odd_fresh_and_as_long_as_asked() {
    let drawn = multipliers::draw(200, 133);
    assert!(drawn.iter().all(|z| z.bit_vartime(0) && z.bit_width_vartime() <= 133));
    for bit in 1..133 {
        let set = drawn.iter().filter(|z| z.bit_vartime(bit)).count();
        assert!((40..160).contains(&set), "bit {bit} is set in {set} of 200");
    }
    assert_ne!(drawn[0], multipliers::draw(1, 133)[0]);
}
