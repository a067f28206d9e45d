//! Forms the groups, and tests each one's equation.

use sigfleet_arithmetic::counting::counted;

use super::equations::Equations;
use super::nonces::{self, Nonce};
use super::plan::{Method, Multiplication, Multipliers, Plan};
use super::{a1, a2, a3, target};
use crate::equation::Share;
use crate::outcome::{Answer, Outcome};

/// Marks the signatures of accepted groups as holding. Returns those to be verified singly.
pub fn screen(
    share: Share,
    multiplication: Multiplication,
    plan: Plan,
    multipliers: Multipliers,
    outcome: &mut Outcome,
) -> Vec<usize> {
    assert!((1..=Plan::largest_group(plan.method, plan.search)).contains(&plan.group_size));
    // Where x(R) may be r + n, r does not determine R.
    let (mut left, plain): (Vec<_>, Vec<_>) =
        share.indices.iter().partition(|&&index| share.batch.entries()[index].may_wrap);
    // A signature whose r is no x does not hold. A3 would accept such points if they cancelled.
    // The papers make no such test, which would cost A2 and A3 what they save on roots.
    let as_printed =
        matches!(multiplication, Multiplication::Textbook) && multipliers.are_all_one();
    let nonces = nonces::find(share.with(&plain), plan.method, !as_printed);

    let size = plan.group_size;
    let (whole, remainder) = nonces.split_at(nonces.len() / size * size);
    let runs = whole.chunks(size * plan.groups_at_once()).map(|run| (run, size));
    for (run, group_size) in runs.chain([(remainder, remainder.len())]) {
        if group_size < 2 {
            left.extend(run.iter().map(|nonce| nonce.index));
            continue;
        }
        let answers =
            answers(share, multiplication, run, Plan { group_size, ..plan }, multipliers, outcome);
        for (group, answer) in run.chunks(group_size).zip(answers) {
            let indices = group.iter().map(|nonce| nonce.index);
            outcome.groups += 1;
            outcome.answers.push(answer);
            if answer == Answer::Accept {
                indices.for_each(|index| outcome.holds[index] = true);
            } else {
                outcome.fallbacks += 1;
                left.extend(indices);
            }
        }
    }
    left
}

fn answers(
    share: Share,
    multiplication: Multiplication,
    run: &[Nonce],
    plan: Plan,
    multipliers: Multipliers,
    outcome: &mut Outcome,
) -> Vec<Answer> {
    let (Plan { method, search, group_size }, ops) = (plan, share.ops);
    let groups = run.len() / group_size;
    let z = multipliers.for_groups(groups, group_size);
    let (target, mut undecided) = target::targets(share, multiplication, run, &z, group_size);
    let (xs, ys) = nonces::multiply(ops, multiplication, run, &z, group_size, method);
    let equations = Equations { ops, xs, ys, target };
    let (accepted, counts) = counted(|| match method {
        Method::A1 => a1::check(&equations, search),
        Method::A2 => a2::check(&equations, &mut undecided),
        Method::A3 => a3::check(&equations, search, &mut undecided),
    });
    outcome.search_products += counts.products;
    let answer = |group| match (undecided.contains(group), accepted.contains(group)) {
        (true, _) => Answer::Undecided,
        (false, true) => Answer::Accept,
        (false, false) => Answer::Fail,
    };
    (0..groups).map(answer).collect()
}
