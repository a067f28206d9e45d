//! Sums of many lists of points, one list per lane. Right for any points.

use std::marker::PhantomData;

use super::rounds::{ADDITIONS_PER_ROUND, Addends, Rounds};
use crate::field::prefetch::{Level, prefetch};
use crate::field::{Field, Lanes};
use crate::point::Coefficient;
use crate::point::{Affine, Jacobian};

/// Affine points in the form that any lane can load.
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

    #[inline(always)]
    fn load_lanes(&self, members: &[Member]) -> Affine<F> {
        let members = &members[..F::LANES];
        let negative =
            members.iter().rev().fold(0, |lanes, member| lanes << 1 | member.0 as Lanes & 1);
        Affine::load(
            #[inline(always)]
            |lane| &self.words[members[lane].start::<F>()..][..Affine::<F>::WORDS],
            negative,
        )
    }

    /// Spare lanes repeat the last of the `members`.
    pub fn load(&self, members: &[Member]) -> Affine<F> {
        let padded: [Member; Lanes::BITS as usize] =
            std::array::from_fn(|lane| members[lane.min(members.len() - 1)]);
        F::compiled(
            #[inline(always)]
            || self.load_lanes(&padded),
        )
    }
}

/// Sorts `(list, member)` pairs into `count` lists, and gives the sum of each: a member of the new
/// store, or `None` for infinity.
pub fn sum_lists<F: Field>(
    store: &Store<F>,
    count: usize,
    pairs: &[(u32, Member)],
    a: &Coefficient<F>,
) -> (Store<F>, Vec<Option<Member>>) {
    let mut ends = vec![0u32; count];
    pairs.iter().for_each(|&(list, _)| ends[list as usize] += 1);
    // Longest first: lanes then end at nearly the same time, and those still adding are a prefix.
    let mut order: Vec<usize> = (0..count).filter(|&list| ends[list] > 0).collect();
    order.sort_by_key(|&list| std::cmp::Reverse(ends[list]));
    let lengths: Vec<u32> = order.iter().map(|&list| ends[list]).collect();

    let mut start = 0;
    for &list in &order {
        start += std::mem::replace(&mut ends[list], start);
    }
    let mut members = vec![Member::default(); pairs.len()];
    for &(list, member) in pairs {
        members[ends[list as usize] as usize] = member;
        ends[list as usize] += 1;
    }
    let mut rest = &members[..];
    let lists: Vec<&[Member]> =
        lengths.iter().filter_map(|&length| rest.split_off(..length as usize)).collect();

    let (mut sums, mut found) = (Store::new(), vec![None; count]);
    let mut spoiled = Vec::new();
    for (lists, order) in lists.chunks(ADDITIONS_PER_ROUND).zip(order.chunks(ADDITIONS_PER_ROUND)) {
        let (points, spoiled_lanes) = sum_in_rounds(store, lists);
        let first = sums.extend(&points);
        for (position, (&list, &number)) in lists.iter().zip(order).enumerate() {
            found[number] = Some(Member::at(first + position));
            if spoiled_lanes[position / F::LANES] >> (position % F::LANES) & 1 == 1 {
                spoiled.push((list, number));
            }
        }
    }

    let points: Vec<_> =
        spoiled.chunks(F::LANES).map(|lanes| sum_completely(store, lanes, a)).collect();
    let (points, infinite) = Jacobian::normalize_any(points);
    let first = sums.extend(&points);
    for (position, &(_, number)) in spoiled.iter().enumerate() {
        found[number] = (!infinite.contains::<F>(position)).then_some(Member::at(first + position));
    }
    (sums, found)
}

/// The next member of each list, padded to whole vectors and one more.
struct Next<'a, F> {
    store: &'a Store<F>,
    members: &'a [Member],
}

impl<F: Field> Addends<F> for Next<'_, F> {
    #[inline(always)]
    fn get(&self, position: usize) -> Affine<F> {
        let (now, soon) = self.members[position * F::LANES..][..2 * F::LANES].split_at(F::LANES);
        for member in soon {
            prefetch(self.store.words.as_ptr().wrapping_add(member.start::<F>()), Level::First);
        }
        self.store.load_lanes(now)
    }
}

/// Sums lists that are sorted longest first, and gives the lanes that met P ± P.
fn sum_in_rounds<F: Field>(store: &Store<F>, lists: &[&[Member]]) -> (Vec<Affine<F>>, Vec<Lanes>) {
    let mut members: Vec<Member> = lists.iter().map(|list| list[0]).collect();
    let mut sums: Vec<_> = members.chunks(F::LANES).map(|members| store.load(members)).collect();
    let mut spoiled = vec![0; sums.len()];
    let mut rounds = Rounds::new();
    for place in 1..lists[0].len() {
        let lists = &lists[..lists.partition_point(|list| list.len() > place)];
        // The last vector may also hold lists that have ended.
        let last = (lists.len() - 1) / F::LANES;
        let adding = Lanes::MAX >> (Lanes::BITS as usize - (lists.len() - last * F::LANES));
        members.clear();
        members.extend(lists.iter().map(|list| list[place]));
        members.resize((last + 2) * F::LANES, members[0]);
        let before = sums[last];
        rounds.add(
            &mut sums[..=last],
            &mut Next { store, members: &members },
            &mut |position, lanes| {
                spoiled[position] |= if position == last { lanes & adding } else { lanes };
            },
        );
        sums[last] = Affine::select(adding, &sums[last], &before);
    }
    (sums, spoiled)
}

/// The rare way, at twice the cost, for one vector of lists.
fn sum_completely<F: Field>(
    store: &Store<F>,
    lists: &[(&[Member], usize)],
    a: &Coefficient<F>,
) -> Jacobian<F> {
    let mut sum = Jacobian::infinity();
    for place in 0..lists[0].0.len() {
        let adding = lists
            .iter()
            .rev()
            .fold(0, |lanes, (list, _)| lanes << 1 | Lanes::from(place < list.len()));
        let members: Vec<_> =
            lists.iter().map(|(list, _)| list[place.min(list.len() - 1)]).collect();
        sum = Jacobian::select(adding, &sum.plus(&store.load(&members), a), &sum);
    }
    sum
}
