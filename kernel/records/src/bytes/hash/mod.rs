//! The hash functions, under their hashlib names where they have one.

mod lanes;
mod queue;
mod words;

use sha2::Digest as _;

pub use queue::HashQueue;

use super::fields::Field;
use crate::reason::{Reason, Result};

/// The output of a hash function.
pub struct Digest {
    bytes: [u8; 64],
    length: usize,
}

impl Digest {
    fn new(digest: &[u8]) -> Self {
        let mut bytes = [0; 64];
        bytes[..digest.len()].copy_from_slice(digest);
        Self { bytes, length: digest.len() }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.length]
    }
}

macro_rules! hashes {
    ($($variant:ident $name:literal $function:ty,)*) => {
        /// A hash function.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Hash {
            $($variant,)*
        }

        impl Hash {
            const ALL: &[Self] = &[$(Self::$variant,)*];
            pub const NAMES: &[&str] = &[$($name,)*];

            pub fn length(self) -> usize {
                match self {
                    $(Self::$variant => <$function>::output_size(),)*
                }
            }

            #[inline]
            pub fn of(self, message: &[u8]) -> Digest {
                match self {
                    $(Self::$variant => Digest::new(&<$function>::digest(message)),)*
                }
            }
        }
    };
}

/// SHA-256 of the SHA-256, from devices whose signer hashes the digest that it is given.
struct Sha256d;

impl Sha256d {
    fn output_size() -> usize {
        sha2::Sha256::output_size()
    }

    fn digest(message: &[u8]) -> [u8; 32] {
        sha2::Sha256::digest(sha2::Sha256::digest(message)).into()
    }
}

hashes! {
    Sha256 "sha256" sha2::Sha256,
    Sha1 "sha1" sha1::Sha1,
    Sha224 "sha224" sha2::Sha224,
    Sha384 "sha384" sha2::Sha384,
    Sha512 "sha512" sha2::Sha512,
    Sha512_224 "sha512_224" sha2::Sha512_224,
    Sha512_256 "sha512_256" sha2::Sha512_256,
    Sha3_224 "sha3_224" sha3::Sha3_224,
    Sha3_256 "sha3_256" sha3::Sha3_256,
    Sha3_384 "sha3_384" sha3::Sha3_384,
    Sha3_512 "sha3_512" sha3::Sha3_512,
    Sha256d "sha256d" Sha256d,
}

impl Hash {
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    /// Takes the standards' spellings too, such as SHA-256 and SHA-512/256.
    pub fn from_name(name: &str) -> Option<Self> {
        fn letters(name: &str) -> impl Iterator<Item = u8> {
            name.bytes().filter(|byte| !b"-_/".contains(byte)).map(|byte| byte.to_ascii_lowercase())
        }
        // The exact spelling is much quicker to find.
        let all = || Self::ALL.iter().copied();
        let exact = all().find(|hash| hash.name() == name);
        exact.or_else(|| all().find(|hash| letters(hash.name()).eq(letters(name))))
    }

    pub(crate) fn check_length(self, digest: &[u8]) -> Result<()> {
        let (length, expected) = (digest.len(), self.length());
        let detail =
            || format!("digest_hex has {length} bytes, but {} gives {expected}", self.name());
        if length == expected { Ok(()) } else { Err(Reason::BadField.because(detail())) }
    }

    pub fn read(field: Field) -> Result<Self> {
        field.choice(Self::from_name, Reason::UnknownHash, Self::NAMES.iter().copied())
    }
}
