//! ECDSA's numbers as bytes, for the reference backend and `explain`.

use sigfleet_ecdsa::Int;
use sigfleet_records::EcdsaBatch;

/// The curve; the key's x and y, e, r and s; and the hint.
pub type SignatureTuple = (&'static str, [Vec<u8>; 5], Option<u8>);

pub fn signatures_in(EcdsaBatch { packed, .. }: &EcdsaBatch) -> Vec<SignatureTuple> {
    let signatures = packed.signatures().map(|signature| {
        let key = packed.key(signature.key);
        let numbers = [&key.x(), &key.y(), &signature.e, &signature.r, &signature.s];
        (key.curve().name(), numbers.map(big_endian), signature.hint)
    });
    signatures.collect()
}

pub fn big_endian(number: &Int) -> Vec<u8> {
    number.to_be_bytes().to_vec()
}
