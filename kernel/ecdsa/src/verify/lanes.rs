//! The `lanes` method: each signature is checked exactly, and the batch shares only the work.

use super::equation::{matching_lanes, scalars};
use super::workload::{Run, Workload};
use crate::backend::{Arithmetic, Job};
use crate::field::{Field, Lanes};
use crate::mul::fixed_base::{self, Terms};
use crate::mul::ladder;
use crate::point::Jacobian;

/// Signatures computed together. With fewer than a round has additions, each round reads several
/// rows of each table; the same row of very many tables would compete for the same cache sets.
const RUN_LENGTH: usize = 512;

/// Gives each signature's index in the batch, and whether it holds: `None` where the incomplete
/// formulas met P ± P, as they also do when R is infinity.
pub struct Check<'a>(pub &'a Workload<'a>);

impl Job for Check<'_> {
    type Output = Vec<(usize, Option<bool>)>;

    fn run<A: Arithmetic>(self) -> Self::Output {
        let mut answers = Vec::with_capacity(self.0.len());
        for run in self.0.runs(RUN_LENGTH) {
            let (points, spoiled) = nonce_points::<A>(&run);
            let lanes = run.signatures.chunks(A::Fp::LANES).zip(run.indices.chunks(A::Fp::LANES));
            for ((signatures, indices), (point, spoiled)) in lanes.zip(points.iter().zip(spoiled)) {
                let matching = matching_lanes::<A>(point, signatures);
                for (lane, &index) in indices.iter().enumerate() {
                    let has = |lanes: Lanes| lanes >> lane & 1 == 1;
                    answers.push((index, (!has(spoiled)).then_some(has(matching))));
                }
            }
        }
        answers
    }
}

/// Step 6, R = uG + vQ, and the lanes in which that went wrong.
fn nonce_points<A: Arithmetic>(run: &Run) -> (Vec<Jacobian<A::Fp>>, Vec<Lanes>) {
    let (u, v) = scalars::<A>(&run.signatures);
    let u_g = Terms::new::<A>(u.iter().map(|u| (run.generator, u)));
    if let Some(tables) = &run.tables {
        let v_q = Terms::new::<A>(tables.iter().copied().zip(&v));
        let (sums, spoiled) = fixed_base::sum(&[u_g, v_q]);
        return (sums.into_iter().map(Jacobian::from).collect(), spoiled);
    }
    let (u_g, mut spoiled) = fixed_base::sum(&[u_g]);
    let mut points = ladder::multiply::<A>(&run.keys, &v);
    for ((point, u_g), spoiled) in points.iter_mut().zip(&u_g).zip(&mut spoiled) {
        ladder::add(point, u_g);
        *spoiled |= A::Fp::compiled(
            #[inline(always)]
            || point.z.zero_lanes(),
        );
    }
    (points, spoiled)
}
