use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;

#[test]
fn base64_of_every_length_is_read_unless_a_letter_is_foreign() {
    let mut rng = StdRng::seed_from_u64(4648);
    for length in 1..200 {
        let bytes: Vec<u8> = (0..length).map(|_| rng.random()).collect();
        for plain in [general_purpose::STANDARD, general_purpose::URL_SAFE_NO_PAD] {
            let text = plain.encode(&bytes);
            assert_eq!(base64(&text).as_ref(), Ok(&bytes));
            for at in 0..text.len() {
                let foreign = ["*", ",", ".", ":", "@", "[", "`", "{"][rng.random_range(0..8)];
                assert!(base64(&[&text[..at], foreign, &text[at + 1..]].concat()).is_err());
            }
        }
    }
}
