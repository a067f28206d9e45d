//! SHA-256 (FIPS 180-4) of sixteen messages side by side.
//!
//! The steps are plain loops over the lanes, which the compiler turns into vector instructions
//! once they are inlined into a function that may use them.

use std::array::from_fn;

pub const LANES: usize = 16;

pub type Block = [u8; 64];
/// One word of each message.
type Words = [u32; LANES];
type State = [Words; 8];

/// Sections 5.3.3 and 4.2.2.
const INITIAL: [u32; 8] = roots_of_primes(2);
const K: [u32; 64] = roots_of_primes(3);

/// Vector instructions that this CPU has; there is no way to name others.
#[derive(Clone, Copy, Debug)]
pub struct Vectors {
    /// Safe to call on this CPU.
    compress: unsafe fn(&mut State, [&Block; LANES]),
    /// With fewer lanes busy than this, on average, hashing singly is quicker.
    pub min_lanes: usize,
}

impl Vectors {
    /// The fastest first.
    #[cfg(target_arch = "x86_64")]
    pub fn available() -> impl Iterator<Item = Self> {
        #[target_feature(enable = "avx512f,avx512bw")]
        fn with_avx512(state: &mut State, blocks: [&Block; LANES]) {
            compress(state, blocks);
        }
        #[target_feature(enable = "avx2")]
        fn with_avx2(state: &mut State, blocks: [&Block; LANES]) {
            compress(state, blocks);
        }
        let has_avx512 =
            is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512bw");
        let avx512 = has_avx512.then_some(Self { compress: with_avx512, min_lanes: 4 });
        let has_avx2 = is_x86_feature_detected!("avx2");
        avx512.into_iter().chain(has_avx2.then_some(Self { compress: with_avx2, min_lanes: 8 }))
    }

    #[cfg(not(target_arch = "x86_64"))]
    pub fn available() -> impl Iterator<Item = Self> {
        std::iter::empty()
    }

    /// The CPU's own instructions for SHA-256, which `sha2` uses, beat all but full AVX-512 vectors.
    pub fn best() -> Option<Self> {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("sha") {
            let widest = Self::available().next().filter(|_| is_x86_feature_detected!("avx512bw"));
            return widest.map(|vectors| Self { min_lanes: 12, ..vectors });
        }
        Self::available().next()
    }

    /// Hands `take` the lane and digest of each of at most `LANES` padded messages.
    pub fn hash(self, messages: &[&[Block]], mut take: impl FnMut(usize, &[u8; 32])) {
        let mut state = INITIAL.map(|word| [word; LANES]);
        for step in 0..messages.iter().map(|blocks| blocks.len()).max().unwrap_or(0) {
            let block_of = |lane: usize| messages.get(lane)?.get(step);
            let blocks = from_fn(|lane| block_of(lane).unwrap_or(&[0; 64]));
            #[allow(unsafe_code)]
            // SAFETY: `available` has found the instructions that this function was compiled for.
            unsafe {
                (self.compress)(&mut state, blocks);
            }
            for (lane, blocks) in messages.iter().enumerate() {
                if blocks.len() == step + 1 {
                    let digest: [_; 8] = from_fn(|word| state[word][lane].to_be_bytes());
                    take(lane, digest.as_flattened().try_into().expect("eight words of four"));
                }
            }
        }
    }
}

/// Appends `message` and its padding (section 5.1.1).
pub fn pad(message: &[u8], blocks: &mut Vec<Block>) {
    let start = blocks.len();
    blocks.resize(start + (message.len() + 9).div_ceil(64), [0; 64]);
    let (body, bits) = blocks[start..].as_flattened_mut().split_last_chunk_mut().expect("a block");
    body[..message.len()].copy_from_slice(message);
    body[message.len()] = 0x80;
    *bits = (8 * message.len() as u64).to_be_bytes();
}

/// Section 6.2.2.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
#[allow(clippy::needless_range_loop, reason = "the indices are the standard's")]
fn compress(state: &mut State, blocks: [&Block; LANES]) {
    let mut w = [[0; LANES]; 64];
    w[..16].copy_from_slice(&words_of(blocks));
    for t in 16..64 {
        for lane in 0..LANES {
            let (x, y) = (w[t - 15][lane], w[t - 2][lane]);
            let sigma0 = x.rotate_right(7) ^ x.rotate_right(18) ^ x >> 3;
            let sigma1 = y.rotate_right(17) ^ y.rotate_right(19) ^ y >> 10;
            w[t][lane] = sum([w[t - 16][lane], sigma0, w[t - 7][lane], sigma1]);
        }
    }
    let [mut a, mut b, mut c, mut d, mut e, mut f, mut g, mut h] = *state;
    for t in 0..64 {
        let (mut next_a, mut next_e) = ([0; LANES], [0; LANES]);
        for lane in 0..LANES {
            let [a, b, c, d] = [a[lane], b[lane], c[lane], d[lane]];
            let [e, f, g, h] = [e[lane], f[lane], g[lane], h[lane]];
            let sigma0 = a.rotate_right(2) ^ a.rotate_right(13) ^ a.rotate_right(22);
            let sigma1 = e.rotate_right(6) ^ e.rotate_right(11) ^ e.rotate_right(25);
            let (choice, majority) = ((e & f) ^ (!e & g), (a & b) ^ (a & c) ^ (b & c));
            let t1 = sum([h, K[t], w[t][lane], choice, sigma1]);
            (next_a[lane], next_e[lane]) = (sum([t1, majority, sigma0]), sum([t1, d]));
        }
        [a, b, c, d, e, f, g, h] = [next_a, a, b, c, next_e, e, f, g];
    }
    let before = *state;
    *state = [a, b, c, d, e, f, g, h];
    for (word, &before) in state.as_flattened_mut().iter_mut().zip(before.as_flattened()) {
        *word = word.wrapping_add(before);
    }
}

/// Transposes by four perfect shuffles. Plain indexing would compile to slow gathers.
#[inline(always)]
fn words_of(blocks: [&Block; LANES]) -> [Words; 16] {
    let (blocks, mut words) = (blocks.map(|block| *block), [[0; LANES]; 16]);
    let in_order = blocks.as_flattened().as_chunks().0;
    for (word, bytes) in words.as_flattened_mut().iter_mut().zip(in_order) {
        *word = u32::from_be_bytes(*bytes);
    }
    for _ in 0..4 {
        let deck = words;
        let (top, bottom) = deck.as_flattened().split_at(8 * LANES);
        for (at, pair) in words.as_flattened_mut().as_chunks_mut().0.iter_mut().enumerate() {
            *pair = [top[at], bottom[at]];
        }
    }
    words
}

#[inline(always)]
fn sum<const N: usize>(terms: [u32; N]) -> u32 {
    terms.iter().fold(0, |sum, &term| sum.wrapping_add(term))
}

/// The first 32 bits after the point, in the roots of the first `N` primes.
const fn roots_of_primes<const N: usize>(degree: u32) -> [u32; N] {
    let (mut fractions, mut found, mut number) = ([0; N], 0, 2_u128);
    while found < N {
        let mut factor = 2;
        while number % factor != 0 {
            factor += 1;
        }
        if factor == number {
            let (mut root, mut bit) = (0_u128, 1 << 36);
            while bit > 0 {
                if (root | bit).pow(degree) <= number << (32 * degree) {
                    root |= bit;
                }
                bit >>= 1;
            }
            fractions[found] = root as u32;
            found += 1;
        }
        number += 1;
    }
    fractions
}
