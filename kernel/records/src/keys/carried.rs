//! The keys that records carry. Devices repeat theirs, and a compressed one costs a square root,
//! so what a key's bytes mean is remembered from batch to batch.

use foldhash::HashMap;

use crate::reason::Refusal;
use crate::schemes;
use crate::schemes::interface::{Curve, Key, Parameters, SchemeId, Signer};

/// Enough for some 20,000 keys. The cache is emptied when it is full.
const MAX_BYTES: usize = 8 << 20;
/// About what a key takes besides its own bytes.
const BYTES_PER_KEY: usize = 320;

/// A key's bytes, and its stated scheme and curve.
type AsCarried = (Vec<u8>, Option<SchemeId>, Option<Curve>);

/// A cache of decoded keys. It never changes a verdict, since decoding does not depend on trust.
#[derive(Default)]
pub struct CarriedKeys {
    readings: HashMap<AsCarried, Result<Vec<Key>, Refusal>>,
    bytes: usize,
}

impl CarriedKeys {
    /// Every key that the signer's own can mean, if it has one.
    #[inline]
    pub(crate) fn of(&mut self, signer: &Signer) -> Result<Option<&[Key]>, Refusal> {
        signer.public_key.as_ref().map(|bytes| self.read(bytes, signer.parameters)).transpose()
    }

    fn read(&mut self, bytes: &[u8], stated: Parameters) -> Result<&[Key], Refusal> {
        if self.bytes > MAX_BYTES {
            self.readings.clear();
            self.bytes = 0;
        }
        let readings = self
            .readings
            .entry((bytes.to_vec(), stated.scheme, stated.curve))
            .or_insert_with(|| {
                self.bytes += BYTES_PER_KEY + bytes.len();
                schemes::read_key(bytes, stated)
            });
        readings.as_deref().map_err(Refusal::clone)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_keys_takes_bounded_memory_and_changes_no_reading() {
        let on = |curve| Parameters { curve, ..Parameters::default() };
        // The generator of P-256.
        let point =
            const_hex::decode("036b17d1f2e12c4247f8bce6e563a440f277037d812deb33a0f4a13945d898c296");
        let key = schemes::read_key(&point.unwrap(), on(Some("P-256"))).unwrap();
        let (mut carried, spki) = (CarriedKeys::default(), key[0].data.to_bytes());
        for number in 0..3 * MAX_BYTES / 4096 {
            let junk = [&number.to_be_bytes()[..], &[0; 4088]].concat();
            assert!(carried.read(&junk, on(None)).is_err());
            assert!(carried.read(&spki, on(None)) == Ok(&key[..]));
            assert!(carried.read(&spki, on(Some("P-384"))).is_err());
            assert!(carried.readings.len() <= MAX_BYTES / 4096);
        }
    }
}
