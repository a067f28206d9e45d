//! SHA-256 or SHA-512 (FIPS 180-4) of sixteen messages side by side.
//!
//! The steps are plain loops over the lanes, which the compiler turns into vector instructions
//! once they are inlined into a function that may use them.

use std::array::from_fn;

use super::Hash;
use super::words::{INITIAL, K, Word};

pub const LANES: usize = 16;

/// One word of each message.
type Words<W> = [W; LANES];
type State<W> = [Words<W>; 8];
/// One block of each message.
type Blocks<'a> = [&'a [u8]; LANES];

/// Vector instructions that this CPU has; there is no way to name others.
#[derive(Clone, Copy, Debug)]
pub struct Vectors<W> {
    /// Safe to call on this CPU.
    compress: unsafe fn(&mut State<W>, Blocks),
    /// With fewer lanes busy than this, on average, hashing singly is quicker.
    pub min_lanes: usize,
}

impl<W: Word> Vectors<W> {
    /// The fastest first.
    #[cfg(target_arch = "x86_64")]
    pub fn available() -> impl Iterator<Item = Self> {
        #[target_feature(enable = "avx512f,avx512bw")]
        fn with_avx512<W: Word>(state: &mut State<W>, blocks: Blocks) {
            compress(state, blocks);
        }
        #[target_feature(enable = "avx2")]
        fn with_avx2<W: Word>(state: &mut State<W>, blocks: Blocks) {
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
        if W::HASH == Hash::Sha256 && is_x86_feature_detected!("sha") {
            let widest = Self::available().next().filter(|_| is_x86_feature_detected!("avx512bw"));
            return widest.map(|vectors| Self { min_lanes: 12, ..vectors });
        }
        Self::available().next()
    }

    /// Hands `take` the lane and digest of each of at most `LANES` padded messages.
    pub fn hash(self, messages: &[&[u8]], mut take: impl FnMut(usize, &[u8])) {
        let (mut state, size) = (INITIAL.map(|word| [W::leading(word); LANES]), W::BLOCK_BYTES);
        for start in
            (0..messages.iter().map(|padded| padded.len()).max().unwrap_or(0)).step_by(size)
        {
            let block_of = |lane: usize| messages.get(lane)?.get(start..start + size);
            let blocks = from_fn(|lane| block_of(lane).unwrap_or(&[0; 128][..size]));
            #[allow(unsafe_code)]
            // SAFETY: `available` has found the instructions that this function was compiled for.
            unsafe {
                (self.compress)(&mut state, blocks);
            }
            for (lane, padded) in messages.iter().enumerate() {
                if padded.len() == start + size {
                    let digest = &mut [0; 64][..size / 2];
                    for (bytes, words) in digest.chunks_exact_mut(size_of::<W>()).zip(&state) {
                        words[lane].write(bytes);
                    }
                    take(lane, digest);
                }
            }
        }
    }
}

/// Appends the message that is made of these `parts`, and its padding (section 5.1).
#[inline]
pub fn pad<W: Word>(parts: &[&[u8]], padded: &mut Vec<u8>) {
    let start = padded.len();
    parts.iter().for_each(|part| padded.extend_from_slice(part));
    let length = padded.len() - start;
    padded.push(0x80);
    padded.resize(start + (length + 1 + 2 * size_of::<W>()).next_multiple_of(W::BLOCK_BYTES), 0);
    *padded.last_chunk_mut().expect("a block") = (8 * length as u64).to_be_bytes();
}

/// Sections 6.2.2 and 6.4.2.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
#[allow(clippy::needless_range_loop, reason = "the indices are the standard's")]
fn compress<W: Word>(state: &mut State<W>, blocks: Blocks) {
    let mut w = [[W::default(); LANES]; 80];
    w[..16].copy_from_slice(&words_of(blocks));
    for t in 16..W::ROUNDS {
        for lane in 0..LANES {
            let (x, y) = (w[t - 15][lane], w[t - 2][lane]);
            let (sigma0, sigma1) =
                (small_sigma(x, W::SMALL_SIGMAS[0]), small_sigma(y, W::SMALL_SIGMAS[1]));
            w[t][lane] = sum([w[t - 16][lane], sigma0, w[t - 7][lane], sigma1]);
        }
    }
    let [mut a, mut b, mut c, mut d, mut e, mut f, mut g, mut h] = *state;
    for t in 0..W::ROUNDS {
        let (mut next_a, mut next_e) = ([W::default(); LANES], [W::default(); LANES]);
        for lane in 0..LANES {
            let [a, b, c, d] = [a[lane], b[lane], c[lane], d[lane]];
            let [e, f, g, h] = [e[lane], f[lane], g[lane], h[lane]];
            let (sigma0, sigma1) =
                (large_sigma(a, W::LARGE_SIGMAS[0]), large_sigma(e, W::LARGE_SIGMAS[1]));
            let (choice, majority) = ((e & f) ^ (!e & g), (a & b) ^ (a & c) ^ (b & c));
            let t1 = sum([h, W::leading(K[t]), w[t][lane], choice, sigma1]);
            (next_a[lane], next_e[lane]) = (sum([t1, majority, sigma0]), sum([t1, d]));
        }
        [a, b, c, d, e, f, g, h] = [next_a, a, b, c, next_e, e, f, g];
    }
    let before = *state;
    *state = [a, b, c, d, e, f, g, h];
    for (word, &before) in state.as_flattened_mut().iter_mut().zip(before.as_flattened()) {
        *word = word.plus(before);
    }
}

/// Transposes by four perfect shuffles. Plain indexing would compile to slow gathers.
#[inline(always)]
fn words_of<W: Word>(blocks: Blocks) -> [Words<W>; 16] {
    let mut words = [[W::default(); LANES]; 16];
    for (words, block) in words.iter_mut().zip(blocks) {
        for (word, bytes) in
            words.iter_mut().zip(block[..W::BLOCK_BYTES].chunks_exact(size_of::<W>()))
        {
            *word = W::read(bytes);
        }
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
fn small_sigma<W: Word>(word: W, [first, second, shift]: [u32; 3]) -> W {
    word.rotated(first) ^ word.rotated(second) ^ word >> shift
}

#[inline(always)]
fn large_sigma<W: Word>(word: W, [first, second, third]: [u32; 3]) -> W {
    word.rotated(first) ^ word.rotated(second) ^ word.rotated(third)
}

#[inline(always)]
fn sum<W: Word, const N: usize>(terms: [W; N]) -> W {
    terms.iter().fold(W::default(), |sum, &term| sum.plus(term))
}
