//! Each backend's two fields of each curve, against big integers.

use num_bigint::{BigInt, BigUint};
use rand::SeedableRng;
use rand::rngs::StdRng;

use crate::backend::{Backend, Job, dispatch};
use crate::column::{FieldLoops, Loops, zero_lanes};
use crate::field::traits::{Field, Lanes, MAX_LANES, Sum};
use crate::int::Int;
use crate::testing::{big, int, streaky};
use crate::{Column, Curve, CurveOps};

fn number(words: &[u64]) -> BigUint {
    words.iter().rfold(BigUint::ZERO, |high, &word| (high << 64) + word)
}

fn column(field: &dyn FieldLoops, values: &[BigUint]) -> Column {
    Column::of(field, &values.iter().map(int).collect::<Vec<_>>(), |value| value)
}

fn values_of<F: Field>(element: F) -> Vec<BigUint> {
    let mut words = Vec::new();
    element.push_words(&mut words);
    words.chunks(F::WORDS).map(number).collect()
}

/// Values whose plain or Montgomery form is at an extreme.
fn extremes(p: &BigUint, stored_one: &BigUint) -> Vec<BigUint> {
    let one = BigUint::from(1u8);
    let mut plain = vec![BigUint::ZERO, one.clone(), p - 1u8, p - 2u8, p / 2u8, p / 2u8 + 1u8];
    // The k of the field's R = 2ᵏ.
    let radix = (0..p.bits() + 64).find(|&bits| (&one << bits) % p == *stored_one).unwrap();
    let limb =
        [64, 52, 29, 28].into_iter().find(|&limb| radix.is_multiple_of(limb)).unwrap_or(radix);
    for bit in (1..p.bits()).filter(|bit| bit % limb == 0 || bit % 64 == 0 || bit + 1 == p.bits()) {
        plain.extend([&one << bit, (&one << bit) - 1u8, p - (&one << bit)]);
    }
    let inverse = (&one << radix).modinv(p).unwrap();
    plain.into_iter().flat_map(|value| [&value * &inverse % p, value]).collect()
}

/// The values of each lane, and the modulus.
struct Inputs<'a>(&'a [BigUint], &'a [BigUint], BigInt);

type Formula = fn(BigInt, BigInt) -> BigInt;

impl Inputs<'_> {
    fn check(&self, name: &str, values: Vec<BigUint>, zeros: Lanes, formula: Formula) {
        let Self(xs, ys, p) = self;
        for (lane, value) in values.into_iter().enumerate() {
            let exact = formula(xs[lane].clone().into(), ys[lane].clone().into());
            let expected = (exact % p + p) % p;
            assert_eq!(BigInt::from(value), expected, "{name} of {} and {}", xs[lane], ys[lane]);
            assert_eq!(zeros >> lane & 1 == 1, expected == BigInt::ZERO, "{name}");
        }
    }
}

fn check_operations<F: Field>(xs: &[BigUint], ys: &[BigUint]) {
    let inputs = Inputs(xs, ys, big(&F::MODULUS).into());
    let [x, y] = [column(Loops::<F>::INSTANCE, xs), column(Loops::<F>::INSTANCE, ys)];
    let (x, y) = (x.vectors::<F>()[0], y.vectors::<F>()[0]);
    let expect = |name: &str, result: F, formula: Formula| {
        inputs.check(name, values_of(result), zero_lanes(&result), formula);
    };
    F::compiled(
        #[inline(always)]
        || {
            let every_lane = Lanes::MAX >> (MAX_LANES - F::LANES);
            let (sum, difference) = ((x + y).reduce(), (x - y).reduce());
            expect("sum", sum, |x, y| x + y);
            expect("difference", difference, |x, y| x - y);
            expect("negation", (F::zero() - x).reduce(), |x, _| -x);
            expect("added in every lane", sum.signed_minus(0, difference) * sum, |x, y| {
                (x + &y) * y * 2
            });
            expect("negated in every lane", x.signed_minus(every_lane, y) * sum, |x, y| {
                -(x + y).pow(2)
            });
            expect("product", x * y, |x, y| x * y);
            // Reduced sums are the largest elements there are.
            expect("product of sums", sum * difference, |x, y| &x * &x - &y * &y);
            expect("pair times element", (x - y) * sum, |x, y| &x * &x - &y * &y);
            expect("element as a pair", sum.into_pair() * sum, |x, y| (x + y).pow(2));
            expect("largest pair", (sum + sum) * sum, |x, y| (x + y).pow(2) * 2);
            expect("least pair", (x - sum) * difference, |x, y| (&y - x) * &y);
            expect("square of a sum", sum.square(), |x, y| (x + y).pow(2));
            expect("largest sum", sum.times::<32>().reduce(), |x, y| (x + y) * 32);
            expect("least sum", (x.times::<0>() - sum.times::<32>()).reduce(), |x, y| {
                (x + y) * -32
            });
            let (square, product) = (sum.unreduced_square(), F::unreduced_product(sum + sum, sum));
            let unreduced = square + square + product + sum.times::<16>();
            expect("unreduced products", unreduced.reduce(), |x, y| (&x + &y + 4) * (x + y) * 4);

            let mut stored = Vec::new();
            F::store_pairs(sum, difference, &mut stored);
            let (first, second) =
                F::load_pairs(|lane| &stored[lane * 2 * F::WORDS..][..2 * F::WORDS]);
            expect("stored x", first, |x, y| x + y);
            expect("stored y", second, |x, y| x - y);
        },
    );
}

fn check_field<F: Field>() {
    let mut words = Vec::new();
    F::store_pairs(F::one(), F::one(), &mut words);
    check_values(Loops::<F>::INSTANCE, &number(&words[..F::WORDS]), check_operations::<F>);
}

fn check_values(field: &dyn FieldLoops, stored_one: &BigUint, check: fn(&[BigUint], &[BigUint])) {
    let p = big(field.modulus());
    let mut rng = StdRng::seed_from_u64(52);
    let extremes = extremes(&p, stored_one);
    let mut pairs: Vec<(BigUint, BigUint)> =
        extremes.iter().flat_map(|x| extremes.iter().map(|y| (x.clone(), y.clone()))).collect();
    // Inputs may exceed the modulus up to its bit length, as digests do.
    let limit = BigUint::from(1u8) << p.bits();
    pairs.extend([(p.clone(), &limit - 1u8), (&limit - 1u8, &limit - 1u8)]);
    while pairs.len() < extremes.len().pow(2) + 2000 || !pairs.len().is_multiple_of(field.lanes()) {
        pairs.push((streaky(&mut rng, &limit), streaky(&mut rng, &limit)));
    }
    for lanes in pairs.chunks(field.lanes()) {
        let (xs, ys): (Vec<_>, Vec<_>) = lanes.iter().cloned().unzip();
        check(&xs, &ys);
    }

    let units: Vec<Int> = extremes.iter().filter(|value| value.bits() > 0).map(int).collect();
    let inverses = Column::of(field, &units, |value| value).reciprocal();
    for (unit, inverse) in units.iter().zip(inverses.to_ints(units.len())) {
        assert_eq!(big(unit).modinv(&p), Some(big(&inverse)));
    }
}

#[test]
fn fields_agree_with_big_integers() {
    struct BothFields;
    impl Job for BothFields {
        type Output = ();
        fn run<Fp: Field, Fn: Field>(self) {
            check_field::<Fp>();
            check_field::<Fn>();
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
    for curve in Curve::ALL {
        Backend::available().for_each(|backend| check_roots(&CurveOps::new(backend, curve)));
    }
}

fn check_roots(ops: &CurveOps) {
    let (field, p) = (ops.coordinates, big(&ops.params().p));
    let mut rng = StdRng::seed_from_u64(224);
    let mut values: Vec<_> = (0..40).map(|_| int(&streaky(&mut rng, &p))).collect();
    values.extend([Int::ZERO, Int::ONE, int(&(&p - 1u8))]);
    let column = Column::of(field, &values, |value| value);
    let ((roots, exact), squares) = (ops.square_roots(&column), ops.square_rows(&column));
    for (row, (value, root)) in values.iter().zip(roots.to_ints(values.len())).enumerate() {
        let euler = big(value).modpow(&(&p / 2u8), &p);
        assert_eq!(exact.contains(row), euler != &p - 1u8);
        assert_eq!(big(&root).pow(2) % &p == big(value), euler != &p - 1u8);
        assert_eq!(squares.contains(row), euler == 1u8.into());
    }
}

#[test]
#[cfg(debug_assertions)]
fn a_sum_past_its_bound_is_caught() {
    struct Overflow;
    impl Job for Overflow {
        type Output = ();
        fn run<Fp: Field, Fn: Field>(self) {
            Fp::from_words(&[Curve::P256.params().gx.as_words()]).times::<1000>().reduce();
        }
    }
    for backend in Backend::available().filter(|&backend| backend != Backend::PORTABLE) {
        assert!(std::panic::catch_unwind(|| dispatch(backend, Curve::P256, Overflow)).is_err());
    }
}
