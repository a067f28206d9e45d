//! [S]B + [k]N for each signature, where N = −A.
//!
//! A key's order may be up to 8L, and combs need points of order L. So k = 8q + t with t from 1 to
//! 8, and [k]N = [q]([8]N) + [t]N. The first term has a table. The second is one of eight points,
//! and is added last by the complete formula.

use sigfleet_arithmetic::int::{self, Int};
use sigfleet_arithmetic::mul::store::Store;
use sigfleet_arithmetic::{ADDITIONS_PER_ROUND, Column, Curve, CurveOps, Jacobian, Member};
use sigfleet_ecdsa::{PublicKey as Point, Verifier};

use crate::batch::{Batch, Signature};
use crate::forms::{self, SIGN_BIT};

const CURVE: Curve = Curve::W25519;
const COFACTOR: usize = 8;
const TWO_TO_192: Int = Int::ONE.shl_vartime(192);
const TWO_TO_384: Int = int::power_of_two(384, &CURVE.params().n);
/// L ≡ 5 mod 8, so 3L + 1 is a multiple of 8.
const ONE_EIGHTH: Int = {
    let n = &CURVE.params().n;
    n.wrapping_add(n).wrapping_add(n).wrapping_add(&Int::ONE).shr_vartime(3)
};

/// Whether each signature holds. It uses the `verifier`'s backend and tables.
pub fn verify(batch: &Batch, verifier: &Verifier) -> Vec<bool> {
    let mut holds = vec![false; batch.len()];
    let signature = |index: &usize| &batch.signatures[*index];
    let indices: Vec<usize> =
        (0..batch.len()).filter(|index| signature(index).is_in_range()).collect();
    if indices.is_empty() {
        return holds;
    }
    let ops = &CurveOps::new(verifier.backend, CURVE);
    let multiples = Multiples::of(ops, batch);
    let key_of = |index: usize| signature(&index).key;
    let keys = multiples.last.iter().collect();
    let workload = verifier.workload(ops, keys, indices.iter().copied().map(key_of));

    for run in workload.runs(&indices, key_of) {
        let signatures: Vec<_> = run.items.iter().map(signature).collect();
        let s = Column::of_words(ops.scalars, signatures.iter().map(|each| &each.s[..]));
        let (q, t) = divided(&challenges(ops, &signatures));
        let sums = workload.combine(&run, (s, q));
        let mut points = Jacobian::from(sums.points);
        if !sums.infinite.is_empty() {
            points.z = Column::select(&sums.infinite, &points.z.filled(&Int::ZERO), &points.z);
        }
        let rests = signatures.iter().zip(t).map(|(each, t)| multiples.member(each.key, t));
        ops.add(&mut points, &multiples.store.load(rests.collect()));
        for (&index, encoding) in run.items.iter().zip(forms::encode(&points)) {
            holds[index] = encoding == signature(&index).r;
        }
    }
    holds
}

/// k, the digest modulo L. It is taken in pieces that are shorter than L.
fn challenges(ops: &CurveOps, signatures: &[&Signature]) -> Column {
    let piece = |words: fn([u64; 8]) -> [u64; 4]| {
        let pieces: Vec<_> = signatures.iter().map(|each| words(each.digest)).collect();
        Column::of_words(ops.scalars, pieces.iter().map(|piece| &piece[..]))
    };
    let low = piece(|[a, b, c, ..]| [a, b, c, 0]);
    let middle = &piece(|[.., a, b, c, _, _]| [a, b, c, 0]) * &low.filled(&TWO_TO_192);
    let high = &piece(|[.., a, b]| [a, b, 0, 0]) * &low.filled(&TWO_TO_384);
    &(&low + &middle) + &high
}

/// q and t. If k is 0, then q is −1 modulo L, which serves as well.
fn divided(k: &Column) -> (Column, Vec<usize>) {
    let rest = |words: &[u64]| [words[0].wrapping_sub(1) % COFACTOR as u64 + 1, 0, 0, 0];
    let t: Vec<_> = k.to_words().chunks(4).map(rest).collect();
    let eight_q = k - &Column::of_words(k.field(), t.iter().map(|t| &t[..]));
    (&eight_q * &k.filled(&ONE_EIGHTH), t.iter().map(|t| t[0] as usize).collect())
}

/// N to [8]N, for each key of a batch.
struct Multiples<'a> {
    store: Store<'a>,
    /// Where each key's N is in the store, and how far on from one multiple the next is.
    places: Vec<(usize, usize)>,
    last: Vec<Point>,
}

impl<'a> Multiples<'a> {
    fn of(ops: &'a CurveOps, batch: &Batch) -> Self {
        let mut this = Self { store: Store::new(ops), places: Vec::new(), last: Vec::new() };
        let negated: Vec<_> = batch
            .keys
            .iter()
            .map(|key| key.0)
            .map(|[a, b, c, d]| [a, b, c, d ^ SIGN_BIT])
            .collect();
        for encodings in negated.chunks(ADDITIONS_PER_ROUND / 4) {
            let n = forms::decode(ops, encodings);
            let mut multiples = vec![Jacobian::from(n.clone())];
            for t in 2..=COFACTOR {
                let mut next = multiples[if t % 2 == 0 { t / 2 } else { t - 1 } - 1].clone();
                if t % 2 == 0 {
                    ops.double(&mut next, 1)
                } else {
                    ops.add(&mut next, &n)
                }
                multiples.push(next);
            }
            let (all, vectors) = (Jacobian::concat(&multiples).normalize().0, n.x.vector_count());
            let first = this.store.extend(&all);
            this.places.extend((0..encodings.len()).map(|row| (first + row, n.x.rows())));
            let last = all.slice((COFACTOR - 1) * vectors..COFACTOR * vectors);
            this.last.extend(Point::of_rows(CURVE, &last, encodings.len()));
        }
        this
    }

    fn member(&self, key: usize, t: usize) -> Member {
        let (first, step) = self.places[key];
        Member::at(first + (t - 1) * step)
    }
}
