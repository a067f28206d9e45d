//! Chooses the field types for a curve on this CPU, by a table.

use std::marker::PhantomData;

use crate::curve::Curve;
use crate::field::portable::Portable;
use crate::field::traits::{Field, Modulus};
#[cfg(target_arch = "x86_64")]
use crate::field::{
    avx512::{Avx512, Ifma},
    packed::element::Packed,
    simd::Multiplier,
};
use crate::int::Int;

/// An instruction set that this CPU has; there is no way to name another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Backend(Instructions);

/// AVX2 is not among them: its four lanes are slower than `Portable`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Instructions {
    #[cfg(target_arch = "x86_64")]
    Ifma,
    #[cfg(target_arch = "x86_64")]
    Avx512,
    Portable,
    Counting,
}

impl Backend {
    pub const PORTABLE: Self = Self(Instructions::Portable);
    /// The portable one, but on P-256 it also keeps the counts of `counting`.
    pub const COUNTING: Self = Self(Instructions::Counting);

    /// All that this CPU has, the fastest first.
    pub fn available() -> impl Iterator<Item = Self> {
        let all = [
            #[cfg(target_arch = "x86_64")]
            (Instructions::Ifma, Ifma::is_supported()),
            #[cfg(target_arch = "x86_64")]
            (Instructions::Avx512, Avx512::is_supported()),
            (Instructions::Portable, true),
        ];
        all.into_iter().filter_map(|(found, is_supported)| is_supported.then_some(Self(found)))
    }

    pub fn name(self) -> &'static str {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Instructions::Ifma => "ifma",
            #[cfg(target_arch = "x86_64")]
            Instructions::Avx512 => "avx512",
            Instructions::Portable => "portable",
            Instructions::Counting => "counting",
        }
    }

    /// This one, or the portable one in place of vectors.
    pub fn with_one_lane(self) -> Self {
        if self == Self::COUNTING { self } else { Self::PORTABLE }
    }

    /// Runs plain loops in which the compiler may use this backend's vectors.
    #[inline(always)]
    pub(crate) fn compiled<T>(self, work: impl FnOnce() -> T) -> T {
        #[cfg(target_arch = "x86_64")]
        if self != self.with_one_lane() {
            return Avx512::compiled(work);
        }
        work()
    }
}

/// Work on the field types of any curve and backend: `Fp` for coordinates, and `Fn` for scalars.
pub trait Job {
    type Output;

    fn run<Fp: Field, Fn: Field>(self) -> Self::Output;
}

trait NamedCurve: Copy + Send + Sync + 'static {
    const CURVE: Curve;
}

#[derive(Clone, Copy)]
struct PrimeOf<C>(PhantomData<C>);

#[derive(Clone, Copy)]
struct OrderOf<C>(PhantomData<C>);

impl<C: NamedCurve> Modulus for PrimeOf<C> {
    const VALUE: Int = C::CURVE.params().p;
}

impl<C: NamedCurve> Modulus for OrderOf<C> {
    const VALUE: Int = C::CURVE.params().n;
}

#[derive(Clone, Copy)]
struct Counted<M>(PhantomData<M>);

impl<M: Modulus> Modulus for Counted<M> {
    const VALUE: Int = M::VALUE;
    const IS_COUNTED: bool = true;
}

macro_rules! dispatch_table {
    ($(
        $(#[$only:meta])?
        $curve:ident: $words:literal words $(, $wide:literal or $narrow:literal limbs)?;
    )*) => {
        $(
            $(#[$only])?
            #[derive(Clone, Copy)]
            struct $curve;

            $(#[$only])?
            impl NamedCurve for $curve {
                const CURVE: Curve = Curve::$curve;
            }
        )*

        /// Runs `job` on `backend`, or portably if the curve has no vector form.
        pub fn dispatch<J: Job>(backend: Backend, curve: Curve, job: J) -> J::Output {
            if (backend, curve) == (Backend::COUNTING, Curve::P256) {
                type Counting<M> = Portable<Counted<M>, 4>;
                return job.run::<Counting<PrimeOf<P256>>, Counting<OrderOf<P256>>>();
            }
            match curve {$(
                $(#[$only])?
                Curve::$curve => {
                    type P = PrimeOf<$curve>;
                    type N = OrderOf<$curve>;
                    match backend.0 {
                        $(
                            #[cfg(target_arch = "x86_64")]
                            Instructions::Ifma => {
                                job.run::<Packed<Ifma, P, $wide>, Packed<Ifma, N, $wide>>()
                            }
                            #[cfg(target_arch = "x86_64")]
                            Instructions::Avx512 => {
                                job.run::<Packed<Avx512, P, $narrow>, Packed<Avx512, N, $narrow>>()
                            }
                        )?
                        _ => job.run::<Portable<P, $words>, Portable<N, $words>>(),
                    }
                }
            )*}
        }
    };
}

// The limbs are with IFMA, or without.
dispatch_table! {
    P192: 3 words, 4 or 7 limbs;
    P224: 4 words, 5 or 8 limbs;
    P256: 4 words, 5 or 9 limbs;
    P384: 6 words, 8 or 14 limbs;
    P521: 9 words;
    Secp192k1: 3 words, 4 or 7 limbs;
    Secp224k1: 4 words;
    Secp256k1: 4 words, 5 or 9 limbs;
    BrainpoolP256r1: 4 words, 5 or 9 limbs;
    BrainpoolP384r1: 6 words;
    W25519: 4 words, 5 or 9 limbs;
    #[cfg(any(test, feature = "testing"))] Toy: 1 words, 1 or 1 limbs;
}
