//! Sums of many lists of points, one list per lane. Right for any points.

use super::rounds::{ADDITIONS_PER_ROUND, Addends, Rounds};
use super::store::{Member, Store};
use crate::field::column::Rows;
use crate::field::{Field, Lanes, MOST_LANES, lanes_where};
use crate::point::{Affine, Coefficient, Jacobian};

#[derive(Clone, Copy)]
struct List<'a> {
    number: usize,
    members: &'a [Member],
}

/// Sorts `(list, member)` pairs into `count` lists, and gives the sum of each: a member of the new
/// store, or `None` for infinity.
pub fn sum_lists<F: Field>(
    store: &Store<F>,
    count: usize,
    pairs: &[(u32, Member)],
    a: &Coefficient<F>,
) -> (Store<F>, Vec<Option<Member>>) {
    let mut members = vec![Member::default(); pairs.len()];
    let lists = sort_into_lists(count, pairs, &mut members);

    let (mut sums, mut found) = (Store::new(), vec![None; count]);
    let mut to_redo = Vec::new();
    for lists in lists.chunks(ADDITIONS_PER_ROUND) {
        let (points, spoiled) = sum_in_rounds(store, lists);
        let first = sums.extend(&points);
        for (row, list) in lists.iter().enumerate() {
            found[list.number] = Some(Member::at(first + row));
            if spoiled.contains::<F>(row) {
                to_redo.push(*list);
            }
        }
    }

    let points = to_redo.chunks(F::LANES).map(|lists| sum_completely(store, lists, a)).collect();
    let (points, infinite) = Jacobian::normalize_any(points);
    let first = sums.extend(&points);
    for (row, list) in to_redo.iter().enumerate() {
        found[list.number] = (!infinite.contains::<F>(row)).then_some(Member::at(first + row));
    }
    (sums, found)
}

/// A counting sort into `members`. Gives the lists that are not empty, longest first: lanes then
/// end at nearly the same time, and those still adding are a prefix.
fn sort_into_lists<'a>(
    count: usize,
    pairs: &[(u32, Member)],
    members: &'a mut [Member],
) -> Vec<List<'a>> {
    let mut lengths = vec![0u32; count];
    pairs.iter().for_each(|&(list, _)| lengths[list as usize] += 1);
    let mut numbers: Vec<usize> = (0..count).filter(|&list| lengths[list] > 0).collect();
    numbers.sort_by_key(|&list| std::cmp::Reverse(lengths[list]));

    let (mut next_place, mut start) = (vec![0u32; count], 0);
    for &list in &numbers {
        next_place[list] = start;
        start += lengths[list];
    }
    for &(list, member) in pairs {
        members[next_place[list as usize] as usize] = member;
        next_place[list as usize] += 1;
    }
    let mut rest = &*members;
    let list =
        |number: usize| Some(List { number, members: rest.split_off(..lengths[number] as usize)? });
    numbers.into_iter().filter_map(list).collect()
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
        for &member in soon {
            self.store.prefetch(member);
        }
        self.store.load_lanes(now)
    }
}

/// Sums lists that are sorted longest first, and gives the rows that met P ± P.
fn sum_in_rounds<F: Field>(store: &Store<F>, lists: &[List]) -> (Vec<Affine<F>>, Rows) {
    let mut members: Vec<Member> = lists.iter().map(|list| list.members[0]).collect();
    let mut sums: Vec<_> = members.chunks(F::LANES).map(|members| store.load(members)).collect();
    let mut spoiled = vec![0; sums.len()];
    let mut rounds = Rounds::new();
    for place in 1..lists[0].members.len() {
        let lists = &lists[..lists.partition_point(|list| list.members.len() > place)];
        // The last vector may also hold lists that have ended.
        let last = (lists.len() - 1) / F::LANES;
        let adding = Lanes::MAX >> (MOST_LANES - (lists.len() - last * F::LANES));
        members.clear();
        members.extend(lists.iter().map(|list| list.members[place]));
        members.resize((last + 2) * F::LANES, members[0]);
        let before = sums[last];
        rounds.add(
            &mut sums[..=last],
            &Next { store, members: &members },
            &mut |position, lanes| {
                spoiled[position] |= if position == last { lanes & adding } else { lanes };
            },
        );
        sums[last] = Affine::select(adding, &sums[last], &before);
    }
    (sums, Rows(spoiled))
}

/// The rare way, at twice the cost, for one vector of lists.
fn sum_completely<F: Field>(store: &Store<F>, lists: &[List], a: &Coefficient<F>) -> Jacobian<F> {
    let mut sum = Jacobian::infinity();
    for place in 0..lists[0].members.len() {
        let next = || lists.iter().map(|list| list.members.get(place).copied());
        let adding = lanes_where(next().map(|member| member.is_some()));
        let members: Vec<_> = next().map(Option::unwrap_or_default).collect();
        sum = Jacobian::select(adding, &sum.plus(&store.load(&members), a), &sum);
    }
    sum
}
