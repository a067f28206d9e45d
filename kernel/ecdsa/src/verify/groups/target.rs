//! The right side of a group's equation: T = Σ zᵢ(uᵢG + vᵢQᵢ), with one term per distinct key.

use super::nonces::Nonce;
use crate::backend::Arithmetic;
use crate::field::Field;
use crate::field::Lanes;
use crate::field::column::{Column, Rows};
use crate::int::{Int, add_mod};
use crate::mul::lists::{Member, Store, sum_lists};
use crate::point::{Affine, Coefficient, Jacobian};
use crate::verify::equation::scalars;
use crate::verify::individual;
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
    for run in workload.runs(&(0..terms.len()).collect::<Vec<_>>(), |term| terms[term].key) {
        let run: Vec<&Term> = run.into_iter().map(|term| &terms[term]).collect();
        let (keys, (u, v)): (Vec<_>, (Vec<_>, Vec<_>)) =
            run.iter().map(|term| (term.key, (term.u, term.v))).unzip();
        let (points, spoiled) = workload.combine::<A>(&keys, &u, &v);
        let first = store.extend(&Jacobian::normalize_any(points).0);
        for (row, term) in run.into_iter().enumerate() {
            let index = if spoiled.contains::<A::Fp>(row) {
                let exact = individual::combine(workload.batch.key(term.key), &term.u, &term.v);
                exact.map(|(x, y)| store.extend(&[Affine::splat(&x, &y)]))
            } else {
                Some(first + row)
            };
            pairs.extend(index.map(|index| (term.group as u32, Member::at(index))));
        }
    }

    let (mut store, sums) =
        sum_lists(&store, nonces.len() / size, &pairs, &Coefficient::of(A::PARAMS));
    let stand_in = Member::at(store.extend(&[Affine::splat(&A::PARAMS.gx, &A::PARAMS.gy)]));
    let (mut points, mut infinite) = (Vec::new(), Vec::new());
    for sums in sums.chunks(A::Fp::LANES) {
        points
            .push(store.load(&sums.iter().map(|sum| sum.unwrap_or(stand_in)).collect::<Vec<_>>()));
        infinite
            .push(sums.iter().rev().fold(0, |lanes, sum| lanes << 1 | Lanes::from(sum.is_none())));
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
