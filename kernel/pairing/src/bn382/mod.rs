//! The Barreto–Naehrig curve y² = x³ + 2 with z = −(2⁹⁴ + 2⁷⁸ + 2⁶⁷ + 2⁶⁴ + 2⁴⁸ + 1), over
//! p = 36z⁴ + 36z³ + 24z² + 6z + 1. Its order is q = p − 6z².

mod fields;
mod svdw;
#[cfg(test)]
mod tests;

use ark_ec::CurveConfig;
use ark_ec::bn::{Bn, BnConfig, TwistType};
use ark_ec::short_weierstrass::{Affine, SWCurveConfig};
use ark_ff::{AdditiveGroup, BigInt, Field, MontFp};

use fields::{Fq, Fq2, Fq2Config, Fq6Config, Fq12Config, Fr, MINUS_ONE, TWIST_FROBENIUS};
pub use svdw::Svdw;

pub type Bn382 = Bn<Config>;

/// The parameters of the pairing.
pub struct Config;

impl BnConfig for Config {
    const X: &[u64] = &[0x0001_0000_0000_0001, 0x4000_4009];
    const X_IS_NEGATIVE: bool = true;
    /// |6z + 2| in non-adjacent form, from the lowest digit.
    const ATE_LOOP_COUNT: &[i8] = &{
        let mut digits = [0; 98];
        [digits[2], digits[51], digits[70], digits[81], digits[97]] = [1; 5];
        [digits[49], digits[65], digits[67], digits[79], digits[95]] = [-1; 5];
        digits
    };
    const TWIST_TYPE: TwistType = TwistType::D;
    const TWIST_MUL_BY_Q_X: Fq2 = TWIST_FROBENIUS[0];
    const TWIST_MUL_BY_Q_Y: Fq2 = TWIST_FROBENIUS[1];
    type Fp = Fq;
    type Fp2Config = Fq2Config;
    type Fp6Config = Fq6Config;
    type Fp12Config = Fq12Config;
    type G1Config = Curve;
    type G2Config = Twist;
}

/// y² = x³ + 2, the curve of G1.
pub struct Curve;

impl CurveConfig for Curve {
    type BaseField = Fq;
    type ScalarField = Fr;
    const COFACTOR: &[u64] = &[1];
    const COFACTOR_INV: Fr = Fr::ONE;
}

impl SWCurveConfig for Curve {
    const COEFF_A: Fq = Fq::ZERO;
    const COEFF_B: Fq = MontFp!("2");
    const GENERATOR: Affine<Self> = Affine::new_unchecked(MINUS_ONE, Fq::ONE);
    type ZeroFlag = bool;
}

/// y² = x³ + 2/ξ, the curve of G2.
pub struct Twist;

impl CurveConfig for Twist {
    type BaseField = Fq2;
    type ScalarField = Fr;
    /// 2p − q
    const COFACTOR: &[u64] = &{
        let cofactor: BigInt<6> = BigInt!(
            "0x24009015183f94892d996cc179c6d1666f82cefbe47879bc06e64dd9a31e2bef09b400a08016832a005a000000000019"
        );
        cofactor.0
    };
    const COFACTOR_INV: Fr = MontFp!(
        "0x1200480a8c1fca4496ccb66074e29093ff80fb134d002898a24a0439809c07a401b00018c000c01b0002ffffffffffff"
    );
}

impl SWCurveConfig for Twist {
    const COEFF_A: Fq2 = Fq2::ZERO;
    const COEFF_B: Fq2 = Fq2::new(Fq::ONE, MINUS_ONE);
    /// The cofactor times (−i, 1).
    const GENERATOR: Affine<Self> = Affine::new_unchecked(
        Fq2::new(
            MontFp!(
                "0x124d78021d2f75cc7c4ca67a4a0e97bb67a89c66b61c2c06600760b0d7531624f2dd78aef890a5fc0eb7f8c6fd6fc24c"
            ),
            MontFp!(
                "0xdd2bb64502028d5ded81eac950bf96d0140dba681b99152f14a0ac190ac93e4a7ea979a355367b30d23b6e8cad6f394"
            ),
        ),
        Fq2::new(
            MontFp!(
                "0x16c2749a07848e85c9e128d710796ae465dbd5ddc7b285fa02777e378e9fff0a42e2128c3167b231602b72553df79669"
            ),
            MontFp!(
                "0x9cac2932f3c894cce129ecbb49afd4bff94c10b5df37ab469e3455f16efdd304721f689bff864a92acb3f4df52678ed"
            ),
        ),
    );
    type ZeroFlag = bool;
}
