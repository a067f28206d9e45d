//! ECDSA*: with a hint at each nonce point R, one equation covers any number of signatures:
//!
//! (Σ zᵢuᵢ)·G + Σ zᵢvᵢ·Qᵢ − Σ zᵢ·Rᵢ = O
//!
//! It only ever accepts. Whatever it does not accept is verified exactly, without the hints.

use std::ops::Range;

use foldhash::{HashMap, HashMapExt};
use sigfleet_arithmetic::int::{Int, is_below};
use sigfleet_arithmetic::mul::pippenger::{self, Multiple};
use sigfleet_arithmetic::mul::store::Store;
use sigfleet_arithmetic::{Affine, Column, Member, ROWS_IN_CACHE, Rows};

use crate::batch::Entry;
use crate::equation::Share;
use crate::key::{PublicKey, pack_points};
use crate::multipliers::{self, SECURITY_BITS};
use crate::outcome::Outcome;

/// A failed group is cut into this many parts, or fewer: an equation over less than
/// `MIN_PART_SIZE` signatures saves little on verifying them exactly.
const MAX_PARTS: usize = 8;
const MIN_PART_SIZE: usize = 256;

/// Marks the signatures of accepted groups as holding. Returns those to be verified exactly.
pub fn screen(share: Share, group_size: usize, outcome: &mut Outcome) -> Vec<usize> {
    let mut left = Vec::new();
    for indices in share.indices.chunks(group_size) {
        let group = Group::new(share.with(indices), &mut left);
        let all = 0..group.members.len();
        if all.len() < 2 {
            left.extend(group.members.iter().map(|member| member.index));
        } else if !group.accept(all.clone(), outcome) {
            group.narrow_down(all, outcome, &mut left);
        }
    }
    left
}

/// A signature whose hint names a point.
struct Hinted {
    index: usize,
    nonce: Member,
    /// Among the group's keys.
    key: usize,
    u: Int,
    v: Int,
}

/// The signatures of one equation, and their points.
struct Group<'a> {
    /// G, then the keys, then the nonce points.
    store: Store<'a>,
    key_count: usize,
    members: Vec<Hinted>,
}

/// The bit of a hint which says that y(R) is odd.
const IS_ODD: u8 = 1;
/// The bit which says that x(R) = r + n.
const WRAPS: u8 = 2;

fn has_hint_bit(entry: &Entry, bit: u8) -> bool {
    entry.hint.is_some_and(|hint| hint & bit != 0)
}

/// Whether it has a hint whose x is below p.
fn is_hinted(entry: &Entry) -> bool {
    entry.hint.is_some() && (entry.may_wrap || !has_hint_bit(entry, WRAPS))
}

fn hinted_x(share: Share) -> Column {
    let (r, all) = (share.r_as_x(), share.batch.entries());
    let mut wraps =
        Rows(share.indices.iter().map(|&index| has_hint_bit(&all[index], WRAPS)).collect());
    if wraps.is_empty() {
        return r;
    }
    // Spare lanes repeat the last row.
    wraps.0.resize(r.rows(), wraps.contains(share.indices.len() - 1));
    Column::select(&wraps, &(&r + &r.filled(&share.ops.params().n)), &r)
}

impl<'a> Group<'a> {
    /// Signatures whose hint is missing or names no point go to `left`.
    fn new(share: Share<'a>, left: &mut Vec<usize>) -> Self {
        let Share { ops, batch, indices } = share;
        let (all, generator) = (batch.entries(), PublicKey::generator(ops.curve));
        let (mut keys, mut key_numbers) = (vec![&generator], HashMap::with_capacity(indices.len()));
        let mut hinted = Vec::with_capacity(indices.len());
        for &index in indices {
            if !is_hinted(&all[index]) {
                left.push(index);
                continue;
            }
            let key = *key_numbers.entry(all[index].key()).or_insert_with(|| {
                keys.push(batch.key(all[index].key()));
                keys.len() - 1
            });
            hinted.push((index, key));
        }
        let mut store = Store::with_capacity(ops, keys.len() + hinted.len() + 2 * ops.lanes());
        keys.chunks(ROWS_IN_CACHE).for_each(|keys| _ = store.extend(&pack_points(ops, keys)));

        let mut members = Vec::with_capacity(hinted.len());
        for hinted in hinted.chunks(ROWS_IN_CACHE) {
            let indices: Vec<_> = hinted.iter().map(|&(index, _)| index).collect();
            let x = hinted_x(share.with(&indices));
            let (y, is_point) = ops.square_roots(&ops.y_squared(&x));
            let first = store.extend(&Affine { x, y: y.clone() });
            let (u, v) = share.with(&indices).scalars();
            let (y, u, v) = (y.to_words(), u.to_ints(hinted.len()), v.to_ints(hinted.len()));
            for (row, &(index, key)) in hinted.iter().enumerate() {
                if is_point.contains(row) {
                    let is_odd = y[row * ops.curve.words()] & 1 == 1;
                    let nonce = Member::at(first + row)
                        .negated_if(is_odd != has_hint_bit(&all[index], IS_ODD));
                    members.push(Hinted { index, nonce, key, u: u[row], v: v[row] });
                } else {
                    left.push(index);
                }
            }
        }
        Self { store, key_count: keys.len(), members }
    }

    fn accept(&self, part: Range<usize>, outcome: &mut Outcome) -> bool {
        let members = &self.members[part];
        let holds = self.equation_holds(members);
        outcome.groups += 1;
        if holds {
            members.iter().for_each(|member| outcome.holds[member.index] = true);
        }
        holds
    }

    /// Tests the parts of a `failed` range, for as long as good ones are about as common as bad
    /// ones. So a few bad signatures cost a few parts, and many cost little more than no search.
    fn narrow_down(&self, failed: Range<usize>, outcome: &mut Outcome, left: &mut Vec<usize>) {
        let parts = (failed.len() / MIN_PART_SIZE).min(MAX_PARTS);
        let (mut start, mut patience) = (failed.start, if parts > 2 { 2 } else { 0 });
        let mut failed_parts = Vec::new();
        while patience > 0 && start < failed.end {
            let part = start..failed.end.min(start + failed.len().div_ceil(parts));
            start = part.end;
            if self.accept(part.clone(), outcome) {
                patience += 1;
            } else {
                patience -= 1;
                failed_parts.push(part);
            }
        }
        if patience > 0 {
            failed_parts.into_iter().for_each(|part| self.narrow_down(part, outcome, left));
        } else {
            let unsettled = failed_parts.into_iter().flatten().chain(start..failed.end);
            left.extend(unsettled.map(|member| self.members[member].index));
            outcome.fallbacks += 1;
        }
    }

    fn equation_holds(&self, members: &[Hinted]) -> bool {
        let ops = self.store.ops;
        let (n, bits) = (&ops.params().n, ops.curve.bits());
        let total_bits = members.len() * SECURITY_BITS + members.len().min(self.key_count) * bits;
        let width = pippenger::best_width(total_bits, bits);
        let z_bits = (SECURITY_BITS + 1).next_multiple_of(width);

        let mut multiples = Vec::with_capacity(members.len() + self.key_count);
        // Not yet reduced: an `Int` has 55 bits to spare.
        let mut key_scalars = vec![Int::ZERO; self.key_count];
        for members in members.chunks(ROWS_IN_CACHE) {
            let z = multipliers::draw(members.len(), z_bits);
            let column = Column::of(ops.scalars, &z, |z| z);
            let zu =
                (&column * &Column::of(ops.scalars, members, |member| &member.u)).to_ints(z.len());
            let zv =
                (&column * &Column::of(ops.scalars, members, |member| &member.v)).to_ints(z.len());
            for (row, member) in members.iter().enumerate() {
                key_scalars[0] = key_scalars[0].wrapping_add(&zu[row]);
                key_scalars[member.key] = key_scalars[member.key].wrapping_add(&zv[row]);
                multiples.push(Multiple {
                    point: member.nonce.negated_if(true),
                    scalar: z[row],
                    bits: z_bits,
                });
            }
        }

        let bits = (bits + 1).next_multiple_of(width);
        for (key, sum) in key_scalars.iter().enumerate().filter(|(_, sum)| !sum.is_zero_vartime()) {
            let scalar = odd_representative(sum, n, bits, key);
            multiples.push(Multiple { point: Member::at(key), scalar, bits });
        }
        pippenger::cancels(&self.store, &multiples, width)
    }
}

/// An odd number ≡ `value` mod n, below 2^`bits`: the least residue plus j·n. If `filler` differs
/// from call to call, so does j, and top digits spread over all their buckets.
fn odd_representative(value: &Int, n: &Int, bits: usize, filler: usize) -> Int {
    let modulus = n.to_nz_vartime().expect("n is not zero");
    let least = if is_below(value, n) { *value } else { value.rem_vartime(&modulus) };
    // With j < 2^spare_bits, the result is below (j + 1)·n ≤ 2^bits.
    let spare_bits = bits - n.bit_width_vartime() as usize;
    let j = (2 * filler as u64 + u64::from(!least.bit_vartime(0))) % (1 << spare_bits);
    least.wrapping_add(&n.wrapping_mul(&Int::from_u64(j)))
}
