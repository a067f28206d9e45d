use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;

/// Every message must get its digest, once, on every instruction set.
fn check(lengths: impl Iterator<Item = usize> + Clone, min_lanes: Option<usize>, rng: &mut StdRng) {
    check_with::<u32>(lengths.clone(), min_lanes, rng);
    check_with::<u64>(lengths, min_lanes, rng);
}

fn check_with<W: Word>(
    lengths: impl Iterator<Item = usize>,
    min_lanes: Option<usize>,
    rng: &mut StdRng,
) {
    let messages: Vec<Vec<u8>> =
        lengths.map(|length| (0..length).map(|_| rng.random()).collect()).collect();
    let expected: Vec<_> =
        messages.iter().map(|message| W::HASH.of(message).bytes().to_vec()).enumerate().collect();
    for mut vectors in Vectors::<W>::available().map(Some).chain([None]) {
        if let Some((vectors, min_lanes)) = vectors.as_mut().zip(min_lanes) {
            vectors.min_lanes = min_lanes;
        }
        let (mut queue, mut found) = (HashQueue { vectors, ..HashQueue::default() }, vec![]);
        let mut take = |index, digest: &[u8]| found.push((index, digest.to_vec()));
        for (index, message) in messages.iter().enumerate() {
            let (head, tail) = message.split_at(message.len() / 3);
            queue.push(index, W::HASH, &[head, tail], &mut take);
        }
        queue.flush(take);
        found.sort();
        assert_eq!(found, expected, "{:?}", W::HASH);
    }
}

#[test]
fn lanes_agree_with_sha2_at_every_length_and_fill() {
    let mut rng = StdRng::seed_from_u64(180);
    for length in 0..=260 {
        for fill in 1..=LANES {
            check(std::iter::repeat_n(length, fill), Some(1), &mut rng);
        }
    }
}

#[test]
fn messages_of_mixed_lengths_get_their_own_digests() {
    let mut rng = StdRng::seed_from_u64(256);
    for (count, max_bits) in [(0, 1), (7, 15), (40, 10), (3 * MAX_MESSAGES, 8), (400, 15)] {
        let mut length = |_| rng.random_range(0..1 << max_bits) >> rng.random_range(0..8);
        let lengths: Vec<usize> = (0..count).map(&mut length).collect();
        for min_lanes in [None, Some(1)] {
            check(lengths.iter().copied(), min_lanes, &mut rng);
        }
    }
    check(MAX_MESSAGE_BYTES - 20..MAX_MESSAGE_BYTES + 3, None, &mut rng);
}
