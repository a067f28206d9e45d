//! Chooses the field types for a curve on this CPU, once per job.

use std::marker::PhantomData;

use crate::curve::{Curve, Params};
use crate::field::portable::Portable;
use crate::field::{Field, Modulus};
#[cfg(target_arch = "x86_64")]
use crate::field::{
    packed::Packed,
    simd::{Avx512, Ifma, Multiplier},
};
use crate::int::Int;

/// An instruction set that this CPU has; there is no way to name another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Backend(Instructions);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Instructions {
    #[cfg(target_arch = "x86_64")]
    Ifma,
    #[cfg(target_arch = "x86_64")]
    Avx512,
    Portable,
}

impl Backend {
    #[cfg(test)]
    pub const PORTABLE: Self = Self(Instructions::Portable);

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
        }
    }
}

/// A curve, with one backend's types for its two fields.
pub trait Arithmetic {
    const CURVE: Curve;
    const PARAMS: &'static Params = Self::CURVE.params();
    /// Coordinates, modulo p.
    type Fp: Field;
    /// Scalars, modulo n.
    type Fn: Field;
}

/// Work that is written once, for every `Arithmetic`.
pub trait Job {
    type Output;

    fn run<A: Arithmetic>(self) -> Self::Output;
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

struct OnPortable<C, const WORDS: usize>(PhantomData<C>);

impl<C: NamedCurve, const WORDS: usize> Arithmetic for OnPortable<C, WORDS> {
    const CURVE: Curve = C::CURVE;
    type Fp = Portable<PrimeOf<C>, WORDS>;
    type Fn = Portable<OrderOf<C>, WORDS>;
}

#[cfg(target_arch = "x86_64")]
struct OnVectors<V, C, const LIMBS: usize>(PhantomData<(V, C)>);

#[cfg(target_arch = "x86_64")]
impl<V: Multiplier, C: NamedCurve, const LIMBS: usize> Arithmetic for OnVectors<V, C, LIMBS> {
    const CURVE: Curve = C::CURVE;
    type Fp = Packed<V, PrimeOf<C>, LIMBS>;
    type Fn = Packed<V, OrderOf<C>, LIMBS>;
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

        /// Runs `job` with fields of one lane.
        pub fn dispatch_portable<J: Job>(curve: Curve, job: J) -> J::Output {
            match curve {
                $($(#[$only])? Curve::$curve => job.run::<OnPortable<$curve, $words>>(),)*
            }
        }

        /// Runs `job` on `backend`, or portably if the curve has no vector form.
        pub fn dispatch<J: Job>(backend: Backend, curve: Curve, job: J) -> J::Output {
            #[cfg(target_arch = "x86_64")]
            match curve {
                $($(#[$only])? Curve::$curve => {$(
                    match backend.0 {
                        Instructions::Ifma => return job.run::<OnVectors<Ifma, $curve, $wide>>(),
                        Instructions::Avx512 => {
                            return job.run::<OnVectors<Avx512, $curve, $narrow>>();
                        }
                        Instructions::Portable => {}
                    }
                )?})*
            }
            let _ = backend;
            dispatch_portable(curve, job)
        }
    };
}

// Limbs with IFMA, or without.
dispatch_table! {
    P192: 3 words, 4 or 7 limbs;
    P224: 4 words, 5 or 8 limbs;
    P256: 4 words, 5 or 9 limbs;
    P384: 6 words, 8 or 14 limbs;
    P521: 9 words;
    Secp192k1: 3 words;
    Secp256k1: 4 words, 5 or 9 limbs;
    BrainpoolP256r1: 4 words;
    #[cfg(test)] Toy: 1 words, 1 or 1 limbs;
}
