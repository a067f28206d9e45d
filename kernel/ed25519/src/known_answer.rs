//! A signature by OpenSSL, with which each backend is checked before its first use.

use std::sync::Mutex;

use sigfleet_arithmetic::int::hex;
use sigfleet_arithmetic::mul::sums::VECTORS_FOR_ROUNDS;
use sigfleet_arithmetic::{Backend, Curve, CurveOps};
use sigfleet_ecdsa::Verifier;

use crate::{Batch, PublicKey, verify};

// Each as a little-endian number. The message is empty.
const KEY: &str = "6d4bd7e942fa785d5ce7435787f80f676a4f111eddcb55e95576632ced04cec0";
const SIGNATURE: &str = "025097738c5206cd55a1786fc5b85bee61b6ccf3767f18ba4de5882a4d93d358\
     c9e280cf53343ac80663e298b049b82c70d82b2fb5109603deb2b42a96276438";
const DIGEST: &str = "6bd588aecd7ecbc7663c053c56fd9f438bfce0c7312a0d4ea0cda8aaf9a63008\
     b3b670df86d59195241c3cc2a72031b598b5b32a14b0035bf9cd22886e9ac568";

pub fn passes_self_test(backend: Backend) -> bool {
    static PASSED: Mutex<Vec<Backend>> = Mutex::new(Vec::new());
    let Ok(mut passed) = PASSED.lock() else { return false };
    // So many signatures take the affine rounds, which give nearly every verdict.
    let for_rounds = VECTORS_FOR_ROUNDS * CurveOps::new(backend, Curve::W25519).lanes();
    if !passed.contains(&backend)
        && passes(backend, 2, 0)
        && passes(backend, for_rounds, usize::MAX)
    {
        passed.push(backend);
    }
    passed.contains(&backend)
}

/// Whether `count` copies hold, but for the last, which has another digest.
fn passes(backend: Backend, count: usize, key_table_bytes: usize) -> bool {
    let [key, signature, digest] = [KEY, SIGNATURE, DIGEST].map(|text| hex(text).to_le_bytes());
    let Ok(key) = PublicKey::new(key.first_chunk().expect("an Int is wider")) else { return false };
    let mut batch = Batch::default();
    for number in 1..=count {
        let index = batch.push(key, signature.first_chunk().expect("an Int is wider"));
        batch.set_digest(index, if number < count { &digest } else { &signature });
    }
    let holds = verify(&batch, &Verifier::new(backend, key_table_bytes));
    holds.into_iter().eq((1..=count).map(|number| number < count))
}
