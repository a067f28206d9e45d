//! Gaussian elimination on many systems side by side.

use sigfleet_arithmetic::{Column, Rows};

/// c₀x₀ + … + cₘ₋₁xₘ₋₁ + cₘ, as its coefficients.
type Form = Vec<Column>;

pub fn evaluate(form: &[Column], values: &[Column]) -> Column {
    let (constant, coefficients) = form.split_last().expect("a constant term");
    coefficients.iter().zip(values).fold(constant.clone(), |sum, (c, x)| &sum + &(c * x))
}

/// Makes m + 1 forms in m unknowns zero. Gives the unknowns, and the systems in which the spare
/// equation holds too. Systems of rank below m are added to `singular`.
pub fn solve(mut forms: Vec<Form>, singular: &mut Rows) -> (Vec<Column>, Rows) {
    // Each step expresses the first remaining unknown by the later ones, and drops it from the rest.
    let mut substitutions = Vec::new();
    while forms.len() > 1 {
        let pivot = take_pivot(&mut forms);
        let scale = pivot[0].inverse(singular).negate();
        let substitution: Form = pivot[1..].iter().map(|c| c * &scale).collect();
        for form in &mut forms {
            *form = form[1..].iter().zip(&substitution).map(|(c, s)| c + &(&form[0] * s)).collect();
        }
        substitutions.push(substitution);
    }
    let mut values = Vec::new();
    for substitution in substitutions.iter().rev() {
        values.insert(0, evaluate(substitution, &values));
    }
    (values, forms[0][0].zero_rows())
}

/// Removes a form that has the first unknown, in each system that has such a form.
fn take_pivot(forms: &mut Vec<Form>) -> Form {
    let mut pivot = forms.pop().expect("a form");
    for other in forms {
        let lacking = pivot[0].zero_rows();
        if lacking.is_empty() {
            break;
        }
        for (a, b) in pivot.iter_mut().zip(other) {
            (*a, *b) = (Column::select(&lacking, b, a), Column::select(&lacking, a, b));
        }
    }
    pivot
}
