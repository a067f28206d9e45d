//! The checks of `make fuzz`, on samples that are damaged at random.

mod checks;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

fn on_damaged_samples(folder: &str, check: fn(&[u8])) {
    let files = std::fs::read_dir(format!("{}/tests/samples/{folder}", env!("CARGO_MANIFEST_DIR")));
    let mut samples: Vec<_> =
        files.unwrap().map(|file| std::fs::read(file.unwrap().path()).unwrap()).collect();
    samples.sort();
    let mut rng = StdRng::seed_from_u64(4180);
    for _ in 0..10_000 {
        let mut data = samples.choose(&mut rng).unwrap().clone();
        for _ in 0..rng.random_range(0..4) {
            let at = rng.random_range(0..=data.len());
            let end = data.len().min(at + rng.random_range(0..3));
            match rng.random_range(0..8) {
                0 => data.truncate(at),
                1..4 => drop(data.splice(at..end, [rng.random::<u8>()])),
                _ => drop(data.splice(at..end, b"\"\\{}[],;|.\r\n\t 0".choose(&mut rng).copied())),
            }
        }
        assert!(std::panic::catch_unwind(|| check(&data)).is_ok(), "{}", data.escape_ascii());
    }
}

#[test]
fn json() {
    on_damaged_samples("json", checks::json);
}

#[test]
fn framing() {
    on_damaged_samples("framing", checks::framing);
}

#[test]
fn envelopes() {
    on_damaged_samples("envelopes", checks::envelopes);
}

#[test]
fn keyring() {
    on_damaged_samples("keyring", checks::keyring);
}
