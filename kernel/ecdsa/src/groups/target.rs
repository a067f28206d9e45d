//! The right side of a group's equation: T = Σ zᵢ(uᵢG + vᵢQᵢ), with one term per distinct key.

use sigfleet_arithmetic::int::{Int, add_mod};
use sigfleet_arithmetic::mul::lists::sum_lists;
use sigfleet_arithmetic::mul::store::Store;
use sigfleet_arithmetic::mul::straus;
use sigfleet_arithmetic::{Affine, Column, Jacobian, Member, Rows};

use super::nonces::Nonce;
use super::plan::Multiplication;
use crate::equation::Share;
use crate::key::{PublicKey, pack_points};
use crate::workload::Workload;

/// uG + vQ
struct Term {
    group: usize,
    key: usize,
    u: Int,
    v: Int,
}

/// Each group's T, and the groups in which T is infinity; they get G instead.
pub fn targets(
    share: Share,
    multiplication: Multiplication,
    nonces: &[Nonce],
    z: &[Int],
    size: usize,
) -> (Affine, Rows) {
    let terms = merged_terms(share, nonces, z, size);
    match multiplication {
        Multiplication::Tables(workload) => by_tables(workload, &terms, nonces.len() / size),
        Multiplication::Textbook => by_straus(share, &terms),
    }
}

/// One chain of doublings serves G and all the keys of a group.
fn by_straus(Share { ops, batch, .. }: Share, terms: &[Term]) -> (Affine, Rows) {
    let (params, generator) = (ops.params(), PublicKey::generator(ops.curve));
    let target = |group: &[Term]| {
        let u = group.iter().fold(Int::ZERO, |sum, term| add_mod(&sum, &term.u, &params.n));
        let keys = group.iter().map(|term| (term.v, batch.key(term.key)));
        let (scalars, points): (Vec<_>, Vec<_>) = keys.chain([(u, &generator)]).unzip();
        straus::sum(ops, &scalars, &pack_points(ops, &points))
    };
    let targets: Vec<_> = terms.chunk_by(|a, b| a.group == b.group).map(target).collect();
    let (points, infinite) = Jacobian::concat(&targets).normalize();
    let stand_ins = ops.splat(&params.gx, &params.gy).repeat(targets.len());
    (Affine::select(&infinite, &stand_ins, &points), infinite)
}

fn by_tables(workload: &Workload, terms: &[Term], groups: usize) -> (Affine, Rows) {
    let ops = workload.ops;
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

    let (mut store, sums) = sum_lists(&store, groups, &pairs);
    let stand_in = Member::at(store.extend(&ops.splat(&ops.params().gx, &ops.params().gy)));
    let points = store.load(sums.iter().map(|sum| sum.unwrap_or(stand_in)).collect());
    (points, Rows(sums.iter().map(Option::is_none).collect()))
}

fn merged_terms(share: Share, nonces: &[Nonce], z: &[Int], size: usize) -> Vec<Term> {
    let indices: Vec<usize> = nonces.iter().map(|nonce| nonce.index).collect();
    let share = share.with(&indices);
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
