//! The tower Fq2 = Fq[i]/(i² + 1), Fq6 = Fq2[v]/(v³ − ξ), Fq12 = Fq6[w]/(w² − v), with ξ = 1 + i.

// The derive macro asks about a feature of arkworks that this crate does not have.
#![allow(unexpected_cfgs)]

use ark_ff::{
    AdditiveGroup, Field, Fp2, Fp2Config, Fp6, Fp6Config, Fp12Config, Fp384, MontBackend,
    MontConfig, MontFp,
};

// Each generator serves only in square roots, for which any non-residue will do.
/// The field of coordinates, modulo p.
#[derive(MontConfig)]
#[modulus = "5541245505022739011583672869577435255026888277144126952450651294188487038640194767986566260919128250811286032482323"]
#[generator = "2"]
pub struct FqConfig;
pub type Fq = Fp384<MontBackend<FqConfig, 6>>;

/// The field of scalars, modulo q.
#[derive(MontConfig)]
#[modulus = "5541245505022739011583672869577435255026888277144126952448297309161979278754528049907713682488818304329661351460877"]
#[generator = "2"]
pub struct FrConfig;
pub type Fr = Fp384<MontBackend<FrConfig, 6>>;

const ZERO: Fq = Fq::ZERO;
const ONE: Fq = Fq::ONE;
pub const MINUS_ONE: Fq = MontFp!("-1");

// The coordinates that occur in the powers of ξ below.
const A: Fq = MontFp!("0x4800d81f38406c6aa53c1444d128028a40c60b760288002ac006c0f3001b000000000008");
const MINUS_A: Fq =
    MontFp!("-0x4800d81f38406c6aa53c1444d128028a40c60b760288002ac006c0f3001b000000000008");
const B: Fq = MontFp!("0x4800d81f38406c6aa53c1444d128028a40c60b760288002ac006c0f3001b000000000007");
const MINUS_B: Fq =
    MontFp!("-0x4800d81f38406c6aa53c1444d128028a40c60b760288002ac006c0f3001b000000000007");
const C: Fq = MontFp!(
    "0x11e4f082e300e827c4e6b3a840a1481e95908f08d319037dcc0b894fd831eea7519252ebb482929b3c97eb5d58eeb52e"
);
const MINUS_C: Fq = MontFp!(
    "-0x11e4f082e300e827c4e6b3a840a1481e95908f08d319037dcc0b894fd831eea7519252ebb482929b3c97eb5d58eeb52e"
);
const D: Fq = MontFp!(
    "0x42654140518818729814b55e6f8538a023a4bd875ee92886ba39037512f66d0ecbd635dcb0a7c7d302da2572294ac91"
);
const MINUS_D: Fq = MontFp!(
    "-0x42654140518818729814b55e6f8538a023a4bd875ee92886ba39037512f66d0ecbd635dcb0a7c7d302da2572294ac91"
);
const E: Fq = MontFp!(
    "0xdf54b7e30262ada3f316dc3522d35bdd7b7f41a9b70e3b56f367437199ed48dcaf84a4e008673a59388724b847c9e54"
);
const MINUS_E: Fq = MontFp!(
    "-0xdf54b7e30262ada3f316dc3522d35bdd7b7f41a9b70e3b56f367437199ed48dcaf84a4e008673a59388724b847c9e54"
);

/// ξ^((p − 1)/3) and ξ^((p − 1)/2), by which the Frobenius map acts on the twist.
pub const TWIST_FROBENIUS: [Fq2; 2] = [Fq2::new(ZERO, MINUS_A), Fq2::new(MINUS_D, MINUS_D)];

/// The quadratic extension, in which the points of G2 lie.
pub struct Fq2Config;
pub type Fq2 = Fp2<Fq2Config>;

impl Fp2Config for Fq2Config {
    type Fp = Fq;
    const NONRESIDUE: Fq = MINUS_ONE;
    const FROBENIUS_COEFF_FP2_C1: &[Fq] = &[ONE, MINUS_ONE];

    fn mul_fp_by_nonresidue_in_place(element: &mut Fq) -> &mut Fq {
        element.neg_in_place()
    }
}

/// The cubic extension of `Fq2`.
#[derive(Clone, Copy)]
pub struct Fq6Config;

impl Fp6Config for Fq6Config {
    type Fp2Config = Fq2Config;
    const NONRESIDUE: Fq2 = Fq2::new(ONE, ONE);
    /// ξ^((pᵏ − 1)/3)
    const FROBENIUS_COEFF_FP6_C1: &[Fq2] = &[
        Fq2::new(ONE, ZERO),
        Fq2::new(ZERO, MINUS_A),
        Fq2::new(B, ZERO),
        Fq2::new(ZERO, ONE),
        Fq2::new(MINUS_A, ZERO),
        Fq2::new(ZERO, B),
    ];
    /// ξ^(2(pᵏ − 1)/3)
    const FROBENIUS_COEFF_FP6_C2: &[Fq2] = &[
        Fq2::new(ONE, ZERO),
        Fq2::new(MINUS_B, ZERO),
        Fq2::new(MINUS_A, ZERO),
        Fq2::new(MINUS_ONE, ZERO),
        Fq2::new(B, ZERO),
        Fq2::new(A, ZERO),
    ];

    fn mul_fp2_by_nonresidue_in_place(element: &mut Fq2) -> &mut Fq2 {
        *element = Fq2::new(element.c0 - element.c1, element.c0 + element.c1);
        element
    }
}

/// The quadratic extension of `Fq6`, in which pairings lie.
#[derive(Clone, Copy)]
pub struct Fq12Config;

impl Fp12Config for Fq12Config {
    type Fp6Config = Fq6Config;
    const NONRESIDUE: Fp6<Fq6Config> = Fp6::new(Fq2::ZERO, Fq2::ONE, Fq2::ZERO);
    /// ξ^((pᵏ − 1)/6)
    const FROBENIUS_COEFF_FP12_C1: &[Fq2] = &[
        Fq2::new(ONE, ZERO),
        Fq2::new(MINUS_C, C),
        Fq2::new(A, ZERO),
        Fq2::new(D, MINUS_D),
        Fq2::new(B, ZERO),
        Fq2::new(MINUS_E, E),
        Fq2::new(MINUS_ONE, ZERO),
        Fq2::new(C, MINUS_C),
        Fq2::new(MINUS_A, ZERO),
        Fq2::new(MINUS_D, D),
        Fq2::new(MINUS_B, ZERO),
        Fq2::new(E, MINUS_E),
    ];
}
