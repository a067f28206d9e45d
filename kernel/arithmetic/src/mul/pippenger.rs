//! One sum of very many multiples, by Pippenger's bucket method.
//!
//! Points with the same digit at the same place are added first, so that each costs one addition
//! per digit. That leaves a smaller sum of the same kind, whose scalars are single digits. Two more
//! such steps leave one point per power of two.

use super::digits::{Digits, Window};
use super::lists::sum_lists;
use super::store::Store;
use crate::int::Int;
use crate::point::entries::Member;

/// One term of the sum: a scalar times a stored point.
pub struct Multiple {
    pub point: Member,
    /// Odd, and below 2^`bits`. Buckets fill evenly if it is uniform there.
    pub scalar: Int,
    /// A multiple of the window's width.
    pub bits: usize,
}

/// `factor`·2^`shift` times a point.
struct Weighted {
    point: Member,
    factor: usize,
    shift: usize,
}

/// The width with the fewest additions, for scalars of `total_bits` in all and `longest` at most.
pub fn best_width(total_bits: usize, longest: usize) -> usize {
    // A bucket costs two additions, and about two more in moving it around.
    let additions = |width: &usize| (total_bits + longest * (4 << (width - 1))) / width;
    (3..=14).min_by_key(additions).expect("a width")
}

/// Whether the `multiples` of points in `store` add up to infinity.
pub fn cancels(store: &Store, multiples: &[Multiple], width: usize) -> bool {
    let bits = multiples.iter().map(|multiple| multiple.bits).max().unwrap_or(0);
    let buckets = Window::new(width, bits).magnitudes();
    let mut pairs =
        Vec::with_capacity(multiples.iter().map(|multiple| multiple.bits / width).sum());
    for multiple in multiples {
        let window = Window::new(width, multiple.bits);
        let digits = Digits::of_odd(&multiple.scalar, window);
        pairs.extend((0..window.digits).map(|place| {
            let digit = digits.get(place, window);
            ((place * buckets + digit.index) as u32, multiple.point.negated_if(digit.is_negative))
        }));
    }
    let (store, sums) = sum_lists(store, bits / width * buckets, &pairs);
    let sums = weigh(&sums, |list| (2 * (list % buckets) + 1, list / buckets * width));
    let (store, sums) = regroup(&store, &sums, width.div_ceil(2), bits);
    let (store, sums) = regroup(&store, &sums, 1, bits);

    // Horner's rule. Every lane does the same.
    let (mut total, mut shift) = (store.ops.infinity(), bits);
    for term in sums.iter().rev() {
        store.ops.double(&mut total, shift - term.shift);
        store.ops.add(&mut total, &store.load(vec![term.point]));
        shift = term.shift;
    }
    total.infinite_rows().contains(0)
}

/// Cuts each factor into digits of `width` bits, and adds points with equal digit and shift.
fn regroup<'a>(
    store: &Store<'a>,
    terms: &[Weighted],
    width: usize,
    bits: usize,
) -> (Store<'a>, Vec<Weighted>) {
    let radix = 1 << width;
    let mut pairs = Vec::new();
    for &Weighted { point, mut factor, mut shift } in terms {
        while factor > 0 {
            if factor % radix != 0 {
                pairs.push(((shift * radix + factor % radix) as u32, point));
            }
            (factor, shift) = (factor / radix, shift + width);
        }
    }
    let (store, sums) = sum_lists(store, bits * radix, &pairs);
    (store, weigh(&sums, |list| (list % radix, list / radix)))
}

fn weigh(
    sums: &[Option<Member>],
    factor_and_shift: impl Fn(usize) -> (usize, usize),
) -> Vec<Weighted> {
    let weighted = |(list, sum): (usize, &Option<Member>)| {
        let (factor, shift) = factor_and_shift(list);
        Some(Weighted { point: (*sum)?, factor, shift })
    };
    sums.iter().enumerate().filter_map(weighted).collect()
}
