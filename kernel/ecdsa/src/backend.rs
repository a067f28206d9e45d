//! Chooses the field types for a curve on this CPU, once per job.

use std::marker::PhantomData;

use crate::curve::{Curve, Params};
#[cfg(target_arch = "x86_64")]
use crate::field::ifma::{self, Ifma};
use crate::field::portable::Portable;
use crate::field::{Field, Modulus};
use crate::int::Int;

/// An instruction set that this CPU has; there is no way to name another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Backend {
    is_ifma: bool,
}

impl Backend {
    pub const PORTABLE: Self = Self { is_ifma: false };

    pub fn ifma() -> Option<Self> {
        #[cfg(target_arch = "x86_64")]
        if ifma::is_supported() {
            return Some(Self { is_ifma: true });
        }
        None
    }

    /// All that this CPU has, the fastest first.
    pub fn available() -> impl Iterator<Item = Self> {
        Self::ifma().into_iter().chain([Self::PORTABLE])
    }

    pub fn name(self) -> &'static str {
        if self.is_ifma { "ifma" } else { "portable" }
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
struct OnIfma<C, const LIMBS: usize>(PhantomData<C>);

#[cfg(target_arch = "x86_64")]
impl<C: NamedCurve, const LIMBS: usize> Arithmetic for OnIfma<C, LIMBS> {
    const CURVE: Curve = C::CURVE;
    type Fp = Ifma<PrimeOf<C>, LIMBS>;
    type Fn = Ifma<OrderOf<C>, LIMBS>;
}

macro_rules! dispatch_table {
    ($($(#[$only:meta])? $curve:ident: $words:literal words $(, $limbs:literal limbs)?;)*) => {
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
            if backend.is_ifma {
                match curve {
                    $($(#[$only])? Curve::$curve => {
                        $(return job.run::<OnIfma<$curve, $limbs>>();)?
                    })*
                }
            }
            let _ = backend;
            dispatch_portable(curve, job)
        }
    };
}

dispatch_table! {
    P192: 3 words, 4 limbs;
    P224: 4 words, 5 limbs;
    P256: 4 words, 5 limbs;
    P384: 6 words;
    P521: 9 words;
    Secp192k1: 3 words;
    Secp256k1: 4 words, 5 limbs;
    BrainpoolP256r1: 4 words;
    #[cfg(test)] Toy: 1 words, 1 limbs;
}
