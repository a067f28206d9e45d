//! Sums of many lists of points, one list per lane. Right for any points.

use super::store::Store;
use crate::column::Rows;
use crate::ops::ADDITIONS_PER_ROUND;
use crate::point::entries::Member;

/// The points of one sum.
#[derive(Clone, Copy)]
struct List<'a> {
    number: usize,
    members: &'a [Member],
}

/// Sorts `(list, member)` pairs into `count` lists, and returns the sum of each: a member of the new
/// store, or `None` for infinity.
pub fn sum_lists<'a>(
    store: &Store<'a>,
    count: usize,
    pairs: &[(u32, Member)],
) -> (Store<'a>, Vec<Option<Member>>) {
    let mut members = vec![Member::default(); pairs.len()];
    let lists = sort_into_lists(count, pairs, &mut members);

    // A vector in which only some lists end is stored too, so there are a few more rows than lists.
    let ends = Store::with_capacity(store.ops, lists.len() + ADDITIONS_PER_ROUND);
    let mut sums = Sums { store: ends, members: vec![None; count] };
    for lists in lists.chunks(ADDITIONS_PER_ROUND) {
        let spoiled = sums.add_in_rounds(store, lists);
        let to_redo = lists.iter().zip(spoiled.0).filter(|(_, is_spoiled)| *is_spoiled);
        let to_redo: Vec<List> = to_redo.map(|(list, _)| *list).collect();
        to_redo.chunks(store.ops.lanes()).for_each(|lists| sums.add_completely(store, lists));
    }
    (sums.store, sums.members)
}

/// A counting sort into `members`. Returns the lists that are not empty, longest first: lanes then
/// end at nearly the same time, and those still adding are a prefix.
fn sort_into_lists<'a>(
    count: usize,
    pairs: &[(u32, Member)],
    members: &'a mut [Member],
) -> Vec<List<'a>> {
    let mut lengths = vec![0u32; count];
    pairs.iter().for_each(|&(list, _)| lengths[list as usize] += 1);
    let mut order: Vec<(u32, u32)> = (0..).zip(lengths).filter(|&(_, length)| length > 0).collect();
    order.sort_unstable_by_key(|&(_, length)| std::cmp::Reverse(length));

    let (mut next_place, mut start) = (vec![0u32; count], 0);
    for &(list, length) in &order {
        next_place[list as usize] = start;
        start += length;
    }
    for &(list, member) in pairs {
        members[next_place[list as usize] as usize] = member;
        next_place[list as usize] += 1;
    }
    let mut rest = &*members;
    let list = |(number, length): (u32, u32)| {
        let members = rest.split_off(..length as usize).expect("the lengths add up");
        List { number: number as usize, members }
    };
    order.into_iter().map(list).collect()
}

/// Of lists that are sorted longest first, those that have a member at this `place`.
fn reaching<'a, 'b>(lists: &'a [List<'b>], place: usize) -> &'a [List<'b>] {
    &lists[..lists.partition_point(|list| list.members.len() > place)]
}

/// Each list's member at this `place`, or a stand-in if the list has ended.
fn members_at(lists: &[List], place: usize) -> Vec<Member> {
    lists.iter().map(|list| *list.members.get(place).unwrap_or(&list.members[0])).collect()
}

/// The sums found so far, by the number of their list.
struct Sums<'a> {
    store: Store<'a>,
    members: Vec<Option<Member>>,
}

impl Sums<'_> {
    /// Sums lists that are sorted longest first, and returns the rows that met P ± P.
    fn add_in_rounds(&mut self, points: &Store, mut lists: &[List]) -> Rows {
        let lanes = points.ops.lanes();
        let mut sums = points.load(members_at(lists, 0));
        let mut spoiled = Rows(vec![false; lists.len()]);
        let mut next = members_at(reaching(lists, 1), 1);
        points.prefetch(&next);
        for place in 1.. {
            let addends = next;
            next = members_at(reaching(lists, place + 1), place + 1);
            let adding = addends.len();
            if adding < lists.len() {
                let first = self.store.extend(&sums.slice(adding / lanes..sums.x.vector_count()));
                for (row, list) in (first + adding % lanes..).zip(&lists[adding..]) {
                    self.members[list.number] = Some(Member::at(row));
                }
                (lists, sums) = (&lists[..adding], sums.slice(0..adding.div_ceil(lanes)));
            }
            if lists.is_empty() {
                break;
            }
            if let Some(mut rows) = points.add_round(&mut sums, addends, &next) {
                rows.0.truncate(adding);
                spoiled.include(&rows);
            }
        }
        spoiled
    }

    /// The rare way, at twice the cost, for one vector of lists.
    fn add_completely(&mut self, points: &Store, lists: &[List]) {
        let mut sums = points.ops.infinity();
        for place in 0..lists[0].members.len() {
            points.ops.add(&mut sums, &points.load(members_at(lists, place)));
            let is_ending = |(_, list): &(usize, &List)| list.members.len() == place + 1;
            let ending: Vec<_> = lists.iter().enumerate().filter(is_ending).collect();
            if !ending.is_empty() {
                let (finite, infinite) = sums.normalize();
                let first = self.store.extend(&finite);
                for (row, list) in ending {
                    let member = Member::at(first + row);
                    self.members[list.number] = (!infinite.contains(row)).then_some(member);
                }
            }
        }
    }
}
