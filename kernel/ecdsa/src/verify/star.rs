//! ECDSA*: with a hint at each nonce point R, one equation covers any number of signatures:
//!
//! (Σ zᵢuᵢ)·G + Σ zᵢvᵢ·Qᵢ − Σ zᵢ·Rᵢ = O
//!
//! It only ever accepts. Whatever it does not accept is verified exactly, without the hints.

use std::ops::Range;

use foldhash::{HashMap, HashMapExt};

use super::Screening;
use super::equation::scalars;
use super::multipliers::{self, SECURITY_BITS};
use crate::backend::{Arithmetic, Job};
use crate::batch::{Batch, Signature};
use crate::curve::Params;
use crate::field::column::{Column, ROWS_IN_CACHE};
use crate::field::square_roots;
use crate::int::{Int, is_below};
use crate::key::{PublicKey, pack_points, y_squared};
use crate::mul::pippenger::{self, Multiple};
use crate::mul::store::{Member, Store};
use crate::point::{Affine, Coefficient};

/// A failed group is cut into this many parts, or fewer: an equation over less than
/// `SMALLEST_PART` signatures saves little on verifying them exactly.
const MOST_PARTS: usize = 8;
const SMALLEST_PART: usize = 256;

/// Screens the signatures at `indices`, whose r and s are in range.
pub struct Screen<'a> {
    pub batch: &'a Batch,
    pub indices: &'a [usize],
    pub group_size: usize,
}

impl Job for Screen<'_> {
    type Output = Screening;

    fn run<A: Arithmetic>(self) -> Screening {
        let mut screening = Screening::default();
        for indices in self.indices.chunks(self.group_size) {
            let group = Group::<A>::new(self.batch, indices, &mut screening.left);
            let all = 0..group.members.len();
            if all.len() < 2 {
                screening.left.extend(group.members.iter().map(|member| member.index));
            } else if !group.accept(all.clone(), &mut screening) {
                group.narrow_down(all, &mut screening);
            }
        }
        screening
    }
}

struct Hinted {
    index: usize,
    nonce: Member,
    /// Among the group's keys.
    key: usize,
    u: Int,
    v: Int,
}

struct Group<A: Arithmetic> {
    /// G, then the keys, then the nonce points.
    store: Store<A::Fp>,
    key_count: usize,
    members: Vec<Hinted>,
}

/// The hint's upper bit says that x(R) = r + n, and its lower bit that y(R) is odd.
fn hinted_x(signature: &Signature, curve: &Params) -> Option<Int> {
    if signature.hint? & 2 == 0 {
        return Some(signature.r);
    }
    signature.may_wrap(curve).then(|| signature.r.wrapping_add(&curve.n))
}

impl<A: Arithmetic> Group<A> {
    /// Signatures whose hint is missing or names no point go to `left`.
    fn new(batch: &Batch, indices: &[usize], left: &mut Vec<usize>) -> Self {
        let all = batch.signatures();
        let generator = PublicKey::generator(A::CURVE);
        let (mut keys, mut key_numbers) = (vec![&generator], HashMap::with_capacity(indices.len()));
        let mut hinted = Vec::with_capacity(indices.len());
        for &index in indices {
            let Some(x) = hinted_x(&all[index], A::PARAMS) else {
                left.push(index);
                continue;
            };
            let key = *key_numbers.entry(all[index].key).or_insert_with(|| {
                keys.push(batch.key(all[index].key));
                keys.len() - 1
            });
            hinted.push((index, key, x));
        }
        let mut store = Store::new();
        keys.chunks(ROWS_IN_CACHE).for_each(|keys| _ = store.extend(&pack_points(keys)));

        let mut members = Vec::with_capacity(hinted.len());
        for hinted in hinted.chunks(ROWS_IN_CACHE) {
            let x = Column::of(hinted, |(_, _, x)| x);
            let (y, is_point) = square_roots(&y_squared::<A>(&x));
            let first = store.extend(&Affine::zip(&x, &y));
            let signatures: Vec<_> = hinted.iter().map(|&(index, ..)| &all[index]).collect();
            let (u, v) = scalars::<A>(&signatures);
            let (y, u, v) =
                (y.to_ints(hinted.len()), u.to_ints(hinted.len()), v.to_ints(hinted.len()));
            for (row, &(index, key, _)) in hinted.iter().enumerate() {
                if is_point.contains::<A::Fp>(row) {
                    let should_be_odd = all[index].hint.is_some_and(|hint| hint & 1 == 1);
                    let nonce =
                        Member::at(first + row).negated_if(y[row].bit_vartime(0) != should_be_odd);
                    members.push(Hinted { index, nonce, key, u: u[row], v: v[row] });
                } else {
                    left.push(index);
                }
            }
        }
        Self { store, key_count: keys.len(), members }
    }

    fn accept(&self, part: Range<usize>, screening: &mut Screening) -> bool {
        let members = &self.members[part];
        let holds = self.equation_holds(members);
        screening.groups += 1;
        if holds {
            screening.accepted.extend(members.iter().map(|member| member.index));
        }
        holds
    }

    /// Tests the parts of a `failed` range, for as long as good ones are about as common as bad
    /// ones. So a few bad signatures cost a few parts, and many cost little more than no search.
    fn narrow_down(&self, failed: Range<usize>, screening: &mut Screening) {
        let parts = (failed.len() / SMALLEST_PART).min(MOST_PARTS);
        let (mut start, mut patience) = (failed.start, if parts > 2 { 2 } else { 0 });
        let mut failed_parts = Vec::new();
        while patience > 0 && start < failed.end {
            let part = start..failed.end.min(start + failed.len().div_ceil(parts));
            start = part.end;
            if self.accept(part.clone(), screening) {
                patience += 1;
            } else {
                patience -= 1;
                failed_parts.push(part);
            }
        }
        if patience > 0 {
            failed_parts.into_iter().for_each(|part| self.narrow_down(part, screening));
        } else {
            let unsettled = failed_parts.into_iter().flatten().chain(start..failed.end);
            screening.left.extend(unsettled.map(|member| self.members[member].index));
            screening.fallbacks += 1;
        }
    }

    fn equation_holds(&self, members: &[Hinted]) -> bool {
        let (n, bits) = (&A::PARAMS.n, A::CURVE.bits());
        let total_bits = members.len() * SECURITY_BITS + members.len().min(self.key_count) * bits;
        let width = pippenger::best_width(total_bits, bits);
        let z_bits = (SECURITY_BITS + 1).next_multiple_of(width);

        let mut multiples = Vec::with_capacity(members.len() + self.key_count);
        // Not yet reduced: an `Int` has 55 bits to spare.
        let mut key_scalars = vec![Int::ZERO; self.key_count];
        for members in members.chunks(ROWS_IN_CACHE) {
            let z = multipliers::draw(members.len(), z_bits);
            let column = Column::<A::Fn>::of(&z, |z| z);
            let zu = (&column * &Column::of(members, |member| &member.u)).to_ints(z.len());
            let zv = (&column * &Column::of(members, |member| &member.v)).to_ints(z.len());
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
        pippenger::cancels(&self.store, &multiples, width, &Coefficient::of(A::PARAMS))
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
    least.wrapping_add(&n.wrapping_mul(&crypto_bigint::U64::from_u64(j)))
}
