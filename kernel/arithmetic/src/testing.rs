//! Big integers and random numbers for tests.

use num_bigint::BigUint;
use rand::RngExt;
use rand::rngs::StdRng;

use crate::int::{Int, from_be_bytes};

pub fn big(value: &Int) -> BigUint {
    BigUint::from_bytes_be(&value.to_be_bytes())
}

pub fn int(value: &BigUint) -> Int {
    from_be_bytes(&value.to_bytes_be()).unwrap()
}

/// A number below `limit` made of long runs of ones and zeros, which provoke carries.
pub fn streaky(rng: &mut StdRng, limit: &BigUint) -> BigUint {
    let (mut value, mut bit) = (BigUint::ZERO, false);
    let longest = *[2, 30, 120].get(rng.random_range(0..3)).unwrap();
    let mut place = 0;
    while place < limit.bits() {
        for _ in 0..rng.random_range(1..=longest) {
            value.set_bit(place, bit && place < limit.bits());
            place += 1;
        }
        bit = !bit;
    }
    value % limit
}

pub fn uniform(rng: &mut StdRng, limit: &BigUint) -> BigUint {
    let bytes: Vec<u8> = (0..80).map(|_| rng.random()).collect();
    BigUint::from_bytes_be(&bytes) % (limit - 1u8) + 1u8
}
