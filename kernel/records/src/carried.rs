//! The keys that records carry. Devices repeat theirs, and a compressed one costs a square root,
//! so what a key's bytes mean is remembered from batch to batch.

use foldhash::HashMap;
use sigfleet_ecdsa::Curve;

use crate::public_key::{self, Key};
use crate::reason::Refusal;
use crate::record::{Scheme, Signer};

/// Enough for some 20,000 keys. The cache is emptied when it is full.
const MAX_BYTES: usize = 8 << 20;
/// About what a key takes besides its own bytes.
const BYTES_PER_KEY: usize = 320;

/// A key's bytes, scheme and stated curve.
type AsCarried = (Vec<u8>, Scheme, Option<Curve>);

/// A cache of decoded keys. It cannot change a verdict: decoding depends on neither trust nor time.
#[derive(Default)]
pub struct CarriedKeys {
    readings: HashMap<AsCarried, Result<Vec<Key>, Refusal>>,
    bytes: usize,
}

impl CarriedKeys {
    /// Every key that the signer's own can mean, if it has one.
    #[inline]
    pub(crate) fn of(&mut self, signer: &Signer) -> Result<Option<&[Key]>, Refusal> {
        let scheme = signer.scheme.unwrap_or(Scheme::Ecdsa);
        signer.public_key.as_ref().map(|bytes| self.read(bytes, scheme, signer.curve)).transpose()
    }

    fn read(
        &mut self,
        bytes: &[u8],
        scheme: Scheme,
        curve: Option<Curve>,
    ) -> Result<&[Key], Refusal> {
        if self.bytes > MAX_BYTES {
            self.readings.clear();
            self.bytes = 0;
        }
        let readings = self.readings.entry((bytes.to_vec(), scheme, curve)).or_insert_with(|| {
            self.bytes += BYTES_PER_KEY + bytes.len();
            public_key::readings(bytes, scheme, curve)
        });
        readings.as_deref().map_err(Refusal::clone)
    }
}

#[cfg(test)]
mod tests {
    use sigfleet_ecdsa::PublicKey;

    use super::*;

    #[test]
    fn a_flood_of_keys_takes_bounded_memory_and_changes_no_reading() {
        let key = [Key::Ecdsa(PublicKey::generator(Curve::P256))];
        let (mut carried, spki) = (CarriedKeys::default(), key[0].to_bytes());
        for number in 0..3 * MAX_BYTES / 4096 {
            let junk = [&number.to_be_bytes()[..], &[0; 4088]].concat();
            assert!(carried.read(&junk, Scheme::Ecdsa, None).is_err());
            assert_eq!(carried.read(&spki, Scheme::Ecdsa, None), Ok(&key[..]));
            assert!(carried.read(&spki, Scheme::Ecdsa, Some(Curve::P384)).is_err());
            assert!(carried.readings.len() <= MAX_BYTES / 4096);
        }
    }
}
