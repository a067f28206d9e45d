//! Signatures by OpenSSL, with which each backend and algorithm is checked on each curve before its
//! first use. That catches a faulty CPU, emulator or build.

use sigfleet_arithmetic::Curve;
use sigfleet_arithmetic::int::hex;

use crate::batch::Batch;
use crate::key::PublicKey;

const DIGEST: &[u8; 32] = b"sigfleet known answer, 32 bytes.";
const OTHER_DIGEST: &[u8; 32] = b"Sigfleet known answer, 32 bytes.";

/// `count` copies of a signature, which holds in all but the last: that has another digest.
pub fn batch(curve: Curve, signature: [&str; 4], count: usize, hint: u8) -> Option<Batch> {
    let [x, y, r, s] = signature.map(hex);
    let (key, mut batch) = (PublicKey::new(curve, x, y).ok()?, Batch::default());
    for number in 1..=count {
        batch.push(&key, if number < count { DIGEST } else { OTHER_DIGEST }, r, s, Some(hint));
    }
    Some(batch)
}

/// A key's x and y, and its r and s for `DIGEST`.
pub fn known_signature(curve: Curve) -> [&'static str; 4] {
    match curve {
        Curve::P192 => [
            "b96b82e7d13fc4d63b2d8dea17d334123c0ddbe3ef69f380",
            "ff8e8754a113fda229294516136f935a50a3198cfb9d0ee5",
            "8b6ee41a59a91826f3b0217848a04af02d3c114860077f62",
            "b850cf70b989818a8af54b86ab8c9897f31e802ec34c88c",
        ],
        Curve::P224 => [
            "458465e04d756304c85de7eef009a416f26c4b5b9930f18ff161ea1d",
            "17f59b9387285d4c85045a1100458c64582fa571bb27ca9bb86e85be",
            "ecf8ab81702433357ba2fe1b2dd5bde3957e56ca2e7a1227c429e25",
            "7058a7b90da0487c8d7b14ac3d0457d5ebdca72113faf04d7297209e",
        ],
        Curve::P256 => [
            "858bd63962aff10b962bb9c3aa27d6e64a3b7b9bfccefde93b37b4b3427aaba5",
            "7a69fb1919bf857d580c0930cb820ad5b3b0d7211438b6d87e90624d7dca4550",
            "9716f79690106381e8736cefacd3577578652558498fd24715b8e8d90c36477a",
            "74d2f493febfebefa089d10b860e8132e31abf72c67ead7bc7350950122b7d95",
        ],
        Curve::P384 => [
            "56777d56bac117f3864c42cecd0c30676006e06a46d9b0d5f03f6ed5a5c7b362c7\
             cdcec6242369f98614b18104ea06bc",
            "edad01e5c7b6407f7cb8ea388ae94018a6862e23a7c469e009680f5a13d4fc8aec\
             7fd4fb5e4680c71b854e7332005032",
            "58bd53910fb4ff144d789ffc52d81a1bb3b8a00f10bf07a666bf5303c05de76e76\
             3ddcb637a9f2aaaf1fbb4f36c78481",
            "6357c9d9c697d354ee2a65acbe203ee49bcb2a0b6750c29fc28302d594bda4abd8\
             d1e8cdbcbf728b0d3c3dbdc3e343c1",
        ],
        Curve::P521 => [
            "0115703875192cded119a9c473ab303e1e14e14e75d5cbca2ebb63bd1d2bdb40ae\
             47bb0d72d6a1d36a0fea0821ba357968acf2cde7e001e0008490639fe8caef130f",
            "017470890844479362dee757ec43e22e5f572b5d8b78b0d541758d39bf0d73595d\
             43d2215abfcf76d9e3c25b277a1146313c1543bf5433ad78648740707b457f9006",
            "1008fc2a6cbb3d50667f20831967cc068d305e1a4b0d97e31749dd4bb2e44d0f5e\
             a317d0ffcc3a65639f55d7ab98f248b743be4539fd17c51e1293257c3d3ec28b0",
            "147ccf75a9c89fe69dc986f898a73f06f6a22e635bec0a7d6f54ef45a7531046a2\
             0fc93119339c474a64cbb18a5360e87b4d0a2986cb0f49305104ccb76560bc1c0",
        ],
        Curve::Secp192k1 => [
            "13aa2886710779b93b2ebac4924faa7190e71c94ff7d7de6",
            "6b0d25f3f876b0d72d4e20f99c8c15b95cae170e57bf993a",
            "b90cf98868072e51830c4ea87efb7322548c9a944b2a3ed1",
            "21270ea58c981c2f8c92966fa68ff674f58e5b281a4a4117",
        ],
        Curve::Secp224k1 => [
            "6bfbc190bad57aea46af4adb9c3f4fd310797121e9d0b8b24e96bf42",
            "2ddedee08a3d18e357103827c65b12ae69ca289d914fb2b6ed674d57",
            "a9e9c85a5ea04433313d2024490457753768c4fb5ab24fd920586cd1",
            "c5b93fada2afd024151656a816517ddd0d3823d353438234db0d55c0",
        ],
        Curve::Secp256k1 => [
            "287ce1341410a11c1e2b26998785524b8ec69da0edba3e6a99d5b689ae7b7e2c",
            "a3c15f96f4accee22f82dae059bf5d6f0a9ee18f7b1df1a3dc9b828b9cb9e707",
            "5ec5a2e20ba854054f8eff6a5458fba9c698950193be77b912c6fcb5d141ae32",
            "67fe9261eb0f8f798225fd87cfa1fb2a9227ec21c228703e2d256b959dcaf581",
        ],
        Curve::BrainpoolP256r1 => [
            "2573fadafdd1a3b0119e7e4f5a2bdb123a829e8de5e6375855d32639fd016671",
            "98ad8c20bbd57a723a7700fd419369fba177e5cb59ee5a823e2a6b445e0d55a5",
            "39e29c83b470c35706621cd35eba20400baa7ee3cfd7b6ed4dcb8cc64b2d4f56",
            "99b91ff970e336bfaa402af1cfb373b0fd194279b6fa3f3d8d0195f2a78b351b",
        ],
        Curve::BrainpoolP384r1 => [
            "6057ad6eac0e1fcfc46e56c714a6272253121920186485c6\
             6c6cc46a80ebef00ab7c1f0d51ad5f517949ee1e6aadf690",
            "66a419771b0f8c66304f224ba5da74360410e1df28933a2a\
             0343e2e1c139b6efbc9d1644321041ebc84f4f0b50e6c904",
            "83bc7ec269065f389f70b6ddead8d4fec9c0f6cdb3ec237f\
             bbe36ab0ba57a86ff60789c0ad4b7daa37d453db2f8f894b",
            "282358171d2a27ef2ab8a5230c30d83698152510856c9bf4\
             4ac2af853dd395aa627faeb05e071a21f444fdf7e25ffedb",
        ],
        _ => unreachable!("no ECDSA key is on this curve, and tests call `verify_untested`"),
    }
}
