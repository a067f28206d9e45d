//! Sums of multiples. Ours have few terms and short scalars, where the bucket method loses.

use ark_ec::CurveGroup;
use ark_ec::scalar_mul::wnaf::WnafContext;
use ark_ff::{BigInteger, PrimeField};

/// Digits are odd and below 2³ in size, so a table has four points.
const WIDTH: usize = 4;
/// So many terms share a chain of doublings, which bounds the memory for tables.
const TERMS_PER_CHAIN: usize = 256;

pub fn weighted_sum<G: CurveGroup>(terms: &[(G::ScalarField, G::Affine)]) -> G {
    terms.chunks(TERMS_PER_CHAIN).map(interleaved::<G>).sum()
}

fn interleaved<G: CurveGroup>(terms: &[(G::ScalarField, G::Affine)]) -> G {
    let recode = |&(scalar, point): &(G::ScalarField, G::Affine)| {
        // A small negative number is long only as a residue.
        let (scalar, point) = if -scalar < scalar { (-scalar, -point) } else { (scalar, point) };
        let digits = scalar.into_bigint().find_wnaf(WIDTH).expect("the width is in range");
        (digits, WnafContext::new(WIDTH - 1).table::<G>(point.into()))
    };
    let terms: Vec<_> = terms.iter().map(recode).collect();
    let mut sum = G::zero();
    for place in (0..terms.iter().map(|(digits, _)| digits.len()).max().unwrap_or(0)).rev() {
        sum.double_in_place();
        for (digits, odd_multiples) in &terms {
            match digits.get(place) {
                Some(&digit) if digit > 0 => sum += odd_multiples[digit as usize / 2],
                Some(&digit) if digit < 0 => sum -= odd_multiples[-digit as usize / 2],
                _ => {}
            }
        }
    }
    sum
}

#[cfg(test)]
mod tests {
    use ark_bls12_381::{Fr, G1Projective};
    use ark_ec::PrimeGroup;
    use ark_ff::Field;

    use super::*;

    #[test]
    fn it_agrees_with_a_sum_in_the_exponent() {
        let g = G1Projective::generator();
        let short = (-20..20).map(Fr::from);
        let long = (1..TERMS_PER_CHAIN as u64).map(|n| Fr::from(7).pow([n]));
        let scalars: Vec<Fr> = short.chain(long).collect();
        // Equal, opposite and zero points all occur.
        let logs = (-3..4).cycle().map(Fr::from);
        let terms: Vec<_> =
            scalars.iter().zip(logs.clone()).map(|(&s, k)| (s, (g * k).into())).collect();
        for count in [0, 1, 2, 40, terms.len()] {
            let log: Fr = scalars[..count].iter().zip(logs.clone()).map(|(s, k)| k * s).sum();
            assert_eq!(weighted_sum::<G1Projective>(&terms[..count]), g * log);
        }
    }
}
