//! The right side of a group's equation: T = Σ zᵢ(uᵢG + vᵢQᵢ), with one term per distinct key.

use super::nonces::Nonce;
use crate::backend::Arithmetic;
use crate::field::column::{Column, Rows};
use crate::field::{Field, lanes_where};
use crate::int::{Int, add_mod};
use crate::mul::lists::sum_lists;
use crate::mul::store::{Member, Store};
use crate::point::{Affine, Coefficient, Jacobian};
use crate::verify::equation::scalars;
use crate::verify::workload::Workload;

/// uG + vQ
struct Term {
    group: usize,
    key: usize,
    u: Int,
    v: Int,
}

/// The x and y of each group's T, and the groups in which T is infinity; they get G instead.
pub fn targets<A: Arithmetic>(
    workload: &Workload,
    nonces: &[Nonce],
    z: &[Int],
    size: usize,
) -> (Column<A::Fp>, Column<A::Fp>, Rows) {
    let terms = merged_terms::<A>(workload, nonces, z, size);
    let (mut store, mut pairs) = (Store::new(), Vec::new());
    let items: Vec<usize> = (0..terms.len()).collect();
    let scalars = |items: &[usize]| {
        (Column::of(items, |&term| &terms[term].u), Column::of(items, |&term| &terms[term].v))
    };
    let collect = |items: &[usize], points| {
        let (points, infinite) = Jacobian::normalize_any(points);
        let first = store.extend(&points);
        for (row, &term) in items.iter().enumerate() {
            if !infinite.contains::<A::Fp>(row) {
                pairs.push((terms[term].group as u32, Member::at(first + row)));
            }
        }
    };
    workload.combine::<A>(&items, |term| terms[term].key, scalars, collect);

    let (mut store, sums) =
        sum_lists(&store, nonces.len() / size, &pairs, &Coefficient::of(A::PARAMS));
    let stand_in = Member::at(store.extend(&[Affine::splat(&A::PARAMS.gx, &A::PARAMS.gy)]));
    let (mut points, mut infinite) = (Vec::new(), Vec::new());
    for sums in sums.chunks(A::Fp::LANES) {
        let members: Vec<_> = sums.iter().map(|sum| sum.unwrap_or(stand_in)).collect();
        points.push(store.load(&members));
        infinite.push(lanes_where(sums.iter().map(Option::is_none)));
    }
    let (alpha, beta) = Affine::unzip(&points);
    (alpha, beta, Rows(infinite))
}

fn merged_terms<A: Arithmetic>(
    workload: &Workload,
    nonces: &[Nonce],
    z: &[Int],
    size: usize,
) -> Vec<Term> {
    let signatures: Vec<_> =
        nonces.iter().map(|nonce| &workload.batch.signatures()[nonce.index]).collect();
    let (u, v) = scalars::<A>(&signatures);
    let z = Column::of(z, |z| z);
    let (zu, zv) = ((&z * &u).to_ints(nonces.len()), (&z * &v).to_ints(nonces.len()));

    let mut terms: Vec<Term> = Vec::new();
    for (row, signature) in signatures.iter().enumerate() {
        let (group, key) = (row / size, signature.key);
        let mut of_group = terms.iter_mut().rev().take_while(|term| term.group == group);
        if let Some(term) = of_group.find(|term| term.key == key) {
            term.u = add_mod(&term.u, &zu[row], &A::PARAMS.n);
            term.v = add_mod(&term.v, &zv[row], &A::PARAMS.n);
        } else {
            terms.push(Term { group, key, u: zu[row], v: zv[row] });
        }
    }
    terms
}
