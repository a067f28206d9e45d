use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;

#[test]
fn finds_what_a_plain_search_finds() {
    let mut rng = StdRng::seed_from_u64(64);
    for length in 0..4 * WINDOW {
        for rarity in [3, 20, 255] {
            let bytes: Vec<u8> = (0..length).map(|_| rng.random_range(0..=rarity)).collect();
            let (mut search, mut at) = (Search::new(&bytes, [0, 2]), 0);
            while at <= length {
                let expected = (at..length).find(|&at| matches!(bytes[at], 0 | 2));
                assert_eq!(search.next_from(at), expected.unwrap_or(length), "{bytes:?}");
                at = expected.unwrap_or(length) + [0, 1, 1, 2, 6, 70][rng.random_range(0..6)];
            }
        }
    }
}

#[test]
fn copies_every_run() {
    let text = "plain ASCII for a while, then é€😀 and é€😀é€😀é€😀.";
    let boundaries = || (0..=text.len()).filter(|&at| text.is_char_boundary(at));
    for start in boundaries() {
        for end in boundaries().filter(|&end| end >= start) {
            let mut rewriter = Rewriter::new(text);
            rewriter.keep(start, end);
            rewriter.keep(end, text.len());
            rewriter.keep(0, start);
            assert_eq!(rewriter.finish(), [&text[start..], &text[..start]].concat());
        }
    }
}
