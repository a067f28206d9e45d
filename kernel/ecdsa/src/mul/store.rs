//! Points kept by index, so that any lane can load any of them.

use std::marker::PhantomData;

use crate::field::prefetch::{Level, prefetch};
use crate::field::{Field, MOST_LANES, lanes_where};
use crate::point::Affine;

pub struct Store<F> {
    words: Vec<u64>,
    field: PhantomData<F>,
}

/// A point of a `Store`, or its negative.
#[derive(Clone, Copy, Default)]
pub struct Member(u32);

impl Member {
    pub fn at(index: usize) -> Self {
        Self(u32::try_from(2 * index).expect("a batch is far smaller"))
    }

    #[inline(always)]
    fn start<F: Field>(self) -> usize {
        (self.0 / 2) as usize * Affine::<F>::WORDS
    }

    pub fn negated_if(self, negate: bool) -> Self {
        Self(self.0 ^ u32::from(negate))
    }
}

impl<F: Field> Store<F> {
    pub fn new() -> Self {
        Self { words: Vec::new(), field: PhantomData }
    }

    /// Appends every lane of `points`, and gives the index of the first.
    pub fn extend(&mut self, points: &[Affine<F>]) -> usize {
        let first = self.words.len() / Affine::<F>::WORDS;
        self.words.reserve(points.len() * F::LANES * Affine::<F>::WORDS);
        F::compiled(
            #[inline(always)]
            || {
                for point in points {
                    point.store(
                        #[inline(always)]
                        |_, words| self.words.extend_from_slice(words),
                    );
                }
            },
        );
        first
    }

    pub fn words(&self, index: usize) -> &[u64] {
        &self.words[index * Affine::<F>::WORDS..][..Affine::<F>::WORDS]
    }

    #[inline(always)]
    pub fn prefetch(&self, member: Member) {
        prefetch(self.words.as_ptr().wrapping_add(member.start::<F>()), Level::First);
    }

    /// Loads one of the `members` into each lane.
    #[inline(always)]
    pub fn load_lanes(&self, members: &[Member]) -> Affine<F> {
        let members = &members[..F::LANES];
        let negative = lanes_where(members.iter().map(|member| member.0 & 1 == 1));
        Affine::load(
            #[inline(always)]
            |lane| &self.words[members[lane].start::<F>()..][..Affine::<F>::WORDS],
            negative,
        )
    }

    /// Spare lanes repeat the last of the `members`.
    pub fn load(&self, members: &[Member]) -> Affine<F> {
        let padded: [Member; MOST_LANES] =
            std::array::from_fn(|lane| members[lane.min(members.len() - 1)]);
        F::compiled(
            #[inline(always)]
            || self.load_lanes(&padded),
        )
    }
}
