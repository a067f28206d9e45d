//! Public keys, which are checked more strictly than OpenSSL does.

use crypto_bigint::modular::ConstMontyForm;
use crypto_bigint::{U256, const_monty_params};

use crate::forms::{D, Encoding, SIGN_BIT, words_of};
use crate::squares::is_square;

const_monty_params!(
    Prime,
    U256,
    "7fffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffed"
);
type Residue = ConstMontyForm<Prime, { U256::LIMBS }>;

/// Points of order 8 have this y, or its negative.
const Y_OF_ORDER_8: U256 =
    U256::from_be_hex("05fc536d880238b13933c6d305acdfd5f098eff289f4c345b027b2c28f95e826");

/// The one encoding of a point whose order is a multiple of L.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PublicKey(pub(crate) Encoding);

/// Why 32 bytes are no key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyError {
    /// y is not below p, so the same key has other bytes too.
    NotCanonical,
    /// Anyone can sign for such a key.
    SmallOrder,
    NotOnCurve,
}

impl PublicKey {
    pub fn new(bytes: &[u8; 32]) -> Result<Self, KeyError> {
        let encoding @ [a, b, c, top] = words_of(bytes);
        let number = U256::from_words([a, b, c, top & !SIGN_BIT]);
        let y = Residue::new(&number);
        let yy = y.square();
        // x² = (y² − 1)/(dy² + 1), which is a square if this product is.
        let product = (yy - Residue::ONE) * (Residue::new(&D.resize()) * yy + Residue::ONE);
        if y.retrieve() != number {
            Err(KeyError::NotCanonical)
        } else if [Residue::ZERO, Residue::ONE, Residue::new(&Y_OF_ORDER_8).square()].contains(&yy)
        {
            Err(KeyError::SmallOrder)
        } else if is_square(&product.retrieve(), Residue::MODULUS.as_ref()) {
            Ok(Self(encoding))
        } else {
            Err(KeyError::NotOnCurve)
        }
    }

    pub fn to_bytes(self) -> [u8; 32] {
        self.0.map(u64::to_le_bytes).as_flattened().try_into().expect("four words of eight")
    }
}
