//! The keys that records carry. Devices repeat theirs, and a compressed one costs a square root,
//! so what a key's bytes mean is remembered from batch to batch.

use foldhash::HashMap;

use crate::reason::{Refusal, Result};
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
    readings: HashMap<AsCarried, Result<Vec<Key>>>,
    bytes: usize,
}

impl CarriedKeys {
    /// Every key that the signer's own can mean, if it has one.
    #[inline]
    pub(crate) fn of(&mut self, signer: &Signer) -> Result<Option<&[Key]>> {
        signer.public_key.as_ref().map(|bytes| self.read(bytes, signer.parameters)).transpose()
    }

    fn read(&mut self, bytes: &[u8], stated: Parameters) -> Result<&[Key]> {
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
mod tests;
