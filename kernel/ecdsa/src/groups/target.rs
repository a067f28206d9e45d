//! The right side of a group's equation: T = Σ zᵢ(uᵢG + vᵢQᵢ), with one term per distinct key.

use sigfleet_arithmetic::int::{Int, add_mod};
use sigfleet_arithmetic::mul::lists::sum_lists;
use sigfleet_arithmetic::mul::store::Store;
use sigfleet_arithmetic::{Affine, Column, Member, Rows};

use super::nonces::Nonce;
use crate::workload::Workload;

/// uG + vQ
struct Term {
    group: usize,
    key: usize,
    u: Int,
    v: Int,
}

/// Each group's T, and the groups in which T is infinity; they get G instead.
pub fn targets(workload: &Workload, nonces: &[Nonce], z: &[Int], size: usize) -> (Affine, Rows) {
    let (ops, terms) = (workload.share.ops, merged_terms(workload, nonces, z, size));
    let (mut store, mut pairs) = (Store::new(ops), Vec::new());
    for run in workload.runs(&Vec::from_iter(0..terms.len()), |term| terms[term].key) {
        let u = Column::of(ops.scalars, &run.items, |&term| &terms[term].u);
        let v = Column::of(ops.scalars, &run.items, |&term| &terms[term].v);
        let sums = workload.combine(&run, (u, v));
        let first = store.extend(&sums.points);
        for (row, &term) in run.items.iter().enumerate() {
            if !sums.infinite.contains(row) {
                pairs.push((terms[term].group as u32, Member::at(first + row)));
            }
        }
    }

    let (mut store, sums) = sum_lists(&store, nonces.len() / size, &pairs);
    let stand_in = Member::at(store.extend(&ops.splat(&ops.params().gx, &ops.params().gy)));
    let points = store.load(sums.iter().map(|sum| sum.unwrap_or(stand_in)).collect());
    (points, Rows(sums.iter().map(Option::is_none).collect()))
}

fn merged_terms(workload: &Workload, nonces: &[Nonce], z: &[Int], size: usize) -> Vec<Term> {
    let indices: Vec<usize> = nonces.iter().map(|nonce| nonce.index).collect();
    let share = workload.share.with(&indices);
    let (u, v) = share.scalars();
    let (z, n) = (Column::of(share.ops.scalars, z, |z| z), &share.ops.params().n);
    let (zu, zv) = ((&z * &u).to_ints(nonces.len()), (&z * &v).to_ints(nonces.len()));

    let mut terms: Vec<Term> = Vec::new();
    for (row, &index) in indices.iter().enumerate() {
        let (group, key) = (row / size, share.batch.entries()[index].key());
        let mut of_group = terms.iter_mut().rev().take_while(|term| term.group == group);
        if let Some(term) = of_group.find(|term| term.key == key) {
            term.u = add_mod(&term.u, &zu[row], n);
            term.v = add_mod(&term.v, &zv[row], n);
        } else {
            terms.push(Term { group, key, u: zu[row], v: zv[row] });
        }
    }
    terms
}
