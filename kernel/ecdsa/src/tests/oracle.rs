//! Big-integer arithmetic that shares no code with the kernel, as its oracle.

use num_bigint::BigUint;
use rand::rngs::StdRng;
use sigfleet_arithmetic::Curve;
use sigfleet_arithmetic::int::Int;
use sigfleet_arithmetic::testing::{big, int, uniform};

use crate::batch::Batch;
use crate::key::PublicKey;

/// A limit for tables that is never reached.
pub const UNLIMITED: usize = usize::MAX;

/// `None` is infinity.
pub type Point = Option<(BigUint, BigUint)>;

#[derive(Clone, Debug)]
pub struct Case {
    pub key: PublicKey,
    pub e: BigUint,
    pub r: BigUint,
    pub s: BigUint,
    pub hint: Option<u8>,
}

impl Case {
    pub fn altered(&self) -> Self {
        Self { e: &self.e ^ BigUint::from(1u8), ..self.clone() }
    }
}

pub fn batch_of<'a>(cases: impl IntoIterator<Item = &'a Case>) -> Batch {
    let mut batch = Batch::default();
    for case in cases {
        let curve = case.key.curve();
        let digest = int(&(&case.e << (8 * curve.scalar_bytes() - curve.bits()))).to_be_bytes();
        batch.push(
            &case.key,
            &digest[Int::BYTES - curve.scalar_bytes()..],
            int(&case.r),
            int(&case.s),
            case.hint,
        );
    }
    batch
}

pub struct Oracle {
    pub curve: Curve,
    pub p: BigUint,
    pub n: BigUint,
    /// 2ⁱ·G
    powers: Vec<Point>,
}

impl Oracle {
    pub fn new(curve: Curve) -> Self {
        let params = curve.params();
        let powers = vec![Some((big(&params.gx), big(&params.gy)))];
        let mut oracle = Self { curve, p: big(&params.p), n: big(&params.n), powers };
        for bit in 1..curve.bits() {
            let last = &oracle.powers[bit - 1];
            oracle.powers.push(oracle.add(last, last));
        }
        oracle
    }

    pub fn add(&self, one: &Point, other: &Point) -> Point {
        let (Some((x1, y1)), Some((x2, y2))) = (one, other) else {
            return one.clone().or(other.clone());
        };
        let p = &self.p;
        let (rise, run) = if one == other {
            (x1 * x1 * 3u8 + big(&self.curve.params().a), y1 * 2u8)
        } else {
            (p + y2 - y1, p + x2 - x1)
        };
        let slope = rise * (run % p).modinv(p)? % p;
        let x = (&slope * &slope + p * 2u8 - x1 - x2) % p;
        let y = (slope * (p + x1 - &x) + p - y1) % p;
        Some((x, y))
    }

    pub fn times_g(&self, scalar: &BigUint) -> Point {
        let scalar = scalar % &self.n;
        let set = (0..).zip(&self.powers).filter(|(bit, _)| scalar.bit(*bit));
        set.fold(None, |sum, (_, power)| self.add(&sum, power))
    }

    pub fn key(&self, secret: &BigUint) -> PublicKey {
        let (x, y) = self.times_g(secret).unwrap();
        PublicKey::new(self.curve, int(&x), int(&y)).unwrap()
    }

    pub fn divide(&self, numerator: &BigUint, denominator: &BigUint) -> Option<BigUint> {
        Some(numerator * (denominator % &self.n).modinv(&self.n)? % &self.n)
    }

    /// The signature whose verifier computes uG + vQ. It is valid unless that sum is infinity.
    pub fn with_scalars(&self, secret: &BigUint, u: &BigUint, v: &BigUint) -> (Case, bool) {
        let nonce = self.times_g(&(u + v * secret));
        let hint = nonce.as_ref().map(|(x, y)| 2 * u8::from(*x >= self.n) + u8::from(y.bit(0)));
        let x = nonce.map(|(x, _)| x % &self.n);
        let is_valid = x.as_ref().is_some_and(|x| *x != BigUint::ZERO);
        let r = x.filter(|_| is_valid).unwrap_or(1u8.into());
        let s = self.divide(&r, v).unwrap();
        (Case { key: self.key(secret), e: u * &s % &self.n, r, s, hint }, is_valid)
    }

    pub fn honest(&self, secret: &BigUint, rng: &mut StdRng) -> Case {
        self.with_scalars(secret, &uniform(rng, &self.n), &uniform(rng, &self.n)).0
    }
}
